"""Who is acting, and what they may do with which agent."""

from dataclasses import dataclass
from typing import Literal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import Signal

from agents.errors import Forbidden, NotFound
from agents.models import Agent, Deployment, Person, Role, RoleGrant

Via = Literal["console", "api", "command"]
Permission = Literal["create_agents", "manage_providers", "manage_groups", "manage_connections"]

ALL_ROLES = frozenset(Role)

# Sent after commit with `participant` and `agent_id`, so that open streams are authorized again.
access_changed = Signal()


@dataclass(frozen=True, slots=True)
class Actor:
    person_id: int
    email: str
    is_administrator: bool
    via: Via
    chat_agents: frozenset[str] | None = None  # set when a token may only chat, and only with these agents

    @classmethod
    def of(cls, person: Person, via: Via) -> "Actor":
        if not (person.is_active and person.is_staff):
            raise Forbidden("Only operators may do this.")
        return cls(person.pk, person.email, person.is_superuser, via)

    @property
    def participant(self) -> str:
        return f"operator:{self.person_id}"

    def require_operator(self) -> None:
        if self.chat_agents is not None:
            raise Forbidden("This token may only chat.")

    def require_administrator(self) -> None:
        self.require_operator()
        if not self.is_administrator:
            raise Forbidden("Only an administrator may do this.")

    def may(self, permission: Permission) -> bool:
        if self.chat_agents is not None:
            return False
        return self.is_administrator or Person.objects.get(pk=self.person_id).has_perm(f"agents.{permission}")

    def require(self, permission: Permission) -> None:
        self.require_operator()
        if not self.may(permission):
            raise Forbidden(f"This needs the {permission} permission.")

    def owns(self, owner_id: int) -> bool:
        return self.is_administrator or self.person_id == owner_id

    def roles_on(self, agent_id: str, owner_id: int) -> frozenset[Role]:
        """The person's roles, within the agents that the token names. Any role lets them chat."""
        if self.chat_agents is not None and agent_id not in self.chat_agents:
            return frozenset()
        if self.owns(owner_id):
            return ALL_ROLES
        grants = RoleGrant.objects.filter(person_id=self.person_id, agent_id=agent_id)
        return frozenset(map(Role, grants.values_list("role", flat=True)))


@dataclass(frozen=True, slots=True)
class EndUser:
    """Someone who talks to one agent on one channel, and is not an operator. No management function takes one."""

    agent_id: str
    # A member is one of the agent's users. A name comes from the host site, and never resolves to a member.
    # On a chat platform, a sender is one person with no account, and a chat is a group.
    kind: Literal["member", "named", "visitor", "sender", "chat"]
    id: str
    channel: str = "web"

    @property
    def participant(self) -> str:
        return f"{self.kind}:{self.id}"


Asker = Actor | EndUser


def agents_of(actor: Actor, role: Role | None = None) -> QuerySet[Agent]:
    """The agents on which the actor has this role, or any role."""
    agents = Agent.objects.all()
    if actor.chat_agents is not None:
        agents = agents.none() if role else agents.filter(id__in=actor.chat_agents)
    if actor.is_administrator:
        return agents
    grants = RoleGrant.objects.filter(person_id=actor.person_id, **({"role": role} if role else {}))
    return agents.filter(Q(owner_id=actor.person_id) | Q(id__in=grants.values("agent_id")))


def no_such_agent(handle: str) -> NotFound:
    """Also the answer for an agent that the actor has no role on, so that its existence stays private."""
    return NotFound(f"There is no agent {handle[:64]!r}.", code="agent_not_found")


def get_agent(handle: str, *, actor: Actor, role: Role | None = None) -> Agent:
    """The agent with this id, slug or former slug, for an operator to manage."""
    actor.require_operator()
    agent = agents_of(actor).select_related("owner").filter(handles=handle).first() if "\0" not in handle else None
    if agent is None:
        raise no_such_agent(handle)
    if role:
        require_role(agent, role, actor=actor)
    return agent


def lock_agent(agent: Agent) -> Agent:
    """The agent as it is now. Nobody else changes or deletes it until the transaction ends."""
    Deployment.lock()
    locked = Agent.objects.filter(pk=agent.pk).select_related("owner").first()
    if locked is None:
        raise no_such_agent(agent.pk)
    return locked


def require_role(agent: Agent, role: Role, *, actor: Actor) -> None:
    actor.require_operator()
    if role not in actor.roles_on(agent.id, agent.owner_id):
        raise Forbidden(f"This needs the {role.label.lower()} role on {agent.name}.")


def require_owner(agent: Agent, *, actor: Actor) -> None:
    actor.require_operator()
    if not actor.owns(agent.owner_id):
        raise Forbidden(f"Only the owner of {agent.name} or an administrator may do this.")


def announce_access_change(person_id: int | None = None, *, participant: str = "", agent_id: str = "") -> None:
    """Names an operator, any participant, or everyone who is talking to an agent."""
    participant = f"operator:{person_id}" if person_id else participant
    transaction.on_commit(lambda: access_changed.send(None, participant=participant, agent_id=agent_id))
