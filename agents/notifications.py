"""Tells an agent's owner about what needs a person."""

from django.db.models import QuerySet
from django.utils import timezone

from agents.models import Agent, Notification
from agents.people.access import Actor


def notify_owner(agent_id: str, text: str, *, conversation_id: str = "") -> Notification:
    agent = Agent.objects.get(pk=agent_id)
    return Notification.objects.create(
        recipient_id=agent.owner_id, agent=agent, text=text, conversation_id=conversation_id
    )


def notifications_of(actor: Actor) -> QuerySet[Notification]:
    actor.require_operator()
    return Notification.objects.filter(recipient_id=actor.person_id)


def mark_read(notification_id: int, *, actor: Actor) -> None:
    notifications_of(actor).filter(pk=notification_id, read_at=None).update(read_at=timezone.now())
