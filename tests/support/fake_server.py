"""A scriptable HTTP server on a background thread. Subclasses speak one vendor's protocol."""

import asyncio
import json
import threading
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

DROP = object()  # as a chunk, cuts the connection


@dataclass
class Say:
    chunks: tuple
    gap: float = 0
    usage: tuple | None = (10, 5)
    calls: tuple = ()
    reasoning: str | None = None
    finish: str | None = None


@dataclass
class Whole:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    payloads: tuple


def say(*chunks, gap=0, usage=(10, 5), calls=(), reasoning=None, finish=None):
    """A streamed reply. A chunk is text, a threading.Event to wait for, or DROP. `gap` is in seconds.

    `calls` holds (id, name, arguments), the arguments as text or as a dict.
    """
    calls = tuple((id, name, given if isinstance(given, str) else json.dumps(given)) for id, name, given in calls)
    return Say(chunks, gap, usage, calls, reasoning, finish)


def fail(status, message, headers=None):
    return Whole(status, {"error": {"message": message, "code": status}}, headers or {})


def whole(body, status=200, headers=None):
    """An answer that is not streamed: text as it is, anything else as JSON."""
    return Whole(status, body, headers or {})


def raw(*payloads):
    """A stream of exactly these: a dict or text is one event's data, and bytes go as they are."""
    return Raw(payloads)


class FakeServer:
    prefix = ""

    def __init__(self):
        self.reset()

    def reset(self):
        self.requests = []  # parsed bodies, in order
        self.headers = []  # of the same requests
        self.peers = set()  # one for each connection that carried any
        self.aborted = 0  # streams that the client closed early
        self.respond = lambda body: say("Hello there.")
        self._queue = deque()

    def script(self, *replies):
        self._queue.extend(replies)

    def start(self, port=0):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="fake-model", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(port), self._loop).result()
        return self

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def routes(self):
        raise NotImplementedError

    def events(self, reply, body):
        """The payloads, as `raw` takes them, that say `reply` in the vendor's protocol."""
        raise NotImplementedError

    def frame(self, payload):
        return f"data: {payload if isinstance(payload, str) else json.dumps(payload)}\n\n".encode()

    def paced(self, reply, event_for):
        for position, chunk in enumerate(reply.chunks):
            if position and reply.gap:
                yield float(reply.gap)
            yield event_for(chunk) if isinstance(chunk, str) else chunk

    async def answer(self, request):
        body = await request.json()
        self.requests.append(body)
        self.headers.append(request.headers)
        self.peers.add(request.transport.get_extra_info("peername"))
        reply = self._queue.popleft() if self._queue else self.respond(body)
        if isinstance(reply, Whole):
            if isinstance(reply.body, str):
                return web.Response(text=reply.body, status=reply.status, headers=reply.headers)
            return web.json_response(reply.body, status=reply.status, headers=reply.headers)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        try:
            await response.prepare(request)
            for payload in reply.payloads if isinstance(reply, Raw) else self.events(reply, body):
                if payload is DROP:
                    await asyncio.sleep(0.02)  # so that the client reads what came before
                    request.transport.close()
                    break
                await self._send(payload, response)
        except (asyncio.CancelledError, ConnectionError):
            self.aborted += 1
        return response

    async def _send(self, payload, response):
        if isinstance(payload, threading.Event):
            while not payload.is_set():  # noqa: ASYNC110 (a thread for each of 300 streams would cost more)
                await asyncio.sleep(0.01)
        elif isinstance(payload, float):
            await asyncio.sleep(payload)
        else:
            await response.write(payload if isinstance(payload, bytes) else self.frame(payload))

    async def _listen(self, port):
        app = web.Application(client_max_size=64 * 1024 * 1024)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=2048).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.base_url = self.origin + self.prefix


def serve_json(body):
    async def handler(request):
        return web.json_response(body)

    return handler
