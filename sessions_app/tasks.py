from celery import shared_task

from governance.quota import upkeep
from sessions_app.handoff import actions as handoff
from sessions_app.turn.store import reserved_tokens


@shared_task
def tend_quotas() -> None:
    upkeep.tend_quotas(reserved_tokens)


@shared_task
def end_long_waits() -> None:
    handoff.end_long_waits()
