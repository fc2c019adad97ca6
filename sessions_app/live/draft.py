"""The words of a reply on their way out: the first at once, later ones merged."""

import asyncio

from sessions_app.live.hub import hub
from sessions_app.live.signals import Delta

MERGE_SECONDS = 0.05


class Draft:
    def __init__(self, conversation_id: str, turn: int, epoch: int) -> None:
        self._conversation_id, self._turn = conversation_id, turn
        self._attempt = (epoch, 0)
        self._sent = ""
        self._unsent: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        hub.speakers[conversation_id] = self

    @property
    def text(self) -> str:
        return self._sent + "".join(self._unsent)

    def so_far(self) -> Delta:
        return Delta(self._turn, self._attempt, 0, self._sent)

    def add(self, text: str) -> None:
        self._unsent.append(text)
        if self._timer is None:
            self._on_timer()

    def flush(self) -> None:
        if self._unsent:
            delta = Delta(self._turn, self._attempt, len(self._sent), "".join(self._unsent))
            self._unsent.clear()
            self._sent += delta.text
            hub.publish(self._conversation_id, delta)

    def take_back(self, *, keep: int, even_if_unsaid: bool = False) -> None:
        """Discards all but the first `keep` characters."""
        if even_if_unsaid or len(self.text) > keep:
            self._sent = self.text[:keep]
            self._unsent.clear()
            self._attempt = (self._attempt[0], self._attempt[1] + 1)
            hub.publish(self._conversation_id, self.so_far())

    def close(self) -> None:
        """Unsent words need no delta: listeners take them from the stored reply."""
        if self._timer:
            self._timer.cancel()
        if hub.speakers.get(self._conversation_id) is self:
            del hub.speakers[self._conversation_id]

    def _on_timer(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(MERGE_SECONDS, self._on_timer) if self._unsent else None
        self.flush()
