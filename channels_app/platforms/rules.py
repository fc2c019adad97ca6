"""Every write to routing rules, and to what an agent's operators decide about senders."""

from typing import Annotated, Any, Literal

from django.db import transaction
from django.db.models import QuerySet
from msgspec import Meta

from agents.audit import record
from agents.errors import Conflict, Invalid, NotFound
from agents.extensions import Reference
from agents.models import Agent, Deployment, Role
from agents.parsing import Input, parse
from agents.patches import Json, changed_paths, merge
from agents.people.access import Actor, agents_of, get_agent, require_role
from channels_app.platforms.adapter import Senders
from channels_app.platforms.connections import get_connection
from channels_app.platforms.models import Approval, RoutingRule
from channels_app.platforms.registry import platforms


class RuleInput(Input):
    connection: str
    agent: str
    chat: Annotated[str, Meta(max_length=200)] | int | None = None
    enabled: bool = True
    senders: Senders | None = None  # the platform's default


class Decision(Input):
    state: Literal["approved", "blocked"]


def rules_of(actor: Actor) -> QuerySet[RoutingRule]:
    actor.require_operator()
    return RoutingRule.objects.filter(agent__in=agents_of(actor, Role.EDITOR)).select_related("connection", "agent")


def get_rule(rule_id: int, *, actor: Actor) -> RoutingRule:
    rule = rules_of(actor).filter(pk=rule_id).first()
    if rule is None:
        raise NotFound("There is no such routing rule.")
    return rule


def rule_json(rule: RoutingRule) -> Json:
    where = {"connection": rule.connection.name, "agent": rule.agent_id, "chat": rule.chat or None}
    return where | {"enabled": rule.enabled, "senders": rule.senders}


def rules_that_name(agent: Agent) -> list[Reference]:
    return [Reference("routing_rule", str(rule)) for rule in agent.routing_rules.select_related("connection")]


@transaction.atomic
def create_rule(data: Any, *, actor: Actor) -> RoutingRule:
    """It needs power over the connection too, or an editor could take another agent's chats."""
    Deployment.lock()
    rule = _save(RoutingRule(), parse(data, RuleInput), actor)
    record(actor, "routing_rule.created", str(rule), agent_id=rule.agent_id, senders=rule.senders)
    return rule


@transaction.atomic
def update_rule(rule_id: int, changes: Any, *, actor: Actor) -> RoutingRule:
    """An editor of the agent can switch its rule off without any power over the connection."""
    Deployment.lock()
    rule = get_rule(rule_id, actor=actor)
    before = rule_json(rule)
    merged = merge(before, changes)
    wanted = parse(merged, RuleInput)
    if merged == before | {"enabled": False}:
        rule.enabled = False
        rule.save()
    else:
        _save(rule, wanted, actor)
    if changed := changed_paths(before, rule_json(rule)):
        record(actor, "routing_rule.updated", str(rule), agent_id=rule.agent_id, changed=changed)
    return rule


@transaction.atomic
def delete_rule(rule_id: int, *, actor: Actor) -> None:
    rule = get_rule(rule_id, actor=actor)
    record(actor, "routing_rule.deleted", str(rule), agent_id=rule.agent_id)
    rule.delete()


def _save(rule: RoutingRule, wanted: RuleInput, actor: Actor) -> RoutingRule:
    field = "connection"
    try:
        rule.connection = get_connection(wanted.connection, actor=actor)
        field = "agent"
        rule.agent = get_agent(wanted.agent, actor=actor, role=Role.EDITOR)
    except NotFound as refusal:
        raise Invalid.field(field, refusal.message) from None
    platform = platforms()[rule.connection.platform]
    rule.chat = "" if wanted.chat is None else str(wanted.chat).strip()[:200]
    rule.enabled, rule.senders = wanted.enabled, wanted.senders or platform.default_senders
    if rule.senders == "members" and platform.default_senders != "members":
        raise Invalid.field("senders", f"{platform.label} has no workspace members. Choose approved or anyone.")
    rivals = rule.connection.rules.filter(chat=rule.chat, enabled=True).exclude(pk=rule.pk)
    if rule.enabled and rivals.exists():
        problem = "This connection already has an enabled rule for that. Disable it, or name another chat."
        raise Conflict(problem, code="chat_taken", fields={"chat": problem})
    rule.save()
    return rule


def approvals_of(agent: Agent, *, actor: Actor) -> QuerySet[Approval]:
    require_role(agent, Role.EDITOR, actor=actor)
    return agent.approvals.select_related("sender__connection", "member")


@transaction.atomic
def decide_on_sender(agent: Agent, approval_id: int, data: Any, *, actor: Actor) -> Approval:
    approval = _approval(agent, approval_id, actor)
    approval.state = parse(data, Decision).state
    approval.save(update_fields=["state"])
    record(actor, f"sender.{approval.state}", str(approval.sender), agent_id=agent.pk)
    return approval


@transaction.atomic
def forget_sender(agent: Agent, approval_id: int, *, actor: Actor) -> None:
    """Ends an approval, a block or a link. If they write again, the rule decides afresh."""
    approval = _approval(agent, approval_id, actor)
    record(actor, "sender.forgotten", str(approval.sender), agent_id=agent.pk)
    approval.delete()


def _approval(agent: Agent, approval_id: int, actor: Actor) -> Approval:
    approval = approvals_of(agent, actor=actor).filter(pk=approval_id).first()
    if approval is None:
        raise NotFound("There is no such sender.")
    return approval
