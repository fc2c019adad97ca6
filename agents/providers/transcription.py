"""Speech to text, at any OpenAI-compatible `/audio/transcriptions` endpoint."""

import re
from dataclasses import replace

import aiohttp
import msgspec

from agents.models import Provider
from agents.providers import http
from agents.providers.calls import call_model
from agents.providers.chat_completions import ChatCompletions
from agents.providers.client import Account, Model, OnText, ignore
from agents.providers.estimates import estimate_text
from agents.providers.ledger import Ledger
from agents.providers.messages import Message, ProviderError, Reply, Request, Tokens
from agents.providers.profiles import account_of

SECONDS = 120
MAX_ANSWER_BYTES = 2**20
# For servers that report no tokens. A voice note takes about 4,000 bytes a second.
TOKENS_A_SECOND, BYTES_A_SECOND = 10, 4000


class NoSpeech(ProviderError):
    pass


class _Usage(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int = 0
    seconds: float | None = None


class _Transcript(msgspec.Struct):
    text: str
    usage: _Usage | None = None


class _Transcriber(ChatCompletions):
    """Stands in as a model's client for one recording, which gives it every call's retries, fallback and ledger."""

    def __init__(self, account: Account, audio: bytes, name: str) -> None:
        super().__init__(account)
        ending = re.search(r"\.[A-Za-z0-9]{1,5}\Z", name)  # servers tell the format by it
        self._audio, self._name = audio, f"audio{ending[0].lower() if ending else '.ogg'}"
        self._url = "/audio/transcriptions".join(self._url.rsplit("/chat/completions", 1))
        del self._headers["Content-Type"]

    async def complete(self, model: Model, request: Request, on_text: OnText, on_written: OnText = ignore) -> Reply:
        form = aiohttp.FormData({"model": model.name, "response_format": "json"})
        form.add_field("file", self._audio, filename=self._name)
        async with http.exchange(self._url, self._headers, form, self._failures, SECONDS) as (response, _):
            await http.require_success(response, self._failures)
            answer = await http.read_body(response, MAX_ANSWER_BYTES)
        try:
            transcript = msgspec.json.decode(answer, type=_Transcript)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise self._failures.unreadable(error) from None
        text = transcript.text.replace("\0", "").strip()
        tokens = self._tokens(transcript.usage or _Usage(), text)
        if not text:
            raise NoSpeech(f"{model.name} heard no words.", tokens=tokens)
        return Reply(Message("assistant", text), tokens)

    def _tokens(self, usage: _Usage, text: str) -> Tokens:
        if usage.input_tokens is not None:
            return Tokens(usage.input_tokens, usage.output_tokens)
        seconds = usage.seconds or len(self._audio) / BYTES_A_SECOND
        return Tokens(max(1, round(seconds * TOKENS_A_SECOND)), estimate_text(text), estimated=True)


def listening_to(audio: bytes, name: str, model: Model) -> Model:
    """The model, and its fallback, ready for `transcribe`. It reads the database."""
    client = _Transcriber(account_of(Provider.objects.get(name=model.provider)), audio, name)
    return replace(model, client=client, fallback=model.fallback and listening_to(audio, name, model.fallback))


async def transcribe(model: Model, ledger: Ledger) -> str:
    return (await call_model(model, Request("", []), purpose="transcription", ledger=ledger)).message.text
