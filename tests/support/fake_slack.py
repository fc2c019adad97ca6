"""A local Slack: one workspace with one app, its Web API, Socket Mode and the signed Events API.

slack = FakeSlack().start()
connection = slack.connect(api, agent)
slack.say(f"<@{BOT}> hello")
slack.posts("C1")  # what people see of the bot

It enforces the documented scopes, sizes and rates. `minimal` makes it a bare stand-in, with few methods and fields.
"""

import asyncio
import hashlib
import hmac
import itertools
import json
import math
import re
import threading
import time
import uuid
from collections import defaultdict, deque

import requests
from aiohttp import WSMsgType, web

from tests.support.api import unique
from tests.support.fake_server import DROP, FakeServer
from tests.support.server import eventually

BOT, BOT_ID, TEAM, ENTERPRISE = "UBOT", "BBOT", "T1", "E1"
STORE_THEN_DROP = object()  # as a fault: the call takes effect, and its answer never comes

ALL_SCOPES = {
    *(f"{kind}:{power}" for kind in ("channels", "groups", "im", "mpim") for power in ("history", "read")),
    *("app_mentions:read", "chat:write", "commands", "files:read", "users:read", "users:read.email"),
}
# Each method's scope, and the calls a minute of its tier. Posts are counted by channel instead.
METHODS = {
    "auth.test": (None, math.inf),
    "apps.connections.open": (None, 50),
    "users.info": ("users:read", 100),
    "files.info": ("files:read", 100),
    "conversations.info": ("{kind}:read", 50),
    "conversations.members": ("{kind}:read", 100),
    "conversations.history": ("{kind}:history", 50),
    "conversations.replies": ("{kind}:history", 50),
    "chat.postMessage": ("chat:write", math.inf),
    "chat.update": ("chat:write", 50),
    "chat.delete": ("chat:write", 50),
}
MINIMAL_METHODS = ("auth.test", "users.info", "conversations.", "chat.postMessage")
POST_BURST = 10  # Slack allows one post a second in a channel, and short bursts of a size that it does not state
CHANNEL_TYPES = {"channels": "channel", "groups": "group", "im": "im", "mpim": "mpim"}


class Refused(Exception):
    def __init__(self, error, status=200, headers=None, **fields):
        self.body, self.status, self.headers = {"ok": False, "error": error, **fields}, status, headers or {}


def rate_limited(seconds):
    return Refused("ratelimited", 429, {"Retry-After": str(math.ceil(seconds))})


def kind_of(channel):
    """By its id: C is public, G private and D direct."""
    return {"C": "channels", "G": "groups", "D": "im"}.get(channel[:1])


def utf16_length(text):
    return len(text.encode("utf-16-le")) // 2


def pings(message):
    """Whom a posted message notifies."""
    texts = [(message.get("text", ""), message.get("link_names") or message.get("parse") == "full")]
    texts += [(block["text"]["text"], not block["text"].get("verbatim")) for block in message.get("blocks", ())]
    return [found for text, parsed in texts for found in re.findall(r"<[@!][^>]*>" + r"|@\w+" * bool(parsed), text)]


