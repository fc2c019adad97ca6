"""Exporting and erasing a person's conversations with one agent, by themselves or by an operator."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from django.db.models import QuerySet
from msgspec import UNSET, Meta, UnsetType

from agents.audit import record
from agents.errors import Invalid
from agents.members.actions import get_member
from agents.models import Agent, Change, Role
from agents.parsing import Input, parse
from agents.people.access import Actor, Asker, EndUser, get_agent, no_such_agent, require_role
from sessions_app.models import Conversation
from sessions_app.privacy.erasure import erase, erase_conversations_of
from sessions_app.privacy.export import conversations_with, export, export_conversations
from sessions_app.reading import no_such_conversation

Name = Annotated[str, Meta(min_length=1, max_length=254)]


class Whose(Input):
    """Exactly one of these."""

    user: Annotated[Name, Meta(description="A user's email or id.")] | int | UnsetType = UNSET
    end_user_id: Annotated[str, Meta(min_length=1, max_length=200)] | UnsetType = UNSET
    conversation: Annotated[Name, Meta(description="Stands for the person who is talking in it.")] | UnsetType = UNSET


class Subject(NamedTuple):
    participant: str  # empty for one conversation whose caller named nobody
    label: str
    conversations: QuerySet[Conversation]


def find_subject(agent: Agent, data: Any, *, actor: Actor) -> Subject:
    require_role(agent, Role.TRANSCRIPT_READER, actor=actor)
    whose = parse(data, Whose)
    if [whose.user, whose.end_user_id, whose.conversation].count(UNSET) != 2:
        raise Invalid("Name the person by exactly one of user, end_user_id and conversation.")
    if whose.user is not UNSET:
        member = get_member(agent, whose.user, actor=actor)
        return Subject(member.participant, member.email, conversations_with(agent.id, member.participant))
    if whose.end_user_id is not UNSET:
        participant = f"named:{whose.end_user_id}"
    else:
        given = agent.conversations.filter(pk=whose.conversation)
        if (conversation := given.first()) is None:
            raise no_such_conversation()
        if not (participant := conversation.participant):
            return Subject("", f"conversation {conversation.pk}", given)
    return Subject(participant, participant, conversations_with(agent.id, participant))


def export_for(agent: Agent, data: Any, *, actor: Actor) -> Iterator[str]:
    subject = find_subject(agent, data, actor=actor)
    _record(actor, "exported", subject.label, agent.id, subject.conversations.count())
    return export(agent.id, subject.participant, subject.conversations)


def erase_for(agent: Agent, data: Any, *, actor: Actor) -> int:
    require_role(agent, Role.EDITOR, actor=actor)
    participant, label, conversations = find_subject(agent, data, actor=actor)
    # Recorded first, so that an erasure that is cut short still shows who asked for it.
    _record(actor, "erased", label, agent.id, conversations.count())
    return erase_conversations_of(agent.id, participant) if participant else erase(agent.id, conversations)


def export_own(asker: Asker, agent_id: str) -> Iterator[str]:
    """Authorizes at once and writes nothing. Each step of the iterator reads the database."""
    return export_conversations(_own_agent(asker, agent_id), asker.participant)


def erase_own(asker: Asker, agent_id: str) -> int:
    """Gives how many conversations went. Outside a transaction, it commits batch by batch."""
    agent_id = _own_agent(asker, agent_id)
    if count := conversations_with(agent_id, asker.participant).count():
        _record(asker, "erased", asker.participant, agent_id, count)
    return erase_conversations_of(agent_id, asker.participant)


def _own_agent(asker: Asker, agent_id: str) -> str:
    if isinstance(asker, Actor):
        return get_agent(agent_id, actor=asker).id
    if asker.agent_id != agent_id:
        raise no_such_agent(agent_id)
    return agent_id


def _record(asker: Asker, verb: str, subject: str, agent_id: str, count: int) -> None:
    action = f"conversations.{verb}"
    if isinstance(asker, EndUser):
        detail = {"conversations": count}
        Change.objects.create(
            author=asker.participant, via="chat", action=action, subject=subject, agent_id=agent_id, detail=detail
        )
    else:
        record(asker, action, subject, agent_id=agent_id, conversations=count)
