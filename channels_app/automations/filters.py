"""Which deliveries an automation acts on."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from agents.parsing import Input
from agents.patches import Json

Event = Annotated[str, Meta(min_length=1, max_length=100)]
Path = Annotated[str, Meta(min_length=1, max_length=200)]
Value = Annotated[str, Meta(max_length=500)] | bool | int | float | None
Preset = Literal["release_published"]

_MISSING = object()


class Filters(Input):
    events: Annotated[list[Event], Meta(max_length=20, description="Empty lets every event through.")] = []
    fields: Annotated[
        dict[Path, Value | Annotated[list[Value], Meta(min_length=1, max_length=50)]],
        Meta(max_length=20, description="By dotted path: the value that it must have, or a list to be one of."),
    ] = {}


# Of all the actions that GitHub sends for one release, only `published` comes once for releases and pre-releases alike.
PRESETS: dict[str, Filters] = {
    "release_published": Filters(["release"], {"action": "published", "release.draft": False})
}


def find_mismatch(filters: Filters, event: str, payload: Json) -> str:
    """Why a delivery is filtered out, or nothing. Editors read it, so it quotes the filter and never the payload."""
    if filters.events and event not in filters.events:
        return f"The event is not {' or '.join(filters.events)}."
    for path, wanted in sorted(filters.fields.items()):
        found, allowed = _value_at(payload, path), wanted if isinstance(wanted, list) else [wanted]
        if found is _MISSING:
            return f"The payload has no {path}."
        if not any(found == each and isinstance(found, bool) == isinstance(each, bool) for each in allowed):
            return f"{path} is not {' or '.join(msgspec.json.encode(each).decode() for each in allowed)}."
    return ""


def _value_at(value: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        else:
            return _MISSING
    return value
