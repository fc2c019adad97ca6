"""Reserves tokens before a model call and settles them after. All of it runs inside the caller's transaction.

A call may start only while what is used and what others have reserved are together below the limit. Since no call
costs more than it reserved, only the last to start can take the total past it.
"""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from django.db.models import F, Sum
from django.utils import timezone

from agents.models import Usage
from agents.process import sql
from agents.providers.ledger import UNCOUNTED_PURPOSES
from governance.models import Quota
from governance.quota.periods import Period, day_at, in_words, period_at

UNLIMITED = 2**62


class Grant(NamedTuple):
    reserved: int
    headroom: int  # calls may start until this much has been spent


class Spent(NamedTuple):
    used_tokens: int
    limit_tokens: int
    period_end: datetime
    personal: bool = False  # one end user's daily limit, not the agent's

    def describe(self, *, with_figures: bool) -> str:
        who = "You have reached your daily token limit" if self.personal else "This agent has reached its token quota"
        figures = f" ({self.used_tokens:,} of {self.limit_tokens:,} tokens used)" if with_figures else ""
        return f"{who}{figures}. Please send your message again after {in_words(self.period_end)}."


class PersonalLimit(NamedTuple):
    end_user: str
    reserved: Callable[[], int]  # by this person's other turns


def has_limit(agent_id_column: str) -> str:
    """SQL, so that a statement that runs anyway can find out."""
    return f"EXISTS (SELECT 1 FROM governance_quota WHERE agent_id = {agent_id_column} AND limit_tokens IS NOT NULL)"


def reserve(agent_id: str, tokens: int, personal: PersonalLimit | None) -> Grant | Spent | None:
    """None means wait: only other turns' reservations are in the way."""
    now = timezone.now()
    if personal is None and (granted := sql.one(_RESERVE, tokens, agent_id, sql.timestamp(now), tokens)):
        return Grant(tokens, granted[0])
    quota = Quota.objects.select_for_update().filter(pk=agent_id).first()
    if quota is None or quota.limit_tokens is None:
        return Grant(0, UNLIMITED)
    if now >= quota.period_end:
        recount(quota, now)
    if quota.used_tokens >= quota.limit_tokens:
        return Spent(quota.used_tokens, quota.limit_tokens, quota.period_end)
    headroom = quota.limit_tokens - quota.used_tokens - quota.reserved_tokens
    if personal and quota.user_daily_tokens:
        day = day_at(now)
        used = tokens_used(agent_id, day, end_user=personal.end_user)
        if used >= quota.user_daily_tokens:
            return Spent(used, quota.user_daily_tokens, day.end, personal=True)
        headroom = min(headroom, quota.user_daily_tokens - used - personal.reserved())
    if headroom <= 0:
        return None
    settle(agent_id, spent=0, released=-tokens)
    return Grant(tokens, headroom)


_RESERVE = (
    "UPDATE governance_quota SET reserved_tokens = reserved_tokens + %s"
    " WHERE agent_id = %s AND period_end > %s AND used_tokens + reserved_tokens < limit_tokens"
    " RETURNING limit_tokens - used_tokens - reserved_tokens + %s"
)


def settle(agent_id: str, *, spent: int, released: int) -> None:
    """What is spent after a period's end is moved to the next by the recount that opens it."""
    sql.rows(
        "UPDATE governance_quota SET used_tokens = used_tokens + %s, reserved_tokens = reserved_tokens - %s"
        " WHERE agent_id = %s",
        spent,
        released,
        agent_id,
    )


def tokens_used(agent_id: str, period: Period, **filters: str) -> int:
    # With no upper end: another process's clock may be ahead, and its calls must not go uncounted.
    calls = Usage.objects.filter(agent_id=agent_id, created_at__gte=period.start, **filters)
    total = calls.exclude(purpose__in=UNCOUNTED_PURPOSES).aggregate(sum=Sum(F("input_tokens") + F("output_tokens")))
    return int(total["sum"] or 0)


def recount(quota: Quota, now: datetime) -> None:
    """Moves a locked quota to the present period, sets its count from the ledger, and saves it."""
    period = period_at(now, quota.starts_at, quota.period_days)
    if period.start != quota.period_start:
        quota.notified_percent = 0
    quota.period_start, quota.period_end = period
    quota.used_tokens = tokens_used(quota.agent_id, period)
    quota.save()
