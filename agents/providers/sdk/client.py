"""The client of every kind that goes through a vendor's SDK. It is light: the SDKs load on the first call."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from agents.providers import chatgpt
from agents.providers.client import Account, ListedModel, Model, OnText, ignore
from agents.providers.failures import Failures, Unauthorized
from agents.providers.listing import list_models
from agents.providers.messages import Reply, Request

if TYPE_CHECKING:
    from agents.providers.sdk.adapter import Adapter

T = TypeVar("T")

_MODELS_PATH = {
    "openai-responses": "/models",
    "anthropic": "/v1/models?limit=1000",
    "google": "/v1beta/models?pageSize=1000",
    "chatgpt": "/models?client_version=1.0.0",
}
# Its own thread: a crowd of first calls would otherwise fill the pool that looks up host names.
_loader = ThreadPoolExecutor(1, "sdk-import")


class SdkClient:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._adapters: dict[str, Adapter] = {}

    async def complete(self, model: Model, request: Request, on_text: OnText, on_written: OnText = ignore) -> Reply:
        if model.name not in self._adapters:
            loading = asyncio.get_running_loop().run_in_executor(_loader, _load, self._account, model.name)
            self._adapters[model.name] = await loading
        return await self._authorized(partial(self._adapters[model.name].complete, model, request, on_text, on_written))

    async def list_models(self) -> list[ListedModel]:
        return await self._authorized(partial(list_models, self._account.base_url + _MODELS_PATH[self._account.kind]))

    async def _authorized(self, call: Callable[[dict[str, str], Failures], Awaitable[T]]) -> T:
        account = self._account
        if account.kind != "chatgpt":
            return await call(_key_headers(account), Failures(account.name, account.secret))
        credentials = await chatgpt.fresh_credentials(account)
        try:
            return await call(credentials.headers(), Failures(account.name, credentials.access_token))
        except Unauthorized:  # a token can be withdrawn before it expires
            credentials = await chatgpt.fresh_credentials(account, rejected=credentials.access_token)
            return await call(credentials.headers(), Failures(account.name, credentials.access_token))


def _key_headers(account: Account) -> dict[str, str]:
    if account.kind == "anthropic":
        return {"x-api-key": account.secret, "anthropic-version": "2023-06-01"}
    if account.kind == "google":
        return {"x-goog-api-key": account.secret}
    return {"authorization": f"Bearer {account.secret}"}


def _load(account: Account, model_name: str) -> "Adapter":
    from agents.providers.sdk.adapter import Adapter

    try:
        return Adapter(account, model_name)
    except Exception as error:  # such as a proxy setting that the SDK cannot use
        raise Failures(account.name, account.secret).broken(f"could not be set up: {error}", retryable=False) from None
