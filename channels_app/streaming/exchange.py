"""One HTTP request and its answer, straight on ASGI. Django's request cycle would cost more than a whole turn."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from django.conf import settings

from agents.errors import Invalid, TooLarge
from agents.parsing import parse_json
from agents.people.access import Actor
from agents.people.tokens import authenticate

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]

_COMMON_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no"), *_COMMON_HEADERS]
_encode = msgspec.json.Encoder().encode


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._headers: dict[bytes, bytes] = dict(scope["headers"])
        self.streaming = False

    def header(self, name: bytes) -> str:
        return self._headers.get(name, b"").decode("latin-1")

    def query(self, name: str) -> str:
        query: str = self._scope["query_string"].decode("latin-1")
        return dict(parse_qsl(query)).get(name, "")

    @property
    def wants_stream(self) -> bool:
        return "text/event-stream" in self.header(b"accept")

    def identify(self) -> Actor:
        return authenticate(self.header(b"authorization"))

    async def json(self) -> Any:
        body = bytearray()
        while True:
            message = await self._receive()
            if message["type"] != "http.request":
                raise Invalid("The body was cut short.")
            body += message.get("body", b"")
            if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
                raise TooLarge.body()
            if not message.get("more_body"):
                return parse_json(bytes(body))

    @contextmanager
    def on_disconnect(self, callback: Callable[[], None]) -> Iterator[None]:
        async def watch() -> None:
            while (await self._receive())["type"] != "http.disconnect":
                pass
            callback()

        watcher = asyncio.get_running_loop().create_task(watch())
        try:
            yield
        finally:
            watcher.cancel()

    async def answer(self, status: int, data: Any, headers: Headers = ()) -> None:
        body = _encode(data)
        own = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await self._send(
            {"type": "http.response.start", "status": status, "headers": [*own, *_COMMON_HEADERS, *headers]}
        )
        await self._send({"type": "http.response.body", "body": body})

    async def stream(self, events: Sequence[Any], *, last: bool = False) -> None:
        """Sends server-sent events in one write. With none, it only shows that the stream is alive."""
        if not self.streaming:
            self.streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        body = b"".join([b"data: %b\n\n" % _encode(event) for event in events]) or b":\n\n"
        await self._send({"type": "http.response.body", "body": body, "more_body": not last})
