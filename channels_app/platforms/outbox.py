"""Sends what is stored for a platform: in order within a place, once, and as the platform asks."""

import random
import secrets
from datetime import timedelta
from typing import Any

import msgspec
from django.utils import timezone

from agents.notifications import notify_owner
from agents.process import database
from agents.process.queue import MAX_CRASHES, Job, Queue
from agents.process.rate_limits import within
from channels_app.platforms.adapter import CannotTell, Place, PlatformError
from channels_app.platforms.links import adapter_for, describe, lane_of, note_error
from channels_app.platforms.models import Connection, Delivery
from channels_app.platforms.posting import Posting
from channels_app.platforms.progress import await_reply

MAX_FAILURES = 12  # about half an hour of back-off. Waiting as a rate limit asks is no failure
LONGEST_PAUSE_SECONDS = 300
RATE_LIMIT_PATIENCE = timedelta(days=1)


def queue_delivery(connection_id: int, agent_id: str, place: Place, **content: Any) -> Delivery:
    """Call it inside a transaction, with `text`, or with the `conversation_id` and `turn` of a reply."""
    outbox.wake()
    return Delivery.objects.create(
        connection_id=connection_id,
        agent_id=agent_id,
        lane=lane_of(connection_id, place),
        place=msgspec.to_builtins(place),
        key=secrets.token_hex(10),
        **content,
    )


def pause_after(error: PlatformError, failures: int) -> float:
    back_off: float = min(LONGEST_PAUSE_SECONDS, 2**failures)
    # Spread out, so that all who were told to wait do not come back at the same moment.
    return (error.retry_after or back_off) * random.uniform(1, 1.25)


async def _deliver(job: Job) -> None:
    delivery = await database.read(Delivery.objects.select_related("connection").filter(pk=job.id).first)
    if delivery is None:
        return
    posting = Posting(job, delivery, await adapter_for(delivery.connection))
    try:
        if job.crashes >= MAX_CRASHES and delivery.sending:
            raise CannotTell
        if delivery.turn and not delivery.text:
            delivery.text = await await_reply(posting)
            # It may have been disabled, or given a new token, while the reply was being written.
            delivery.connection = await database.read(Connection.objects.get, pk=delivery.connection_id)
            posting.adapter = await adapter_for(delivery.connection)
        if job.crashes > MAX_CRASHES:
            raise PlatformError(f"The process sending it died {job.crashes} times.", "refused")
        if not delivery.connection.enabled:
            raise PlatformError("The connection is disabled.", "refused")
        await posting.send_all()
    except CannotTell:
        cause = (
            "It may or may not have arrived, and the platform cannot be asked. Look in the chat before you resend it."
        )
        await database.write(_give_up, posting, Delivery.State.UNKNOWN, f"{cause} {delivery.error}".strip())
    except PlatformError as error:
        await database.write(_after_error, posting, error)
    else:
        await database.write(job.finish, state=Delivery.State.SENT, error="", **posting.progress)


def _after_error(posting: Posting, error: PlatformError) -> None:
    delivery, cause = posting.delivery, describe(error)
    told_to_wait = error.retry_after is not None and timezone.now() - delivery.created_at < RATE_LIMIT_PATIENCE
    if error.outcome != "refused" and (told_to_wait or delivery.failures < MAX_FAILURES):
        failures = delivery.failures + (not told_to_wait)
        posting.job.retry(pause_after(error, delivery.failures), failures=failures, error=cause, **posting.progress)
    else:
        _give_up(posting, Delivery.State.UNKNOWN if delivery.sending else Delivery.State.FAILED, cause)


def _give_up(posting: Posting, state: str, cause: str) -> None:
    delivery = posting.delivery
    posting.job.finish(state=state, error=cause, **posting.progress)
    note_error(delivery.connection_id, cause)
    if within(f"undelivered {delivery.agent_id} {delivery.connection_id}", limit=1, seconds=3600):
        news = f"A message was not delivered to {delivery.connection.name}. It can be resent from the Channels tab."
        notify_owner(delivery.agent_id, f"{news} {cause}", conversation_id=delivery.conversation_id or "")


outbox = Queue(Delivery, _deliver, at_once=1000)
