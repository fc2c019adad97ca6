"""What differs between the vendors: how pydantic-ai's model is built, and what our options are called there."""

from typing import Any, cast

from pydantic_ai.models import Model as SdkModel
from pydantic_ai.settings import ModelSettings

from agents.providers.client import Account, Model
from agents.providers.messages import Request
from agents.providers.sdk.transport import client_at

_NO_KEY = "added-by-the-transport"
_MIN_THINKING_BUDGET = 1024  # Anthropic refuses an output cap that is not above it
_OPENAI_SETTINGS = {
    "temperature": "temperature",
    "reasoning_effort": "openai_reasoning_effort",
    "reasoning_summary": "openai_reasoning_summary",
    "verbosity": "openai_text_verbosity",
    "service_tier": "openai_service_tier",
}
_SETTINGS = {
    "openai-responses": _OPENAI_SETTINGS,
    "chatgpt": _OPENAI_SETTINGS,
    "anthropic": {"thinking": "thinking", "service_tier": "anthropic_service_tier"},
    "google": {"thinking": "thinking", "temperature": "temperature"},
}


def build_model(account: Account, name: str) -> SdkModel:
    """Takes seconds the first time, so it runs on a thread."""
    build = {"anthropic": _anthropic, "google": _google}.get(account.kind, _openai)
    return build(account, name)


def settings_for(kind: str, model: Model, request: Request) -> ModelSettings:
    names = _SETTINGS[kind]
    settings: dict[str, Any] = {names[name]: value for name, value in model.options.items() if name in names}
    if settings.get("thinking") == "off":
        settings["thinking"] = False
    if kind != "chatgpt":
        settings["max_tokens"] = model.output_cap(request)
    if kind in ("openai-responses", "chatgpt"):
        settings["openai_store"] = False
    if kind == "anthropic":
        # Anthropic caches only what is marked. Writing costs extra, so a one-off check's messages are not.
        settings |= {"anthropic_cache_instructions": True, "anthropic_cache_messages": not request.json_format}
        if settings.get("thinking") and settings["max_tokens"] <= _MIN_THINKING_BUDGET:
            settings["thinking"] = False
    return cast(ModelSettings, settings)


def _openai(account: Account, name: str) -> SdkModel:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.models.openai_codex import OpenAICodexModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_codex import OpenAICodexProvider

    url = account.base_url
    client = AsyncOpenAI(api_key=_NO_KEY, base_url=url, max_retries=0, http_client=client_at(url))
    _ = client.responses  # imported on first use, which would be on the event loop
    if account.kind == "chatgpt":
        return OpenAICodexModel(name, provider=OpenAICodexProvider(openai_client=client))
    return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))


def _anthropic(account: Account, name: str) -> SdkModel:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    url = account.base_url
    client = AsyncAnthropic(api_key=_NO_KEY, base_url=url, max_retries=0, http_client=client_at(url))
    _ = client.beta.messages  # imported on first use, which would be on the event loop
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))


def _google(account: Account, name: str) -> SdkModel:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    url = account.base_url
    return GoogleModel(name, provider=GoogleProvider(api_key=_NO_KEY, base_url=url, http_client=client_at(url)))
