"""What every client does to build a Reply, and to send one back as history."""

import secrets
from typing import Any

import msgspec

from agents.providers.client import Account, Model, OnText
from agents.providers.failures import Failures
from agents.providers.messages import Message, ToolCall
from agents.providers.thinking import ThinkFilter

MAX_REPLY_CHARACTERS = 1_000_000
MAX_CALLS = 256


class VisibleText:
    """Passes a reply's words on, without its reasoning, and keeps them."""

    def __init__(self, on_text: OnText, on_written: OnText, failures: Failures) -> None:
        self._on_text, self._on_written, self._failures = on_text, on_written, failures
        self._filter = ThinkFilter()
        self._shown: list[str] = []
        self._length = 0

    @property
    def is_empty(self) -> bool:
        return not self._length

    def add(self, chunk: str) -> None:
        self._on_written(chunk)
        self._length += len(chunk)
        if self._length > MAX_REPLY_CHARACTERS:
            raise self._failures.broken(f"wrote more than {MAX_REPLY_CHARACTERS:,} characters", retryable=False)
        if words := self._filter.feed(chunk.replace("\0", "")):  # PostgreSQL cannot store a NUL
            self._shown.append(words)
            self._on_text(words)

    def finish(self) -> str:
        if words := self._filter.finish():
            self._shown.append(words)
            self._on_text(words)
        return "".join(self._shown)


def new_call(given_id: str, name: str, arguments: str, earlier: list[ToolCall]) -> ToolCall:
    if not given_id or not given_id.isprintable() or any(call.id == given_id for call in earlier):
        given_id = secrets.token_hex(5)[:9]  # Mistral takes only nine letters and digits
    # A raw NUL is not JSON, and its stand-in keeps it so.
    return ToolCall(given_id, name.replace("\0", ""), arguments.replace("\0", "\x1a") if arguments.strip() else "{}")


def is_json_object(text: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(text), dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def sendable_arguments(call: ToolCall) -> str:
    """Servers parse the calls in the history, and refuse the whole request over one that is not JSON."""
    if is_json_object(call.arguments):
        return call.arguments
    return msgspec.json.encode({"invalid_arguments": call.arguments}).decode()


def pack_replay(account: Account, model: Model, state: Any) -> dict[str, Any]:
    # As text, because PostgreSQL's jsonb reorders keys and refuses an escaped NUL.
    return {"origin": _origin(account, model), "state": msgspec.json.encode(state).decode()}


def replay_of(message: Message, account: Account, model: Model) -> Any:
    """None unless this model at this provider wrote it: any other would refuse its signatures."""
    if message.replay and message.replay.get("origin") == _origin(account, model):
        return msgspec.json.decode(message.replay["state"])
    return None


def _origin(account: Account, model: Model) -> list[str]:
    return [account.kind, account.name, account.base_url, model.name]
