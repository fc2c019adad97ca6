"""What a quota, the message check and a warm script each add to a turn.

The differences are small, so all the agents are on one server and take turns, round after round.
"""

import argparse
import asyncio
import statistics

from tests.bench import load, report, servers
from tests.bench.variants import DEFAULT
from tests.support.api import Api

ROUNDS = 7
BUSY = load.Workload(users=16, conversations=16, turns=5, chunks=20, gap_ms=0)  # `short`, four times as long
ALONE = load.Workload(users=1, conversations=4, turns=5, chunks=5, gap_ms=10)

AGENTS = {
    "plain": {},
    "quota": {},
    "message check": {"guardrails": {"stay_on_topic": True}},
    "Python script": {"preprocessor": {"language": "python", "source": "return {'input': input + '!'}"}},
    "JavaScript script": {"preprocessor": {"language": "javascript", "source": "return {input: $input + '!'}"}},
}


def measure():
    """Rows like those of `report.compare`."""
    with servers.retinue(DEFAULT) as subject, subject.start() as process:
        api = Api(subject.url, subject.token)
        base = {key: api.get(f"/api/agents/{servers.AGENT}")[key] for key in ("instructions", "models", "guardrails")}
        ids = {name: api.post("/api/agents", base | {"name": name} | fields)["id"] for name, fields in AGENTS.items()}
        api.call("PUT", f"/api/agents/{ids['quota']}/quota", {"limit_tokens": 10**12, "period_days": 30})

        def run(name, work):
            args = argparse.Namespace(kind="retinue", url=subject.url, token=subject.token, agent=ids[name], pid=[])
            before = load.cpu_seconds([process.pid])
            result = asyncio.run(load.run(args, work))
            assert not result["failed"], result
            return result["first_token_ms_p50"], (load.cpu_seconds([process.pid]) - before) / result["turns"]

        for name in AGENTS:
            run(name, load.WARM_UP)
        waits, cpu = {name: [] for name in AGENTS if name != "quota"}, {"plain": [], "quota": []}
        for number in range(ROUNDS):
            print(f"overheads: round {number + 1} of {ROUNDS}", flush=True)
            for name in sorted(cpu, reverse=bool(number % 2)):
                cpu[name].append(run(name, BUSY)[1])
            for name in waits:
                waits[name].append(run(name, ALONE)[0])

    more_cpu = statistics.median(100 * (quota / plain - 1) for plain, quota in zip(*cpu.values(), strict=True))
    plain = statistics.median(waits.pop("plain"))
    return [target_row("CPU per turn added by a quota", more_cpu, "%", "< 10")] + [
        target_row(f"First token delayed by a {name}", statistics.median(times) - plain, "ms", "< 5")
        for name, times in waits.items()
    ]


def target_row(label, value, unit, bound):
    target = {"bound": f"{bound} {unit}", "met": report.within(value, bound)}
    return {"measure": label, "unit": unit, "ratio": None, "retinue": round(value, 1), "agno": None, "target": target}
