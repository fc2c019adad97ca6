"""Who may read which conversation, and the reads that pages and lists make."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import msgspec
from django.db.models import Q, QuerySet

from agents.errors import NotFound
from agents.models import Role
from agents.people.access import Actor, Asker, EndUser, agents_of
from sessions_app.events import Entry, Logged
from sessions_app.models import IN_INBOX, Conversation, Event

WEB = "web"


@dataclass(frozen=True, slots=True)
class Access:
    participant: str  # the reader
    agent_id: str
    may_write: bool
    for_operator: bool  # sees tool arguments, results and the causes of errors


class Parties(NamedTuple):
    """All of a conversation that decides who may read it."""

    agent_id: str
    owner_id: int
    channel: str
    started_by_id: int | None
    participant: str
    handoff: str


def no_such_conversation() -> NotFound:
    return NotFound("There is no such conversation.", code="conversation_not_found")


def access_to(asker: Asker, parties: Parties) -> Access:
    """Raises NotFound unless the asker may at least read the conversation."""
    grant = partial(Access, asker.participant, parties.agent_id)
    if isinstance(asker, EndUser):
        if (parties.agent_id, parties.participant, parties.channel) == (
            asker.agent_id,
            asker.participant,
            asker.channel,
        ):
            return grant(may_write=True, for_operator=False)
        raise no_such_conversation()
    roles = asker.roles_on(parties.agent_id, parties.owner_id)
    started_it = bool(roles) and parties.started_by_id == asker.person_id
    if asker.chat_agents is not None:
        # A chat token serves its holder's end users. It does not open the holder's own chats.
        if started_it and parties.channel != WEB:
            return grant(may_write=True, for_operator=False)
    elif started_it:
        return grant(may_write=True, for_operator=roles != {Role.INBOX})
    elif Role.TRANSCRIPT_READER in roles or (Role.INBOX in roles and parties.handoff):
        return grant(may_write=parties.channel != WEB and asker.owns(parties.owner_id), for_operator=True)
    raise no_such_conversation()


def conversations_of(actor: Actor) -> QuerySet[Conversation]:
    """Every list, search and export starts from this."""
    actor.require_operator()
    if actor.is_administrator:
        return Conversation.objects.all()
    own = Q(started_by_id=actor.person_id, agent__in=agents_of(actor))
    handed_over = IN_INBOX & Q(agent__in=agents_of(actor, Role.INBOX))
    return Conversation.objects.filter(own | handed_over | Q(agent__in=agents_of(actor, Role.TRANSCRIPT_READER)))


def get_conversation(conversation_id: str, *, actor: Asker) -> tuple[Conversation, Access]:
    found = Conversation.objects.select_related("agent", "started_by")
    row = found.filter(pk=conversation_id).first() if conversation_id.isalnum() else None
    if row is None:
        raise no_such_conversation()
    parties = Parties(row.agent_id, row.agent.owner_id, row.channel, row.started_by_id, row.participant, row.handoff)
    return row, access_to(actor, parties)


def as_logged(event: Event) -> Logged:
    return Logged(event.seq, event.turn, msgspec.convert(event.data, Entry), event.created_at)


def read_log(conversation_id: str, *, after: int = 0, limit: int | None = None) -> list[Logged]:
    return [as_logged(event) for event in Event.objects.filter(conversation_id=conversation_id, seq__gt=after)[:limit]]


def transcript_events(conversation_id: str) -> QuerySet[Event]:
    """Each message, then its reply, also where messages were sent while an earlier one was being answered."""
    said = Q(data__type__in=["message", "operator_message"]) | (Q(data__type="done") & ~Q(data__text=""))
    return Event.objects.filter(said, conversation_id=conversation_id).order_by("turn", "seq")


def transcript_line(event: Event) -> dict[str, Any]:
    line = {"text": event.data["text"], "turn": event.turn, "at": event.created_at}
    if event.data["type"] == "message":
        return {"role": "user", **line}
    if event.data["type"] == "operator_message":
        return {"role": "assistant", **line, "status": "completed", "by_person": True}
    return {"role": "assistant", **line, "status": event.data["status"]}
