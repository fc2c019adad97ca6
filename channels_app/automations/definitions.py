"""Every write to an automation's definition, switch and secret."""

import re
import secrets
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from msgspec import Meta

from agents.audit import record
from agents.errors import Conflict, Invalid, NotFound
from agents.extensions import InjectionFinding, Reference
from agents.models import Agent, Deployment, Role
from agents.parsing import Input, parse
from agents.patches import Json
from agents.people.access import Actor, agents_of, get_agent
from agents.secrets import encrypt
from channels_app.automations.filters import PRESETS, Filters, Preset
from channels_app.automations.models import Automation, AutomationRevision
from channels_app.platforms.models import Connection, RoutingRule
from governance.injection.scan import scan, strip

MAX_INSTRUCTIONS = 20_000
_CHANNEL_ID = re.compile(r"[CG][A-Z0-9]+")


class AutomationInput(Input):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    agent: str
    channel: Annotated[str, Meta(max_length=40, description="A Slack channel's id.")]
    instructions: Annotated[str, Meta(max_length=MAX_INSTRUCTIONS)]
    connection: Annotated[str | None, Meta(description="Needed only if several bind the channel to the agent.")] = None
    filters: Filters | Preset = msgspec.field(default_factory=Filters)
    enabled: bool = True


def automations_of(actor: Actor) -> QuerySet[Automation]:
    actor.require_operator()
    return Automation.objects.filter(agent__in=agents_of(actor, Role.EDITOR)).select_related("agent")


def get_automation(automation_id: int, *, actor: Actor) -> Automation:
    automation = automations_of(actor).filter(pk=automation_id).first()
    if automation is None:
        raise NotFound("There is no such automation.")
    return automation


def revisions_of(automation: Automation, *, actor: Actor) -> QuerySet[AutomationRevision]:
    """An automation can move to another agent, whose editors do not get its past."""
    return automation.revisions.filter(agent__in=agents_of(actor, Role.EDITOR)).select_related("connection")


def automations_that_name(agent: Agent) -> list[Reference]:
    return [Reference("automation", automation.name) for automation in agent.automations.all()]


def definition_json(revision: AutomationRevision) -> Json:
    own = {field: getattr(revision, field) for field in ("name", "channel", "instructions", "filters")}
    return own | {"agent": revision.agent_id, "connection": revision.connection.name if revision.connection else None}


def webhook_path(automation: Automation) -> str:
    return f"/hooks/automations/{automation.webhook_key}"


def findings_in(revision: AutomationRevision) -> list[InjectionFinding]:
    return [
        InjectionFinding("instructions", "Trusted instructions", found.line, found.kind, found.label, found.excerpt)
        for found in scan(revision.instructions)
    ]


def _binding_connections(agent_id: str, channel: str) -> list[Connection]:
    """The Slack connections on which this channel's most specific enabled rule is the agent's."""
    rules = RoutingRule.objects.filter(
        enabled=True, chat__in=[channel, ""], connection__platform="slack", connection__enabled=True
    )
    winners = {rule.connection_id: rule for rule in rules.select_related("connection").order_by("chat")}
    return [rule.connection for rule in winners.values() if rule.agent_id == agent_id]


def _unbound(agent: Agent, channel: str) -> str:
    return f"No enabled routing rule of an enabled Slack connection binds {channel} to {agent.name}."


def obstacle_to(revision: AutomationRevision) -> Conflict | None:
    """What keeps this definition from posting now."""
    if not revision.agent.enabled:
        return Conflict(f"{revision.agent.name} is stopped.", code="agent_disabled")
    if revision.connection not in _binding_connections(revision.agent_id, revision.channel):
        return Conflict(_unbound(revision.agent, revision.channel), code="channel_not_bound")
    return None


@transaction.atomic
def create_automation(data: Any, *, actor: Actor) -> tuple[Automation, str]:
    """Gives the secret too, which is never shown again."""
    Deployment.lock()
    wanted = parse(data, AutomationInput)
    automation = Automation(webhook_key=secrets.token_hex(16), enabled=wanted.enabled)
    secret = _give_secret(automation)
    _publish(automation, _draft(wanted, actor))
    record(actor, "automation.created", automation.name, agent_id=automation.agent_id)
    return automation, secret


