"""Links that let someone choose their password: invitations and resets."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.timesince import timeuntil

from agents.audit import record
from agents.errors import Conflict, Invalid, NotFound
from agents.mail import queue_mail
from agents.members.actions import hash_password, require_credential_power
from agents.models import Agent, Deployment, Member, Person, Ticket
from agents.parsing import Input, parse
from agents.people.access import Actor, announce_access_change, lock_agent
from agents.process.rate_limits import Rate, take_all
from agents.sign_in import tickets
from agents.sign_in.accounts import Account, account_key, find_account, has_password
from agents.sign_in.members import credentials_digest

Purpose = Literal["invitation", "reset", "forgotten"]

LIFETIMES: dict[Purpose, timedelta] = {
    "invitation": timedelta(days=7),
    "reset": timedelta(hours=24),
    "forgotten": timedelta(hours=1),
}


class LinkInput(Input):
    send_email: bool = True


@dataclass(frozen=True)
class PasswordLink:
    email: str
    purpose: str
    url: str
    expires_at: datetime
    emailed: bool


@transaction.atomic
def create_member_link(member: Member, data: Any, *, origin: str, actor: Actor) -> PasswordLink:
    agent = lock_agent(member.agent)
    require_credential_power(member, actor)
    return _create(agent, member.email, data, origin, actor)


@transaction.atomic
def create_operator_link(person: Person, data: Any, *, origin: str, actor: Actor) -> PasswordLink:
    actor.require_administrator()
    Deployment.lock()
    return _create(None, person.email, data, origin, actor)


def _create(agent: Agent | None, email: str, data: Any, origin: str, actor: Actor) -> PasswordLink:
    wanted, account = parse(data, LinkInput), find_account(agent, email)
    if account is None:
        raise Conflict(f"{email} is not allowed to sign in, so a link would not work.", code="account_disabled")
    _links_of(account).delete()  # which is how a link that went astray is withdrawn
    link = _issue(agent, account, "reset" if has_password(account) else "invitation", origin, mail=wanted.send_email)
    action = f"{'user' if agent else 'operator'}.{link.purpose}_link_created"
    record(actor, action, email, agent_id=agent.id if agent else "", emailed=link.emailed)
    return link


@transaction.atomic
def mail_forgotten_password(agent: Agent | None, email: str, *, origin: str, network: str) -> None:
    """Someone with no password gets nothing: one of their own making would outlast their single sign-on account."""
    take_all(Rate(f"forgotten {account_key(agent, email)}", 3, 3600), Rate(f"forgotten from {network}", 20, 3600))
    account = find_account(agent, email)
    if account and has_password(account):
        _issue(agent, account, "forgotten", origin, mail=True)


def _issue(agent: Agent | None, account: Account, purpose: Purpose, origin: str, *, mail: bool) -> PasswordLink:
    secret, ticket = tickets.issue(
        purpose,
        LIFETIMES[purpose],
        holder=_participant(account),
        email=account.email,
        credentials=credentials_digest(account.email, account.password),
    )
    path = reverse("member_link", args=[agent.slug, secret]) if agent else reverse("operator_link", args=[secret])
    url, place = origin + path, agent.name if agent else "Retinue"
    subject = f"You are invited to {place}" if purpose == "invitation" else f"Reset your password for {place}"
    body = (
        f"Choose a password for {account.email} at {place}:\n\n{url}\n\n"
        f"The link works once, for {timeuntil(ticket.expires_at, ticket.expires_at - LIFETIMES[purpose])}."
        " If you did not expect it, ignore this email, and nothing changes.\n"
    ).replace("\xa0", " ")
    emailed = mail and queue_mail(account.email, subject, body) is not None
    return PasswordLink(account.email, purpose, url, ticket.expires_at, emailed)


def account_of_link(agent: Agent | None, secret: str) -> Account:
    """Uses nothing up, since mail scanners open links too."""
    ticket = tickets.matching(secret, *LIFETIMES).first()
    account = ticket and find_account(agent, ticket.data["email"])
    if not (
        ticket
        and account
        and ticket.holder == _participant(account)
        and ticket.data["credentials"] == credentials_digest(account.email, account.password)
    ):
        raise NotFound("It has been used, has expired, or was replaced by a newer one. Ask for a new link.")
    return account


def set_password_by_link(agent: Agent | None, secret: str, password: str) -> Account:
    if not password:
        raise Invalid.field("password", "This field is required.")
    hashed = hash_password(password)  # slow, so before the lock
    with transaction.atomic():
        Deployment.lock()
        account = account_of_link(agent, secret)
        _links_of(account).delete()
        account.password = hashed
        account.save(update_fields=["password"])
        if isinstance(account, Person):
            record(Actor.of(account, "console"), "operator.password_changed", account.email)
        announce_access_change(participant=_participant(account))
    return account


def _participant(account: Account) -> str:
    return account.participant if isinstance(account, Member) else f"operator:{account.pk}"


def _links_of(account: Account) -> QuerySet[Ticket]:
    return Ticket.objects.filter(holder=_participant(account), purpose__in=LIFETIMES)
