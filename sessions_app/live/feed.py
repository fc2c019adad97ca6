"""One reader's view of a conversation as it happens: every event once and in order, whatever the hub lost."""

import asyncio
import enum
from collections import deque
from collections.abc import Callable
from typing import Any, Self

from agents.process import database
from sessions_app.events import Asked, Done, Logged, present
from sessions_app.live.hub import hub
from sessions_app.live.signals import Delta, News, Reauthorize
from sessions_app.models import Conversation
from sessions_app.reading import Access, no_such_conversation, read_log

Frame = dict[str, Any]

HEARTBEAT_TICKS = 15
_PAGE = 500
_TURN_STREAM_TYPES = {"guardrail", "tool", "handoff", "done"}


class _Chore(enum.Enum):
    CATCH_UP = enum.auto()
    REAUTHORIZE = enum.auto()
    HEARTBEAT = enum.auto()


class Feed:
    """Use it as `with Feed(...) as feed: async for frames in feed:`. No frames is a heartbeat.

    With `only_turn` it ends with that turn's `done`. Iterating raises a Refusal once the reader loses access.
    """

    def __init__(
        self,
        conversation_id: str,
        access: Access,
        *,
        authorize: Callable[[], Access],
        after: int,
        only_turn: int | None = None,
        starts_here: bool = False,
    ) -> None:
        self._starts_here = starts_here  # the turn is about to run in this process, so nothing has been missed
        self.conversation_id = conversation_id
        self._access, self._authorize, self._only_turn = access, authorize, only_turn
        self._seq = self._joined_after = after
        self._asked, self._answered = only_turn or 0, 0  # the newest turns known to have begun and ended
        self._writing, self._attempt, self._text = 0, (0, 0), ""  # the reply as this reader has it
        self._inbox: deque[News | _Chore] = deque()
        self._wake: asyncio.Future[None] | None = None
        self._quiet_ticks = 0
        self.ended = False

    def __enter__(self) -> Self:
        hub.listen(self)
        if not self._starts_here:
            hub.listen_elsewhere(self.conversation_id)
            self.catch_up()
        return self

    def __exit__(self, *exception: object) -> None:
        hub.leave(self)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Frame]:
        frames: list[Frame] = []
        while not self.ended:
            if self._inbox:
                item = self._inbox.popleft()
                if item is _Chore.HEARTBEAT:
                    return frames
                await self._handle(item, frames)
            if frames and (not self._inbox or len(frames) >= _PAGE):
                break
            if not self._inbox and not self.ended:
                self._wake = asyncio.get_running_loop().create_future()
                await self._wake
        if not frames:
            raise StopAsyncIteration
        self._quiet_ticks = 0
        return frames

    def end(self) -> None:
        self.ended = True
        self.hear(_Chore.HEARTBEAT)

    # What the hub calls

    def hear(self, news: News | _Chore) -> None:
        self._inbox.append(news)
        if self._wake and not self._wake.done():
            self._wake.set_result(None)

    def catch_up(self) -> None:
        if _Chore.CATCH_UP not in self._inbox:
            self.hear(_Chore.CATCH_UP)

    def reauthorize(self, change: Reauthorize) -> None:
        if change.concerns(self._access.participant, self._access.agent_id):
            self.hear(_Chore.REAUTHORIZE)

    def tick(self) -> None:
        if self._asked > self._answered and self.conversation_id not in hub.speakers:
            hub.listen_elsewhere(self.conversation_id)
            self.catch_up()
        self._quiet_ticks += 1
        if self._quiet_ticks % HEARTBEAT_TICKS == 0:
            self.hear(_Chore.HEARTBEAT)

    # From news to frames

    async def _handle(self, item: News | _Chore, frames: list[Frame]) -> None:
        if isinstance(item, Delta):
            if item.turn > self._seq or (self._text and item.turn > self._writing):
                await self._read_log(frames)  # its message, or the end of the reply before, has not come
            self._add_words(item, frames)
        elif isinstance(item, Logged):
            if item.seq > self._seq + 1:
                await self._read_log(frames)
            self._add_event(item, frames)
        elif item is _Chore.REAUTHORIZE:
            self._access = await database.read(self._authorize)
        else:
            await self._read_log(frames)
            if self._asked > self._answered and not self._text:
                hub.resend_to(self)

    async def _read_log(self, frames: list[Frame]) -> None:
        answered, unanswered, page = await database.read(_progress, self.conversation_id, self._seq)
        for logged in page:
            self._add_event(logged, frames)
        self._answered = max(self._answered, answered)
        self._asked = max(self._asked, answered + 1 if unanswered else 0)
        if len(page) == _PAGE:
            self._inbox.appendleft(_Chore.CATCH_UP)

    def _add_event(self, logged: Logged, frames: list[Frame]) -> None:
        if logged.seq != self._seq + 1 or self.ended:
            return
        self._seq = logged.seq
        if isinstance(logged.entry, Asked):
            self._asked = max(self._asked, logged.turn)
        elif isinstance(logged.entry, Done):
            if logged.turn in (self._writing, self._only_turn):
                self._show(logged.turn, logged.entry.text, frames)
            self._answered = max(self._answered, logged.turn)
            self._writing, self._attempt, self._text = 0, (0, 0), ""
            self.ended = logged.turn == self._only_turn
        frame = present(logged, for_operator=self._access.for_operator)
        if frame and (not self._only_turn or (logged.turn == self._only_turn and frame["type"] in _TURN_STREAM_TYPES)):
            frames.append(frame)

    def _add_words(self, delta: Delta, frames: list[Frame]) -> None:
        stale = delta.turn <= self._answered or delta.turn > self._seq or delta.attempt < self._attempt
        if stale or self.ended or self._only_turn not in (None, delta.turn):
            return
        self._asked = max(self._asked, delta.turn)
        known = self._text if delta.attempt == self._attempt else ""
        if delta.offset > len(known):
            hub.resend_to(self)
            return
        started_again = delta.attempt != self._attempt and delta.attempt[1] > 0
        reconnected = not self._writing and not self._only_turn and delta.turn <= self._joined_after
        if started_again or reconnected:
            frames.append({"type": "reset", "turn": delta.turn})
            self._text = ""
        self._writing, self._attempt = delta.turn, delta.attempt
        self._show(delta.turn, known + delta.text[len(known) - delta.offset :], frames)

    def _show(self, turn: int, text: str, frames: list[Frame]) -> None:
        """Brings the reader from the words that they have to `text`."""
        if not text.startswith(self._text):
            frames.append({"type": "reset", "turn": turn})
            self._text = ""
        if (offset := len(self._text)) < len(text):
            frames.append({"type": "delta", "text": text[offset:], "turn": turn, "offset": offset})
        self._text = text


def _progress(conversation_id: str, after: int) -> tuple[int, int, list[Logged]]:
    # The counters come first: they may then lag the log, which is safe, but never lead it.
    counters = Conversation.objects.filter(pk=conversation_id).values_list("answered_turn", "unanswered").first()
    if counters is None:
        raise no_such_conversation()
    return *counters, read_log(conversation_id, after=after, limit=_PAGE)
