"""The chat's WebSocket. docs/chat.md describes its frames."""

import asyncio
import logging
from typing import Any

import msgspec
from autobahn.exception import Disconnected
from channels.consumer import AsyncConsumer
from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import parse_cookie

from agents.document import get_version
from agents.errors import Refusal, Unauthenticated, Unavailable
from agents.parsing import parse, parse_json
from agents.people.access import get_agent
from agents.process import database
from channels_app.streaming.exchange import Send
from channels_app.web import frames
from channels_app.web.own_conversations import AlreadyStarted, OwnConversations
from channels_app.web.sign_in import SignIn, is_own_page
from governance.transparency.disclosure import disclosure_of
from sessions_app.admission import NewMessage, Receipt, send_message, start_with_message
from sessions_app.live.feed import Feed, Frame
from sessions_app.live.hub import hub
from sessions_app.reading import WEB, Access

logger = logging.getLogger(__name__)

CLOSED_BY_REFUSAL = 4000  # plus the refusal's HTTP status
_FAILURES = (Refusal, OperationalError, InterfaceError)
_encode = msgspec.json.Encoder().encode


async def refuse_socket(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    await send({"type": "websocket.close"})


class ChatConsumer(AsyncConsumer):
    _send: Send
    _own: OwnConversations
    _feed: Feed | None = None
    _relay: asyncio.Task[None] | None = None
    _closed = False

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # Channels' own loop makes a task and a thread hop for each frame, to serve a channel layer and database
        # connections that this consumer does not have.
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        if not is_own_page(origin=headers.get(b"origin", ""), host=headers.get(b"host", "")):
            await refuse_socket(scope, receive, send)
            return
        sign_in = SignIn(parse_cookie(headers.get(b"cookie", "")).get(settings.SESSION_COOKIE_NAME, ""))
        del headers  # this call lives as long as the socket
        self._send = send
        await receive()
        await send({"type": "websocket.accept"})  # a browser cannot read why a handshake was refused
        try:
            await self._greet(sign_in, scope["url_route"]["kwargs"]["handle"])
            while not self._closed and (message := await receive())["type"] == "websocket.receive":
                await self._answer(message.get("text") or message.get("bytes") or "")
        finally:
            self._closed = True
            self._leave()

    async def _greet(self, sign_in: SignIn, handle: str) -> None:
        try:
            agent = await database.read(lambda: get_agent(handle, actor=sign_in.identify()))
            disclosure = await database.read(lambda: disclosure_of(get_version(agent).behaviour))
        except _FAILURES as failure:
            await self._refuse(failure, close=True)
        else:
            self._own = OwnConversations(sign_in.identify, agent.id)
            await self._emit({"type": "ready", "enabled": agent.enabled, "disclosure": disclosure})

    async def _answer(self, text: str | bytes) -> None:
        data = None
        try:
            data = parse_json(text)
            request = frames.parse_request(data)
            await self._emit(await self._perform(request) | {"ref": request.ref})
        except _FAILURES as failure:
            await self._refuse(failure, ref=frames.ref_of(data))

    async def _perform(self, request: frames.Request) -> Frame:
        match request:
            case frames.Send():
                receipt = await self._admit(request)
                return {"type": "accepted", "conversation": receipt.conversation_id, "turn": receipt.turn}
            case frames.Open(conversation=conversation_id):
                self._leave()
                if conversation_id is not None:
                    access = await database.read(self._own.authorize, conversation_id)
                    self._follow(conversation_id, access, after=request.after)
                return {"type": "opened", "conversation": conversation_id}
            case frames.Cancel():
                return {"type": "cancelled", "running": await database.write(self._own.cancel, request.conversation)}
            case frames.List():
                return {"type": "conversations", **await database.read(self._own.page, request.before)}
            case frames.Ping():
                return {"type": "pong"}

    async def _admit(self, request: frames.Send) -> Receipt:
        own, asked = self._own, parse({"text": request.text}, NewMessage).asked(request.key)
        if request.conversation is not None:
            if not self._feed or self._feed.conversation_id != request.conversation:
                await database.read(own.authorize, request.conversation)
            return await send_message(own.identify, request.conversation, asked)
        try:
            receipt = await start_with_message(
                lambda: own.identify_starter(asked.key), own.agent_id, asked, channel=WEB, confirmed=request.disclosure
            )
        except AlreadyStarted as earlier:
            receipt = await send_message(own.identify, earlier.conversation_id, asked)
        feed = self._follow(receipt.conversation_id, receipt.access, after=0, starts_here=receipt.claim is not None)
        if receipt.claim and receipt.logged:
            for logged in (*receipt.preface, receipt.logged):  # the whole log so far, which saves reading it back
                feed.hear(logged)
            hub.listen_elsewhere(receipt.conversation_id)  # another tab may write through another process
        return receipt

    def _follow(self, conversation_id: str, access: Access, *, after: int, starts_here: bool = False) -> Feed:
        """The feed listens from now, but its frames go out only after the answer that the caller sends next."""
        self._leave()
        feed = self._feed = Feed(
            conversation_id,
            access,
            authorize=lambda: self._own.authorize(conversation_id),
            after=after,
            starts_here=starts_here,
        ).__enter__()
        self._relay = asyncio.create_task(self._pass_on(feed))
        return feed

    def _leave(self) -> None:
        if self._feed and self._relay:
            self._feed.__exit__()
            self._relay.cancel()
        self._feed = self._relay = None

    async def _pass_on(self, feed: Feed) -> None:
        try:
            async for batch in feed:
                for frame in batch:
                    await self._emit(frame)
        except Exception as failure:
            # An open socket with a dead feed would look fine and show nothing. Closed, its client reconnects.
            await self._refuse(failure, close=True)

    async def _refuse(self, failure: Exception, *, ref: str = "", close: bool = False) -> None:
        if not isinstance(failure, Refusal):
            logger.warning("A chat socket failed: %s", failure, exc_info=not isinstance(failure, _FAILURES))
            failure = Unavailable("The server could not do this just now. Send it again.")
        await self._emit({"type": "error", "ref": ref, "status": failure.status, **failure.as_json()})
        if (close or isinstance(failure, Unauthenticated)) and not self._closed:
            self._closed = True
            await self._send({"type": "websocket.close", "code": CLOSED_BY_REFUSAL + failure.status})

    async def _emit(self, frame: Frame) -> None:
        if self._closed:
            return
        try:
            await self._send({"type": "websocket.send", "text": _encode(frame).decode()})
        except (OSError, Disconnected):  # the client has left, and the news of that is on its way
            self._closed = True
