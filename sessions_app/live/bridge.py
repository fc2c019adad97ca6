"""Joins the hubs of a cluster through Redis. While Redis is away, listeners fall back on the database."""

import asyncio
import logging
import uuid
from typing import TYPE_CHECKING, Any

import msgspec
from django.conf import settings
from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.exceptions import RedisError

from agents.process.loop import spawn
from sessions_app.events import Logged
from sessions_app.live.signals import Broadcast, Delta, News, Reauthorize

if TYPE_CHECKING:
    from sessions_app.live.hub import Hub

logger = logging.getLogger(__name__)

_PREFIX = "retinue:"
_EVERYONE = "everyone"
_RECONNECT_SECONDS = 1
_QUIET_SECONDS = 10
_decode = msgspec.json.Decoder(tuple[str, News | Broadcast]).decode


class Bridge:
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub
        self._name = uuid.uuid4().hex
        self._redis = Redis.from_url(
            settings.REDIS_URL, socket_connect_timeout=5, socket_timeout=5, health_check_interval=_QUIET_SECONDS
        )
        self._outgoing: list[tuple[str, News | Broadcast]] = []
        self._has_outgoing = asyncio.Event()
        self._wanted = {_EVERYONE}
        self._subscribed: set[str] = set()
        self._wanted_changed = asyncio.Event()
        self._heard_elsewhere: set[str] = set()  # conversations whose deltas are worth sending
        self._tasks = [spawn(self._send_forever()), spawn(self._receive_forever())]

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self._send_outgoing()
        await self._redis.aclose()

    def subscribe(self, conversation_id: str) -> None:
        if conversation_id not in self._wanted:
            self._wanted.add(conversation_id)
            self._wanted_changed.set()

    def unsubscribe(self, conversation_id: str) -> None:
        if conversation_id in self._wanted:
            self._wanted.remove(conversation_id)
            self._wanted_changed.set()

    def forward(self, conversation_id: str, news: News) -> None:
        if isinstance(news, Logged) or conversation_id in self._heard_elsewhere:
            self._send(conversation_id, news)

    def resend(self, conversation_id: str) -> None:
        if speaker := self._hub.speakers.get(conversation_id):
            self._heard_elsewhere.add(conversation_id)
            self._send(conversation_id, speaker.so_far())

    def broadcast(self, broadcast: Broadcast) -> None:
        self._send(_EVERYONE, broadcast)

    def _send(self, topic: str, signal: News | Broadcast) -> None:
        self._outgoing.append((topic, signal))
        self._has_outgoing.set()

    async def _send_forever(self) -> None:
        while await self._has_outgoing.wait():
            self._has_outgoing.clear()
            await self._send_outgoing()

    async def _send_outgoing(self) -> None:
        batch, self._outgoing = self._outgoing, []
        pipeline = self._redis.pipeline(transaction=False)
        for topic, signal in batch:
            pipeline.publish(_PREFIX + topic, msgspec.json.encode((self._name, signal)))
        try:
            receivers = await pipeline.execute()
        except (RedisError, OSError):
            receivers = [0] * len(batch)  # the receiving task reports the outage
        for (topic, _), count in zip(batch, receivers, strict=True):
            if count <= (topic in self._subscribed) or topic not in self._hub.speakers:
                self._heard_elsewhere.discard(topic)
            elif topic not in self._heard_elsewhere:
                self.resend(topic)

    async def _receive_forever(self) -> None:
        while True:
            try:
                async with self._redis.pubsub() as pubsub, asyncio.TaskGroup() as tasks:
                    await self._update_subscriptions(pubsub)
                    tasks.create_task(self._keep_subscriptions(pubsub))
                    while True:
                        if message := await pubsub.get_message(timeout=_QUIET_SECONDS):
                            self._receive(message)
            except* (RedisError, OSError) as errors:
                if self._subscribed:
                    logger.warning("Redis is away, so live events are late: %s", errors.exceptions[0])
            self._subscribed.clear()
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _keep_subscriptions(self, pubsub: PubSub) -> None:
        while await self._wanted_changed.wait():
            await self._update_subscriptions(pubsub)

    async def _update_subscriptions(self, pubsub: PubSub) -> None:
        self._wanted_changed.clear()
        if added := self._wanted - self._subscribed:
            await pubsub.subscribe(*(_PREFIX + topic for topic in added))
            self._subscribed |= added
        if dropped := self._subscribed - self._wanted:
            self._subscribed -= dropped
            await pubsub.unsubscribe(*(_PREFIX + topic for topic in dropped))

    def _receive(self, message: dict[str, Any]) -> None:
        if message["type"] == "subscribe":
            self._make_up_for_silence(message["channel"].decode().removeprefix(_PREFIX))
        elif message["type"] == "message":
            try:
                sender, signal = _decode(message["data"])
            except msgspec.DecodeError:
                return  # from another release, during an upgrade
            if sender == self._name:
                return
            if isinstance(signal, Logged | Delta):
                self._hub.deliver(message["channel"].decode().removeprefix(_PREFIX), signal)
            else:
                self._hub.obey(signal)

    def _make_up_for_silence(self, topic: str) -> None:
        """Whatever was said before the subscription began, or while it was broken, went unheard."""
        if topic == _EVERYONE:
            self._hub.obey(Reauthorize())
            for conversation_id in self._hub.speakers:
                self.resend(conversation_id)
        else:
            for listener in self._hub.listeners(topic):
                listener.catch_up()
                self._hub.resend_to(listener)
