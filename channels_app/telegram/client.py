"""Calls to the Bot API through aiogram, whose every failure becomes a PlatformError."""

from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import aiohttp
from aiogram import Bot, exceptions
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import PRODUCTION, TelegramAPIServer
from aiogram.methods import GetUpdates, SendMessage, TelegramMethod

from agents.files.reader import file_too_large
from agents.providers.http import CONNECT_SECONDS, proxy_for
from channels_app.platforms.adapter import PlatformError

CALL_SECONDS = 60
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


# Answers are left unparsed: aiogram would refuse a whole batch, or a send that worked, over one unfamiliar field.
class GetRawUpdates(GetUpdates):
    __returning__ = list[dict[str, Any]]


class SendRawMessage(SendMessage):
    __returning__ = dict[str, Any]


class _Session(AiohttpSession):
    """Honours the proxy variables, and can tell a connection that was never made from an answer that never came."""

    def __init__(self, api: TelegramAPIServer) -> None:
        super().__init__(api=api, timeout=aiohttp.ClientTimeout(total=CALL_SECONDS, connect=CONNECT_SECONDS))

    async def create_session(self) -> aiohttp.ClientSession:
        if self._session is None or self._session.closed:
            self._session = aiohttp.ClientSession(proxy=proxy_for(self.api.base.partition("/bot{")[0]))
        return self._session


class Client:
    def __init__(self, token: str, base_url: str) -> None:
        escaped = base_url.replace("{", "%7B").replace("}", "%7D")  # aiogram formats it
        self._bot = Bot(token, _Session(TelegramAPIServer.from_base(escaped) if base_url else PRODUCTION))
        self.bot_id = self._bot.id

    async def call(self, method: TelegramMethod[Any]) -> Any:
        with _translated():
            return await self._bot(method)

    async def download(self, file_id: str, name: str, limit: int) -> bytes:
        session, data = self._bot.session, bytearray()
        with _translated():
            file = await self._bot.get_file(file_id)
            url = session.api.file_url(self._bot.token, file.file_path or "")
            async with aclosing(session.stream_content(url, timeout=CALL_SECONDS)) as chunks:
                async for chunk in chunks:
                    data += chunk
                    if len(data) > limit:
                        raise file_too_large(name, limit)
        return bytes(data)

    async def close(self) -> None:
        await self._bot.session.close()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (exceptions.AiogramError, aiohttp.ClientError, TimeoutError, UnicodeError) as error:
        raise _platform_error(error) from None  # the original may quote a URL, and so the token


def _platform_error(error: Exception) -> PlatformError:
    match error:
        case exceptions.TelegramRetryAfter(retry_after=seconds):
            return PlatformError(f"Telegram asks for a wait of {seconds} seconds.", "busy", retry_after=seconds)
        case exceptions.TelegramMigrateToChat(migrate_to_chat_id=chat):
            return PlatformError(f"The group became a supergroup with the id {chat}. Use that id in rules.", "refused")
        case exceptions.TelegramUnauthorizedError():
            return PlatformError(
                "Telegram does not accept the bot token. Get the present one from @BotFather.", "refused"
            )
        case exceptions.TelegramConflictError():
            return PlatformError(f"Another program takes this bot's messages. {error.message}", "busy")
        case exceptions.TelegramNetworkError() if isinstance(error.__cause__, _NEVER_CONNECTED):
            return PlatformError(f"Telegram could not be reached: {error.message}", "busy")
        case exceptions.TelegramNetworkError() | exceptions.TelegramServerError():
            return PlatformError(f"Telegram gave no clear answer: {error.message}", "unclear")
        case exceptions.TelegramAPIError():
            return PlatformError(f"Telegram refused: {error.message}", "refused")
        case aiohttp.ClientResponseError(status=status):
            passing = status == 429 or status >= 500
            return PlatformError(f"Telegram answered HTTP {status}.", "busy" if passing else "refused")
        case exceptions.ClientDecodeError() | UnicodeError():
            return PlatformError("The answer was not the Bot API's. Is Telegram down, or base_url wrong?", "unclear")
    return PlatformError(f"The connection to Telegram broke ({type(error).__name__}).", "unclear")
