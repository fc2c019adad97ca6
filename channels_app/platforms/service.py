"""Starts and stops the platforms' three queues in a serving process."""

from datetime import timedelta

from django.utils import timezone

from channels_app.platforms.inbox import inbox
from channels_app.platforms.links import close_adapters
from channels_app.platforms.listening import listeners
from channels_app.platforms.models import Delivery, Inbound, LinkCode
from channels_app.platforms.outbox import outbox

KEPT = timedelta(days=8)  # longer than any platform goes on delivering a message again
FAILURES_KEPT = timedelta(days=30)
LAST_SENDS_SECONDS = 3

_QUEUES = (listeners, inbox, outbox)


def expire_leases() -> None:
    for queue in _QUEUES:
        queue.expire_leases()


def start() -> None:
    for queue in _QUEUES:
        queue.open()


async def stop_receiving() -> None:
    await listeners.close(patience=0)
    await inbox.close(patience=0)


async def stop_sending() -> None:
    await outbox.close(patience=LAST_SENDS_SECONDS)
    await close_adapters()


def clear_old_rows() -> None:
    now = timezone.now()
    Inbound.objects.filter(due=None, created_at__lt=now - KEPT).exclude(outcome="failed").delete()
    Delivery.objects.filter(state=Delivery.State.SENT, created_at__lt=now - KEPT).delete()
    for failures in (Inbound.objects, Delivery.objects):
        failures.filter(due=None, created_at__lt=now - FAILURES_KEPT).delete()
    LinkCode.objects.filter(expires_at__lt=now).delete()
