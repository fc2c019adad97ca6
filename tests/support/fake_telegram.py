"""A local Telegram Bot API that enforces the documented limits.

telegram = FakeTelegram().start()
bot = telegram.new_bot()
bot.hears("Hello", sender=user(7))
bot.texts(7)
"""

import asyncio
import itertools
import json
import re
import secrets
import time
from collections import defaultdict, deque
from urllib.parse import urlsplit

import requests
from aiohttp import web

from tests.support.fake_server import FakeServer

LONGEST_POLL_SECONDS = 1  # a server may answer before the timeout that was asked for
_bot_ids = itertools.count(7_000_000_001)


class Refused(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        self.body |= {"parameters": parameters} if parameters else {}


class Dropped(Exception):
    """As a fault: the call takes effect, and then its connection is cut."""


def too_many(seconds):
    return Refused(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


def units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def user(id, name="Ada", **fields):
    return {"id": id, "is_bot": False, "first_name": name, **fields}


def group(id, **fields):
    return {"id": id, "type": "supergroup", "title": "Team", **fields}


def found_entities(text, given=()):
    """The mentions and commands that Telegram finds by itself, anywhere but in code."""
    code = [each for each in given if each["type"] in ("code", "pre")]
    kinds = {"mention": r"(?<!\w)@[A-Za-z0-9_]{2,32}\b", "bot_command": r"(?<![\w/])/\w+(@\w+)?"}
    found = [
        {"type": kind, "offset": units(text[: match.start()]), "length": units(match[0])}
        for kind, pattern in kinds.items()
        for match in re.finditer(pattern, text)
    ]
    return [each for each in found if not any(0 <= each["offset"] - at["offset"] < at["length"] for at in code)]


def pings(text, entities):
    entities = entities[:100]  # the rest are ignored
    mentions = [each for each in [*entities, *found_entities(text, entities)] if "mention" in each["type"]]
    return mentions + [each for each in entities if each.get("url", "").lower().startswith("tg:")]


def check_text(text, entities):
    if not text.strip():
        raise Refused(400, "Bad Request: message text is empty")
    if units(text) > 4096:
        raise Refused(400, "Bad Request: message is too long")
    edges = {0, *itertools.accumulate(map(units, text))}
    for entity in entities:
        if entity["length"] <= 0 or not {entity["offset"], entity["offset"] + entity["length"]} <= edges:
            raise Refused(400, "Bad Request: entity is outside the text, or in the middle of a UTF-16 symbol")
        if entity["type"] == "text_link" and not re.match(r"(?i)tg://|https?://[^/\s]+\.\w", entity["url"]):
            raise Refused(400, f"Bad Request: entity URL '{entity['url']}' is invalid: Wrong HTTP URL")


class Bot:
    def __init__(self):
        self.id = next(_bot_ids)
        self.username = f"helper{self.id}_bot"
        self.user = {"id": self.id, "is_bot": True, "first_name": "Helper", "username": self.username}
        self.updates, self.next_update_id = deque(), 500_000
        self.sent, self.drafts, self.actions, self.calls, self.downloads = [], [], [], [], []
        self.faults = defaultdict(deque)  # by method: an exception, or a threading.Event that holds the answer back
        self.files, self.webhook, self.webhook_error, self.limited = {}, {}, {}, 0
        self.polls = []  # their offsets
        self._message_ids = itertools.count(1)
        self.revoke_token()

    def revoke_token(self):
        self.token = f"{self.id}:{secrets.token_urlsafe(26)}"

    # What people do

    def message(self, text=None, *, sender=None, chat=None, **fields):
        sender = sender or user(1)
        chat = chat or {"id": sender["id"], "type": "private", "first_name": sender["first_name"]}
        message = {"message_id": next(self._message_ids), "from": sender, "chat": chat, "date": int(time.time())}
        if text:
            words, entities = (
                ("caption", "caption_entities") if {"photo", "document"} & set(fields) else ("text", "entities")
            )
            message |= {words: text, entities: found_entities(text)}
        return message | fields

    def hears(self, text=None, **fields):
        return self.update(message=self.message(text, **fields))

    def update(self, **content):
        self.next_update_id += 1
        self.updates.append(update := {"update_id": self.next_update_id, **content})
        return update

    def file(self, data, **fields):
        file_id = secrets.token_urlsafe(12)
        self.files[file_id] = data
        return {"file_id": file_id, "file_unique_id": file_id[:6], "file_size": len(data), **fields}

    def photo(self, data):
        return [self.file(b"a thumbnail", width=90, height=45), self.file(data, width=800, height=400)]

    def texts(self, chat=1, thread=None):
        return [
            each["text"] for each in self.sent if (each["chat_id"], each.get("message_thread_id")) == (chat, thread)
        ]

    def post_updates(self, origin):
        """Delivers to the webhook, with `origin` in place of the proxy that would end its TLS."""
        while self.updates:
            headers = {"X-Telegram-Bot-Api-Secret-Token": self.webhook["secret_token"]}
            url = origin + urlsplit(self.webhook["url"]).path
            requests.post(url, json=self.updates[0], headers=headers, timeout=30).raise_for_status()
            self.updates.popleft()

    # The methods

    async def getMe(self):
        return self.user

    async def getUpdates(self, offset=None, timeout=0, allowed_updates=None):  # noqa: ASYNC109
        self.polls.append(offset)
        poll, deadline = len(self.polls), time.monotonic() + min(timeout, LONGEST_POLL_SECONDS)
        while True:
            if self.webhook:
                raise Refused(409, "Conflict: can't use getUpdates method while webhook is active")
            if poll != len(self.polls):
                raise Refused(409, "Conflict: terminated by other getUpdates request")
            while offset and self.updates and self.updates[0]["update_id"] < offset:
                self.updates.popleft()
            if self.updates or time.monotonic() >= deadline:
                return list(self.updates)[:100]
            await asyncio.sleep(0.02)

    async def setWebhook(self, url, secret_token, allowed_updates=None):
        if not url.startswith("https://") or not re.fullmatch(r"[\w-]{1,256}", secret_token):
            raise Refused(400, "Bad Request: bad webhook")
        self.webhook = {"url": url, "secret_token": secret_token}
        return True

    async def deleteWebhook(self, drop_pending_updates=False):
        self.webhook = {}
        if drop_pending_updates:
            self.updates.clear()
        return True

    async def getWebhookInfo(self):
        state = {"url": self.webhook.get("url", ""), "pending_update_count": len(self.updates)}
        return state | {"has_custom_certificate": False} | self.webhook_error

    async def getFile(self, file_id):
        if file_id not in self.files:
            raise Refused(400, "Bad Request: invalid file_id")
        if len(self.files[file_id]) > 20 * 2**20:
            raise Refused(400, "Bad Request: file is too big")
        return {"file_id": file_id, "file_unique_id": file_id[:6], "file_path": f"files/{file_id}"}

    async def sendMessage(self, chat_id, text, entities=(), **fields):
        check_text(text, entities)
        now = time.monotonic()
        here = [each["at"] for each in self.sent if each["chat_id"] == chat_id]
        # A little is taken off each period, for calls that set out in time and arrive closer together.
        limits = [(here, 3, 2), (here if chat_id < 0 else [], 20, 59), ([each["at"] for each in self.sent], 30, 0.5)]
        if any(sum(now - at < seconds for at in times) >= count for times, count, seconds in limits):
            self.limited += 1
            raise too_many(1)
        self.sent.append({"chat_id": chat_id, "text": text, "entities": list(entities), "at": now, **fields})
        return self.message(text, sender=self.user, chat={"id": chat_id, "type": "private"})

    async def sendMessageDraft(self, chat_id, draft_id, text, entities=(), **fields):
        if chat_id < 0 or not draft_id:
            raise Refused(400, "Bad Request: a draft needs a private chat and an id that is not zero")
        check_text(text, entities)
        self.drafts.append({"chat_id": chat_id, "draft_id": draft_id, "text": text, **fields})
        return True

    async def sendChatAction(self, **fields):
        self.actions.append(fields)
        return True


class FakeTelegram(FakeServer):
    def __init__(self):
        super().__init__()
        self._bots = []

    def new_bot(self):
        self._bots.append(Bot())
        return self._bots[-1]

    def routes(self):
        return [web.post("/bot{token}/{method}", self._call), web.get("/file/bot{token}/files/{id}", self._download)]

    def _bot(self, request):
        for bot in self._bots:
            if bot.token == request.match_info["token"]:
                return bot
        raise Refused(401, "Unauthorized")

    async def _call(self, request):
        method, plain = request.match_info["method"], ("text", "url", "secret_token", "file_id", "action")
        fields = {name: value if name in plain else json.loads(value) for name, value in (await request.post()).items()}
        try:
            bot = self._bot(request)
            bot.calls.append(method)
            fault = bot.faults[method].popleft() if bot.faults[method] else None
            if isinstance(fault, Refused):
                raise fault
            result = await getattr(bot, method)(**fields)
        except Refused as refusal:
            return web.json_response(refusal.body, status=refusal.status)
        if isinstance(fault, Dropped):
            request.transport.close()
        elif fault:
            await self._send(fault, None)
        return web.json_response({"ok": True, "result": result})

    async def _download(self, request):
        bot, file_id = self._bot(request), request.match_info["id"]
        if bot.faults["download"]:
            return web.Response(status=bot.faults["download"].popleft().status)
        bot.downloads.append(file_id)
        return web.Response(body=bot.files[file_id])
