"""Slack, by Socket Mode or the Events API."""

import asyncio
import json
import logging
import re
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from slack_sdk.signature import SignatureVerifier

from agents.errors import Invalid, Unauthenticated
from agents.patches import Json
from channels_app.platforms.adapter import (
    Acknowledgement,
    Adapter,
    CannotTell,
    Incoming,
    Link,
    Place,
    PlatformError,
    Receiver,
    RemoteFile,
    Said,
    SenderFacts,
    Webhook,
)
from channels_app.platforms.links import describe
from channels_app.slack import files, socket_mode
from channels_app.slack.events import SPOKEN_SUBTYPES, Id, Message, read_event
from channels_app.slack.markup import to_parts
from channels_app.slack.people import People
from channels_app.slack.platform import ESSENTIAL_SCOPES, HISTORY_SCOPES, SCOPES
from channels_app.slack.web_api import WebApi, lacking

logger = logging.getLogger(__name__)

OPTIONAL_SECONDS = 2.5  # for a call that a reply can do without
DRAFTS_A_MINUTE = 25  # half of what chat.update allows. The rest is for finishing replies
CLOCK_SKEW_SECONDS = 300
MAX_PARTICIPANTS = 1000
CATCH_UPS_A_MINUTE = 20  # of the 50 that conversations.replies allows. The rest is for new threads and unclear posts
MAX_EARLIER = 100

_MENTION = re.compile(r"(?<=@)[UW][A-Z0-9]{1,20}\b")
_AFRESH = re.compile(r"!(new|reset)", re.IGNORECASE)
_WHERE_TO_START_AFRESH = "Use this command in your direct messages with me. In a channel, mention me with `!new`."


