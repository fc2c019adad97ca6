"""The periodic care of quotas. Enforcement never waits for it."""

from collections.abc import Callable

from django.db import transaction
from django.utils import timezone

from agents.notifications import notify_owner
from governance.models import Quota
from governance.quota.counters import recount
from governance.quota.periods import in_words

NOTIFY_AT_PERCENT = (80, 100)


def tend_quotas(reserved_by_turns: Callable[[str], int]) -> None:
    """Closes periods, reconciles the counters, and tells each owner once at each mark."""
    for agent_id in list(Quota.objects.filter(limit_tokens__isnull=False).values_list("pk", flat=True)):
        with transaction.atomic():
            quota = Quota.objects.select_for_update().filter(pk=agent_id).first()
            if quota and quota.limit_tokens:
                quota.reserved_tokens = reserved_by_turns(agent_id)
                recount(quota, timezone.now())
                _notify(quota, quota.limit_tokens)


def _notify(quota: Quota, limit: int) -> None:
    reached = max((mark for mark in NOTIFY_AT_PERCENT if 100 * quota.used_tokens >= mark * limit), default=0)
    if reached <= quota.notified_percent:
        return
    quota.notified_percent = reached
    quota.save(update_fields=["notified_percent"])
    outlook = "It gives no answers until" if reached == 100 else "The period ends on"
    news = f"{quota.agent.name} has reached {reached}% of its token quota ({quota.used_tokens:,} of {limit:,})."
    notify_owner(quota.agent_id, f"{news} {outlook} {in_words(quota.period_end)}.")
