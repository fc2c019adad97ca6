"""Hold conversations with a chat server on this machine and print one JSON line a workload.

    python -m tests.bench.load retinue http://127.0.0.1:8000 --token T --agent bench --pid SERVER_PID

The server's agent must answer from model.py. Every reply is compared with what the model sent.
CPU is that of the processes named by --pid and their children: name the database and Redis too.
"""

import argparse
import asyncio
import json
import statistics
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import urlsplit

import aiohttp
import psutil

from tests.bench.model import reply_text


@dataclass(frozen=True)
class Workload:
    users: int  # talking at once
    conversations: int  # each user holds, one after another
    turns: int  # in each conversation
    chunks: int  # in each reply
    gap_ms: int  # between chunks


WORKLOADS = {
    "first-token": Workload(users=1, conversations=12, turns=5, chunks=5, gap_ms=10),
    "short": Workload(users=16, conversations=4, turns=5, chunks=20, gap_ms=0),
    "paced": Workload(users=32, conversations=1, turns=3, chunks=200, gap_ms=20),
    "crowd": Workload(users=300, conversations=1, turns=2, chunks=200, gap_ms=20),
    "long": Workload(users=4, conversations=1, turns=100, chunks=20, gap_ms=0),
}
WARM_UP = Workload(users=2, conversations=1, turns=3, chunks=5, gap_ms=0)


async def events(response: aiohttp.ClientResponse) -> AsyncIterator[dict]:
    response.raise_for_status()
    async for line in response.content:
        if line.startswith(b"data:") and line[5:].strip().startswith(b"{"):
            yield json.loads(line[5:])


