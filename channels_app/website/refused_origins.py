"""The sites that were turned away lately, so that an operator can allow one with a click."""

import time
from contextlib import suppress
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from agents.actions import update_agent
from agents.models import Agent, Role
from agents.parsing import Input, parse
from agents.people.access import Actor, lock_agent, require_role
from channels_app.models import RefusedOrigin
from channels_app.website.entrance import OriginRefused
from channels_app.website.origins import parse_origin
from channels_app.website.settings import WEBSITE
from channels_app.website.site import find_site

KEPT = 20
NOTED_PER_MINUTE = 10  # for each agent and process, so that a flood of refusals is no flood of writes

_noted: dict[str, tuple[int, set[str]]] = {}  # by agent: a minute, and the origins noted in it


class AllowedOrigin(Input):
    origin: str


def is_news(refusal: OriginRefused) -> bool:
    """Whether to `note_refusal`. It needs no database."""
    minute, origin = int(time.monotonic() // 60), str(refusal.origin)
    noted_in, origins = _noted.get(refusal.agent_id, (minute, set()))
    origins = origins if noted_in == minute else set()
    if origin in origins or len(origins) >= NOTED_PER_MINUTE:
        return False
    _noted[refusal.agent_id] = minute, origins | {origin}
    return True


def note_refusal(refusal: OriginRefused) -> None:
    with suppress(IntegrityError), transaction.atomic():  # the agent has just been deleted
        RefusedOrigin.objects.bulk_create(
            [RefusedOrigin(agent_id=refusal.agent_id, origin=str(refusal.origin), refused_at=timezone.now())],
            update_conflicts=True,
            unique_fields=["agent", "origin"],
            update_fields=["refused_at"],
        )
        oldest = RefusedOrigin.objects.filter(agent_id=refusal.agent_id).values("pk")[KEPT:]
        RefusedOrigin.objects.filter(pk__in=oldest).delete()


def refused_origins(agent: Agent) -> list[RefusedOrigin]:
    """Newest first, without those that would be let in now."""
    site = find_site(agent.id)
    return [
        row
        for row in agent.refused_origins.all()
        if site and (origin := parse_origin(row.origin)) and not site.allows(origin)
    ]


@transaction.atomic
def allow_origin(agent: Agent, data: Any, *, actor: Actor) -> Agent:
    agent = lock_agent(agent)
    require_role(agent, Role.EDITOR, actor=actor)
    origins = [*WEBSITE.read(agent.settings).allowed_origins, parse(data, AllowedOrigin).origin]
    return update_agent(agent, {"website": {"allowed_origins": origins}}, actor=actor)
