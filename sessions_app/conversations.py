"""Starting, stopping and erasing conversations."""

import secrets
import time
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from msgspec import Meta

from agents.errors import Conflict, Forbidden, Invalid
from agents.models import Agent
from agents.parsing import Input
from agents.people.access import Actor, no_such_agent
from agents.process import sql
from sessions_app.live.hub import hub
from sessions_app.live.signals import Cancel, Reauthorize
from sessions_app.models import Conversation
from sessions_app.reading import Access, get_conversation

MAX_JSON_BYTES = 64_000


def check_size(value: Any, field: str) -> None:
    if value and len(msgspec.json.encode(value)) > MAX_JSON_BYTES:
        raise Invalid.field(field, f"Must be at most {MAX_JSON_BYTES:,} bytes of JSON.")


class NewConversation(Input):
    end_user_id: Annotated[str, Meta(min_length=1, max_length=200)]
    variables: dict[str, Any] = {}

    def __post_init__(self) -> None:
        check_size(self.variables, "variables")


class Started(msgspec.Struct):
    id: str
    agent: str
    version: int


def agent_disabled() -> Conflict:
    return Conflict("This agent is stopped, and accepts no new work.", code="agent_disabled")


def require_writer(access: Access) -> None:
    if not access.may_write:
        raise Forbidden("You may read this conversation, but not take part in it.")


def start_conversation(
    handle: str, *, actor: Actor, channel: str, end_user_id: str = "", variables: dict[str, Any] | None = None
) -> Started:
    """Call it inside a transaction."""
    row = sql.one(
        "SELECT a.id, a.owner_id, a.enabled, a.version"
        " FROM agents_handle h JOIN agents_agent a ON a.id = h.agent_id WHERE h.name = %s",
        handle.replace("\0", " "),
    )
    if row is None or not actor.roles_on(row[0], row[1]):
        raise no_such_agent(handle)
    agent_id, _, enabled, version = row
    if not enabled:
        raise agent_disabled()
    # Ids rise with time, so that new rows land together in the indexes.
    conversation_id = f"{int(time.time()):09x}{secrets.token_hex(12)[1:]}"
    now = sql.timestamp(timezone.now())
    given = (conversation_id, agent_id, version, channel, actor.person_id, end_user_id, sql.json(variables or {}))
    sql.insert(
        "sessions_app_conversation",
        "id, agent_id, version, channel, started_by_id, end_user_id, variables, created_at, updated_at, title, status,"
        " last_seq, answered_turn, compacted_turn, unanswered, cancel_requested, lease_epoch, crashes",
        [(*given, now, now, "", "", 0, 0, 0, 0, False, 0, 0)],
    )
    return Started(conversation_id, agent_id, version)


@transaction.atomic
def cancel_turn(conversation_id: str, *, actor: Actor) -> bool:
    """Whether a turn was running. Messages that wait behind it are still answered."""
    conversation, access = get_conversation(conversation_id, actor=actor)
    require_writer(access)
    running = Conversation.objects.filter(
        pk=conversation.pk, answered_turn=conversation.answered_turn, unanswered__gt=0
    )
    transaction.on_commit(lambda: hub.announce(Cancel(conversation.pk, conversation.answered_turn)))
    return bool(running.update(cancel_requested=True))


def erase_conversations(agent: Agent) -> None:
    # Raising the epoch fences off turns that are still running. The rows then go with the agent's.
    agent.conversations.update(lease_epoch=F("lease_epoch") + 1)
    transaction.on_commit(lambda: hub.announce(Reauthorize(None)))
