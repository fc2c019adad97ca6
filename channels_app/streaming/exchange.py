"""One HTTP request and its answer, straight on ASGI. Django's request cycle would cost more than a whole turn."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from django.conf import settings

from agents.errors import Invalid, TooLarge
from agents.files.reader import MAX_FILE_BYTES, file_too_large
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

    @property
    def path(self) -> str:
        return str(self._scope["path"])

    @property
    def method(self) -> str:
        return str(self._scope["method"])

    @property
    def headers(self) -> dict[str, str]:
        return {name.decode("latin-1"): self.header(name) for name in self._headers}

    @property
    def parameters(self) -> dict[str, str]:
        return dict(parse_qsl(self._scope["query_string"].decode("latin-1")))

    def query(self, name: str) -> str:
        return self.parameters.get(name, "")

    @property
    def wants_stream(self) -> bool:
        return "text/event-stream" in self.header(b"accept")

    def identify(self) -> Actor:
        return authenticate(self.header(b"authorization"))

    @property
    def address(self) -> str:
        return str(self._scope["client"][0]) if self._scope.get("client") else ""

    async def json(self) -> Any:
        return parse_json(await self.body())

    async def body(self) -> bytes:
        return await self._body(settings.DATA_UPLOAD_MAX_MEMORY_SIZE, TooLarge.body)

    async def file(self) -> bytes:
        return await self._body(MAX_FILE_BYTES, file_too_large)

    async def _body(self, limit: int, too_large: Callable[[], TooLarge]) -> bytes:
        body = bytearray()
        while True:
            message = await self._receive()
            if message["type"] != "http.request":
                raise Invalid("The body was cut short.")
            body += message.get("body", b"")
            if len(body) > limit:
                raise too_large()
            if not message.get("more_body"):
                return bytes(body)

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
        await self.answer_bytes(status, _encode(data), "application/json", headers)

    async def answer_bytes(self, status: int, body: bytes, content_type: str, headers: Headers = ()) -> None:
        own = [(b"content-type", content_type.encode()), (b"content-length", b"%d" % len(body))]
        await self.send(status, body, [*own, *_COMMON_HEADERS, *headers])

    async def send(self, status: int, body: bytes, headers: Headers) -> None:
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def stream(self, events: Sequence[Any], *, last: bool = False) -> None:
        """Sends server-sent events in one write. With none, it only shows that the stream is alive."""
        if not self.streaming:
            self.streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        body = b"".join([b"data: %b\n\n" % _encode(event) for event in events]) or b":\n\n"
        await self._send({"type": "http.response.body", "body": body, "more_body": not last})
