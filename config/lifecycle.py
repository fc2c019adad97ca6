"""Starts and stops all that a serving process runs beside its requests, under any ASGI server."""

import asyncio
from functools import cache

from django.conf import settings
from django.db import connection

from agents.process.loop import adopt
from channels_app.platforms import service as platforms
from config.startup import lock_data_folder, prepare_database
from sessions_app.live.hub import hub
from sessions_app.turn.leases import expire_all_leases
from sessions_app.turn.runner import runner

_started = False


@cache
def prepare() -> None:
    """Blocks, so call it outside the event loop."""
    if settings.CLUSTER:
        prepare_database()
        return
    lock_data_folder()
    prepare_database()
    expire_all_leases()
    platforms.expire_leases()
    connection.close()
    from config import embedded_celery

    embedded_celery.start()


async def start() -> None:
    global _started
    if not _started:
        await asyncio.to_thread(prepare)
    if not _started:
        _started = True
        adopt(asyncio.get_running_loop())
        runner.open()
        hub.connect()
        platforms.start()


async def stop() -> None:
    from agents.providers.http import close_sessions

    await asyncio.gather(runner.drain(), platforms.stop_receiving())
    await platforms.stop_sending()
    await asyncio.sleep(0.05)  # for the last words to reach their sockets
    await hub.disconnect()
    await close_sessions()
