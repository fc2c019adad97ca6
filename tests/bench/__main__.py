"""Measures Retinue beside Agno, one server at a time. Exits with 1 if Retinue misses a target."""

import argparse
import asyncio
import json
import os
import platform
import statistics
import sys
import time
from pathlib import Path

from tests.bench import chart, load, overheads, report, servers, sockets
from tests.bench.variants import DEFAULT, VARIANTS
from tests.support.processes import unwind_on_signals

RESTARTS = 3


def settle(pids):
    """Start-up work that goes on after a server is ready is not the cost of a turn."""
    for _ in range(60):
        before = load.cpu_seconds(pids)
        time.sleep(0.5)
        if load.cpu_seconds(pids) - before < 0.03:
            return


def restart_ms(subject):
    begun = time.perf_counter()
    with subject.start():
        return round(1000 * (time.perf_counter() - begun))


def measure(name, server, workloads):
    results = {}

    def record(step, take):
        print(f"{name}: {step} ...", end=" ", flush=True)
        results[step] = take()
        print(json.dumps(results[step]), flush=True)

    print(f"{name}: setting up", flush=True)
    with server as subject:
        with subject.start() as process:
            pids = [process.pid, *subject.other_pids]
            args = argparse.Namespace(
                kind=subject.kind, url=subject.url, token=subject.token, agent=servers.AGENT, pid=pids
            )
            asyncio.run(load.run(args, load.WARM_UP))
            settle(pids)
            for workload in workloads:
                record(workload, lambda work=load.WORKLOADS[workload]: asyncio.run(load.run(args, work)))
        record("restart", lambda: {"ready_ms": statistics.median(restart_ms(subject) for _ in range(RESTARTS))})
    return results


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    many = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("--workload", choices=load.WORKLOADS, help="default: all five", **many)
    parser.add_argument("--also", choices=[*VARIANTS, "all"], help="further set-ups, reported without targets", **many)
    parser.add_argument("--skip-overheads", action="store_true", help="leaves out what each feature adds to a turn")
    parser.add_argument("--out", type=Path, metavar="PATH", help="writes PATH.json and PATH.svg")
    return parser.parse_args()


def main():
    options = parse_arguments()
    unwind_on_signals()
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
    workloads = [name for name in load.WORKLOADS if name in (options.workload or load.WORKLOADS)]
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}. Load average before the run: {os.getloadavg()[0]:.1f}")

    peer = measure("agno", servers.agno(), workloads)
    results = {"agno": peer, "retinue": measure("retinue", servers.retinue(DEFAULT), workloads)}
    variants = [name for name in VARIANTS if {name, "all"} & set(options.also)]
    results |= {name: measure(name, servers.retinue(VARIANTS[name]), workloads) for name in variants}

    for name in variants:
        print(f"\nRetinue, {name}\n\n{report.table(report.compare(results[name], peer), verdicts=False)}")
    rows = report.compare(results["retinue"], peer)
    added = [] if options.skip_overheads else overheads.measure() + sockets.measure()
    print(f"\nRetinue, default\n\n{report.table(rows + added, verdicts=True)}\n")
    if options.out:
        document = {"machine": machine, "results": results, "comparison": rows + added}
        Path(f"{options.out}.json").write_text(json.dumps(document, indent=2) + "\n")
        Path(f"{options.out}.svg").write_text(chart.draw(rows, f"make bench: {machine}"), encoding="utf-8")
    if missed := [row["measure"] for row in rows + added if not row["target"]["met"]]:
        sys.exit(f"Missed: {'; '.join(missed)}")
    print(f"Met all {len(rows + added)} targets that were measured.")


if __name__ == "__main__":
    main()
