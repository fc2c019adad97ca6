"""One accepted WebSocket: JSON frames out, refusals as frames, and a bound on what comes in."""

import logging
import time
from contextlib import suppress

import msgspec
from autobahn.exception import Disconnected
from django.db import InterfaceError, OperationalError

from agents.errors import Refusal, Unauthenticated, Unavailable
from agents.process.rate_limits import too_many
from channels_app.streaming.exchange import Receive, Send
from channels_app.website.limits import FRAMES_A_MINUTE, scaled
from sessions_app.live.feed import Frame

logger = logging.getLogger(__name__)

CLOSED_BY_REFUSAL = 4000  # plus the refusal's HTTP status
FAILURES = (Refusal, OperationalError, InterfaceError)
_encode = msgspec.json.Encoder().encode


class Socket:
    __slots__ = ("_frames", "_minute_ends", "_receive", "_send", "closed")

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._minute_ends, self._frames = 0.0, 0
        self.closed = False

    async def next_frame(self) -> str | bytes | None:
        """None once either side has closed it."""
        if self.closed:
            return None
        message = await self._receive()
        if message["type"] != "websocket.receive":
            self.closed = True
        if (now := time.monotonic()) > self._minute_ends:
            self._minute_ends, self._frames = now + 60, 0
        self._frames += 1
        if self._frames > scaled(FRAMES_A_MINUTE):
            flood = too_many("Too many requests.", code="rate_limited", seconds=self._minute_ends - now)
            await self.refuse(flood, close=True)
        return None if self.closed else message.get("text") or message.get("bytes") or ""

    async def emit(self, frame: Frame) -> None:
        if self.closed:
            return
        try:
            await self._send({"type": "websocket.send", "text": _encode(frame).decode()})
        except (OSError, Disconnected):  # the client has left, and the news of that is on its way
            self.closed = True

    async def refuse(self, failure: Exception, *, ref: str = "", close: bool = False) -> None:
        if not isinstance(failure, Refusal):
            logger.warning("A chat socket failed: %s", failure, exc_info=not isinstance(failure, FAILURES))
            failure = Unavailable("The server could not do this just now. Send it again.")
        await self.emit({"type": "error", "ref": ref, "status": failure.status, **failure.as_json()})
        if (close or isinstance(failure, Unauthenticated)) and not self.closed:
            self.closed = True
            with suppress(OSError, Disconnected):
                await self._send({"type": "websocket.close", "code": CLOSED_BY_REFUSAL + failure.status})
