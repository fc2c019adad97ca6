"""The HTTP session that the provider clients share."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import msgspec

from agents.providers.failures import Failures

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession

CONNECT_SECONDS = 10
IDLE_SECONDS = 300  # a reasoning model, or a local one reading a long prompt, is silent for minutes
MAX_BODY_BYTES = 64 * 1024 * 1024  # a stream spends some 300 bytes on each token
_MAX_ERROR_BYTES = 64 * 1024
_JSON_SECONDS = 30

_sessions: dict[asyncio.AbstractEventLoop, "ClientSession"] = {}


def _session() -> "ClientSession":
    import aiohttp  # slow to import, and the console needs this module before any model is called

    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        _sessions[loop] = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=50),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
            headers={"User-Agent": "Retinue"},
        )
    return _sessions[loop]


async def close_sessions() -> None:
    if session := _sessions.pop(asyncio.get_running_loop(), None):
        await session.close()


@lru_cache(maxsize=256)
def proxy_for(url: str) -> str | None:
    """Looked up once, where aiohttp's `trust_env` would use a thread, and read ~/.netrc, for every request."""
    parts = urlsplit(url)
    if re.fullmatch(r"localhost|127\.[\d.]+|::1", parts.hostname or "") or proxy_bypass(parts.netloc):
        return None
    proxy = getproxies().get(parts.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


class IdleTimer:
    """Moves a timeout on when data comes, but so rarely that a chunk costs only a look at the clock."""

    def __init__(self, timeout: asyncio.Timeout, seconds: float) -> None:
        self._timeout, self._seconds = timeout, seconds
        self._clock = asyncio.get_running_loop().time
        self._next_move = self._clock() + seconds / 10

    def touch(self) -> None:
        if (now := self._clock()) > self._next_move:
            self._next_move = now + self._seconds / 10
            self._timeout.reschedule(now + self._seconds)


@asynccontextmanager
async def exchange(
    url: str, headers: Mapping[str, str], body: Any, failures: Failures, idle_seconds: float
) -> AsyncIterator[tuple["ClientResponse", IdleTimer]]:
    """A POST, or with no body a GET, whose network faults become ProviderErrors."""
    import aiohttp

    method = "GET" if body is None else "POST"
    try:
        async with (
            asyncio.timeout(idle_seconds) as timeout,
            _session().request(
                method, url, headers=headers, data=body, allow_redirects=False, proxy=proxy_for(url)
            ) as response,
        ):
            yield response, IdleTimer(timeout, idle_seconds)
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        if timeout.expired():
            raise failures.broken(f"sent nothing for {idle_seconds:g} seconds") from None
        permanent = isinstance(error, aiohttp.ClientSSLError | aiohttp.InvalidURL)
        raise failures.connection(error, retryable=not permanent) from None


def check_size(size: int, failures: Failures) -> None:
    if size > MAX_BODY_BYTES:
        raise failures.broken(f"sent more than {MAX_BODY_BYTES:,} bytes", retryable=False)


async def read_body(response: "ClientResponse", limit: int) -> bytes:
    body = bytearray()
    while len(body) < limit and (data := await response.content.readany()):
        body += data
    return bytes(body)


async def require_success(response: "ClientResponse", failures: Failures) -> None:
    if response.status >= 300:
        raise failures.refused(await read_body(response, _MAX_ERROR_BYTES), response.status, response.headers)


async def fetch_json(
    url: str,
    headers: Mapping[str, str],
    shape: Any,
    failures: Failures,
    *,
    body: Any = None,
    pending: tuple[int, ...] = (),
) -> Any:
    """Gives None for a status in `pending`."""
    async with exchange(url, headers, body, failures, _JSON_SECONDS) as (response, _):
        if response.status in pending:
            return None
        await require_success(response, failures)
        answer = await read_body(response, MAX_BODY_BYTES)
    try:
        return msgspec.json.decode(answer, type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise failures.unreadable(error) from None
