"""Daphne, as `retinue serve` runs it. Importing this module makes the process's event loop."""

import asyncio
import gc
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any

if sys.platform != "win32":
    import uvloop

    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())  # before Daphne is imported, since that makes its loop

import msgspec
from autobahn.twisted import websocket as autobahn_adapter
from autobahn.websocket import protocol as autobahn_protocol
from daphne import http_protocol
from daphne.server import Server, twisted_loop
from django.conf import settings
from twisted.internet import reactor

from agents.errors import TooLarge
from agents.files.reader import MAX_FILE_BYTES, file_too_large
from agents.process.loop import spawn
from channels_app.streaming.attachment_api import takes_a_file
from config import lifecycle
from config.asgi import application

BACKLOG = 4096
CLOSE_HANDSHAKE_SECONDS = 5


class BoundedRequest(http_protocol.WebRequest):
    """Twisted takes in a whole body before the application hears of it, so the size limit must be here."""

    _received = 0
    _limit = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "parsePOSTFormSubmission": False})

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        self._limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        may_pass_it = length is None or length > self._limit
        # The request learns its own path only once the body is in.
        if may_pass_it and takes_a_file(self.channel._path.decode("latin-1").partition("?")[0]):
            self._limit = MAX_FILE_BYTES
        self._count(0, announced=length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        if self._count(len(data)):
            super().handleContentChunk(data)

    def requestReceived(self, command: bytes, path: bytes, version: bytes) -> None:
        if self._received <= self._limit:
            super().requestReceived(command, path, version)

    def _count(self, size: int, announced: int = 0) -> bool:
        limit = self._limit
        was_within = self._received <= limit
        self._received += announced if announced > limit else size
        if was_within and self._received > limit:
            body = msgspec.json.encode((file_too_large() if limit == MAX_FILE_BYTES else TooLarge.body()).as_json())
            head = b"HTTP/1.1 413 Content Too Large\r\ncontent-type: application/json\r\nconnection: close\r\n"
            self.channel.transport.write(b"%bcontent-length: %d\r\n\r\n%b" % (head, len(body), body))
            # Closing at once would reset the connection under a client that is still sending, and hide the answer.
            twisted_loop.call_later(2, self.channel.transport.abortConnection)
        return self._received <= limit


class RetinueServer(Server):
    def kill_all_applications(self) -> Any:
        # Daphne assumes that every connection has an application, which one that is still sending has not.
        self.connections: dict[Any, Any] = {
            protocol: details for protocol, details in self.connections.items() if "application_instance" in details
        }
        return super().kill_all_applications()


def _quieten_autobahn() -> None:
    """It pretty-prints and colours its debug lines for each socket and frame, also when nobody logs them."""
    for module in (autobahn_adapter, autobahn_protocol):
        for formatter in ("pformat", "hltype", "hlval"):
            setattr(module, formatter, lambda value, **style: "")


def serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    async def begin() -> None:
        # Autobahn's timer rounds its default of 1 down, and the reset that follows can cost a client its last frame.
        server.ws_factory.closeHandshakeTimeout = CLOSE_HANDSHAKE_SECONDS
        await lifecycle.start()
        listener.listen(BACKLOG)
        listener.setblocking(False)
        reactor.adoptStreamPort(listener.fileno(), listener.family, server.http_factory)
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            twisted_loop.add_signal_handler(stop_signal, lambda: spawn(end()))
        on_ready()

    async def end() -> None:
        # Daphne kills its applications when it stops, so turns are drained first. A second signal cuts that short.
        if not ending:
            ending.append(True)
            await lifecycle.stop()
        server.stop()

    ending: list[bool] = []
    http_protocol.WebRequest = BoundedRequest
    _quieten_autobahn()
    server = RetinueServer(
        application,
        endpoints=["adopted"],
        signal_handlers=False,
        server_name="",
        ready_callable=lambda: twisted_loop.call_soon(lambda: spawn(begin())),
    )
    server.endpoints = []  # Daphne insists on one, but the socket is already bound
    gc.freeze()  # what start-up made lives for good, and collections need not walk it
    server.run()
