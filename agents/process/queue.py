"""Rows of work that any process may claim under a lease, one at a time and in order within each lane."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError, models, transaction
from django.db.models.expressions import RawSQL

from agents.errors import LeaseLost
from agents.process import database, sql
from agents.process.loop import process_loop, spawn

logger = logging.getLogger(__name__)

MAX_CRASHES = 3
POLL_SECONDS = 1  # for work that another process stored or dropped


class Queued(models.Model):
    lane = models.CharField(max_length=400)
    # By the database's clock: when it may next be claimed, which while it is held is when the lease ends.
    due = models.FloatField(null=True, blank=True, default=0)  # null once finished
    held = models.BooleanField(default=False)
    epoch = models.PositiveIntegerField(default=0)
    crashes = models.PositiveIntegerField(default=0)

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["lane", "id"], name="%(class)s_open", condition=models.Q(due__isnull=False))]


@dataclass(frozen=True, slots=True)
class Job:
    """A claimed row. Its methods run inside a transaction, and raise LeaseLost after a takeover."""

    queue: "Queue"
    id: int
    epoch: int
    crashes: int

    def save(self, **columns: Any) -> None:
        if not self.queue.model._default_manager.filter(pk=self.id, epoch=self.epoch, held=True).update(**columns):
            raise LeaseLost

    def finish(self, **columns: Any) -> None:
        self.save(held=False, due=None, **columns)

    def retry(self, seconds: float, **columns: Any) -> None:
        self.save(held=False, due=RawSQL(f"{sql.CLOCK} + %s", [seconds]), crashes=0, **columns)
        self.queue.wake(after=seconds)


class Queue:
    def __init__(self, model: type[Queued], handle: Callable[[Job], Awaitable[None]], *, at_once: int) -> None:
        """`handle` must end with the job's `finish` or `retry`. Anything else counts as a crash."""
        self.model, self._handle, self._at_once = model, handle, at_once
        self._table = model._meta.db_table
        self._running: dict[Job, asyncio.Task[None]] = {}
        self._woken = asyncio.Event()
        self._pump: asyncio.Task[None] | None = None
        self._claiming = False

    def open(self) -> None:
        self._claiming = True
        self._pump = spawn(self._pump_forever())

    def wake(self, *, after: float = 0) -> None:
        """From a transaction, on any thread."""
        if self._pump:
            loop = process_loop()
            transaction.on_commit(lambda: loop.call_soon_threadsafe(loop.call_later, after + 0.002, self._woken.set))

    async def close(self, *, patience: float) -> None:
        """What is still running after `patience` seconds is handed back."""
        deadline = time.monotonic() + patience
        while self._running and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait(self._running.values(), timeout=left)
            await asyncio.sleep(0.05)  # for the next in each lane to be claimed
        self._claiming = False
        self._woken.set()
        if self._pump:
            await self._pump
        if jobs := list(self._running):
            for task in self._running.values():
                task.cancel()
            await database.write(self._update, jobs, "held = FALSE, due = 0")

    def expire_leases(self) -> None:
        """For a process that knows that it is the only one."""
        sql.rows(f"UPDATE {self._table} SET due = 0 WHERE due IS NOT NULL AND held")

    async def _pump_forever(self) -> None:
        renewed, woken = time.monotonic(), False
        while self._claiming:
            self._woken.clear()
            try:
                if time.monotonic() - renewed > settings.LEASE_SECONDS / 4:
                    renewed = time.monotonic()
                    await self._renew()
                if (room := self._at_once - len(self._running)) > 0 and (woken or await database.read(self._has_work)):
                    for job in await database.write(self._claim, room):
                        self._running[job] = spawn(self._run(job))
            except Exception as error:
                away = isinstance(error, OperationalError | InterfaceError)
                logger.warning("The queue %s was not read: %s", self._table, error, exc_info=not away)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(POLL_SECONDS, settings.LEASE_SECONDS / 4)):
                    await self._woken.wait()
            woken = self._woken.is_set()

    async def _run(self, job: Job) -> None:
        try:
            await self._handle(job)
        except LeaseLost:
            pass
        except Exception:
            logger.exception("Row %s of %s was dropped. It is tried again when its lease ends", job.id, self._table)
        finally:
            del self._running[job]
            self._woken.set()

    async def _renew(self) -> None:
        if jobs := list(self._running):
            kept = await database.write(self._update, jobs, f"due = {sql.CLOCK} + {settings.LEASE_SECONDS}")
            for job in jobs:
                # A job that has let go itself may have last steps to take, so it is stopped only if another has it.
                lost = (job.id, job.epoch) not in kept and await database.read(self._is_taken, job)
                if lost and (task := self._running.get(job)):
                    task.cancel()

    def _is_taken(self, job: Job) -> bool:
        return not self.model._default_manager.filter(pk=job.id, epoch=job.epoch).exists()

    def _update(self, jobs: list[Job], changes: str) -> set[sql.Row]:
        leases = ", ".join(["(%s, %s)"] * len(jobs))
        return set(
            sql.rows(
                f"UPDATE {self._table} SET {changes} WHERE held AND (id, epoch) IN (VALUES {leases})"
                " RETURNING id, epoch",
                *(value for job in jobs for value in (job.id, job.epoch)),
            )
        )

    def _has_work(self) -> bool:
        return bool(sql.one(f"SELECT 1 FROM {self._table} WHERE due IS NOT NULL AND due <= {sql.CLOCK} LIMIT 1"))

    def _claim(self, limit: int) -> list[Job]:
        now = f"(SELECT {sql.CLOCK})"
        first_in_free_lanes = (
            f"SELECT min(id) FROM {self._table} WHERE due IS NOT NULL"
            f" GROUP BY lane HAVING max(CASE WHEN held AND due > {now} THEN 1 ELSE 0 END) = 0"
        )
        claimed = sql.rows(
            f"UPDATE {self._table} SET epoch = epoch + 1, crashes = crashes + CASE WHEN held THEN 1 ELSE 0 END,"
            f" held = TRUE, due = {sql.CLOCK} + {settings.LEASE_SECONDS}"
            f" WHERE id IN (SELECT id FROM {self._table} q WHERE id IN ({first_in_free_lanes}) AND due <= {now}"
            f" ORDER BY id LIMIT {limit}{sql.lock('q', skip_locked=True)}) RETURNING id, epoch, crashes"
        )
        return [Job(self, *row) for row in sorted(claimed)]
