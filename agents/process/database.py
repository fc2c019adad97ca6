"""The bounded set of threads through which the event loop reaches the database."""

import asyncio
import itertools
import queue
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, ParamSpec, TypeVar

from django.conf import settings
from django.db import connection, transaction

P = ParamSpec("P")
T = TypeVar("T")

_Outcome = tuple[Any, Exception | None]
_Run = Callable[[Iterator[Callable[[], Any]], bool], list[_Outcome]]


class _Job(NamedTuple):
    can_wait: bool
    number: int
    work: Callable[[], Any]
    future: asyncio.Future[Any]


class _Lane:
    def __init__(self, name: str, threads: int, batch: int, run: _Run) -> None:
        self._jobs: queue.PriorityQueue[_Job] = queue.PriorityQueue()
        self._numbers = itertools.count()
        self._batch, self._run = batch, run
        self._unstarted = [threading.Thread(target=self._serve, name=name, daemon=True) for _ in range(threads)]

    def submit(self, work: Callable[[], T], *, can_wait: bool = True) -> asyncio.Future[T]:
        while self._unstarted:
            self._unstarted.pop().start()
        future = asyncio.get_running_loop().create_future()
        self._jobs.put(_Job(can_wait, next(self._numbers), work, future))
        return future

    def _serve(self) -> None:
        while True:
            jobs = [self._jobs.get()]
            size = min(self._batch, 1 + self._jobs.qsize())
            try:
                outcomes = self._run(self._fill(jobs, size), size > 1)
            except Exception as error:
                outcomes = [(None, error)] * len(jobs)
            if settings.CLUSTER:
                connection.close()  # back to the pool
            jobs[0].future.get_loop().call_soon_threadsafe(_settle, jobs, outcomes)

    def _fill(self, jobs: list[_Job], size: int) -> Iterator[Callable[[], Any]]:
        """Jobs are taken as they are run, so that an urgent one can join the batch. It is then held up by no other."""
        yield jobs[0].work
        while len(jobs) < size:
            job = self._jobs.get()
            if job.can_wait and not jobs[-1].can_wait:
                self._jobs.put(job)
                return
            jobs.append(job)
            yield job.work


def _settle(jobs: list[_Job], outcomes: list[_Outcome]) -> None:
    for (*_, future), (result, error) in zip(jobs, outcomes, strict=True):
        if future.cancelled():
            continue
        if error:
            future.set_exception(error)
        else:
            future.set_result(result)


def _run_reads(works: Iterator[Callable[[], Any]], shared: bool) -> list[_Outcome]:
    return [(work(), None) for work in works]


def _run_writes(works: Iterator[Callable[[], Any]], shared: bool) -> list[_Outcome]:
    with transaction.atomic():
        return [_in_savepoint(work) if shared else (work(), None) for work in works]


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


def write_first(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """A write that goes ahead of those that are waiting, for a small one whose caller has a deadline."""
    return _writes.submit(partial(work, *args, **kwargs), can_wait=False)
