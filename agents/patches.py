"""Partial changes to JSON objects: objects merge, and everything else is replaced whole."""

from typing import Any

from agents.errors import Invalid
from agents.parsing import check_storable

Json = dict[str, Any]


def merge(current: Json, changes: Any) -> Json:
    if not isinstance(changes, dict):
        raise Invalid.field("body", "Must be a JSON object.")
    check_storable(changes)
    merged = dict(current)
    for key, value in changes.items():
        both_objects = isinstance(value, dict) and isinstance(current.get(key), dict)
        merged[key] = merge(current[key], value) if both_objects else value
    return merged


def difference(before: Json, after: Json) -> Json:
    """The changes that turn `before` into `after`. A key that is gone becomes null."""
    changes = {}
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if old != new:
            changes[key] = difference(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return changes


def changed_paths(before: Json, after: Json) -> list[str]:
    paths = []
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            paths += [f"{key}.{path}" for path in changed_paths(old, new)]
        elif old != new:
            paths.append(key)
    return paths


def overlapping_paths(ours: list[str], theirs: list[str]) -> list[str]:
    """Those of our paths that are, hold or lie inside one of theirs."""
    return [a for a in ours if any(f"{a}.".startswith(f"{b}.") or b.startswith(f"{a}.") for b in theirs)]
