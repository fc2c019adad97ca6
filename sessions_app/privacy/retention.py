"""The `retention` section of an agent: how long an idle conversation is kept."""

from datetime import timedelta
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from msgspec import Meta

from agents.audit import record
from agents.errors import Forbidden, Invalid
from agents.extensions import Section
from agents.models import Agent, Role
from agents.parsing import Input, parse
from agents.patches import Json
from agents.people.access import Actor, lock_agent, require_role
from sessions_app.models import AGENT_IS_SILENT, Conversation
from sessions_app.privacy.erasure import erase_batch, give_way

MAX_DAYS = 36_500
Days = Annotated[int, Meta(ge=1, le=MAX_DAYS)]


class Retention(Input):
    days: Days | None = None  # None keeps them for ever


class RetentionInput(Input):
    days: Days | None


class RetentionStatus(msgspec.Struct):
    days: int | None
    conversations_due: Annotated[int, Meta(description="How many the next hourly run deletes.")]


RETENTION = Section("retention", Retention, Retention, versioned=False)


def days_of(agent_id: str) -> int | None:
    return RETENTION.read(Agent.objects.filter(pk=agent_id).values_list("settings", flat=True).first() or {}).days


def is_shorter(days: int | None, than: int | None) -> bool:
    return days is not None and (than is None or days < than)


def due(agent_id: str, days: int | None) -> QuerySet[Conversation]:
    if days is None:
        return Conversation.objects.none()
    cutoff = timezone.now() - timedelta(days=days)
    # The index is on created_at.
    idle = Conversation.objects.filter(agent_id=agent_id, created_at__lt=cutoff, updated_at__lt=cutoff, unanswered=0)
    return idle.exclude(handoff__in=AGENT_IS_SILENT)


def retention_status(agent: Agent, days: int | None) -> RetentionStatus:
    return RetentionStatus(days, due(agent.id, days).count())


def require_may_shorten(agent: Agent, actor: Actor) -> None:
    if not actor.owns(agent.owner_id):
        raise Forbidden(f"A shorter period deletes conversations, so it needs the owner of {agent.name}.")


@transaction.atomic
def set_retention(agent: Agent, data: Any, *, actor: Actor) -> RetentionStatus:
    agent = lock_agent(agent)
    require_role(agent, Role.EDITOR, actor=actor)
    days, before = parse(data, RetentionInput).days, RETENTION.read(agent.settings).days
    if is_shorter(days, before):
        require_may_shorten(agent, actor)
    status = retention_status(agent, days)
    if days != before:
        agent.settings[RETENTION.name] = {"days": days}
        agent.revision += 1
        agent.save()
        record(actor, "retention.set", agent.id, agent_id=agent.id, **msgspec.structs.asdict(status))
    return status


def refuse_shortening_in_passing(document: Json) -> None:
    """An edit of the whole agent must not delete conversations as a side effect. `set_retention` is for that."""
    agent_id, days = document["id"], RETENTION.read(document).days
    if days and is_shorter(days, days_of(agent_id)) and Agent.objects.filter(pk=agent_id).exists():
        raise Invalid.field(
            "retention.days",
            f"This would delete {due(agent_id, days).count():,} of its conversations now. The owner can shorten the"
            f" period with PUT /api/agents/{agent_id}/retention, or on the Config tab.",
        )


def apply_retention() -> None:
    for agent_id, settings in list(Agent.objects.values_list("id", "settings")):
        # The period is read again for each batch, so that lengthening it stops a run.
        while RETENTION.read(settings).days and erase_batch(agent_id, due(agent_id, days_of(agent_id))):
            give_way()
