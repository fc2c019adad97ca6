"""Checks a reply against the rules while it is being written, and releases only the words that have passed."""

import asyncio
import re
from types import TracebackType
from typing import Self

from agents.providers.messages import Message
from sessions_app.events import Guardrail
from sessions_app.turn.checks import judge
from sessions_app.turn.setup import MAX_REPLY_CHECKS
from sessions_app.turn.state import Turn

LONGEST_FIRST_SENTENCE = 300
_SENTENCE_END = re.compile(r"[.!?…][\"'”’)*]*\s|[。！？؟।]|\n")
_WORD_END = re.compile(r"[\s，、；]")


class RuleBroken(Exception):
    def __init__(self, guardrail: Guardrail) -> None:
        self.guardrail = guardrail


class ReplyGuard:
    """Wraps one model call. A broken rule or a failed check stops that call, and is raised from the `with`."""

    def __init__(self, turn: Turn, context: list[Message]) -> None:
        self._turn, self._context, self._opening = turn, context, turn.opening
        # Where words cannot be taken back, none go out until all have passed.
        self._as_it_comes = turn.asked.delivery == "retractable"
        self._holds = turn.setup.guardrails.check_replies_first or not self._as_it_comes
        self._checking: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._interruption = asyncio.timeout(None)
        self._text, self._passed, self._checks = "", 0, 0

    async def __aenter__(self) -> Self:
        await self._interruption.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            await self._interruption.__aexit__(kind, error, trace)
        except TimeoutError:
            assert self._failure
            raise self._failure from None
        finally:
            await self._stop_checking()
            self._turn.draft.take_back(keep=len(self._opening) + self._passed)  # or cancelling would keep them

    def add(self, text: str) -> None:
        self._text += text
        if not self._holds:
            self._turn.draft.add(text)
        self._check_if_due()

    async def start_again(self) -> None:
        await self._stop_checking()
        self._text, self._passed = "", 0

    async def pass_all(self) -> None:
        self._as_it_comes = False
        if self._checking:
            await asyncio.wait([self._checking])
        if self._failure:
            raise self._failure
        if self._text[self._passed :].strip():
            await self._check(len(self._text))
        else:
            self._release(len(self._text))

    def _check_if_due(self) -> None:
        if self._as_it_comes and not self._checking and self._checks < MAX_REPLY_CHECKS - 1 and (end := self._due()):
            self._checking = asyncio.create_task(self._check_meanwhile(end))

    def _due(self) -> int:
        """Where the next check ends, never inside a word: after the first sentence, then when the text has doubled."""
        if self._passed:
            start, boundary = 2 * self._passed, _WORD_END
        elif len(self._text) < LONGEST_FIRST_SENTENCE:
            start, boundary = len(self._text) - len(self._text.lstrip()) + 4, _SENTENCE_END  # "1. " is no sentence
        else:
            start, boundary = 0, _WORD_END
        ends = [*boundary.finditer(self._text, start), *_SENTENCE_END.finditer(self._text, start)]
        return max((end.end() for end in ends), default=0)

    async def _check_meanwhile(self, end: int) -> None:
        try:
            await self._check(end)
        except Exception as failure:
            self._failure = failure
            self._interruption.reschedule(0)
        else:
            self._checking = None
            self._check_if_due()

    async def _check(self, end: int) -> None:
        self._checks += 1
        if broken := await judge(self._turn, "reply", self._opening + self._text[:end], self._context):
            raise RuleBroken(broken)
        self._release(end)

    def _release(self, end: int) -> None:
        if self._holds and end > self._passed:
            self._turn.draft.add(self._text[self._passed : end])
        self._passed = end

    async def _stop_checking(self) -> None:
        if checking := self._checking:
            self._checking = None
            checking.cancel()
            await asyncio.wait([checking])