@transaction.atomic
def update_automation(automation_id: int, changes: Any, *, actor: Actor) -> Automation:
    """Each field that is given is replaced whole. Switching off needs no working channel, and is no revision."""
    Deployment.lock()
    automation = get_automation(automation_id, actor=actor)
    before = definition_json(automation.current())
    stored = before | {"enabled": automation.enabled}
    merged = stored | parse(changes, Json)
    wanted = parse(merged, AutomationInput)
    if merged != stored | {"enabled": False}:
        draft = _draft(wanted, actor)
        if changed := [field for field, value in definition_json(draft).items() if _differs(value, before[field])]:
            _publish(automation, draft)
            record(actor, "automation.revised", automation.name, agent_id=automation.agent_id, changed=changed)
    if wanted.enabled != automation.enabled:
        automation.enabled = wanted.enabled
        automation.save(update_fields=["enabled"])
        action = "automation.enabled" if wanted.enabled else "automation.disabled"
        record(actor, action, automation.name, agent_id=automation.agent_id)
    return automation


@transaction.atomic
def rotate_secret(automation_id: int, *, actor: Actor) -> str:
    Deployment.lock()
    automation = get_automation(automation_id, actor=actor)
    secret = _give_secret(automation)
    automation.save(update_fields=["encrypted_secret", "secret_made_at"])
    record(actor, "automation.secret_rotated", automation.name, agent_id=automation.agent_id)
    return secret


@transaction.atomic
def delete_automation(automation_id: int, *, actor: Actor) -> None:
    Deployment.lock()
    automation = get_automation(automation_id, actor=actor)
    Automation.objects.select_for_update().get(pk=automation.pk)  # so that no run is added meanwhile
    record(actor, "automation.deleted", automation.name, agent_id=automation.agent_id)
    automation.delete()


def _differs(one: Any, other: Any) -> bool:
    """As JSON, in which false is not 0."""
    return msgspec.json.encode(one, order="sorted") != msgspec.json.encode(other, order="sorted")


def _give_secret(automation: Automation) -> str:
    secret = f"whsec_{secrets.token_hex(24)}"
    automation.encrypted_secret, automation.secret_made_at = encrypt(secret), timezone.now()
    return secret


def _draft(wanted: AutomationInput, actor: Actor) -> AutomationRevision:
    try:
        agent = get_agent(wanted.agent, actor=actor, role=Role.EDITOR)
    except NotFound as refusal:
        raise Invalid.field("agent", refusal.message) from None
    if not agent.enabled:
        raise Invalid.field("agent", f"{agent.name} is stopped. Start it first.")
    if not wanted.name.strip():
        raise Invalid.field("name", "Must not be empty.")
    if not strip(wanted.instructions).strip():
        raise Invalid.field("instructions", "Must not be empty, nor hold only what the injection scan strips.")
    channel = wanted.channel.strip()
    if not _CHANNEL_ID.fullmatch(channel):
        raise Invalid.field("channel", "Must be a Slack channel's id, such as C0123ABCD, and not its name.")
    connections = [each for each in _binding_connections(agent.id, channel) if wanted.connection in (None, each.name)]
    if not connections:
        raise Invalid.field("channel", f"{_unbound(agent, channel)} Add one on the agent's Channels tab.")
    if len(connections) > 1:
        raise Invalid.field("connection", f"Choose one of {', '.join(each.name for each in connections)}.")
    return AutomationRevision(
        name=wanted.name.strip(),
        agent=agent,
        connection=connections[0],
        channel=channel,
        instructions=wanted.instructions,
        filters=msgspec.to_builtins(PRESETS[wanted.filters] if isinstance(wanted.filters, str) else wanted.filters),
        author=actor.email,
    )


def _publish(automation: Automation, draft: AutomationRevision) -> None:
    automation.name, automation.agent, automation.revision = draft.name, draft.agent, automation.revision + 1
    automation.save()
    draft.automation, draft.number = automation, automation.revision
    draft.save()
