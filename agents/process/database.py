"""The bounded set of threads through which the event loop reaches the database."""

import asyncio
import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, TypeVar

from django.conf import settings
from django.db import connection, transaction

P = ParamSpec("P")
T = TypeVar("T")

_Job = tuple[Callable[[], Any], asyncio.Future[Any]]
_Outcome = tuple[Any, Exception | None]


class _Lane:
    def __init__(self, name: str, threads: int, batch: int, run: Callable[[list[_Job]], list[_Outcome]]) -> None:
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._batch, self._run = batch, run
        self._unstarted = [threading.Thread(target=self._serve, name=name, daemon=True) for _ in range(threads)]

    def submit(self, work: Callable[[], T]) -> asyncio.Future[T]:
        while self._unstarted:
            self._unstarted.pop().start()
        future = asyncio.get_running_loop().create_future()
        self._jobs.put((work, future))
        return future

    def _serve(self) -> None:
        while True:
            jobs = [self._jobs.get()]
            while len(jobs) < self._batch and not self._jobs.empty():
                jobs.append(self._jobs.get())
            try:
                outcomes = self._run(jobs)
            except Exception as error:
                outcomes = [(None, error)] * len(jobs)
            if settings.CLUSTER:
                connection.close()  # back to the pool
            jobs[0][1].get_loop().call_soon_threadsafe(_settle, jobs, outcomes)


def _settle(jobs: list[_Job], outcomes: list[_Outcome]) -> None:
    for (_, future), (result, error) in zip(jobs, outcomes, strict=True):
        if future.cancelled():
            continue
        if error:
            future.set_exception(error)
        else:
            future.set_result(result)


def _run_reads(jobs: list[_Job]) -> list[_Outcome]:
    return [(work(), None) for work, _ in jobs]


def _run_writes(jobs: list[_Job]) -> list[_Outcome]:
    with transaction.atomic():
        return [(jobs[0][0](), None)] if len(jobs) == 1 else [_in_savepoint(work) for work, _ in jobs]


def _in_savepoint(work: Callable[[], Any]) -> _Outcome:
    try:
        with transaction.atomic():
            return work(), None
    except Exception as error:
        return None, error


_reads = _Lane("database-read", threads=2, batch=1, run=_run_reads)
# SQLite has one writer, so whatever is waiting shares one commit and one disk flush. PostgreSQL does that itself,
# and transactions that each locked several conversations could deadlock there.
_writes = (
    _Lane("database-write", threads=min(4, settings.DATABASE_POOL_SIZE - 1), batch=1, run=_run_writes)
    if settings.CLUSTER
    else _Lane("database-write", threads=1, batch=64, run=_run_writes)
)


def read(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    return _reads.submit(partial(work, *args, **kwargs))


def write(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """Runs `work` atomically. The result comes once it is durable, and cancelling does not undo it."""
    return _writes.submit(partial(work, *args, **kwargs))