class Conversation:
    """Chat Completions. The client sends the history and the server need store nothing."""

    def __init__(self, http: aiohttp.ClientSession, url: str, agent: str) -> None:
        self.http, self.url, self.agent = http, url, agent
        self.id = uuid.uuid4().hex
        self.history: list[dict[str, str]] = []

    async def open(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def say(self, text: str) -> AsyncIterator[str]:
        self.history.append({"role": "user", "content": text})
        reply = []
        body = {"model": self.agent, "messages": self.history, "stream": True}
        async with self.http.post(f"{self.url}/chat/completions", json=body) as response:
            async for event in events(response):
                if event.get("choices") and (piece := event["choices"][0]["delta"].get("content")):
                    reply.append(piece)
                    yield piece
        self.history.append({"role": "assistant", "content": "".join(reply)})


class Retinue(Conversation):
    async def open(self) -> None:
        url = f"{self.url}/api/agents/{self.agent}/conversations"
        async with self.http.post(url, json={"end_user_id": self.id}, raise_for_status=True) as response:
            self.id = (await response.json())["id"]

    async def say(self, text: str) -> AsyncIterator[str]:
        url = f"{self.url}/api/conversations/{self.id}/messages"
        async with self.http.post(url, json={"text": text}, headers={"Accept": "text/event-stream"}) as response:
            async for event in events(response):
                if event["type"] == "delta":
                    yield event["text"]


class Website(Conversation):
    """A visitor on the share link. Each conversation pays for a socket of its own."""

    async def open(self) -> None:
        self.id = None
        self.socket = await self.http.ws_connect(f"{self.url}/ws/chat/{self.agent}?hello=1", origin=self.url)
        await self.socket.send_json({"type": "hello"})
        self.disclosure = (await self._receive())["disclosure"]["text"]

    async def say(self, text: str) -> AsyncIterator[str]:
        message = {"text": text, "key": uuid.uuid4().hex, "conversation": self.id, "disclosure": self.disclosure}
        await self.socket.send_json({"type": "send", **message})
        while (frame := await self._receive())["type"] != "done":
            if frame["type"] == "accepted":
                self.id = frame["conversation"]
            elif frame["type"] == "delta":
                yield frame["text"]

    async def close(self) -> None:
        await self.socket.close()

    async def _receive(self) -> dict:
        frame = await self.socket.receive_json(timeout=120)
        if frame["type"] == "error":
            raise ValueError(frame["error"]["message"])
        return frame


class Agno(Conversation):
    async def say(self, text: str) -> AsyncIterator[str]:
        form = {"message": text, "stream": "true", "session_id": self.id, "user_id": self.id}
        async with self.http.post(f"{self.url}/agents/{self.agent}/runs", data=form) as response:
            async for event in events(response):
                if event.get("event") == "RunContent" and event.get("content"):
                    yield event["content"]


KINDS = {"openai": Conversation, "retinue": Retinue, "website": Website, "agno": Agno}


def processes(pids: list[int]) -> list[psutil.Process]:
    roots = [psutil.Process(pid) for pid in pids]
    return roots + [child for root in roots for child in root.children(recursive=True)]


def cpu_seconds(pids: list[int]) -> float:
    total = 0.0
    for process in processes(pids):
        try:
            total += sum(process.cpu_times()[:4])  # its own and that of the children that ended
        except psutil.NoSuchProcess:
            continue
    return total


def memory_mb(pids: list[int]) -> int:
    return round(sum(process.memory_full_info().pss for process in processes(pids)) / 1e6)


def milliseconds(seconds: list[float], percent: int) -> float | None:
    if len(seconds) < 2:
        return None
    return round(1000 * statistics.quantiles(seconds, n=100, method="inclusive")[percent - 1], 1)


async def run(args: argparse.Namespace, work: Workload) -> dict[str, object]:
    first_token: list[float] = []
    lateness: list[float] = []  # of a reply's end, against the model's own pace
    pauses: list[float] = []  # the longest inside each reply
    errors: list[str] = []
    expected = reply_text(work.chunks).strip()
    model_seconds = (work.chunks - 1) * work.gap_ms / 1000

    async def turn(conversation: Conversation) -> None:
        start, pieces, times = time.perf_counter(), [], []
        async for piece in conversation.say(f"{uuid.uuid4().hex} chunks={work.chunks} gap_ms={work.gap_ms}"):
            pieces.append(piece)
            times.append(time.perf_counter())
        if "".join(pieces).strip() != expected:
            raise ValueError(f"wrong reply: {''.join(pieces)[:60]!r}")
        first_token.append(times[0] - start)
        lateness.append(time.perf_counter() - start - model_seconds)
        pauses.append(max((b - a for a, b in pairwise(times)), default=0))

    async def user(http: aiohttp.ClientSession, number: int) -> None:
        await asyncio.sleep(model_seconds * number / work.users)  # people do not all press Enter at once
        for _ in range(work.conversations):
            conversation = KINDS[args.kind](http, args.url.rstrip("/"), args.agent)
            try:
                await conversation.open()
                for _ in range(work.turns):
                    await turn(conversation)
                await conversation.close()
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                errors.append(f"{type(error).__name__}: {error}")

    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {args.token}"} if args.token else {},
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=120),
        read_bufsize=2**22,
    ) as http:
        cpu, start = cpu_seconds(args.pid), time.perf_counter()
        await asyncio.gather(*(user(http, number) for number in range(work.users)))
        wall = time.perf_counter() - start
        await asyncio.sleep(1)  # work that a server puts off until after the reply counts too
        cpu = cpu_seconds(args.pid) - cpu

    done = len(first_token)
    return {
        "turns": done,
        "failed": work.users * work.conversations * work.turns - done,
        "turns_per_s": round(done / wall, 1),
        "cpu_ms_per_turn": round(1000 * cpu / max(done, 1), 1),
        "first_token_ms_p50": milliseconds(first_token, 50),
        "first_token_ms_p95": milliseconds(first_token, 95),
        "late_ms_p95": milliseconds(lateness, 95),
        "longest_pause_ms_p50": milliseconds(pauses, 50),
        "memory_mb": memory_mb(args.pid),
        **({"first_error": errors[0][:200]} if errors else {}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("url")
    parser.add_argument("--token")
    parser.add_argument("--agent", default="bench")
    parser.add_argument("--pid", type=int, action="append", default=[])
    parser.add_argument("--workload", choices=WORKLOADS, action="append")
    args = parser.parse_args()
    if urlsplit(args.url).hostname not in {"127.0.0.1", "localhost", "::1"}:
        parser.error("the server must be on this machine")
    asyncio.run(run(args, WARM_UP))
    for name in args.workload or WORKLOADS:
        print(json.dumps({"workload": name, **asyncio.run(run(args, WORKLOADS[name]))}), flush=True)


if __name__ == "__main__":
    main()
