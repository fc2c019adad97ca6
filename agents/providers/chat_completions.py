"""The Chat Completions client. It is our own because an SDK's objects for each token cost more than the turn."""

import asyncio
import re
from base64 import b64encode
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import msgspec

from agents.providers import http
from agents.providers.chat_stream import ChatStream
from agents.providers.client import Account, ListedModel, Model, OnText, ignore
from agents.providers.failures import Failures
from agents.providers.listing import list_models
from agents.providers.messages import Message, ProviderError, Reply, Request
from agents.providers.replies import pack_replay, replay_of, sendable_arguments

_OPENAI_HOST = re.compile(r"(.+\.)?(openai\.com|(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn))")
_PASSED_OPTIONS = ("temperature", "reasoning_effort", "verbosity", "service_tier")
# Gemini refuses a call with no signature, unless it is marked as another model's.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
# DeepSeek and older models refuse a JSON schema. The prompt asks for the same JSON, and the caller checks it.
_NO_SCHEMAS = re.compile(r"response_format|json_schema")
_DRAIN_SECONDS = 0.25


class ChatCompletions:
    def __init__(self, account: Account) -> None:
        self._account = account
        self._failures = Failures(account.name, account.secret)
        base, mark, query = account.base_url.partition("?")
        self._url, self._models_url = (f"{base}/{path}{mark}{query}" for path in ("chat/completions", "models"))
        host = urlsplit(base).hostname or ""
        self._cap_field = "max_completion_tokens" if _OPENAI_HOST.fullmatch(host) else "max_tokens"
        self._unsigned = _UNSIGNED if host.endswith(".googleapis.com") else {}
        self._without_schemas: set[str] = set()
        self._headers = {"Content-Type": "application/json"}
        if account.secret:
            self._headers["Authorization"] = f"Bearer {account.secret}"
            if ".azure." in host:
                self._headers["api-key"] = account.secret

    async def complete(self, model: Model, request: Request, on_text: OnText, on_written: OnText = ignore) -> Reply:
        if request.json_format and model.name not in self._without_schemas:
            try:
                return await self._complete(model, request, on_text, on_written)
            except ProviderError as error:
                if error.retryable or not _NO_SCHEMAS.search(str(error)):
                    raise
                self._without_schemas.add(model.name)
        return await self._complete(model, request, on_text, on_written)

    async def _complete(self, model: Model, request: Request, on_text: OnText, on_written: OnText) -> Reply:
        stream = ChatStream(on_text, on_written, self._failures)
        try:
            await self._read(msgspec.json.encode(self._body(model, request)), stream)
            reply, state = stream.reply()
        except ProviderError as error:
            error.tokens = stream.tokens
            raise
        if state and (request.tools or reply.message.calls):  # only tool use needs reasoning back
            reply.message.replay = pack_replay(self._account, model, state)
        return reply

    async def list_models(self) -> list[ListedModel]:
        return await list_models(self._models_url, self._headers, self._failures)

    async def _read(self, body: bytes, stream: ChatStream) -> None:
        async with http.exchange(self._url, self._headers, body, self._failures, http.IDLE_SECONDS) as (response, idle):
            await http.require_success(response, self._failures)
            content, size = response.content, 0
            try:
                while not stream.done and (data := await content.readany()):
                    size += len(data)
                    http.check_size(size, self._failures)
                    idle.touch()
                    stream.feed(data)
            except aiohttp.ClientError:
                if stream.finish_reason:
                    return  # only the usage is lost
                raise
            if not stream.done:
                stream.end()
            elif not content.is_eof():
                # The connection can be used again only once its body has ended.
                with suppress(TimeoutError, aiohttp.ClientError):
                    async with asyncio.timeout(_DRAIN_SECONDS):
                        await content.wait_eof()

    def _body(self, model: Model, request: Request) -> dict[str, Any]:
        system = [{"role": "system", "content": request.system}] if request.system else []
        body: dict[str, Any] = {
            "model": model.name,
            "messages": system + [self._message(message, model) for message in request.messages],
            "stream": True,
            "stream_options": {"include_usage": True},
            str(model.options.get("output_cap_field", self._cap_field)): model.output_cap(request),
        }
        body |= {name: value for name, value in model.options.items() if name in _PASSED_OPTIONS}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if request.json_format and model.name not in self._without_schemas:
            body["response_format"] = {"type": "json_schema", "json_schema": request.json_format}
        return body

    def _message(self, message: Message, model: Model) -> dict[str, Any]:
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        sent: dict[str, Any] = {"role": message.role, "content": message.text}
        if message.images:
            urls = (f"data:{image.media_type};base64,{b64encode(image.data).decode()}" for image in message.images)
            parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            sent["content"] = [{"type": "text", "text": message.text}, *parts]
        state = replay_of(message, self._account, model) or {}
        signatures = state.pop("calls", None)
        if message.calls:
            sent["content"] = message.text or None
            sent["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": sendable_arguments(call)},
                }
                | (signatures.get(call.id, {}) if signatures else self._unsigned)
                for call in message.calls
            ]
        return sent | state
