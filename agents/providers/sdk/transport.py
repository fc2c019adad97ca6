"""The HTTP client that the SDKs send through.

They are given no real key. Each request gets its credentials here and keeps only known headers, so whatever an SDK
finds in the host's environment or files never leaves it.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from agents.providers import http
from agents.providers.failures import Failures

_KEPT_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent", "anthropic-beta"}


@dataclass
class _Call:
    credentials: dict[str, str]
    failures: Failures
    responses: list[httpx2.Response] = field(default_factory=list)


_call: ContextVar[_Call] = ContextVar("call")


class _CappedBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, failures: Failures) -> None:
        self._body, self._failures = body, failures

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for data in self._body:
            size += len(data)
            http.check_size(size, self._failures)
            yield data

    async def aclose(self) -> None:
        await self._body.aclose()


@lru_cache(maxsize=256)
def client_at(base_url: str) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        transport=_Pool(base_url),
        timeout=httpx2.Timeout(http.IDLE_SECONDS, connect=http.CONNECT_SECONDS),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        follow_redirects=False,
    )


class _Pool(httpx2.AsyncHTTPTransport):
    def __init__(self, base_url: str) -> None:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=50)
        super().__init__(limits=limits, proxy=http.proxy_for(base_url))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        call = _call.get()
        kept = {name: value for name, value in request.headers.items() if name in _KEPT_HEADERS}
        request.headers = httpx2.Headers(kept | call.credentials)
        response = await super().handle_async_request(request)
        call.responses.append(response)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _CappedBody(response.stream, call.failures)
        if 300 <= response.status_code < 400:
            raise call.failures.refused("", response.status_code)
        return response


@asynccontextmanager
async def calling_with(credentials: dict[str, str], failures: Failures) -> AsyncIterator[None]:
    call = _Call(credentials, failures)
    token = _call.set(call)
    try:
        yield
    finally:
        _call.reset(token)
        for response in call.responses:  # an SDK may leave that to the garbage collector, while the model writes on
            await response.aclose()
