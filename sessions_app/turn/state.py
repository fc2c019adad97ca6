"""A running turn: what it knows, what it has said, and its two ways of writing."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from agents.process import database
from agents.providers.ledger import Ledger
from sessions_app.events import Asked, Done, Entry, Step
from sessions_app.live.draft import Draft
from sessions_app.live.hub import hub
from sessions_app.turn import store
from sessions_app.turn.history import History, read_history
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.store import Claim

_PARAGRAPH_BREAK = "\n\n"


class Turn:
    def __init__(self, claim: Claim) -> None:
        self.claim, self.head, self.number, self.setup = claim, claim.head, claim.turn, claim.setup
        self.log = claim.log
        self.entries = [entry for turn, entry in claim.log if turn == claim.turn]
        assert isinstance(self.entries[0], Asked)
        self.asked = self.entries[0]
        self.ledger = Ledger(self.head.agent_id, self.head.id, self.number)
        self.draft = Draft(self.head.id, self.number, self.head.lease_epoch)
        self.cancel_requested = bool(self.head.cancel_requested)
        self.abandoned = False
        self._interruptible: asyncio.Task[Any] | None = None
        self._started = time.monotonic()

    @property
    def steps(self) -> list[Step]:
        return [entry for entry in self.entries if isinstance(entry, Step)]

    @property
    def opening(self) -> str:
        """The words that came with the tool calls so far. The reply goes on from there."""
        return "".join(step.text + _PARAGRAPH_BREAK for step in self.steps if step.text)

    def history(self) -> History:
        return read_history(self.log, self.number)

    def require_enabled(self) -> None:
        if not self.setup.enabled:
            raise TurnEnded("agent_disabled", "The agent was stopped before it could answer.")

    async def record(self, *entries: Entry, also: Callable[[], Any] | None = None) -> None:
        """`also` runs in the same transaction."""
        self.draft.flush()
        with self.uninterrupted():
            logged, self.setup = await database.write(store.append, self.claim, entries, self.ledger, also)
            self.entries += entries
            self.log += [(self.number, entry) for entry in entries]
            for each in logged:
                hub.publish(self.head.id, each)

    async def finish(self, done: Done) -> Claim | None:
        """Gives the claim on the next waiting message, if there is one."""
        done.input_tokens, done.output_tokens = self.ledger.input_tokens, self.ledger.output_tokens
        done.duration_ms = round(1000 * (time.monotonic() - self._started))
        logged, following = await database.write(store.finish, self.claim, done, self.ledger)
        hub.publish(self.head.id, logged)
        return following

    # Stopping. A write or a state-changing tool is never cut short: the stop waits for it.

    def cancel(self) -> None:
        self.cancel_requested = True
        self._interrupt()

    def abandon(self) -> None:
        self.abandoned = True
        self._interrupt()

    def _interrupt(self) -> None:
        if task := self._interruptible:
            self._interruptible = None
            task.cancel()

    def _stop_if_asked(self) -> None:
        if self.cancel_requested or self.abandoned:
            raise asyncio.CancelledError

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        self._stop_if_asked()
        self._interruptible = asyncio.current_task()
        try:
            yield
        finally:
            self._interruptible = None

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        task, self._interruptible = self._interruptible, None
        try:
            yield
        finally:
            self._interruptible = task
        if task:
            self._stop_if_asked()
