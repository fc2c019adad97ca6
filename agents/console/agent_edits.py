"""Values inside an agent's document, and where two operators' edits of it clash."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from agents.patches import Json


class Clash(NamedTuple):
    path: str
    theirs: Any
    ours: Any


def value_at(document: Json, path: str) -> Any:
    value: Any = document
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def put_at(document: Json, path: str, value: Any) -> None:
    *parents, last = path.split(".")
    for key in parents:
        if not isinstance(document.get(key), dict):
            document[key] = {}
        document = document[key]
    document[last] = value


def find_clashes(seen: Json, ours: Json, theirs: Json, prefix: str = "") -> Iterator[Clash]:
    """The values that both sides changed from what was seen, each in its own way."""
    for key in {**seen, **ours}:
        old, our, their = seen.get(key), ours.get(key), theirs.get(key)
        if isinstance(old, dict) and isinstance(our, dict) and isinstance(their, dict):
            yield from find_clashes(old, our, their, f"{prefix}{key}.")
        elif our != old and their != old and our != their:
            yield Clash(prefix + key, their, our)


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return yaml.safe_dump(value, allow_unicode=True, sort_keys=True, width=10_000).removesuffix("...\n").rstrip()
