"""Ids and slugs, which share one namespace."""

import re
from itertools import count

from anyascii import anyascii

from agents.errors import Conflict, Invalid
from agents.models import Agent, Handle

MAX_LENGTH = 63  # one DNS label, so that a slug can be a subdomain
_VALID = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff]+")
_RESERVED = {"add"}  # the console's page for a new agent


def handle_from(name: str) -> str:
    spelled = anyascii(_HAN.sub(_pinyin, name)).lower().replace("'", "")
    return "-".join(re.findall("[a-z0-9]+", spelled))[:MAX_LENGTH].rstrip("-") or "agent"


def _pinyin(han: re.Match[str]) -> str:
    from pypinyin import lazy_pinyin  # its dictionaries are large

    return f" {' '.join(lazy_pinyin(han[0]))} "


def free_handle(name: str) -> str:
    """The id that a new agent of this name would get."""
    wanted = handle_from(name)
    stem = wanted[: MAX_LENGTH - 7].rstrip("-")
    taken = _RESERVED.union(Handle.objects.filter(name__startswith=stem).values_list("name", flat=True))
    if wanted not in taken:
        return wanted
    return next(handle for number in count(2) if (handle := f"{stem}-{number}") not in taken)


def check_handle(handle: str, field: str) -> None:
    if len(handle) > MAX_LENGTH or not _VALID.fullmatch(handle):
        raise Invalid.field(field, f"Use up to {MAX_LENGTH} lower-case letters, digits and single hyphens.")


def require_free(handle: str, field: str, *, for_agent: Agent | None = None) -> None:
    held = Handle.objects.filter(name=handle).first()
    if held and for_agent and held.agent_id == for_agent.id:
        return
    if held or handle in _RESERVED:
        problem = "A deleted agent had it, and it is never reused." if held and not held.agent_id else "It is taken."
        raise Conflict(f"{field}: {handle!r} is not free. {problem}", code=f"{field}_taken", fields={field: problem})
