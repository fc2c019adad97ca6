"""Compares the servers' figures, and holds Retinue's to its targets."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Measure:
    workload: str
    figure: str
    label: str
    unit: str
    target: str | None = None  # a bound on the ratio to Agno, such as "<= 0.5"
    goal: str | None = None

    def value(self, results):
        return results.get(self.workload, {}).get(self.figure)

    def ratio(self, results, peer):
        ours, theirs = self.value(results), self.value(peer)
        return ours / theirs if ours is not None and theirs else None


COMPARED = [
    Measure("short", "cpu_ms_per_turn", "CPU per turn, short", "ms", "<= 1/2", "<= 1/3"),
    Measure("paced", "cpu_ms_per_turn", "CPU per turn, paced", "ms", "<= 1/2", "<= 1/3"),
    Measure("long", "cpu_ms_per_turn", "CPU per turn, long", "ms", "<= 1/2", "<= 1/3"),
    Measure("first-token", "first_token_ms_p50", "First token, p50", "ms", "< 1", "<= 1/2"),
    Measure("crowd", "first_token_ms_p95", "First token in a crowd, p95", "ms", "<= 1/4"),
    Measure("short", "memory_mb", "Memory after short", "MB", "<= 1.2", "< 1"),
    Measure("restart", "ready_ms", "Restart to ready", "ms", "<= 1"),
]
PAUSE = Measure("paced", "longest_pause_ms_p50", "Longest pause in a paced reply, p50", "ms", "< 120")


def within(value, bound):
    sign, limit = bound.split()
    return value is not None and (value <= Fraction(limit) if sign == "<=" else value < Fraction(limit))


def compare(results, peer):
    """A row for each measure whose workload ran. A figure that could not be taken misses its target."""
    # A failed turn spoils a workload's other figures, so every workload must be free of them.
    failures = [Measure(name, "failed", f"Failed turns, {name}", "", "<= 0") for name in results if name != "restart"]
    rows = []
    for measure in [*COMPARED, PAUSE, *failures]:
        if measure.workload not in results:
            continue
        relative = measure in COMPARED
        ratio = measure.ratio(results, peer) if relative else None
        row = {"measure": measure.label, "unit": measure.unit, "ratio": ratio}
        row |= {"retinue": measure.value(results), "agno": measure.value(peer)}
        for name, bound in (("target", measure.target), ("goal", measure.goal)):
            if bound:
                met = within(ratio if relative else row["retinue"], bound)
                row[name] = {"bound": f"{bound} {'x Agno' if relative else measure.unit}".strip(), "met": met}
        rows.append(row)
    return rows


def amount(value, unit):
    return "-" if value is None else f"{value:,} {unit}".strip()


def table(rows, *, verdicts):
    """In Markdown, aligned for a terminal."""
    bounds = ["target", "goal"] if verdicts else []
    lines = [["Measure", "Retinue", "Agno", "Ratio", *map(str.title, bounds)]]
    for row in rows:
        cells = [row["measure"], amount(row["retinue"], row["unit"]), amount(row["agno"], row["unit"])]
        cells.append("" if row["ratio"] is None else f"{row['ratio']:.2f}")
        lines.append(cells + [_verdict(row[name]) if name in row else "" for name in bounds])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _verdict(check):
    return f"{'met' if check['met'] else 'MISSED'} ({check['bound']})"
