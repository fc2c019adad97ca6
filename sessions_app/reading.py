"""Who may read which conversation, and the reads that pages and lists make."""

from dataclasses import dataclass
from typing import Any

import msgspec
from django.db.models import Q, QuerySet

from agents.errors import NotFound
from agents.models import Role
from agents.people.access import Actor, agents_of
from sessions_app.events import Entry, Logged
from sessions_app.models import Conversation, Event

WEB = "web"


@dataclass(frozen=True, slots=True)
class Access:
    person_id: int | None
    may_write: bool
    for_operator: bool  # sees tool arguments, results and the causes of errors


def no_such_conversation() -> NotFound:
    return NotFound("There is no such conversation.", code="conversation_not_found")


def access_to(actor: Actor, *, agent_id: str, owner_id: int, started_by_id: int | None, channel: str) -> Access:
    """Raises NotFound unless the actor may at least read the conversation."""
    roles = actor.roles_on(agent_id, owner_id)
    if actor.chat_agents is not None:
        # A chat token serves its holder's end users. It does not open the holder's own chats.
        if roles and started_by_id == actor.person_id and channel != WEB:
            return Access(actor.person_id, may_write=True, for_operator=False)
    elif roles and started_by_id == actor.person_id:
        return Access(actor.person_id, may_write=True, for_operator=roles != {Role.INBOX})
    elif Role.TRANSCRIPT_READER in roles:
        return Access(actor.person_id, may_write=channel != WEB and actor.owns(owner_id), for_operator=True)
    raise no_such_conversation()


def conversations_of(actor: Actor) -> QuerySet[Conversation]:
    """Every list, search and export starts from this."""
    actor.require_operator()
    if actor.is_administrator:
        return Conversation.objects.all()
    own = Q(started_by_id=actor.person_id, agent__in=agents_of(actor))
    return Conversation.objects.filter(own | Q(agent__in=agents_of(actor, Role.TRANSCRIPT_READER)))


def get_conversation(conversation_id: str, *, actor: Actor) -> tuple[Conversation, Access]:
    found = Conversation.objects.select_related("agent", "started_by")
    conversation = found.filter(pk=conversation_id).first() if conversation_id.isalnum() else None
    if conversation is None:
        raise no_such_conversation()
    return conversation, access_to(
        actor,
        agent_id=conversation.agent_id,
        owner_id=conversation.agent.owner_id,
        started_by_id=conversation.started_by_id,
        channel=conversation.channel,
    )


def as_logged(event: Event) -> Logged:
    return Logged(event.seq, event.turn, msgspec.convert(event.data, Entry), event.created_at)


def read_log(conversation_id: str, *, after: int = 0, limit: int | None = None) -> list[Logged]:
    return [as_logged(event) for event in Event.objects.filter(conversation_id=conversation_id, seq__gt=after)[:limit]]


def transcript_events(conversation_id: str) -> QuerySet[Event]:
    """Each message, then its reply, also where messages were sent while an earlier one was being answered."""
    said = Q(data__type="message") | (Q(data__type="done") & ~Q(data__text=""))
    return Event.objects.filter(said, conversation_id=conversation_id).order_by("turn", "seq")


def transcript_line(event: Event) -> dict[str, Any]:
    line = {"text": event.data["text"], "turn": event.turn, "at": event.created_at}
    if event.data["type"] == "message":
        return {"role": "user", **line}
    return {"role": "assistant", **line, "status": event.data["status"]}
