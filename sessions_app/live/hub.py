"""Fans live events out to this process's listeners and, in a cluster, to the other processes."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from django.conf import settings

from agents.process.loop import process_loop
from sessions_app.live.signals import Broadcast, Cancel, Delta, News, Reauthorize, Resend

if TYPE_CHECKING:
    from sessions_app.live.bridge import Bridge

TICK_SECONDS = 1


class Watcher(Protocol):
    """Something open that must close when its holder loses access."""

    def reauthorize(self, change: Reauthorize) -> None: ...


class Listener(Watcher, Protocol):
    conversation_id: str

    def hear(self, news: News) -> None: ...
    def catch_up(self) -> None: ...
    def tick(self) -> None: ...


class Speaker(Protocol):
    """A reply that this process is writing."""

    def so_far(self) -> Delta: ...


class Hub:
    """Only `announce` and `publish_from_thread` may be called from outside the event loop."""

    def __init__(self) -> None:
        self.bridge: Bridge | None = None
        self.speakers: dict[str, Speaker] = {}
        self.watchers: set[Watcher] = set()  # besides the listeners
        self.on_cancel: Callable[[Cancel], None] = lambda cancel: None
        self._listeners: dict[str, set[Listener]] = {}
        self._ticking = False

    def connect(self) -> None:
        if settings.CLUSTER:
            from sessions_app.live.bridge import Bridge  # embedded mode never imports Redis

            self.bridge = Bridge(self)

    async def disconnect(self) -> None:
        if bridge := self.bridge:
            self.bridge = None
            await bridge.close()

    def listen(self, listener: Listener) -> None:
        self._listeners.setdefault(listener.conversation_id, set()).add(listener)
        if not self._ticking:
            self._ticking = True
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)

    def listen_elsewhere(self, conversation_id: str) -> None:
        if self.bridge:
            self.bridge.subscribe(conversation_id)

    def leave(self, listener: Listener) -> None:
        listeners = self._listeners[listener.conversation_id]
        listeners.remove(listener)
        if not listeners:
            del self._listeners[listener.conversation_id]
            if self.bridge:
                self.bridge.unsubscribe(listener.conversation_id)

    def listeners(self, conversation_id: str | None = None) -> list[Listener]:
        if conversation_id is not None:
            return list(self._listeners.get(conversation_id, ()))
        return [listener for listeners in self._listeners.values() for listener in listeners]

    def publish(self, conversation_id: str, news: News) -> None:
        self.deliver(conversation_id, news)
        if self.bridge:
            self.bridge.forward(conversation_id, news)

    def publish_from_thread(self, conversation_id: str, news: Sequence[News]) -> None:
        process_loop().call_soon_threadsafe(self._publish_all, conversation_id, news)

    def _publish_all(self, conversation_id: str, news: Sequence[News]) -> None:
        for each in news:
            self.publish(conversation_id, each)

    def deliver(self, conversation_id: str, news: News) -> None:
        for listener in self._listeners.get(conversation_id, ()):
            listener.hear(news)

    def resend_to(self, listener: Listener) -> None:
        """Gets a listener the text so far of the reply being written, wherever that is."""
        if speaker := self.speakers.get(listener.conversation_id):
            listener.hear(speaker.so_far())
        elif self.bridge:
            self.bridge.broadcast(Resend(listener.conversation_id))

    def announce(self, broadcast: Broadcast) -> None:
        process_loop().call_soon_threadsafe(self._announce, broadcast)

    def _announce(self, broadcast: Broadcast) -> None:
        self.obey(broadcast)
        if self.bridge:
            self.bridge.broadcast(broadcast)

    def obey(self, broadcast: Broadcast) -> None:
        match broadcast:
            case Cancel():
                self.on_cancel(broadcast)
            case Resend(conversation_id) if self.bridge:
                self.bridge.resend(conversation_id)
            case Reauthorize():
                for watcher in [*self.watchers, *self.listeners()]:
                    watcher.reauthorize(broadcast)

    def _tick(self) -> None:
        self._ticking = bool(self._listeners)
        if self._ticking:
            asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)
        for listener in self.listeners():
            listener.tick()


hub = Hub()
