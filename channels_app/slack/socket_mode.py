"""Holds a Socket Mode connection. The SDK's own reconnecting hides failures, so that is done here and by the lease."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from agents.patches import Json
from channels_app.platforms.adapter import Acknowledgement, PlatformError, Receiver
from channels_app.slack.web_api import SILENT, WebApi

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 15
WATCH_SECONDS = 1

Reader = Callable[[Json], Awaitable[Acknowledgement]]


class _Socket(SocketModeClient):
    def __init__(self, api: WebApi, app_token: str, take: Callable[["_Socket", Json], Awaitable[None]]) -> None:
        super().__init__(app_token, logger=SILENT, web_client=api.client, auto_reconnect_enabled=False)
        self._take = take
        self.greeted, self.dismissed = asyncio.Event(), asyncio.Event()

    async def run_message_listeners(self, message: dict[str, Any], raw_message: str) -> None:
        if message.get("type") == "hello":
            self.greeted.set()
        elif message.get("type") == "disconnect":
            self.dismissed.set()
        elif "envelope_id" in message:
            await self._take(self, message)

    async def open(self, url: str) -> None:
        self.wss_uri = url
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await self.connect()
                await self.greeted.wait()
        except TimeoutError:
            raise PlatformError("Slack gave a socket's address, but the socket could not be opened.", "busy") from None

    async def until_dismissed(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            if self.dismissed.is_set():
                return
            if not await self.is_connected():
                raise PlatformError("The socket to Slack was lost.", "busy")


async def listen(api: WebApi, app_token: str, read: Reader, receiver: Receiver) -> None:
    in_order = asyncio.Lock()

    async def take(socket: _Socket, envelope: Json) -> None:
        received = Acknowledgement()
        try:
            with suppress(msgspec.ValidationError):  # it would be no better the next time
                received = await read(msgspec.convert(envelope.get("payload"), Json))
            if received.messages or received.changed_senders:
                async with in_order:
                    await receiver.store(received, None)
            answer = {"payload": msgspec.json.decode(received.body)} if received.body else {}
            await socket.send_socket_mode_response({"envelope_id": envelope["envelope_id"], **answer})
        except Exception as error:
            logger.warning("A Slack event was not acknowledged, so Slack will send it again: %r", error)

    sockets: list[_Socket] = []
    try:
        while True:
            url = (await api.call("apps.connections.open", app_token=app_token))["url"]
            sockets.append(_Socket(api, app_token, take))
            await sockets[-1].open(url)
            await receiver.connected()
            if len(sockets) > 1:  # Slack replaces a socket every few hours. The old one serves until the new one does
                await sockets[0].close()
                del sockets[0]
            await sockets[-1].until_dismissed()
    finally:
        await asyncio.gather(*(socket.close() for socket in sockets), return_exceptions=True)
