"""The chat's WebSocket, from the handshake until it is known who is there. docs/chat.md describes its frames."""

import asyncio
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from channels.consumer import AsyncConsumer
from django.conf import settings
from django.http import parse_cookie
from django.http.request import split_domain_port, validate_host

from agents.errors import Invalid
from agents.parsing import parse_json
from agents.process import database
from agents.process.rate_limits import network_of
from channels_app.streaming.exchange import Scope
from channels_app.web import frames
from channels_app.web.callers import Caller, caller_of_socket
from channels_app.web.chat import Chat, MissedChanges
from channels_app.web.greeting import ready_frame
from channels_app.web.own_conversations import OwnConversations
from channels_app.web.sign_in import is_own_page
from channels_app.web.socket import FAILURES, Socket
from channels_app.website.entrance import OriginRefused
from channels_app.website.limits import socket_counts
from channels_app.website.origins import Origin, parse_origin
from channels_app.website.refused_origins import is_news, note_refusal
from sessions_app.live.feed import Frame

HELLO_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Handshake:
    handle: str
    origin: Origin
    is_own_page: bool
    session_key: str
    network: str
    begins_with_hello: bool

    @classmethod
    def of(cls, scope: Scope) -> "Handshake | None":
        """None unless it comes from a web page, to one of our hosts."""
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        origin, host = parse_origin(headers.get(b"origin", "")), headers.get(b"host", "")
        if origin is None or not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
            return None
        own = is_own_page(origin, host=host)
        return cls(
            scope["url_route"]["kwargs"]["handle"],
            origin,
            own,
            parse_cookie(headers.get(b"cookie", "")).get(settings.SESSION_COOKIE_NAME, "") if own else "",
            network_of((scope.get("client") or [""])[0]),
            begins_with_hello=not own or "hello" in parse_qs(scope["query_string"].decode("latin-1")),
        )

    def greet(self, hello: frames.Hello) -> tuple[Caller, Frame]:
        caller = caller_of_socket(
            self.handle, hello, origin=self.origin, is_own_page=self.is_own_page, session_key=self.session_key
        )
        return caller, ready_frame(caller)


async def refuse_socket(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    await send({"type": "websocket.close"})


class ChatConsumer(AsyncConsumer):
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # Channels' own loop makes a task and a thread hop for each frame, to serve a channel layer and database
        # connections that this consumer does not have.
        handshake = Handshake.of(scope)
        if handshake is None:
            await refuse_socket(scope, receive, send)
            return
        await receive()
        await send({"type": "websocket.accept"})  # a browser cannot read why a handshake was refused
        socket = Socket(receive, send)
        try:
            with socket_counts.hold(handshake.network):
                hello = await _await_hello(socket) if handshake.begins_with_hello else frames.Hello()
                may_greet = not handshake.begins_with_hello
                while hello:
                    hello, may_greet = await _serve(socket, handshake, hello, may_greet=may_greet), False
        except FAILURES as failure:
            if isinstance(failure, OriginRefused) and is_news(failure):
                await database.write(note_refusal, failure)
            await socket.refuse(failure, close=True)


async def _await_hello(socket: Socket) -> frames.Hello | None:
    missing = Invalid(f"The first frame must be a hello, within {HELLO_SECONDS} seconds.", code="hello_required")
    try:
        async with asyncio.timeout(HELLO_SECONDS):
            text = await socket.next_frame()
    except TimeoutError:
        raise missing from None
    request = None if text is None else frames.parse_request(parse_json(text))
    if request is None or isinstance(request, frames.Hello):
        return request
    raise missing


async def _serve(socket: Socket, handshake: Handshake, hello: frames.Hello, *, may_greet: bool) -> frames.Hello | None:
    """Until the socket closes, or until a hello that was not waited for comes as its first frame."""
    with MissedChanges() as missed:
        caller, ready = await database.read(handshake.greet, hello)
    with Chat(socket, OwnConversations(caller, handshake.network, str(handshake.origin))) as chat:
        missed.pass_to(chat)
        await socket.emit(ready | {"ref": hello.ref} if hello.ref else ready)
        del ready, missed  # this call lives as long as the socket
        while (text := await socket.next_frame()) is not None:
            if late := await chat.answer(text, may_greet=may_greet):
                return late
            may_greet, text = False, None
    return None
