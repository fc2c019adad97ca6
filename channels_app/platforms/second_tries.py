"""What operators can do about messages that failed for good, on their way out or in."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.audit import record
from agents.errors import Conflict, NotFound
from agents.models import Role
from agents.people.access import Actor, agents_of
from channels_app.platforms.inbox import inbox
from channels_app.platforms.models import Connection, Delivery
from channels_app.platforms.outbox import outbox

_AFRESH = {"due": 0, "failures": 0, "crashes": 0, "error": ""}
UNDELIVERED = (Delivery.State.FAILED, Delivery.State.UNKNOWN)


def deliveries_of(actor: Actor) -> QuerySet[Delivery]:
    """Their text is for transcript readers only."""
    actor.require_operator()
    return Delivery.objects.filter(agent__in=agents_of(actor, Role.EDITOR)).select_related("connection", "agent")


@transaction.atomic
def resend(delivery_id: int, *, actor: Actor) -> Delivery:
    """Goes on from the first part that is not known to have arrived."""
    delivery = deliveries_of(actor).filter(pk=delivery_id).first()
    if delivery is None:
        raise NotFound("There is no such delivery.")
    undelivered = Delivery.objects.filter(pk=delivery.pk, state__in=UNDELIVERED)
    if not undelivered.update(state=Delivery.State.PENDING, sending="", created_at=timezone.now(), **_AFRESH):
        raise Conflict("Only a failed or unknown delivery can be resent.", code="not_undelivered")
    record(actor, "delivery.resent", str(delivery.pk), agent_id=delivery.agent_id)
    outbox.wake()
    delivery.refresh_from_db()
    return delivery


@transaction.atomic
def retry_inbound(connection: Connection, *, actor: Actor) -> int:
    """Takes in again the messages that failed, such as for want of a scope. Gives how many."""
    actor.require("manage_connections")
    if count := connection.inbound.filter(outcome="failed").update(outcome="", **_AFRESH):
        record(actor, "inbox.retried", connection.name, count=count)
        inbox.wake()
    return count
