"""What the website's WebSocket costs: CPU per turn beside the REST stream's, and the memory of idle sockets.

python -m tests.bench.sockets [--rounds N]
"""

import argparse
import asyncio
import resource
import statistics

import aiohttp

from tests.bench import load, report, servers
from tests.bench.overheads import BUSY, ROUNDS, target_row
from tests.bench.variants import Variant

IDLE_SOCKETS = 5000
# Every limit is counted as usual, but set out of reach of this one address.
PUBLIC = Variant(
    agent={"website": {"access": "anyone", "visitor_daily_limit": 1_000_000}},
    variables={"RETINUE_CHAT_RATE_SCALE": "10000"},
)


def measure(rounds=ROUNDS):
    """Rows like those of `report.compare`."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(2 * IDLE_SOCKETS, most_files), most_files)
    )  # the server inherits it
    with servers.retinue(PUBLIC) as subject, subject.start() as process:

        def cpu_per_turn(kind, work):
            args = argparse.Namespace(kind=kind, url=subject.url, token=subject.token, agent=servers.AGENT, pid=[])
            before = load.cpu_seconds([process.pid])
            result = asyncio.run(load.run(args, work))
            assert not result["failed"], result
            return 1000 * (load.cpu_seconds([process.pid]) - before) / result["turns"]

        cpu = {"retinue": [], "website": []}
        for kind in cpu:
            cpu_per_turn(kind, load.WARM_UP)
        idle_mb = asyncio.run(_idle_megabytes(subject.url, process.pid))
        for number in range(rounds):
            for kind in sorted(cpu, reverse=bool(number % 2)):
                cpu[kind].append(cpu_per_turn(kind, BUSY))
            print(
                f"sockets: REST {cpu['retinue'][-1]:.2f} ms, WebSocket {cpu['website'][-1]:.2f} ms a turn", flush=True
            )

    more_cpu = statistics.median(100 * (socket / rest - 1) for rest, socket in zip(*cpu.values(), strict=True))
    return [
        target_row("CPU per turn added by a visitor's WebSocket, against REST", more_cpu, "%", "<= 20"),
        target_row(f"Memory added by {IDLE_SOCKETS:,} idle sockets", idle_mb, "MB", "< 300"),
    ]


async def _idle_megabytes(url, pid):
    before = load.memory_mb([pid])
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        visitors = [load.Website(http, url, servers.AGENT) for _ in range(IDLE_SOCKETS)]
        for start in range(0, IDLE_SOCKETS, 100):
            await asyncio.gather(*(visitor.open() for visitor in visitors[start : start + 100]))
        added = load.memory_mb([pid]) - before
        for visitor in visitors:  # none may have been dropped meanwhile
            await visitor.socket.send_json({"type": "ping"})
            assert (await visitor.socket.receive_json())["type"] == "pong"
            await visitor.socket.close()
    return added


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    print(report.table(measure(parser.parse_args().rounds), verdicts=True))
