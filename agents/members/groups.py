"""The organization's groups. Versions of agents refer to one by name, so a name never changes."""

from typing import Annotated, Any

from django.db import transaction
from django.db.models import Count, QuerySet
from msgspec import Meta

from agents.audit import record
from agents.errors import Conflict, Invalid, NotFound
from agents.models import Deployment, Group
from agents.parsing import Input, parse
from agents.people.access import Actor, announce_access_change

GroupName = Annotated[str, Meta(min_length=1, max_length=100)]


class GroupInput(Input):
    name: GroupName


def _key(name: str) -> str:
    return " ".join(name.split()).casefold()


class GroupIndex:
    """Finds groups by name in any letter case, which SQLite can do only for ASCII."""

    def __init__(self) -> None:
        self._groups = {_key(group.name): group for group in Group.objects.all()}

    def get(self, name: str) -> Group | None:
        return self._groups.get(_key(name))

    def resolve(self, names: list[str]) -> set[Group]:
        if missing := [name for name in names if not self.get(name)]:
            raise Invalid.field("groups", f"There is no group {missing[0]!r}. Create it first.")
        return {self._groups[_key(name)] for name in names}


def groups_of(actor: Actor) -> QuerySet[Group]:
    actor.require("manage_groups")
    return Group.objects.annotate(user_count=Count("members")).order_by("name")


def get_group(name: str, *, actor: Actor) -> Group:
    actor.require("manage_groups")
    if group := GroupIndex().get(name):
        return group
    raise NotFound(f"There is no group {name[:100]!r}.", code="group_not_found")


@transaction.atomic
def create_group(data: Any, *, actor: Actor) -> Group:
    actor.require("manage_groups")
    name = " ".join(parse(data, GroupInput).name.split())
    if not name.strip(".") or set(name) & set(",;|/"):  # they separate names in a CSV cell and in an address
        raise Invalid.field("name", "Must be a name without a comma, semicolon, slash or vertical bar.")
    Deployment.lock()
    if GroupIndex().get(name):
        raise Conflict("A group already has this name.", code="group_exists", fields={"name": "Already in use."})
    record(actor, "group.created", name)
    return Group.objects.create(name=name)


@transaction.atomic
def delete_group(group: Group, *, actor: Actor) -> None:
    actor.require("manage_groups")
    Deployment.lock()
    for agent_id in group.members.order_by().values_list("agent_id", flat=True).distinct():
        announce_access_change(agent_id=agent_id)
    record(actor, "group.deleted", group.name)
    group.delete()
