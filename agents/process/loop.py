"""The process's one long-lived event loop, and the way onto it from other threads."""

import asyncio
import contextvars
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from django.db import connection

T = TypeVar("T")

_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()
_tasks: set[asyncio.Task[Any]] = set()


def adopt(loop: asyncio.AbstractEventLoop) -> None:
    """Makes the server's loop the process's."""
    global _loop
    _loop = loop


def process_loop() -> asyncio.AbstractEventLoop:
    """The server's loop or, in a worker or a command, one on a thread of its own."""
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="loop", daemon=True).start()
        return _loop


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Runs async work from a view, task or command, which gives up its database connection meanwhile."""
    if not connection.in_atomic_block:
        connection.close()
    return contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, process_loop()).result()


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Starts a task that belongs to the process, not to the request that caused it."""
    task = asyncio.get_running_loop().create_task(work, context=contextvars.Context())
    _tasks.add(task)  # the loop itself holds tasks only weakly
    task.add_done_callback(_tasks.discard)
    return task
