"""The worker processes that run scripts, and whose turn it is to have one. For use on one event loop at a time."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

MAX_WORKERS = 8
RESERVED_WORKERS = 4  # only for owners that have nothing running
IDLE_SECONDS = 300.0


class Worker:
    def __init__(self) -> None:
        self.languages: set[str] = set()  # whose engines it has loaded
        self.retirement: asyncio.TimerHandle | None = None
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("worker.py")],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                env={},
                cwd="/",
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def ask(self, request: dict[str, Any]) -> Any:
        """Raises OSError if the process dies."""
        loop = asyncio.get_running_loop()
        await loop.sock_sendall(self._socket, json.dumps(request).encode() + b"\n")
        answer = bytearray()
        while not answer.endswith(b"\n"):
            if not (received := await loop.sock_recv(self._socket, 65536)):
                raise ConnectionResetError("The script worker ended.")
            answer += received
        return json.loads(answer)

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group that has ended
            os.killpg(self._process.pid, signal.SIGKILL)
        self._socket.close()
        threading.Thread(target=self._process.wait, daemon=True).start()


class Busy(Exception):
    pass


class Pool:
    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, list[asyncio.Future[None]]] = {}  # owners take turns, in this order

    @asynccontextmanager
    async def worker(self, owner: str, *, patience: float) -> AsyncIterator[Worker]:
        """Raises Busy after `patience` seconds. A worker that is left by an exception or a cancel is killed."""
        await self._take_place(owner, patience)
        try:
            worker = self._idle_worker() or Worker()
            try:
                yield worker
            except BaseException:
                worker.kill()
                raise
            self._idle.append(worker)
            worker.retirement = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, worker)
        finally:
            self._leave_place(owner)

    def _idle_worker(self) -> Worker | None:
        while self._idle:
            worker = self._idle.pop()  # the last used, so that the others can retire
            assert worker.retirement
            worker.retirement.cancel()
            if worker.alive:
                return worker
            worker.kill()
        return None

    def _retire(self, worker: Worker) -> None:
        self._idle.remove(worker)
        worker.kill()

    def _has_place_for(self, owner: str) -> bool:
        return self._running.total() < MAX_WORKERS - (RESERVED_WORKERS if self._running[owner] else 0)

    async def _take_place(self, owner: str, patience: float) -> None:
        if self._has_place_for(owner):
            self._running[owner] += 1
            return
        place: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(owner, []).append(place)
        try:
            await asyncio.wait([place], timeout=patience)
            if not place.done():
                raise Busy
        except BaseException:
            if place.done():
                self._leave_place(owner)
            else:
                self._stop_waiting(owner, place)
            raise

    def _stop_waiting(self, owner: str, place: asyncio.Future[None]) -> None:
        others = self._waiting.pop(owner)
        others.remove(place)
        if others:
            self._waiting[owner] = others

    def _leave_place(self, owner: str) -> None:
        self._running -= Counter([owner])
        while (chosen := next(filter(self._has_place_for, self._waiting), None)) is not None:
            place = self._waiting[chosen][0]
            self._stop_waiting(chosen, place)
            self._running[chosen] += 1
            place.set_result(None)


pool = Pool()
