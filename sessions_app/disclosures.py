"""The record that a conversation's person was told that they are talking to an AI."""

from typing import Annotated, Any, Literal

import msgspec
from django.db import transaction
from msgspec import Meta

from agents.errors import Conflict
from agents.parsing import Input, parse
from agents.people.access import Actor
from governance.transparency.disclosure import Disclosure
from sessions_app.conversations import require_writer
from sessions_app.events import OUTSIDE_TURNS, DisclosureConfirmed, DisclosurePresented, Logged
from sessions_app.models import Event
from sessions_app.reading import as_logged, get_conversation, no_such_conversation
from sessions_app.turn import store

State = Literal["presented", "confirmed"]
_STEPS: dict[State, list[type[DisclosurePresented | DisclosureConfirmed]]] = {
    "presented": [DisclosurePresented],
    "confirmed": [DisclosurePresented, DisclosureConfirmed],
}


class DisclosureReport(Input):
    state: State
    text: Annotated[str, Meta(description="What you showed. If it is not the server's text: 409.")] | None = None


@transaction.atomic
def report_disclosure(conversation_id: str, data: Any, *, actor: Actor) -> Logged:
    """For a channel that has shown the disclosure itself. Gives the event of the reported state."""
    conversation, access = get_conversation(conversation_id, actor=actor)
    require_writer(access)
    report = parse(data, DisclosureReport)
    return log_disclosure(conversation.pk, report.state, shown=report.text)[-1]


def log_disclosure(conversation_id: str, state: State, *, shown: str | None = None) -> list[Logged]:
    """Call it inside a transaction. Gives the events up to `state`, each of which is stored only once."""
    head = store.lock_head(conversation_id)
    if head is None:
        raise no_such_conversation()
    steps = _STEPS[state]
    # A new conversation has no events, and the query would cost more than the rest of its first message.
    events = Event.objects.filter(conversation_id=head.id, turn=OUTSIDE_TURNS) if head.last_seq else ()
    stored = [each for each in map(as_logged, events) if type(each.entry) in steps]
    disclosure = head.setup().disclosure
    if stored and isinstance(presented := stored[0].entry, DisclosurePresented):
        # What is confirmed is what was presented, even if the settings have changed since.
        disclosure = Disclosure(True, presented.level, presented.text)
    if not disclosure.text:
        raise Conflict("This conversation has no disclosure to show.", code="no_disclosure")
    if shown not in (None, disclosure.text):
        raise Conflict(
            "Confirm the current notice about talking to an AI first.",
            code="disclosure_required",
            disclosure=msgspec.to_builtins(disclosure),
        )
    missing = [step(disclosure.level, disclosure.text) for step in steps[len(stored) :]]
    return stored + store.append_outside_turns(head, missing) if missing else stored
