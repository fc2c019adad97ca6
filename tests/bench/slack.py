"""1,000 signed Slack events over 50 threads, and then the same with a kill -9. Exits with 1 on a miss.

Slack and the model are local fakes. Each thread is in a channel of its own, since a channel takes one post a second.
"""

import argparse
import asyncio
import json
import math
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress

import aiohttp

from tests.channels_app.slack.scene import AT, deliveries, echoing_agent
from tests.support.fake_model import FakeModel
from tests.support.fake_slack import FakeSlack
from tests.support.processes import unwind_on_signals
from tests.support.server import Deployment, eventually

THREADS, EVENTS_EACH = 50, 20
EVENTS = THREADS * EVENTS_EACH
TARGET_MS = 100
SLACK_PATIENCE_SECONDS = 3
PATIENCE_SECONDS = 180


def send_all(url, threads, rate, victim):
    """Gives each event's milliseconds to its acknowledgement, and how many tries went unacknowledged."""
    waits, misses = [], []

    async def accepted(session, body, headers):
        with suppress(aiohttp.ClientError, TimeoutError):
            async with session.post(url, data=body, headers=headers) as response:
                return response.status == 200
        return False

    async def send_thread(session, position, requests, start):
        for number, (body, headers) in enumerate(requests):
            if rate:
                await asyncio.sleep(start + (number * THREADS + position) / rate - time.perf_counter())
            begun = time.perf_counter()
            while not await accepted(session, body, headers):
                assert time.perf_counter() - begun < PATIENCE_SECONDS, "the server did not come back"
                misses.append(body)
                headers = headers | {"X-Slack-Retry-Num": "1", "X-Slack-Retry-Reason": "connection_failed"}
                await asyncio.sleep(1)
            waits.append(1000 * (time.perf_counter() - begun))
            if victim and len(waits) == EVENTS // 2:
                os.kill(victim, signal.SIGKILL)

    async def send():
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=SLACK_PATIENCE_SECONDS)) as session:
            start = time.perf_counter()
            await asyncio.gather(*(send_thread(session, *each, start) for each in enumerate(threads)))

    asyncio.run(send())
    return sorted(waits), len(set(misses))


def write_threads(slack):
    """Gives each thread's requests, and the replies that its channel should end with."""
    threads, expected = [], {}
    for position in range(THREADS):
        channel, user = f"C{position}", slack.add_user(f"U{100 + position}", f"Person{position}")["id"]
        marks = [f"q{position * EVENTS_EACH + number}" for number in range(EVENTS_EACH)]
        first = slack.write(f"{AT} {marks[0]}", channel, user)
        events = [first, *(slack.write(mark, channel, user, first["ts"]) for mark in marks[1:])]
        bodies = [json.dumps(slack.callback(event)).encode() for event in events]
        threads.append([(body, slack.signed(body)) for body in bodies])
        expected[channel] = [f"re {mark}" for mark in marks]
    return threads, expected


def measure(rate, kill):
    with ExitStack() as stack:
        model, slack = FakeModel().start(), FakeSlack().start()
        deployment = Deployment(stack.enter_context(tempfile.TemporaryDirectory()))
        for stop in (model.stop, slack.stop, deployment.close):
            stack.callback(stop)
        # The sender has a process of its own, so that the fakes' work is not counted as waiting.
        sender = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        server = deployment.serve()
        agent = echoing_agent(server.api, model)
        slack.connect(server.api, agent)
        slack.say("q0", "D1")
        eventually(lambda: slack.posts("D1"))
        threads, expected = write_threads(slack)
        sender.submit(int).result()

        begun = time.perf_counter()
        sending = sender.submit(send_all, slack.webhook_url, threads, rate, server.process.pid if kill else None)
        if kill:
            server.process.wait(PATIENCE_SECONDS)
            replies_at_kill = sum(len(slack.posts(channel)) for channel in expected)
            server = deployment.serve(server.port)
        waits, redelivered = sending.result()
        acknowledged = time.perf_counter() - begun
        while time.perf_counter() - begun < PATIENCE_SECONDS and (
            any(replies[-1] not in slack.texts(channel) for channel, replies in expected.items())
            or deliveries(server.api, agent, "pending")
        ):
            time.sleep(0.25)
        seen = Counter(text for channel in expected for text in slack.texts(channel))
        wanted = Counter(text for replies in expected.values() for text in replies)
        figures = {
            **({"replies_at_kill": replies_at_kill} if kill else percentiles(waits)),
            "all_acknowledged_s": round(acknowledged, 1),
            "all_answered_s": round(time.perf_counter() - begun, 1),
            "redelivered": redelivered,
            "posts_rate_limited": slack.rate_limited.count("chat.postMessage"),
            "lost": (wanted - seen).total(),
            "extra": (seen - wanted).total(),
            "threads_out_of_order": sum(slack.texts(channel) != replies for channel, replies in expected.items()),
        }
        print("with kill -9:" if kill else "steady:", json.dumps(figures), flush=True)
        return figures


def percentiles(waits):
    return {f"p{rank}_ms": round(waits[math.ceil(len(waits) * rank / 100) - 1], 1) for rank in (50, 99, 100)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=100, help="events a second; 0 keeps 50 in flight at all times")
    rate = parser.parse_args().rate
    unwind_on_signals()
    steady, killed = measure(rate, kill=False), measure(rate, kill=True)
    misses = [name for name in ("lost", "extra", "threads_out_of_order") if steady[name] or killed[name]]
    misses += ["p99_ms"] * (steady["p99_ms"] > TARGET_MS)
    print(f"Missed: {', '.join(misses)}" if misses else "Every target is met.")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
