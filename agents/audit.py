"""The record of who changed what."""

from typing import Any

from django.db.models import Q, QuerySet

from agents.models import Change, Role
from agents.people.access import Actor, agents_of


def record(actor: Actor, action: str, subject: str, *, agent_id: str = "", **detail: Any) -> None:
    """Call it inside the change's own transaction."""
    Change.objects.create(
        author=actor.email, via=actor.via, action=action, subject=subject, agent_id=agent_id, detail=detail
    )


def changes_of(actor: Actor) -> QuerySet[Change]:
    actor.require_operator()
    if actor.is_administrator:
        return Change.objects.all()
    return Change.objects.filter(Q(author=actor.email) | Q(agent_id__in=agents_of(actor, Role.EDITOR).values("id")))
