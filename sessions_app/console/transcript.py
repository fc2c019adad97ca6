"""A conversation's log, arranged for reading."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from agents.patches import Json
from sessions_app.events import OUTSIDE_TURNS, present
from sessions_app.models import Event
from sessions_app.reading import Access, as_logged

_PLACE = ("type", "seq", "turn", "at")
_GIST_FIELDS = ("error", "text", "summary", "name")


def readable(events: Iterable[Event], access: Access) -> list[Json]:
    return [shown for event in events if (shown := _presented(event, access))]


def _presented(event: Event, access: Access) -> Json | None:
    try:
        return present(as_logged(event), for_operator=access.for_operator)
    except msgspec.ValidationError:
        # Written by a newer Retinue, as during a rolling upgrade.
        fields = {name: value for name, value in event.data.items() if name != "replay"}
        return fields | {"seq": event.seq, "turn": event.turn, "at": event.created_at} if access.for_operator else None


def described(event: Json) -> Json:
    """Any event as a row: where it stands, a line about it, and all its fields."""
    fields = {name: value for name, value in event.items() if name not in _PLACE}
    gist = next((str(fields[name]) for name in _GIST_FIELDS if fields.get(name)), "")
    if event.get("type") == "guardrail":
        rule = f"rule {event['rule']}" if event["rule"] else "stay-on-topic"
        gist = f"The {event['stage']} broke {rule}. {gist}"
    shown = {
        "gist": gist[:200],
        "status": fields.get("status"),
        "json": json.dumps(fields, indent=2, ensure_ascii=False),
    }
    return {name: event.get(name) for name in _PLACE} | shown


@dataclass
class Exchange:
    """One turn: the message, what happened, and how it ended."""

    asked: Json
    parts: list[Json] = field(default_factory=list)  # each is words, a tool call or a note
    done: Json | None = None
    rating: str = ""
    fixes: list[tuple[str, str]] = field(default_factory=list)

    @property
    def closing_words(self) -> str:
        """The reply, less the words of its steps, which are shown where they were said."""
        text: str = self.done["text"].lstrip() if self.done else ""
        for part in self.parts:
            text = text.removeprefix(part.get("words", "").strip()).lstrip()
        return text

    def add(self, event: Json) -> None:
        if event["type"] == "done":
            self.done = event
        elif event["type"] == "step":
            self.parts += [{"words": event["text"]}] if event["text"].strip() else []
            self.parts += [{"call": call | {"status": "not run"}} for call in event["calls"]]
        elif event["type"] == "handoff":
            self.parts.append({"handoff": event})
        elif event["type"] == "tool":
            self._call_of(event).update(status=event["status"], result=event.get("result", ""))
        else:
            self.parts.append({"note": described(event)})

    def _call_of(self, run: Json) -> Json:
        # A reader who is not shown steps gets no call ids, and so goes by the call that is running.
        calls: list[Json] = [part["call"] for part in self.parts if "call" in part]
        for call in reversed(calls):
            if call["id"] == run.get("call_id") and (call["id"] or call["status"] == "running"):
                return call
        added: Json = {"id": run.get("call_id"), "name": run["name"]}
        self.parts.append({"call": added})
        return added


def exchanges_in(events: list[Json]) -> list[Exchange]:
    """`events` are whole turns, in the order of the log."""
    exchanges: dict[int, Exchange] = {}
    for event in events:
        if event["type"] == "message":
            exchanges[event["turn"]] = Exchange(event)
        elif event["type"] == "operator_message" or event["turn"] == OUTSIDE_TURNS:
            exchanges[event["seq"]] = Exchange(event)  # it stands alone
        else:
            exchanges[event["turn"]].add(event)
    return list(exchanges.values())
