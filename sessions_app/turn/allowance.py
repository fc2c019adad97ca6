"""A turn's share of its agent's quota, and the line in which turns wait for one another's reservations."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

import msgspec

from agents.providers.ledger import Ledger
from governance.quota.counters import Grant, Spent
from sessions_app.turn.outcomes import TurnEnded

POLL_SECONDS = 0.1  # for what other processes release


class _Line:
    """Only the first in line asks the database, however many wait."""

    def __init__(self) -> None:
        self.front = asyncio.Lock()
        self.released = asyncio.Event()


_lines: WeakValueDictionary[tuple[str, str], _Line] = WeakValueDictionary()


class Allowance:
    def __init__(self, ledger: Ledger, grant: Grant | None, line: tuple[str, str], *, anonymous: bool) -> None:
        self._ledger, self._line, self._anonymous = ledger, line, anonymous
        self._grant = grant
        self._spent_before = 0

    @property
    def reserved(self) -> int:
        return self._grant.reserved if self._grant else 0

    def covers(self, tokens: int) -> bool:
        spent = self._ledger.input_tokens + self._ledger.output_tokens - self._spent_before
        return self._grant is not None and spent < self._grant.headroom and spent + tokens <= self._grant.reserved

    def settled(self, answer: Grant | Spent | None) -> None:
        """After a write, which stored what was spent and gave the reservation back."""
        if self._grant and (line := _lines.get(self._line)):
            line.released.set()
        self._grant = answer if isinstance(answer, Grant) else None
        self._spent_before = self._ledger.input_tokens + self._ledger.output_tokens

    async def obtain(self, ask: Callable[[], Awaitable[Grant | Spent | None]]) -> None:
        """`ask` gives back what is held before it asks for more, so turns that wait never wait for each other."""
        answer = await ask() if self._grant else None
        line = _lines.setdefault(self._line, _Line())
        if answer is None:
            async with line.front:
                while (answer := await ask()) is None:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(POLL_SECONDS):
                            await line.released.wait()
                    line.released.clear()
        if isinstance(answer, Spent):
            shown = ("period_end",) if self._anonymous else ("used_tokens", "limit_tokens", "period_end")
            figures = {key: getattr(answer, key) for key in shown}
            text = answer.describe(with_figures=not self._anonymous)
            raise TurnEnded("quota_exceeded", status="blocked", text=text, quota=msgspec.to_builtins(figures))
