"""The commands that a sender can type. Each runs in a transaction, and gives the words to answer with."""

import hashlib
import re
import secrets
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.utils import timezone

from agents.audit import record
from agents.errors import Refusal
from agents.members.actions import require_credential_power
from agents.models import Member
from agents.people.access import Actor
from agents.process.rate_limits import take
from channels_app.platforms.models import Approval, LinkCode, Thread
from channels_app.platforms.registry import platforms
from channels_app.platforms.routing import Route
from sessions_app.handoff.actions import leave_contact

CODE_LIFETIME = timedelta(hours=24)
COMMAND_NAMES = ("new", "reset", "link", "email")
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike
_COMMAND = re.compile(r"[/!](?:(?P<bare>new|reset)|(?P<name>link|email) +(?P<argument>\S.{0,300}))", re.IGNORECASE)


def command_in(route: Route) -> Callable[[], str] | None:
    typed = _COMMAND.fullmatch(route.message.text.strip())
    if typed is None or route.message.from_bot or route.verdict == "blocked":
        return None
    name = (typed["name"] or "new").lower()
    if name == "link":
        return partial(_link, route, typed["argument"])
    if route.verdict != "allowed":
        return None
    return partial(_start_afresh, route) if name == "new" else partial(_leave_email, route, typed["argument"])


def how_to_leave_an_email(platform: str) -> str:
    return f"To be answered by email, send `{platforms()[platform].command_prefix}email` and your address."


def _start_afresh(route: Route) -> str:
    Thread.objects.filter(lane=route.lane, current=True).update(current=False)
    return "Starting afresh. Your next message begins a new conversation."


def _leave_email(route: Route, typed: str) -> str:
    address = re.sub(r"^\[(.*)\]\(mailto:.*\)$", r"\1", typed.strip())  # platforms turn an address into a link
    try:
        with transaction.atomic():
            leave_contact(route.thread.pk if route.thread else "", {"email": address}, actor=route.asker)
    except Refusal as refusal:
        return " ".join(refusal.fields.values()) or refusal.message
    return "Thank you. A person will write to you there."


def looks_like_link_code(text: str) -> bool:
    return bool(re.fullmatch(rf"[{_CODE_LETTERS}]{{4}}(-[{_CODE_LETTERS}]{{4}}){{2}}", text.upper()))


def _digest(code: str) -> str:
    return hashlib.sha256(re.sub(r"[^A-Z0-9]", "", code.upper()).encode()).hexdigest()


@transaction.atomic
def create_link_code(member: Member, *, actor: Actor) -> str:
    """Whoever sends it to the agent's bot is this member from then on. It replaces an earlier one."""
    require_credential_power(member, actor)
    code = "-".join("".join(secrets.choice(_CODE_LETTERS) for _ in range(4)) for _ in range(3))
    LinkCode.objects.filter(member=member).delete()
    LinkCode.objects.create(digest=_digest(code), member=member, expires_at=timezone.now() + CODE_LIFETIME)
    record(actor, "link_code.created", member.email, agent_id=member.agent_id)
    return code


def _link(route: Route, code: str) -> str:
    try:
        take(f"link {route.connection.pk} {route.message.sender}", limit=10, seconds=3600)
    except Refusal as refusal:
        return refusal.message
    codes = LinkCode.objects.filter(digest=_digest(code), member__agent=route.rule.agent, expires_at__gt=timezone.now())
    member_id = codes.values_list("member_id", flat=True).first()
    if member_id is None or not codes.delete()[0]:
        return "That code is wrong, used or out of date."
    if not route.message.place.direct:
        return (
            "Others can read that code here, so it is no longer valid. Ask for a new one, and send it to me directly."
        )
    linked = {"member_id": member_id, "state": Approval.State.LINKED}
    Approval.objects.update_or_create(agent=route.rule.agent, sender=route.sender, defaults=linked)
    return "Your account is linked."
