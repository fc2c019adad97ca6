"""Starting, stopping and erasing conversations."""

import secrets
import time
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.crypto import salted_hmac
from msgspec import Meta

from agents.errors import Conflict, Forbidden, Invalid
from agents.models import Agent
from agents.parsing import Input
from agents.people.access import Asker, EndUser, announce_access_change, no_such_agent
from agents.process import sql
from governance.transparency.disclosure import Disclosure
from sessions_app.live.hub import hub
from sessions_app.live.signals import Cancel
from sessions_app.models import Conversation
from sessions_app.reading import WEB, Access, get_conversation
from sessions_app.turn.setup import load_setup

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
    disclosure: Disclosure  # for the channel to show before the first message


def agent_disabled() -> Conflict:
    return Conflict("This agent is stopped, and accepts no new work.", code="agent_disabled")


def require_writer(access: Access) -> None:
    if not access.may_write:
        raise Forbidden("You may read this conversation, but not take part in it.")


def start_conversation(
    handle: str,
    *,
    actor: Asker,
    channel: str,
    end_user_id: str = "",
    variables: dict[str, Any] | None = None,
    key: str = "",
) -> Started:
    """Call it inside a transaction. With the same `key`, the same person gets the same conversation."""
    row = sql.one(
        "SELECT a.id, a.owner_id, a.enabled, a.version, a.revision, (SELECT revision FROM agents_deployment)"
        " FROM agents_handle h JOIN agents_agent a ON a.id = h.agent_id WHERE h.name = %s",
        handle.replace("\0", " "),
    )
    if row is None or not (actor.agent_id == row[0] if isinstance(actor, EndUser) else actor.roles_on(*row[:2])):
        raise no_such_agent(handle)
    agent_id, _, enabled, version, agent_revision, deployment_revision = row
    if not enabled:
        raise agent_disabled()
    if isinstance(actor, EndUser):
        starter, participant, end_user_id = None, actor.participant, actor.id if actor.kind == "named" else ""
    else:
        starter = actor.person_id
        participant = actor.participant if channel == WEB else end_user_id and f"named:{end_user_id}"
    conversation_id = _new_id(f"{agent_id} {actor.participant} {key}" if key else "")
    now = sql.timestamp(timezone.now())
    given = (conversation_id, agent_id, version, channel, starter, participant, end_user_id, sql.json(variables or {}))
    sql.insert(
        "sessions_app_conversation",
        "id, agent_id, version, channel, started_by_id, participant, end_user_id, variables, created_at, updated_at,"
        " title, status, last_seq, answered_turn, compacted_turn, unanswered, cancel_requested, lease_epoch, crashes",
        [(*given, now, now, "", "", 0, 0, 0, 0, False, 0, 0)],
        unless_there=bool(key),
    )
    setup = load_setup(agent_id, version, (agent_revision, deployment_revision))
    return Started(conversation_id, agent_id, version, setup.disclosure)


def _new_id(seed: str) -> str:
    if seed:
        return salted_hmac("conversation", seed, algorithm="sha256").hexdigest()[:32]
    # Rising with time, so that new rows land together in the indexes.
    return f"{int(time.time()):09x}{secrets.token_hex(12)[1:]}"


@transaction.atomic
def cancel_turn(conversation_id: str, *, actor: Asker) -> bool:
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
    announce_access_change(agent_id=agent.id)
