"""Who a browser is to each agent. A member is never logged in to Django, and so cannot reach the console."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.signals import user_logged_out
from django.db import transaction
from django.dispatch import receiver
from django.http import HttpRequest
from django.middleware.csrf import rotate_token
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from agents.errors import Unauthenticated
from agents.members.admission import still_admitted
from agents.models import Agent, Member, Ticket
from agents.people.access import EndUser, announce_access_change
from agents.process import sql
from agents.sign_in import tickets

SESSION_ENTRY = "members"


@dataclass(frozen=True, slots=True)
class MemberSignIn:
    agent_id: str
    member_id: int
    credentials: str  # a digest of the email and the password's hash
    ticket: str  # withdrawn at sign-out, which an open socket could not otherwise notice


def credentials_digest(email: str, password_hash: str) -> str:
    return salted_hmac("retinue.credentials", f"{email} {password_hash}", algorithm="sha256").hexdigest()


def member_in_session(session_data: Mapping[str, Any], agent_id: str) -> MemberSignIn | None:
    """What the session claims, without a query. `current_member` says whether it still holds."""
    entry = session_data.get(SESSION_ENTRY, {}).get(agent_id)
    return MemberSignIn(agent_id, *entry) if entry else None


def current_member(sign_in: MemberSignIn, agent_settings: Mapping[str, Any]) -> EndUser:
    row = sql.one(
        "SELECT email, password, admitted_by,"
        " EXISTS (SELECT 1 FROM agents_ticket WHERE digest = %s AND expires_at > %s)"
        " FROM agents_member WHERE id = %s AND agent_id = %s AND enabled",
        sign_in.ticket,
        sql.timestamp(timezone.now()),
        sign_in.member_id,
        sign_in.agent_id,
    )
    if not (row and still_admitted(row[2], dict(agent_settings))):  # signing in again would not help
        raise Unauthenticated("You no longer have access to this agent.", code="access_ended")
    if not (row[3] and constant_time_compare(sign_in.credentials, credentials_digest(row[0], row[1]))):
        raise Unauthenticated("You are signed out.")
    return EndUser(sign_in.agent_id, "member", str(sign_in.member_id))


def may_sign_in(member: Member, agent: Agent) -> bool:
    return member.enabled and still_admitted(member.admitted_by, agent.settings)


@transaction.atomic
def sign_member_in(request: HttpRequest, member: Member, method: str) -> None:
    sign_member_out(request, member.agent_id)
    _, ticket = tickets.issue("session", timedelta(seconds=settings.SESSION_COOKIE_AGE), holder=member.participant)
    Member.objects.filter(pk=member.pk).update(last_sign_in_method=method, last_signed_in_at=timezone.now())
    request.session.cycle_key()
    rotate_token(request)
    entry = [member.pk, credentials_digest(member.email, member.password), ticket.digest]
    request.session[SESSION_ENTRY] = request.session.get(SESSION_ENTRY, {}) | {member.agent_id: entry}


def sign_member_out(request: HttpRequest, agent_id: str) -> None:
    entries = dict(request.session.get(SESSION_ENTRY, {}))
    if sign_in := member_in_session({SESSION_ENTRY: entries}, agent_id):
        Ticket.objects.filter(digest=sign_in.ticket).delete()
        del entries[agent_id]
        request.session[SESSION_ENTRY] = entries
        announce_access_change(participant=f"member:{sign_in.member_id}")


@receiver(user_logged_out)
def _session_is_ending(request: HttpRequest, **signal: Any) -> None:
    """An operator's sign-out ends the whole session, with the members in it."""
    for agent_id in list(request.session.get(SESSION_ENTRY, {})):
        sign_member_out(request, agent_id)
