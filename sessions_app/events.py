"""The entries of a conversation's log, and which of their fields each reader gets."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from agents.providers.messages import ToolCall
from governance.supplied import Supplied
from governance.transparency.settings import Level

Status = Literal["completed", "declined", "blocked", "waiting", "cancelled", "failed"]
Rating = Literal["up", "down"]
OUTSIDE_TURNS = 0  # the turn of an entry that belongs to none, and that no model reads


class _Entry(msgspec.Struct, tag_field="type", omit_defaults=True):
    pass


class Attached(msgspec.Struct):
    """Admission fills in all but the id."""

    id: str
    name: str = ""
    media_type: str = ""
    size: int = 0

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")


class Asked(_Entry, tag="message"):
    text: str
    task_input: dict[str, Any] | None = None
    history: list[Supplied] | None = None  # from a caller who keeps the conversation themselves
    key: str = ""  # the sender's idempotency key
    # How the sender gets the reply: as words that can be taken back, as words that cannot, or whole at its end.
    delivery: Literal["retractable", "final", "whole"] = "retractable"
    attachments: list[Attached] = []
    instructions: str = ""  # an automation's. They make the turn headless, and `text` its payload

    @property
    def attachment_ids(self) -> list[str]:
        return [attached.id for attached in self.attachments]


class Preprocessed(_Entry, tag="preprocessor"):
    """What the script changed. The model reads this in place of the message as it was sent."""

    changed: list[str]
    text: str | None = None
    task_input: dict[str, Any] | None = None
    history: list[Supplied] | None = None
    output: str = ""


class Guardrail(_Entry, tag="guardrail"):
    stage: Literal["message", "action", "reply"]
    rule: int  # 0 is stay-on-topic
    text: str


class Step(_Entry, tag="step"):
    """The model asked for tools."""

    text: str
    calls: list[ToolCall]
    replay: dict[str, Any] | None = None


class ToolRun(_Entry, tag="tool"):
    """Stored as `running` before the tool starts, and again with its outcome."""

    call_id: str
    name: str
    status: Literal["running", "succeeded", "failed", "refused", "unknown"]
    result: str = ""
    changes_state: bool = False


class Compacted(_Entry, tag="compaction"):
    summary: str
    through_turn: int
    supplied_messages: int = 0  # how much of this turn's supplied history the summary covers


class Retried(_Entry, tag="retry"):
    """A model call failed, and the turn went on."""

    provider: str
    model: str
    error: str


class Recovered(_Entry, tag="recovery"):
    """Another process took the turn over."""

    crashes: int


class HandoffChanged(_Entry, tag="handoff"):
    state: Literal["waiting", "taken", "returned", "missed", "contact_left"]
    reason: str = ""
    operator: str = ""
    email: str = ""  # where the person would like an answer


class OperatorMessage(_Entry, tag="operator_message"):
    text: str
    name: str  # as the person sees it
    operator: str


class Done(_Entry, tag="done"):
    status: Status
    text: str  # the whole reply, the words of its steps included
    code: str = ""
    notice: str = ""  # why there is no answer, in words that anyone may see
    error: str = ""  # the cause, for operators
    replay: dict[str, Any] | None = None
    closing_offset: int = 0  # where in `text` the words after the last step begin
    truncated: bool = False
    withheld: bool = False  # the agent did not read the message, and never will
    quota: dict[str, Any] | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    duration_ms: int = 0

    def silenced(self) -> "Done":
        costs = {field: getattr(self, field) for field in ("input_tokens", "output_tokens", "duration_ms")}
        return Done("waiting", "", code="handoff", withheld=self.withheld, **costs)


class DisclosurePresented(_Entry, tag="disclosure.presented"):
    level: Level
    text: str


class DisclosureConfirmed(_Entry, tag="disclosure.confirmed"):
    level: Level
    text: str


class Feedback(_Entry, tag="feedback"):
    reply_to: int  # a turn
    rating: Rating | None


Entry = (
    Asked
    | Preprocessed
    | Guardrail
    | Step
    | ToolRun
    | Compacted
    | Retried
    | Recovered
    | HandoffChanged
    | OperatorMessage
    | Done
    | Feedback
    | DisclosurePresented
    | DisclosureConfirmed
)


class Logged(msgspec.Struct, tag="logged"):
    seq: int
    turn: int
    entry: Entry
    at: datetime


# What anyone but an operator sees. Types and fields that are not listed stay hidden.
_PUBLIC_FIELDS = {
    "message": {"text", "key", "attachments"},
    "feedback": {"reply_to", "rating"},
    "operator_message": {"text", "name"},
    "handoff": {"state"},
    "guardrail": {"stage", "rule"},
    "tool": {"name", "status"},
    "disclosure.presented": {"level", "text"},
    "disclosure.confirmed": {"level", "text"},
    "done": {"status", "text", "code", "notice", "quota", "truncated", "input_tokens", "output_tokens"},
}
_INTERNAL_FIELDS = ("replay", "closing_offset", "delivery")


def present(logged: Logged, *, for_operator: bool) -> dict[str, Any] | None:
    """The event as this reader gets it, if at all."""
    data: dict[str, Any] = msgspec.to_builtins(logged.entry)
    if for_operator:
        for field in _INTERNAL_FIELDS:
            data.pop(field, None)
    elif allowed := _PUBLIC_FIELDS.get(data["type"]):
        data = {field: value for field, value in data.items() if field == "type" or field in allowed}
    else:
        return None
    return {**data, "seq": logged.seq, "turn": logged.turn, "at": logged.at}
