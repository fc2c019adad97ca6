from celery import shared_task

from governance.quota import upkeep
from sessions_app.attachments import uploads
from sessions_app.handoff import actions as handoff
from sessions_app.privacy import erasure, retention
from sessions_app.turn.store import reserved_tokens


@shared_task
def tend_quotas() -> None:
    upkeep.tend_quotas(reserved_tokens)


@shared_task
def end_long_waits() -> None:
    handoff.end_long_waits()


@shared_task
def sweep_unsent_uploads() -> None:
    uploads.sweep_unsent()


@shared_task
def apply_retention() -> None:
    retention.apply_retention()
    erasure.unlink_past_usage()
    erasure.empty_write_ahead_log()
