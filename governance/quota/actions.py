"""Setting, resetting and removing an agent's quota. Usage records are never touched."""

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from msgspec import Meta

from agents.audit import record
from agents.errors import Invalid, NotFound
from agents.models import Agent, Deployment, Role
from agents.parsing import Input, parse
from agents.people.access import Actor, require_role
from governance.models import Quota
from governance.quota.counters import recount, tokens_used
from governance.quota.periods import period_at

TokenCount = Annotated[int, Meta(ge=1, le=10**15)]


class QuotaInput(Input):
    limit_tokens: TokenCount
    period_days: Annotated[int, Meta(ge=1, le=3660)]
    starts_at: datetime | None = None  # keeps the present start, or begins now
    user_daily_tokens: TokenCount | None = None

    def __post_init__(self) -> None:
        if self.starts_at and not 2000 <= self.starts_at.year <= 2200:
            raise Invalid.field("starts_at", "Must be between the years 2000 and 2200.")
        if self.starts_at and timezone.is_naive(self.starts_at):
            self.starts_at = timezone.make_aware(self.starts_at)


class QuotaStatus(msgspec.Struct):
    limit_tokens: int
    period_days: int
    starts_at: datetime
    user_daily_tokens: int | None
    used_tokens: int
    period_start: datetime
    period_end: datetime


def no_quota(agent: Agent) -> NotFound:
    return NotFound(f"{agent.name} has no quota, and so no limit.", code="no_quota")


def quota_status(agent: Agent) -> QuotaStatus | None:
    quota = Quota.objects.filter(pk=agent.pk).first()
    if quota is None or quota.limit_tokens is None:
        return None
    period = period_at(timezone.now(), quota.starts_at, quota.period_days)
    used = quota.used_tokens if period.start == quota.period_start else tokens_used(agent.pk, period)
    starts_at = quota.starts_at.astimezone(UTC)
    return QuotaStatus(quota.limit_tokens, quota.period_days, starts_at, quota.user_daily_tokens, used, *period)


@transaction.atomic
def set_quota(agent: Agent, data: Any, *, actor: Actor) -> None:
    quota = _lock(agent, actor) or Quota(agent=agent)
    wanted, now = parse(data, QuotaInput), timezone.now()
    quota.starts_at = wanted.starts_at or (now if quota.limit_tokens is None else quota.starts_at)
    if wanted.limit_tokens != quota.limit_tokens:
        quota.notified_percent = 0
    quota.limit_tokens, quota.period_days = wanted.limit_tokens, wanted.period_days
    quota.user_daily_tokens = wanted.user_daily_tokens
    recount(quota, now)
    _announce(agent, actor, "quota.set", **msgspec.to_builtins(wanted))


@transaction.atomic
def reset_quota(agent: Agent, *, actor: Actor) -> None:
    quota = _lock(agent, actor)
    if quota is None or quota.limit_tokens is None:
        raise no_quota(agent)
    quota.starts_at = timezone.now()
    recount(quota, quota.starts_at)
    _announce(agent, actor, "quota.reset")


@transaction.atomic
def remove_quota(agent: Agent, *, actor: Actor) -> None:
    quota = _lock(agent, actor)
    if quota and quota.limit_tokens is not None:
        quota.limit_tokens = quota.user_daily_tokens = None
        quota.save()
        _announce(agent, actor, "quota.removed")


def _lock(agent: Agent, actor: Actor) -> Quota | None:
    require_role(agent, Role.EDITOR, actor=actor)
    Deployment.lock()
    return Quota.objects.select_for_update().filter(pk=agent.pk).first()


def _announce(agent: Agent, actor: Actor, action: str, **detail: Any) -> None:
    Agent.objects.filter(pk=agent.pk).update(revision=F("revision") + 1)  # turns cache whether there is a quota
    record(actor, action, agent.pk, agent_id=agent.pk, **detail)
