"""Tells an agent's owner about what needs a person."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.mail import queue_mail
from agents.models import Agent, Notification
from agents.people.access import Actor
from agents.sign_in.hosts import configured_origin


@transaction.atomic
def notify_owner(agent_id: str, text: str, *, conversation_id: str = "", page: str = "") -> Notification:
    """The email links to `page`, a path in the console, as well as to the notifications."""
    agent = Agent.objects.select_related("owner").get(pk=agent_id)
    email = (
        queue_mail(agent.owner.email, f"[Retinue] {text}", _email_body(agent, text, page))
        if agent.owner.is_active
        else None
    )
    return Notification.objects.create(
        recipient=agent.owner, agent=agent, text=text, conversation_id=conversation_id, email=email
    )


def _email_body(agent: Agent, text: str, page: str) -> str:
    console = configured_origin("/admin/")
    link = f"Your notifications: {console}/admin/agents/notification/\n" if console else ""
    if page and console:
        text += f"\n{console}{page}"
    return f"{text}\n\nYou get this email because you own the agent {agent.name}.\n{link}"


def notifications_of(actor: Actor) -> QuerySet[Notification]:
    actor.require_operator()
    return Notification.objects.filter(recipient_id=actor.person_id).select_related("email")


def mark_read(notification_id: int, *, actor: Actor) -> None:
    notifications_of(actor).filter(pk=notification_id, read_at=None).update(read_at=timezone.now())
