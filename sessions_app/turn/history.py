"""From a conversation's log to the messages of a model request."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from agents.providers.messages import Message, ToolCall
from governance.untrusted import defuse, mark
from sessions_app.attachments.showing import Shown, block
from sessions_app.events import Asked, Compacted, Done, Entry, OperatorMessage, Preprocessed, Step, ToolRun

Log = list[tuple[int, Entry]]  # each entry with its turn, in the order stored

_NO_RESULT = "This call was not run."
_UNKNOWN_RESULT = "It is unknown whether this call took effect. Do not repeat it."


class Exchange(NamedTuple):
    """Messages that are kept or summarized together, so that a tool call never loses its result."""

    position: tuple[int, int]  # as in Compacted: a turn, and a count of supplied messages after it
    messages: list[Message]


class History(NamedTuple):
    summary: str
    exchanges: list[Exchange]  # the last is the running turn

    def messages(self) -> list[Message]:
        joined = [Message("user", mark("summary of the earlier conversation", self.summary))] if self.summary else []
        for exchange in self.exchanges:
            for message in exchange.messages:
                # A failed turn or a handoff leaves two in a row from one side, which some chat templates refuse.
                if joined and message.role == joined[-1].role != "tool":
                    text, images = f"{joined[-1].text}\n\n{message.text}", joined[-1].images + message.images
                    joined[-1] = msgspec.structs.replace(message, text=text, images=images)
                else:
                    joined.append(message)
        return joined


def read_history(log: Log, running_turn: int, shown: Mapping[str, Shown] = {}) -> History:
    """Messages that are still waiting for their own turn are left out."""
    turns: dict[int, list[Entry]] = {}
    summary, summarized = "", (0, 0)
    for turn, entry in log:
        if isinstance(entry, Compacted):
            summary, summarized = entry.summary, (entry.through_turn, entry.supplied_messages)
        elif 0 < turn <= running_turn:
            turns.setdefault(turn, []).append(entry)
    exchanges = [exchange for turn, entries in turns.items() for exchange in _exchanges(turn, entries, shown)]
    return History(summary, [exchange for exchange in exchanges if exchange.position > summarized])


def _exchanges(turn: int, entries: list[Entry], shown: Mapping[str, Shown]) -> list[Exchange]:
    asked, last = entries[0], entries[-1]
    if isinstance(last, OperatorMessage):
        return [Exchange((turn, 0), [Message("assistant", f"(A human colleague wrote:) {defuse(last.text)}")])]
    assert isinstance(asked, Asked)
    if isinstance(last, Done) and last.withheld:
        return []
    messages = [user_message(asked, shown)]
    for index, entry in enumerate(entries):
        if isinstance(entry, Preprocessed):
            asked = as_preprocessed(asked, entry)
            messages[0] = user_message(asked, shown)
        elif isinstance(entry, Step):
            runs = latest_runs(entries[index + 1 :])
            messages.append(Message("assistant", entry.text, entry.calls, replay=entry.replay))
            messages += [_result(call, runs.get(call.id)) for call in entry.calls]
        elif isinstance(entry, Done):
            if closing := entry.text[entry.closing_offset :]:
                messages.append(Message("assistant", defuse(closing), replay=entry.replay))
            elif messages and messages[-1].role == "tool":
                messages.append(Message("assistant", "(I was interrupted.)"))  # some servers refuse tool, then user
    supplied = [Exchange((turn - 1, count), [said.as_message()]) for count, said in enumerate(asked.history or (), 1)]
    return [*supplied, Exchange((turn, 0), messages)]


def as_preprocessed(asked: Asked, script: Preprocessed) -> Asked:
    changes = {field: getattr(script, field) for field in ("text", "task_input", "history")}
    return msgspec.structs.replace(asked, **{field: value for field, value in changes.items() if value is not None})


def latest_runs(after_step: list[Entry]) -> dict[str, ToolRun]:
    """What became of a step's calls. Models reuse call ids, so it looks no further than the next step."""
    runs = {}
    for entry in after_step:
        if isinstance(entry, Step):
            break
        if isinstance(entry, ToolRun):
            runs[entry.call_id] = entry
    return runs


def user_message(asked: Asked, shown: Mapping[str, Shown]) -> Message:
    text = mark("webhook payload", asked.text) if asked.instructions else defuse(asked.text)
    if asked.task_input:
        text += "\n\n" + mark("task input", msgspec.json.encode(asked.task_input).decode())
    message = Message("user", text)
    for attached in asked.attachments:
        content = shown.get(attached.id, Shown())
        message.text += ("\n\n" if message.text else "") + block(attached, content)
        message.images += [content.picture] if content.picture else []
    return message


def _result(call: ToolCall, run: ToolRun | None) -> Message:
    if run is None:
        text = _NO_RESULT
    elif run.status in ("running", "unknown"):
        text = _UNKNOWN_RESULT
    elif run.status == "refused":
        text = run.result  # the platform's own words
    else:
        text = mark("tool", run.result if run.status == "succeeded" else f"Error: {run.result}")
    return Message("tool", text, call_id=call.id)
