"""What is in an operator's inbox."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

import msgspec
from django.db.models import Prefetch, QuerySet
from msgspec import Meta

from agents.models import Role
from agents.notifications import notify_owner
from agents.people.access import Actor, agents_of
from sessions_app.models import IN_INBOX, Conversation, Event, Handoff

State = Literal["waiting", "taken", "missed", "contact_left"]
HANDOFF_EVENTS = Event.objects.filter(data__type="handoff")


class Case(msgspec.Struct):
    """What is known of a handoff, since the conversation was last handed back."""

    reason: Annotated[str, Meta(description="Why the agent asked for a person. Empty if it did not.")] = ""
    operator: Annotated[str, Meta(description="Who has it, while it is `taken`.")] = ""
    email: Annotated[str, Meta(description="The address that the person left.")] = ""


class InboxItem(Case, kw_only=True):
    id: Annotated[str, Meta(description="The conversation's.")]
    agent: str
    title: str
    channel: str
    end_user_id: str
    handoff: State
    since: Annotated[datetime, Meta(description="When it entered that state.")]
    last_seq: int


def inbox_of(actor: Actor) -> QuerySet[Conversation]:
    actor.require_operator()
    return Conversation.objects.filter(IN_INBOX, agent__in=agents_of(actor, Role.INBOX)).order_by("handoff_since")


def has_inbox(actor: Actor) -> bool:
    return actor.is_administrator or agents_of(actor, Role.INBOX).exists()


def needing_someone(actor: Actor) -> int:
    return inbox_of(actor).filter(handoff__in=[Handoff.WAITING, Handoff.CONTACT_LEFT]).count()


def call_owner(agent_id: str, conversation_id: str, text: str) -> None:
    notify_owner(agent_id, text, conversation_id=conversation_id, page=f"/admin/inbox/{conversation_id}/")


def with_cases(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Afterwards each conversation's `events` are only those of its handoffs."""
    return conversations.prefetch_related(Prefetch("events", HANDOFF_EVENTS))


def case_in(handoff_events: Iterable[Event]) -> Case:
    case = Case()
    for data in (event.data for event in handoff_events):
        if data["state"] == "returned":
            case = Case()
        else:
            case = Case(data.get("reason", case.reason), data.get("operator", ""), data.get("email", case.email))
    return case


def case_of(conversation_id: str) -> Case:
    return case_in(HANDOFF_EVENTS.filter(conversation_id=conversation_id))
