"""Holds an agent to the number of turns at once that its replicas allow, in this process."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sessions_app.turn.state import Turn


class Capacity:
    def __init__(self) -> None:
        self._running: Counter[str] = Counter()
        self._waiting: defaultdict[str, deque[asyncio.Future[None]]] = defaultdict(deque)

    @asynccontextmanager
    async def slot(self, turn: Turn) -> AsyncIterator[None]:
        agent_id = turn.head.agent_id
        if self._running[agent_id] >= turn.setup.capacity and turn.allowance.reserved:
            await turn.record()  # gives the reservation back, since the turns ahead may be waiting for it
        waited = self._running[agent_id] >= turn.setup.capacity
        if waited:
            await self._wait(agent_id)
        else:
            self._running[agent_id] += 1
        try:
            if waited:
                await turn.record()  # the agent may have been stopped meanwhile
            yield
        finally:
            self._pass_on(agent_id)

    async def _wait(self, agent_id: str) -> None:
        place = asyncio.get_running_loop().create_future()
        self._waiting[agent_id].append(place)
        try:
            await place
        except asyncio.CancelledError:
            if not place.cancelled():  # the slot and the cancel came together
                self._pass_on(agent_id)
            raise

    def _pass_on(self, agent_id: str) -> None:
        waiting = self._waiting[agent_id]
        while waiting:
            if not (place := waiting.popleft()).cancelled():
                place.set_result(None)
                return
        self._running[agent_id] -= 1


capacity = Capacity()