class FakeSlack(FakeServer):
    prefix = "/api"

    def __init__(self, *, minimal=False):
        self.minimal = minimal
        super().__init__()

    def reset(self):
        self.bot_token, self.app_token, self.signing_secret = unique("xoxb-1"), unique("xapp-1"), uuid.uuid4().hex
        self.scopes = set(ALL_SCOPES)
        self.users, self.members, self.files = {}, {}, {}
        self.messages = defaultdict(list)  # by channel, oldest first
        self.calls = []  # (method, arguments), refused ones too
        self.rate_limited = []  # the methods that went past a limit
        self.page_size = 200
        self.keeps_metadata = True
        self.webhook_url = None
        self.sockets, self.unacknowledged, self.acknowledged = [], {}, {}
        self._faults, self._recent = defaultdict(deque), defaultdict(deque)
        self._post_credit, self._tickets, self._serial = {}, set(), itertools.count(1)
        self._clock, self._last_moment = threading.Lock(), 0
        self.add_user(BOT, "retinue", is_bot=True)
        self.add_user("U1", "Ada")
        self.add_user("U2", "Grace")

    # Setting the scene

    def add_user(self, id, name, *, email=None, **fields):
        profile = {"real_name": name, "display_name": "", "email": email or f"{name.lower()}@example.com"}
        flags = dict.fromkeys(("deleted", "is_bot", "is_restricted", "is_ultra_restricted"), False)
        self.users[id] = {"id": id, "team_id": TEAM, "name": name.lower(), "profile": profile, **flags}
        self.users[id] |= {"is_email_confirmed": True, **fields}
        return self.users[id]

    def add_file(self, name, content, mimetype="text/plain"):
        id = f"F{next(self._serial)}"
        url = f"{self.origin}/files-pri/{TEAM}-{id}/{name}"
        described = {"id": id, "name": name, "mimetype": mimetype, "size": len(content), "url_private": url}
        self.files[id] = (described, content)
        return described

    def fail(self, method, *faults):
        """The next calls meet these: Refused, DROP, STORE_THEN_DROP, None, or an Event that holds the answer back."""
        self._faults[method].extend(faults)

    def credentials(self, socket=False):
        second = {"app_token": self.app_token} if socket else {"signing_secret": self.signing_secret}
        return {"bot_token": self.bot_token, **second}

    def connect(self, api, agent=None, *, socket=False, rule=None, **settings):
        """Adds a connection to this workspace, with a rule for `agent`, and gives its name."""
        body = {"name": unique("slack"), "platform": "slack", "base_url": self.base_url, "settings": settings}
        connection = api.post("/api/connections", {**body, "credentials": self.credentials(socket)})
        self.webhook_url = None if socket else connection["webhook_url"]
        if agent:
            api.post(
                "/api/routing-rules", {"connection": body["name"], "agent": agent, "enabled": True, **(rule or {})}
            )
        if socket:
            eventually(lambda: self.sockets)
        return body["name"]

    # What people do

    def write(self, text, channel="C1", user="U1", thread=None, **fields):
        """Stores a message, and gives its event without sending it."""
        message = {"type": "message", "user": user, "text": text, "ts": self._next_ts(), "team": TEAM, **fields}
        message = {name: value for name, value in {**message, "thread_ts": thread}.items() if value is not None}
        self.messages[channel].append(message)
        return self._event(message, channel)

    def say(self, text, channel="C1", user="U1", thread=None, **fields):
        """Gives the message's ts. As on Slack, a mention in a channel is two events."""
        event = self.write(text, channel, user, thread, **fields)
        self.deliver(self.callback(event))
        if f"<@{BOT}>" in text and kind_of(channel) != "im":
            mention = {name: value for name, value in event.items() if name != "channel_type"}
            self.deliver(self.callback({**mention, "type": "app_mention"}))
        return event["ts"]

    def callback(self, event, **fields):
        return {
            "type": "event_callback",
            "team_id": TEAM,
            "api_app_id": "A1",
            "event": event,
            "event_id": f"Ev{next(self._serial)}",
            "event_time": int(time.time()),
            "authorizations": [{"team_id": TEAM, "user_id": BOT, "is_bot": True, "is_enterprise_install": False}],
            "is_ext_shared_channel": False,
            **fields,
        }

    def signed(self, body, *, age=0, retry=0):
        """The headers of a request to the app."""
        moment = str(int(time.time() - age))
        digest = hmac.new(self.signing_secret.encode(), f"v0:{moment}:".encode() + body, hashlib.sha256).hexdigest()
        kind = "application/json" if body.startswith(b"{") else "application/x-www-form-urlencoded"
        again = {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"} if retry else {}
        return {"Content-Type": kind, "X-Slack-Request-Timestamp": moment, "X-Slack-Signature": f"v0={digest}", **again}

    def request(self, body, url=None, **signing):
        return requests.post(url or self.webhook_url, body, headers=self.signed(body, **signing), timeout=30)

    def deliver(self, payload, *, url=None, retry=0, type="events_api"):
        """To the webhook, which must accept it, or else in an envelope, whose id is given."""
        if url or self.webhook_url:
            response = self.request(json.dumps(payload).encode(), url, retry=retry)
            assert response.status_code == 200, response.text
            return None
        id = str(uuid.uuid4())
        envelope = {"envelope_id": id, "type": type, "payload": payload, "retry_attempt": retry, "retry_reason": ""}
        self._run(self._push({**envelope, "accepts_response_payload": type == "slash_commands"}))
        return id

    def refresh_socket(self):
        self._run(self.sockets[-1].send_json({"type": "disconnect", "reason": "refresh_requested"}))

    def drop_socket(self):
        self._run(self.sockets[-1].close())

    # What people see

    def posts(self, channel="C1", thread=...):
        """The bot's messages: all of a channel's, or one thread's, or with None those outside threads."""
        own = [message for message in self.messages[channel] if message.get("bot_id") == BOT_ID]
        return [message for message in own if thread in (..., message.get("thread_ts"))]

    def texts(self, channel="C1", thread=...):
        return [message["text"] for message in self.posts(channel, thread)]

    def called(self, method):
        return [arguments for name, arguments in self.calls if name == method]

    # The server

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._answer),
            web.get("/link", self._hold_socket),
            web.get("/files-pri/{team}-{id}/{name}", self._serve_file),
            web.get("/sign-in", self._sign_in_page),
        ]

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _next_ts(self):
        with self._clock:
            self._last_moment = max(self._last_moment + 1, time.time_ns() // 1000)
            return f"{self._last_moment // 10**6}.{self._last_moment % 10**6:06}"

    def _event(self, message, channel):
        return {
            **message,
            "channel": channel,
            "event_ts": message["ts"],
            "channel_type": CHANNEL_TYPES[kind_of(channel)],
        }

    async def _answer(self, request):
        method = request.match_info["method"]
        sent = await request.json() if request.content_type == "application/json" else await request.post()
        arguments = {**request.query, **sent}
        self.calls.append((method, arguments))
        if self.minimal and not method.startswith(MINIMAL_METHODS):
            raise web.HTTPNotFound
        fault = self._faults[method].popleft() if self._faults[method] else None
        try:
            if isinstance(fault, Refused):
                raise fault
            if fault is not DROP:
                self._admit(method, arguments, request.headers.get("Authorization"))
                answer = getattr(self, "_" + method.replace(".", "_"))(arguments)
        except Refused as refused:
            return web.json_response(refused.body, status=refused.status, headers=refused.headers)
        if fault in (DROP, STORE_THEN_DROP):
            request.transport.close()
            return web.Response()
        if fault:
            await self._send(fault, None)
        headers = {} if self.minimal else {"x-oauth-scopes": ",".join(sorted(self.scopes))}
        return web.json_response({"ok": True, **answer}, headers=headers)

    def _admit(self, method, arguments, authorization):
        if method not in METHODS:
            raise Refused("unknown_method")
        if authorization != f"Bearer {self.app_token if method == 'apps.connections.open' else self.bot_token}":
            raise Refused("invalid_auth")
        channel, (scope, a_minute), now = arguments.get("channel"), METHODS[method], time.monotonic()
        if channel is not None and not kind_of(channel):
            raise Refused("channel_not_found")
        if scope and (needed := scope.format(kind=kind_of(channel or ""))) not in self.scopes:
            raise Refused("missing_scope", needed=needed, provided=",".join(sorted(self.scopes)))
        recent = self._recent[method]
        while recent and recent[0] < now - 60:
            recent.popleft()
        wait = recent[0] + 60 - now if len(recent) >= a_minute else 0
        if method == "chat.postMessage":
            credit, then = self._post_credit.get(channel, (POST_BURST, now))
            credit = min(POST_BURST, credit + now - then)
            wait = max(0, 1 - credit)
            self._post_credit[channel] = (credit - (not wait), now)
        if wait:
            self.rate_limited.append(method)
            raise rate_limited(wait)
        recent.append(now)

    def _auth_test(self, arguments):
        more = {"user": "retinue", "team": "Acme", "bot_id": BOT_ID, "enterprise_id": ENTERPRISE}
        return {"user_id": BOT, "team_id": TEAM, **({} if self.minimal else more)}

    def _apps_connections_open(self, arguments):
        self._tickets.add(ticket := uuid.uuid4().hex)
        return {"url": f"{self.origin.replace('http', 'ws')}/link?ticket={ticket}"}

    def _users_info(self, arguments):
        if not (user := self.users.get(arguments["user"])):
            raise Refused("user_not_found")
        if "users:read.email" not in self.scopes:
            user = {**user, "profile": {name: value for name, value in user["profile"].items() if name != "email"}}
        return {"user": {"id": user["id"]} if self.minimal else user}

    def _files_info(self, arguments):
        if arguments["file"] not in self.files:
            raise Refused("file_not_found")
        return {"file": self.files[arguments["file"]][0]}

    def _conversations_info(self, arguments):
        kind = kind_of(arguments["channel"])
        flags = {"is_channel": kind != "im", "is_private": kind == "groups", "is_im": kind == "im", "is_mpim": False}
        return {"channel": {"id": arguments["channel"], **({} if self.minimal else flags)}}

    def _conversations_members(self, arguments):
        return self._page("members", self.members.get(arguments["channel"], list(self.users)), arguments)

    def _conversations_history(self, arguments):
        listed = [m for m in self.messages[arguments["channel"]] if "thread_ts" not in m or m.get("reply_broadcast")]
        return self._page("messages", self._shown(listed[::-1], arguments), arguments)

    def _conversations_replies(self, arguments):
        parent = self._find(arguments, "thread_not_found")
        replies = [m for m in self.messages[arguments["channel"]] if m.get("thread_ts") == parent["ts"]]
        return self._page("messages", [parent, *self._shown(replies, arguments)], arguments)

    def _shown(self, messages, arguments):
        oldest, latest = arguments.get("oldest", "0"), arguments.get("latest", "9")  # they sort as text
        hidden = () if arguments.get("include_all_metadata") in ("1", "true") else ("metadata",)
        return [{k: v for k, v in m.items() if k not in hidden} for m in messages if oldest < m["ts"] < latest]

    def _page(self, field, items, arguments):
        start = int(arguments.get("cursor", 0))
        end = start + min(self.page_size, int(arguments.get("limit", 100)))
        more = {"has_more": end < len(items), "response_metadata": {"next_cursor": str(end) * (end < len(items))}}
        return {field: items} if self.minimal else {field: items[start:end], **more}

    def _find(self, arguments, error="message_not_found"):
        for message in self.messages[arguments["channel"]]:
            if message["ts"] == arguments["ts"]:
                return message
        raise Refused(error)

    def _check_content(self, arguments):
        if not arguments.get("text", "").strip():
            raise Refused("no_text")
        if utf16_length(arguments["text"]) > 4000:
            raise Refused("msg_too_long")
        blocks = arguments.get("blocks", ())
        sizes_hold = all(
            0 < utf16_length(b["text"]["text"]) <= 3000 and len(b.get("block_id", "")) < 256 for b in blocks
        )
        if len(blocks) > 50 or not sizes_hold:
            raise Refused("invalid_blocks")

    def _chat_postMessage(self, arguments):
        self._check_content(arguments)
        dropped = ("channel",) if self.keeps_metadata else ("channel", "metadata")
        message = {name: value for name, value in arguments.items() if name not in dropped}
        message |= {"type": "message", "user": BOT, "bot_id": BOT_ID, "ts": self._next_ts()}
        self.messages[arguments["channel"]].append(message)
        return {"channel": arguments["channel"], "ts": message["ts"], **({} if self.minimal else {"message": message})}

    def _chat_update(self, arguments):
        self._check_content(arguments)
        message = self._find(arguments)
        message |= {name: value for name, value in arguments.items() if name != "channel"}
        return {"channel": arguments["channel"], "ts": message["ts"], "text": message["text"]}

    def _chat_delete(self, arguments):
        self.messages[arguments["channel"]].remove(self._find(arguments))
        return {"channel": arguments["channel"], "ts": arguments["ts"]}

    async def _serve_file(self, request):
        self.calls.append(("download", dict(request.match_info)))
        if request.headers.get("Authorization") != f"Bearer {self.bot_token}" or "files:read" not in self.scopes:
            raise web.HTTPFound("/sign-in")
        described, content = self.files[request.match_info["id"]]
        if "moved_to" in described:
            raise web.HTTPFound(described["moved_to"])
        return web.Response(body=content, content_type=described["mimetype"])

    async def _sign_in_page(self, request):
        return web.Response(text="<h1>Sign in</h1>", content_type="text/html")

    async def _push(self, envelope):
        self.unacknowledged[envelope["envelope_id"]] = envelope
        if self.sockets:
            await self.sockets[-1].send_json(envelope)

    async def _hold_socket(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPForbidden
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(socket)
        try:
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
            for envelope in list(self.unacknowledged.values()):
                await socket.send_json({**envelope, "retry_attempt": 1, "retry_reason": "timeout"})
            async for frame in socket:
                if frame.type == WSMsgType.TEXT:
                    answer = frame.json()
                    self.unacknowledged.pop(answer["envelope_id"], None)
                    self.acknowledged[answer["envelope_id"]] = answer.get("payload")
        finally:
            self.sockets.remove(socket)
        return socket
