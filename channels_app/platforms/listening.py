"""Holds each polled or socket connection in one process at a time."""

import asyncio
import random

from django.utils import timezone

from agents.process import database
from agents.process.queue import Job, Queue
from channels_app.platforms.adapter import Acknowledgement, PlatformError, Receiver
from channels_app.platforms.inbox import store
from channels_app.platforms.links import adapter_for, credentials_of, describe, settings_of
from channels_app.platforms.models import Connection
from channels_app.platforms.registry import platforms

LONGEST_PAUSE_SECONDS = 300
WATCH_SECONDS = 1


def should_listen(connection: Connection) -> bool:
    platform = platforms()[connection.platform]
    return connection.enabled and platform.listens(credentials_of(connection), settings_of(connection))


async def _hold(job: Job) -> None:
    connection = await database.read(Connection.objects.filter(pk=job.id).first)
    if connection is None:
        return
    failure = None
    if should_listen(connection):
        listening = asyncio.create_task(_listen(job, connection))
        try:
            while not (await asyncio.wait([listening], timeout=WATCH_SECONDS))[0]:
                if not await database.read(Connection.objects.filter(pk=job.id, revision=connection.revision).exists):
                    break
            else:
                failure = listening.exception() or PlatformError("The platform closed the connection.", "busy")
        finally:
            listening.cancel()
            await asyncio.wait([listening])
    await database.write(_let_go, job, connection.revision, failure)


async def _listen(job: Job, connection: Connection) -> None:
    def keep(received: Acknowledgement, cursor: str | None) -> None:
        if cursor is not None:
            job.save(cursor=cursor)
        store(connection.pk, received)

    receiver = Receiver(
        connection.cursor,
        store=lambda received, cursor: database.write_first(keep, received, cursor),
        connected=lambda: database.write(job.save, failures=0),
    )
    await (await adapter_for(connection)).listen(receiver)


def _let_go(job: Job, revision: int, failure: BaseException | None) -> None:
    connection = Connection.objects.select_for_update().filter(pk=job.id).first()
    if connection is None or not should_listen(connection):
        job.finish()
    elif failure is None or connection.revision != revision:
        job.retry(0)
    else:
        asked = failure.retry_after if isinstance(failure, PlatformError) else None
        pause = asked or min(LONGEST_PAUSE_SECONDS, 2 ** min(connection.failures, 10)) * random.uniform(0.5, 1)
        job.retry(pause, failures=connection.failures + 1, last_error=describe(failure), last_error_at=timezone.now())


listeners = Queue(Connection, _hold, at_once=1000)
