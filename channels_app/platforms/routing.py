"""Which agent a message goes to, and whether its sender may talk to that agent."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from django.db.models import Q
from django.utils import timezone

from agents.members.addresses import is_lookalike
from agents.members.admission import still_admitted
from agents.models import Member
from agents.people.access import EndUser
from channels_app.platforms.adapter import Incoming, SenderFacts
from channels_app.platforms.links import lane_of
from channels_app.platforms.models import Approval, Connection, RoutingRule, Sender, Thread

FACTS_LIFETIME = timedelta(seconds=60)  # how late a deactivation is noticed, where the platform sends no event

Verdict = Literal["allowed", "unapproved", "outsider", "blocked"]


@dataclass
class Route:
    connection: Connection
    message: Incoming
    rule: RoutingRule
    thread: Thread | None  # the place's conversation with this agent
    sender: Sender | None  # None until their facts are fresh
    verdict: Verdict = "blocked"
    member: Member | None = None

    @property
    def lane(self) -> str:
        return lane_of(self.connection.pk, self.message.place)

    @property
    def asker(self) -> EndUser:
        """A group's conversation belongs to the group, so that nobody's export or erasure takes others' words."""
        assert self.sender
        agent_id, channel, place = self.rule.agent_id, self.connection.platform, self.message.place
        if not place.direct:
            return EndUser(agent_id, "chat", f"{self.connection.pk} {place.chat}", channel)
        if self.member:
            return EndUser(agent_id, "member", str(self.member.pk), channel)
        return EndUser(agent_id, "sender", str(self.sender.pk), channel)


def find_route(connection: Connection, message: Incoming) -> Route | str:
    """The route, or why the message has none. A disabled rule counts as no rule."""
    chats = [message.place.chat] if message.needs_own_rule else [message.place.chat, ""]
    rules = connection.rules.filter(enabled=True, chat__in=chats).select_related("agent")
    rule = rules.order_by("-chat").first() if connection.enabled else None
    if rule is None:
        return "no_rule"
    threads = Thread.objects.filter(lane=lane_of(connection.pk, message.place), current=True)
    thread = threads.filter(conversation__agent=rule.agent).select_related("conversation").first()
    if not message.addressed and not (thread and message.sender in thread.callers):
        return "not_addressed"
    fresh = connection.senders.filter(external_id=message.sender, checked_at__gt=timezone.now() - FACTS_LIFETIME)
    route = Route(connection, message, rule, thread, fresh.first())
    if route.sender:
        _judge(route, route.sender)
    return route


def learn_sender(route: Route, facts: SenderFacts) -> None:
    email = "" if is_lookalike(facts.verified_email) else facts.verified_email.lower()[:254]
    known = {"name": facts.name[:200], "standing": facts.standing, "verified_email": email}
    route.sender, _ = route.connection.senders.update_or_create(
        external_id=route.message.sender, defaults={**known, "checked_at": timezone.now()}
    )
    _judge(route, route.sender)


def _judge(route: Route, sender: Sender) -> None:
    agent = route.rule.agent
    approval = sender.approvals.filter(agent=agent).first()
    accounts = Q(pk=approval.member_id if approval else None) | Q(email=sender.verified_email or None)
    members = list(agent.members.filter(accounts))
    state = approval.state if approval else None
    if sender.standing == "deactivated" or state == Approval.State.BLOCKED or not all(each.enabled for each in members):
        route.verdict = "blocked"
        return
    route.member = next((each for each in members if still_admitted(each.admitted_by, agent.settings)), None)
    # A bot gets this far only where the connection's settings let bots in.
    in_workspace = route.rule.senders == "members" and sender.standing in ("member", "bot")
    if route.rule.senders == "anyone" or in_workspace or route.member or state == Approval.State.APPROVED:
        route.verdict = "allowed"
    else:
        route.verdict = "unapproved" if route.rule.senders == "approved" else "outsider"
