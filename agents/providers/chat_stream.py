"""Reads a Chat Completions answer, in all the dialects that servers speak."""

import json
from dataclasses import dataclass, field
from typing import Any

import msgspec

from agents.providers.client import OnText
from agents.providers.failures import Failures
from agents.providers.messages import Message, Reply, Tokens, ToolCall
from agents.providers.replies import MAX_CALLS, VisibleText, is_json_object, new_call

_TRUNCATED = {"length", "max_tokens", "model_length"}
_INTERRUPTED = {"error", "abort", "network_error", "insufficient_system_resource"}


class _Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: Any = None  # a fragment of text or, from some servers, the whole object


class _CallDelta(msgspec.Struct, gc=False):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    extra_content: dict[str, Any] | None = None


class _ContentPart(msgspec.Struct, gc=False):
    type: str = "text"
    text: str = ""


class _Delta(msgspec.Struct, gc=False):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    tool_calls: list[_CallDelta] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    extra_content: dict[str, Any] | None = None


class _Choice(msgspec.Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _InputDetails(msgspec.Struct, gc=False):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _InputDetails | None = None
    prompt_cache_hit_tokens: int | None = None


class _Chunk(msgspec.Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    message: Any = None  # with no choices, an error that is not wrapped in "error"


_decode = msgspec.json.Decoder(_Chunk, strict=False).decode


@dataclass
class _Call:
    index: int | None
    id: str
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    extra_content: dict[str, Any] | None = None
    named_again: bool = False  # since its last fragment

    @property
    def arguments(self) -> str:
        return "".join(self.fragments)


class ChatStream:
    def __init__(self, on_text: OnText, on_written: OnText, failures: Failures) -> None:
        self.tokens: Tokens | None = None
        self.finish_reason = ""
        self.done = False  # nothing more is to come
        self._failures = failures
        self._text = VisibleText(on_text, on_written, failures)
        self._on_written = on_written
        self._words: list[str] = []  # from the current network read
        self._unread = bytearray()  # a line that has not ended, or all of a body that is not a stream
        self._unparsed = b""  # the first lines of an event that has several
        self._is_stream: bool | None = None
        self._calls: list[_Call] = []
        self._reasoning: dict[str, list[str]] = {}
        self._state: dict[str, Any] = {}

    def feed(self, data: bytes) -> None:
        if self._is_stream is None and (data := data.removeprefix(b"\xef\xbb\xbf").lstrip()):
            self._is_stream = data[0] not in b"{[<"  # servers mislabel both, so the content type cannot tell
        if not self._is_stream or b"\n" not in data:
            self._unread += data
            return
        if self._unread:
            data = bytes(self._unread) + data
            self._unread.clear()
        lines = data.split(b"\n")
        self._unread += lines.pop()
        for line in lines:
            if line.startswith(b"data:"):
                self._event(line[5:])
            elif line.startswith(b"error:"):  # llama.cpp
                raise self._failures.refused(line[6:])
            elif self._unparsed and not line.strip():
                self._take(self._decode_leniently(self._unparsed))
                self._unparsed = b""
        self._pass_words_on()

    def end(self) -> None:
        """The body is over, and no connection broke."""
        if self._is_stream:
            self.feed(b"\n")
        elif self._unread:
            chunk = self._decode_leniently(bytes(self._unread))
            if not chunk.choices:
                raise self._failures.refused(bytes(self._unread))
            self._take(chunk)
            self._pass_words_on()
            self.done = True

    def reply(self) -> tuple[Reply, dict[str, Any]]:
        """Also gives what the server wants back with this message."""
        if (self._unparsed and not self.finish_reason) or not (self.done or self.finish_reason):
            raise self._failures.unfinished()
        if self.finish_reason in _INTERRUPTED:
            raise self._failures.interrupted(self.finish_reason)
        if self.finish_reason == "content_filter":
            raise self._failures.filtered()
        calls: list[ToolCall] = []
        for call in self._calls:
            calls.append(new_call(call.id, call.name or "unnamed", call.arguments, calls))
            if call.extra_content:
                self._state.setdefault("calls", {})[calls[-1].id] = {"extra_content": call.extra_content}
        state = self._state | {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        return Reply(
            Message("assistant", self._text.finish(), calls), self.tokens, self.finish_reason in _TRUNCATED
        ), state

    def _event(self, data: bytes) -> None:
        if not self._unparsed:
            try:
                chunk = _decode(data)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                pass
            else:
                return self._take(chunk)
        if data.strip() == b"[DONE]":
            self.done = True
        else:
            self._unparsed += data.strip()
        return None

    def _decode_leniently(self, data: bytes) -> _Chunk:
        """Half a character, from a server that cuts its text by bytes or UTF-16 units, must not cost the reply."""
        try:
            parsed = json.loads(data.decode(errors="replace"))
            if isinstance(parsed, list | str):
                raise self._failures.refused(parsed)
            return _decode(json.dumps(parsed, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise self._failures.unreadable(data[:20_000].decode(errors="replace")) from None

    def _take(self, chunk: _Chunk) -> None:
        if chunk.usage:
            self.tokens = _tokens(chunk.usage) or self.tokens
        if chunk.error or (chunk.message and chunk.choices is None):
            raise self._failures.refused(chunk.error or chunk.message)
        if not chunk.choices:
            return
        choice = chunk.choices[0]
        if choice.error:
            raise self._failures.refused(choice.error)
        if choice.finish_reason:
            self.finish_reason = choice.finish_reason.lower()
        if delta := choice.delta or choice.message:
            self._take_delta(delta)

    def _take_delta(self, delta: _Delta) -> None:
        if words := delta.content or delta.refusal:
            self._words.append(words if isinstance(words, str) else "".join(p.text for p in words if p.type == "text"))
        if thought := delta.reasoning_content or delta.reasoning:
            self._on_written(thought)
        if delta.reasoning_content is not None:
            self._reasoning.setdefault("reasoning_content", []).append(delta.reasoning_content)
        if delta.reasoning:
            self._reasoning.setdefault("reasoning", []).append(delta.reasoning)
        for detail in delta.reasoning_details or ():
            _add_detail(self._state.setdefault("reasoning_details", []), detail)
        for position, call in enumerate(delta.tool_calls or ()):
            self._take_call(call, whole=self._is_stream is False, position=position)
        if delta.extra_content:
            if self._calls and not self._calls[0].extra_content:  # Gemini signs a step's first call
                self._calls[0].extra_content = delta.extra_content
            else:
                self._state["extra_content"] = delta.extra_content

    def _take_call(self, delta: _CallDelta, *, whole: bool, position: int) -> None:
        function = delta.function or _Function()
        index, call_id, name = position if whole else delta.index, str(delta.id or ""), function.name or ""
        fragment = function.arguments if function.arguments is not None else ""
        if not isinstance(fragment, str):
            fragment = msgspec.json.encode(fragment).decode()
        call = self._call_continued_by(index, call_id, name)
        if call and (name or call.named_again) and fragment.lstrip().startswith("{") and is_json_object(call.arguments):
            if call_id and fragment == call.arguments:
                return  # a repeat of the finished call, which must not run twice
            name, call = name or call.name, None
        if call is None:
            if len(self._calls) == MAX_CALLS:
                raise self._failures.broken(f"made more than {MAX_CALLS} tool calls at once", retryable=False)
            self._calls.append(call := _Call(index, call_id))
        call.named_again = bool(name) and not fragment
        call.id, call.extra_content = call.id or call_id, delta.extra_content or call.extra_content
        if name != call.name:
            call.name += name
        if fragment:
            call.fragments.append(fragment)
            self._on_written(fragment)

    def _call_continued_by(self, index: int | None, call_id: str, name: str) -> _Call | None:
        """Servers repeat, reuse and omit both indexes and ids, so neither alone tells the calls apart."""
        placed = [call for call in self._calls if index is None or call.index == index]
        if not placed:
            return self._calls[-1] if self._calls and not (call_id or name) else None
        call = next((call for call in reversed(placed) if call_id and call.id == call_id), placed[-1])
        if call_id and call.id not in ("", call_id):
            return None if name or is_json_object(call.arguments) else call
        if name and call.name not in ("", name) and (call.fragments or not (call.id and index is not None)):
            return None
        return call

    def _pass_words_on(self) -> None:
        if self._words:
            self._text.add("".join(self._words))
            self._words.clear()


def _tokens(usage: _Usage) -> Tokens | None:
    if not usage.prompt_tokens or usage.prompt_tokens < 0:  # zeros are a server's way of not counting
        return None
    # Gemini and xAI count reasoning only in the total.
    output = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - usage.prompt_tokens, 0)
    cached = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else 0
    return Tokens(usage.prompt_tokens, output, max(cached or usage.prompt_cache_hit_tokens or 0, 0))


def _add_detail(details: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """OpenRouter streams one block of reasoning as many pieces, and wants the block back."""
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
    last = details[-1] if details else {}
    if key and not last.get("signature") and all(last.get(name) == piece.get(name) for name in ("type", "index")):
        text = f"{last.get(key) or ''}{piece.get(key) or ''}"
        last.update({name: value for name, value in piece.items() if value}, **{key: text})
    else:
        details.append(piece)