@asynccontextmanager
async def _optional(purpose: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(OPTIONAL_SECONDS):
            yield
    except (PlatformError, TimeoutError) as error:
        if not getattr(error, "retry_after", None):
            logger.warning("Going on without %s from Slack: %s", purpose, describe(error))


class _Allowance:
    def __init__(self, a_minute: int) -> None:
        self._uses: deque[float] = deque(maxlen=a_minute)

    def take(self) -> bool:
        if len(self._uses) == self._uses.maxlen and time.monotonic() - self._uses[0] < 60:
            return False
        self._uses.append(time.monotonic())
        return True


class SlackAdapter(Adapter):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._api = WebApi(link)
        self._people = People(self._api, link.identity)
        self._drafts, self._catch_ups = _Allowance(DRAFTS_A_MINUTE), _Allowance(CATCH_UPS_A_MINUTE)

    async def verify(self) -> Json:
        bot = await self._api.call("auth.test")
        if not bot.get("user_id"):
            raise PlatformError("Slack did not say whose the token is.", "refused")
        granted = re.findall(r"[^,\s]+", bot.headers.get("X-OAuth-Scopes", ""))
        missing = [scope for scope in SCOPES if granted and scope not in granted]
        deaf = {"app_mentions:read", *HISTORY_SCOPES} <= set(missing)
        if deaf or set(ESSENTIAL_SCOPES) & set(missing):
            raise PlatformError(lacking(", ".join(missing)), "refused")
        if app_token := self.link.credentials.get("app_token"):
            await self._api.call("apps.connections.open", app_token=app_token)
        return {
            "id": f"{bot.get('team_id', '')} {bot['user_id']}",
            "name": " in ".join(filter(None, (bot.get("user") or bot["user_id"], bot.get("team")))),
            **{field: bot.get(field) or "" for field in ("user_id", "bot_id", "team_id", "enterprise_id")},
            "scopes": granted,
            "warning": lacking(", ".join(missing)) if missing else "",
        }

    async def close(self) -> None:
        await self._api.session.close()

    # Receiving

    async def listen(self, receiver: Receiver) -> None:
        await socket_mode.listen(self._api, self.link.credentials["app_token"], self._read, receiver)

    async def receive(self, webhook: Webhook) -> Acknowledgement:
        if not (secret := self.link.credentials.get("signing_secret")):
            return await super().receive(webhook)
        moment = webhook.headers.get("x-slack-request-timestamp", "")[:20]  # a longer number overflows in the SDK
        if not SignatureVerifier(secret).is_valid(webhook.body, moment, webhook.headers.get("x-slack-signature")):
            raise Unauthenticated("The signature is wrong, or more than five minutes old.")
        is_form = not webhook.body.lstrip().startswith(b"{")
        try:
            # Unlike msgspec, json takes the half of an emoji that is left where a preview was cut short.
            payload = dict(parse_qsl(webhook.body.decode())) if is_form else json.loads(webhook.body)
            if payload.get("type") == "url_verification":
                challenge = {"challenge": msgspec.convert(payload.get("challenge"), str)}
                return Acknowledgement(body=msgspec.json.encode(challenge), content_type="application/json")
            return await self._read(payload)
        except (msgspec.ValidationError, ValueError, RecursionError) as error:
            raise Invalid(f"This is not a Slack event: {error}.") from None

    async def _read(self, payload: Json) -> Acknowledgement:
        return await self._start_afresh(payload) if "command" in payload else read_event(payload, self.link)

    async def _start_afresh(self, command: Json) -> Acknowledgement:
        """The slash command. It can be typed anywhere but in a thread, even where the bot is not."""
        chat, sender, key = (msgspec.convert(command.get(name), Id) for name in ("channel_id", "user_id", "trigger_id"))
        with suppress(PlatformError, TimeoutError):
            if (await asyncio.wait_for(self._chat(chat), OPTIONAL_SECONDS)).get("is_im"):
                return Acknowledgement([Incoming(id=key, place=Place(chat, direct=True), sender=sender, text="!new")])
        only_to_them = {"response_type": "ephemeral", "text": _WHERE_TO_START_AFRESH}
        return Acknowledgement(body=msgspec.json.encode(only_to_them), content_type="application/json")

    async def _chat(self, chat: str) -> Json:
        return (await self._api.call("conversations.info", channel=chat)).get("channel") or {}

    async def describe(self, message: Incoming) -> SenderFacts:
        if message.from_bot and message.sender.startswith("B"):  # a webhook or a workflow, which has no user
            return SenderFacts("bot", message.sender_name)
        return await self._people.facts(message.sender)

    async def with_names(self, text: str) -> str:
        return _named(text, await self._people.names(_MENTION.findall(text)))

    async def participants(self, place: Place) -> list[str] | None:
        async with _optional("a channel's members"):
            chat = await self._chat(place.chat)
            # Anyone can read a public channel, and a shared one may be public on its other side.
            if (chat.get("is_private") or chat.get("is_mpim")) and not chat.get("is_ext_shared"):
                members = []
                async for member in self._api.pages("conversations.members", "members", channel=place.chat):
                    members.append(member)
                    if len(members) > MAX_PARTICIPANTS:
                        return None
                return [member for member in members if member != self.link.identity["user_id"]] or None
        return None

    async def earlier(self, message: Incoming, *, after: str) -> list[Said]:
        if message.place.thread in ("", message.id) or (after and not self._catch_ups.take()):
            return []
        identity = self.link.identity
        kept: list[tuple[Message, str]] = []
        async with _optional("a thread's earlier messages"):
            async for item in self._history(message.place, oldest=after or None, latest=message.id):
                with suppress(msgspec.ValidationError, ValueError):  # one that is not in Slack's shape
                    said = msgspec.convert(item, Message)
                    # A thread's first message comes whatever the range. The agent knows its own replies already.
                    wanted = _moment(after or "0") < _moment(said.ts) < _moment(message.id)
                    if wanted and said.subtype in SPOKEN_SUBTYPES and not (after and said.is_from(identity)):
                        words = " ".join([said.words(identity), *(f"[file: {f.name}]" for f in said.files or ())])
                        kept.append((said, words.strip()))
                        if not after and _AFRESH.fullmatch(words):
                            kept.clear()
        del kept[1 : -MAX_EARLIER + 1]
        mentioned = [user for _, words in kept for user in _MENTION.findall(words)]
        names = await self._people.names([*(said.user for said, _ in kept if said.user), *mentioned])
        return [
            Said(names.get(said.user or "") or said.username or said.user or "A bot", _named(words, names))
            for said, words in kept
        ]

    def _history(self, place: Place, **arguments: Any) -> AsyncIterator[Json]:
        if thread := place.thread or place.under:
            return self._api.pages("conversations.replies", "messages", channel=place.chat, ts=thread, **arguments)
        return self._api.pages("conversations.history", "messages", channel=place.chat, **arguments)

    async def download(self, file: RemoteFile, *, limit: int) -> bytes:
        return await files.download(self._api, self.link, file, limit)

    # Sending

    def render(self, markdown: str) -> list[str]:
        return to_parts(markdown)

    async def send(self, place: Place, part: str, key: str) -> str:
        posted = await self._api.post(
            place.chat,
            thread_ts=place.thread or place.under or None,
            reply_broadcast=True if place.thread and self.link.settings.reply_broadcast else None,
            unfurl_links=False,  # or Slack would fetch any address that a model was talked into writing
            unfurl_media=False,
            metadata={"event_type": "retinue_message", "event_payload": {"key": key}},
            **_content(part, block_id=key),
        )
        return str(posted.get("ts", ""))

    async def find(self, place: Place, key: str, *, since: datetime) -> str | None:
        oldest = f"{since.timestamp() - CLOCK_SKEW_SECONDS:.6f}"
        keys_are_hidden = False
        async for message in self._history(place, oldest=oldest, include_all_metadata=True):
            # The key is in both, since Slack drops metadata that it does not accept, with no more than a warning.
            in_metadata = ((message.get("metadata") or {}).get("event_payload") or {}).get("key")
            if key in (in_metadata, *(block.get("block_id") for block in message.get("blocks") or ())):
                return str(message["ts"])
            keys_are_hidden = keys_are_hidden or self._is_own_bare_post(message)
        if keys_are_hidden:
            raise CannotTell
        return None

    def _is_own_bare_post(self, message: Json) -> bool:
        """Every post has blocks and metadata, so this one has lost both on the way, and may be the one sought."""
        with suppress(msgspec.ValidationError):
            said = msgspec.convert(message, Message)
            bare = not (message.get("blocks") or message.get("metadata"))
            return bare and said.subtype in (None, "bot_message") and said.is_from(self.link.identity)
        return False

    def edits(self, place: Place) -> bool:
        return set(HISTORY_SCOPES) <= set(self.link.identity["scopes"])

    def may_show_progress(self, place: Place) -> bool:
        return not (self._api.is_limited(place.chat) or self._api.is_limited("chat.update")) and self._drafts.take()

    async def edit(self, place: Place, message_id: str, part: str) -> None:
        await self._api.call("chat.update", channel=place.chat, ts=message_id, **_content(part))

    async def delete(self, place: Place, message_id: str) -> None:
        await self._api.call("chat.delete", channel=place.chat, ts=message_id)


def _content(part: str, **block: str) -> Json:
    """`text` is for notifications. `verbatim`, `parse` and `link_names` keep a plain "@here" from becoming a ping."""
    section = {"type": "section", "text": {"type": "mrkdwn", "text": part, "verbatim": True}, "expand": True, **block}
    return {"text": part, "blocks": [section], "parse": "none", "link_names": False}


def _named(text: str, names: dict[str, str]) -> str:
    return _MENTION.sub(lambda mention: names.get(mention[0], mention[0]), text)


def _moment(ts: str) -> tuple[int, ...]:
    return tuple(map(int, ts.split(".")))
