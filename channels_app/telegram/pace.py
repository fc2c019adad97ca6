"""Keeps one process's calls within Telegram's rate limits, so that it rarely has to be told to wait."""

import time
from collections import deque
from collections.abc import Callable

# Calls, in seconds. Telegram allows one message a second in a chat, with short bursts.
CHAT, GROUP, OVERALL = (3, 3.0), (20, 60.0), (30, 1.0)
PROGRESS_OVERALL = (15, 1.0)  # the rest is saved for finished replies


class Pace:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._calls: deque[tuple[float, str]] = deque()  # of the last minute; a sign of progress names no chat
        self._held_until: dict[str, float] = {}

    def take_message(self, chat: str, *, group: bool) -> float:
        """Counts a message and gives 0, or gives the seconds to wait."""
        own = [at for at, each in self._calls if each == chat]
        return self._take(chat, chat, (own, CHAT), (own if group else [], GROUP), (self._all(), OVERALL))

    def take_progress(self, chat: str) -> bool:
        return not self._take(chat, "", (self._all(), PROGRESS_OVERALL))

    def hold(self, chat: str, seconds: float) -> None:
        now = self._clock()
        self._held_until = {each: until for each, until in self._held_until.items() if until > now}
        self._held_until[chat] = now + seconds

    def _all(self) -> list[float]:
        return [at for at, _ in self._calls]

    def _take(self, chat: str, counted_as: str, *limits: tuple[list[float], tuple[int, float]]) -> float:
        now = self._clock()
        ends = [times[-count] + seconds for times, (count, seconds) in limits if len(times) >= count]
        if (free_at := max([self._held_until.get(chat, now), *ends])) > now:
            return free_at - now
        self._calls.append((now, counted_as))
        while self._calls[0][0] < now - GROUP[1]:
            self._calls.popleft()
        return 0
