"""A running turn: what it knows, what it has said, and how it calls models and writes."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import msgspec

from agents.patches import Json
from agents.process import database
from agents.providers.calls import OnRetry, call_model
from agents.providers.client import Model, OnText
from agents.providers.estimates import BYTES_PER_TOKEN, estimate_request
from agents.providers.ledger import Ledger
from agents.providers.messages import Reply, Request
from governance.guardrails.declined import remember_declined
from governance.quota.counters import UNLIMITED, Grant, Spent
from sessions_app.attachments.showing import Shown
from sessions_app.events import Asked, Compacted, Done, Entry, Preprocessed, Step
from sessions_app.live.draft import Draft
from sessions_app.live.hub import hub
from sessions_app.tools.registry import Tool
from sessions_app.turn import store
from sessions_app.turn.allowance import Allowance
from sessions_app.turn.history import History, read_history
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.setup import TEMPLATE_TOKENS
from sessions_app.turn.store import Claim

_PARAGRAPH_BREAK = "\n\n"


class Overrides(msgspec.Struct, omit_defaults=True):
    """What a pre-processor did to the prompt and the tools."""

    agent_prompt: str | None = None
    tools: list[str] | None = None


class Turn:
    def __init__(self, claim: Claim) -> None:
        head = self.head = claim.head
        self.claim, self.number, self.setup, self.log = claim, claim.turn, claim.setup, claim.log
        self.entries = [entry for turn, entry in claim.log if turn == claim.turn]
        assert isinstance(self.entries[0], Asked)
        self.asked = self.entries[0]
        # Whether the message has passed its checks. These entries are stored only after it has.
        self.accepted = any(isinstance(entry, Preprocessed | Compacted | Step) for entry in self.entries)
        self.accepted |= bool(self.asked.instructions)  # a payload is data, and asks for nothing
        self.overrides = msgspec.json.decode(head.overrides, type=Overrides) if head.overrides else None
        self.ledger = Ledger(head.agent_id, head.id, self.number, head.participant)
        line = (head.agent_id, head.participant if self.setup.limits_users else "")
        self.allowance = Allowance(self.ledger, claim.grant, line, anonymous=head.participant.startswith("visitor:"))
        self.draft = Draft(head.id, self.number, head.lease_epoch)
        self.cancel_requested = bool(head.cancel_requested)
        self.abandoned = False
        self.shown: dict[str, Shown] = {}  # by attachment, once `open_attachments` has run
        self._unstored: list[Entry] = []
        self._unstored_columns: dict[str, Any] = {}
        self._unstored_actions: list[Callable[[], Any]] = []
        self._interruptible: asyncio.Task[Any] | None = None
        self._started = time.monotonic()

    @cached_property
    def variables(self) -> Json:
        return msgspec.json.decode(self.head.variables, type=Json)

    @property
    def tools(self) -> dict[str, Tool]:
        if self.asked.instructions:
            return {}
        kept = self.overrides.tools if self.overrides else None
        one_shot = self.asked.history is not None
        return {
            name: tool
            for name, tool in self.setup.tools.items()
            if (kept is None or name in kept) and not (one_shot and tool.needs_lasting_conversation)
        }

    @property
    def steps(self) -> list[Step]:
        return [entry for entry in self.entries if isinstance(entry, Step)]

    @property
    def opening(self) -> str:
        """The words that came with the tool calls so far. The reply goes on from there."""
        return "".join(step.text + _PARAGRAPH_BREAK for step in self.steps if step.text)

    def history(self) -> History:
        return read_history(self.log, self.number, self.shown)

    def system(self, *, visual: bool = False) -> str:
        return self.setup.prompt.system(
            documents=self.overrides.agent_prompt if self.overrides else None, visual=visual
        )

    async def refresh(self) -> None:
        """After a wait, so that what was withdrawn meanwhile acts before the next call."""
        if await database.read(store.revisions_of, self.head.agent_id) != self.setup.revisions:
            await self.record(reserve=True)

    def require_enabled(self) -> None:
        if not self.setup.enabled:
            raise TurnEnded("agent_disabled", "The agent was stopped before it could answer.")

    # Calling models

    async def call(
        self,
        model: Model,
        request: Request,
        *,
        purpose: str,
        on_text: OnText | None = None,
        on_retry: OnRetry | None = None,
    ) -> Reply:
        """Within the quota. The agent's own calls also reserve what the checks of their reply can cost."""
        permit = partial(self._permit, with_reply_checks=purpose == "chat")
        return await call_model(
            model, request, purpose=purpose, ledger=self.ledger, on_text=on_text, on_retry=on_retry, permit=permit
        )

    async def _permit(self, model: Model, request: Request, *, with_reply_checks: bool) -> None:
        if not self.setup.metered:
            return
        sent, cap = BYTES_PER_TOKEN * estimate_request(request), model.output_cap(request)
        bound = sent + TEMPLATE_TOKENS + cap
        if with_reply_checks:
            bound += self.setup.reply_checks_bound(sent - len(request.system), cap)
        if not self.allowance.covers(bound):
            await self.allowance.obtain(partial(self._reserve, bound))

    async def _reserve(self, tokens: int) -> Grant | Spent | None:
        answer = await self._append(reserve=tokens)
        self.require_enabled()
        return answer if self.setup.metered else Grant(0, UNLIMITED)

    # Writing

    def note(self, *entries: Entry, also: Callable[[], Any] | None = None, **columns: Any) -> None:
        """Takes effect now, and is stored by the turn's next transaction, in which `also` runs too."""
        self._unstored_actions += [also] if also else []
        self.entries += entries
        self.log += [(self.number, entry) for entry in entries]
        self._unstored += entries
        self._unstored_columns |= columns

    async def record(self, *entries: Entry, reserve: bool = False) -> None:
        """Set `reserve` when a model call comes next."""
        self.note(*entries)
        bound = self.setup.turn_bound(len(msgspec.json.encode(self.log))) if reserve and self.setup.metered else 0
        await self._append(reserve=bound)

    async def _append(self, *, reserve: int) -> Grant | Spent | None:
        self.draft.flush()
        with self.uninterrupted():
            logged, self.setup, answer, stop = await database.write(store.append, self._take_write(), reserve)
            self.cancel_requested |= bool(stop)
            self.allowance.settled(answer)
            for each in logged:
                hub.publish(self.head.id, each)
        return answer

    async def finish(self, done: Done) -> Claim | None:
        """Gives the claim on the next waiting message, if there is one."""
        done.input_tokens, done.output_tokens = self.ledger.input_tokens, self.ledger.output_tokens
        done.duration_ms = round(1000 * (time.monotonic() - self._started))
        # A message that met the quota is not answered later either, unless a tool has already acted on it.
        done.withheld = not self.accepted or (done.status == "blocked" and not self.steps)
        if done.withheld and done.status == "declined" and self.asked.history is not None:
            self.note(also=partial(remember_declined, self.head.agent_id, self.asked.text, done.text))
        if self.asked.instructions:
            self.note(also=partial(store.headless_turn_finished.send, None, conversation_id=self.head.id))
        self.note(done)
        logged, following = await database.write(store.finish, self._take_write(), done.status)
        self.allowance.settled(None)
        for each in logged:
            hub.publish(self.head.id, each)
        return following

    def _take_write(self) -> store.Write:
        write = store.Write(
            self.claim,
            self.ledger,
            self._unstored,
            self._unstored_columns,
            self.allowance.reserved,
            self._unstored_actions,
        )
        self._unstored, self._unstored_columns, self._unstored_actions = [], {}, []
        return write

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
