"""Operators taking a conversation over, answering in it and handing it back."""

from datetime import timedelta
from hashlib import sha256
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils import timezone
from msgspec import Meta

from agents.audit import record
from agents.errors import Conflict, Forbidden, Invalid
from agents.models import Person, Role
from agents.parsing import Input, parse
from agents.people.access import Actor, Asker, announce_access_change
from agents.process import sql
from sessions_app.admission import MAX_MESSAGE_CHARACTERS
from sessions_app.conversations import require_writer
from sessions_app.events import Entry, HandoffChanged, Logged, OperatorMessage
from sessions_app.handoff.inbox import call_owner, case_of
from sessions_app.handoff.settings import HANDOFF
from sessions_app.live.hub import hub
from sessions_app.live.signals import Cancel
from sessions_app.models import AGENT_IS_SILENT, IN_INBOX, Conversation, Event, Handoff
from sessions_app.reading import access_to, as_logged, no_such_conversation
from sessions_app.turn.store import Head, append_outside_turns, lock_head

ONE_SHOT_CHANNELS = ("openai", "automation")
MISSED_DAYS = 7  # how long a missed handoff stays in the inbox


class NewReply(Input):
    text: Annotated[str, Meta(max_length=MAX_MESSAGE_CHARACTERS)]

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise Invalid.field("text", "Must not be empty.")


class Contact(Input):
    email: Annotated[str, Meta(max_length=254)]

    def __post_init__(self) -> None:
        self.email = self.email.strip()
        try:
            validate_email(self.email)
        except ValidationError:
            raise Invalid.field("email", "This is not an email address.") from None


def may_take_over(conversation: Conversation, actor: Actor) -> bool:
    roles = actor.roles_on(conversation.agent_id, conversation.agent.owner_id)
    return Role.INBOX in roles and conversation.channel not in ONE_SHOT_CHANNELS


@transaction.atomic
def take_over(conversation_id: str, *, actor: Actor) -> None:
    _take(_lock_for_inbox(conversation_id, actor), actor)


@transaction.atomic
def reply_as_operator(conversation_id: str, data: Any, *, actor: Actor, key: str = "") -> Logged:
    """Also takes the conversation over. A repeat with the same `key` does nothing."""
    head = _lock_for_inbox(conversation_id, actor)
    text = parse(data, NewReply).text
    # An end user's key is printable, so the tab keeps the two kinds apart.
    stored_key = "\t" + sha256(f"{actor.participant} {key!a}".encode()).hexdigest() if key else None
    if key and (earlier := Event.objects.filter(conversation_id=head.id, idempotency_key=stored_key).first()):
        if earlier.data["text"] != text:
            raise Conflict("This Idempotency-Key was used for another message.", code="idempotency_key_reused")
        return as_logged(earlier)
    _take(head, actor)
    name = Person.objects.get(pk=actor.person_id).display_name
    now = sql.timestamp(timezone.now())
    return append_outside_turns(head, [OperatorMessage(text, name, actor.email)], key=stored_key, updated_at=now)[0]


@transaction.atomic
def hand_back(conversation_id: str, *, actor: Actor) -> None:
    """Also takes a missed handoff out of the inbox."""
    head = _lock_for_inbox(conversation_id, actor)
    if head.handoff:
        _move(head, HandoffChanged("returned", operator=actor.email), "")
        record(actor, "handoff.returned", head.id, agent_id=head.agent_id)
        announce_access_change(agent_id=head.agent_id)  # the inbox role reads it no longer


@transaction.atomic
def leave_contact(conversation_id: str, data: Any, *, actor: Asker) -> None:
    head = _lock(conversation_id)
    require_writer(access_to(actor, head.parties))
    email = parse(data, Contact).email
    if head.handoff != Handoff.MISSED:
        raise Conflict("An address can be left once, after nobody came.", code="no_missed_handoff")
    _move(head, HandoffChanged("contact_left", email=email), Handoff.CONTACT_LEFT)
    call_owner(head.agent_id, head.id, "Someone whom nobody answered has left an email address.")


def end_long_waits() -> None:
    """Where nobody came in time, the agent resumes."""
    now = timezone.now()
    stale = {"handoff": Handoff.MISSED, "handoff_since__lt": now - timedelta(days=MISSED_DAYS)}
    Conversation.objects.filter(IN_INBOX, **stale).update(handoff="", handoff_since=None)
    waiting = Conversation.objects.filter(IN_INBOX, handoff=Handoff.WAITING).order_by()
    for conversation_id, since, settings in waiting.values_list("id", "handoff_since", "agent__settings"):
        if since and since + timedelta(seconds=HANDOFF.read(settings).wait_seconds) <= now:
            with transaction.atomic():
                head = lock_head(conversation_id)
                if head and waiting.filter(pk=conversation_id, handoff_since=since).exists():
                    _move(head, HandoffChanged("missed"), Handoff.MISSED)


def _lock(conversation_id: str) -> Head:
    head = lock_head(conversation_id) if conversation_id.isalnum() else None
    if head is None:
        raise no_such_conversation()
    return head


def _lock_for_inbox(conversation_id: str, actor: Actor) -> Head:
    actor.require_operator()
    head = _lock(conversation_id)
    access_to(actor, head.parties)
    if Role.INBOX not in actor.roles_on(head.agent_id, head.owner_id):
        raise Forbidden("This needs the inbox role on the agent.")
    return head


def _take(head: Head, actor: Actor) -> None:
    if head.channel in ONE_SHOT_CHANNELS:
        raise Conflict("This caller keeps no conversation open, so a reply could not reach them.", code="no_handoff")
    if head.handoff == Handoff.TAKEN and case_of(head.id).operator == actor.email:
        return
    # A silent agent's turn only checks the message, and stopping that would hide the message from it for good.
    stop = {"cancel_requested": True} if head.unanswered and head.handoff not in AGENT_IS_SILENT else {}
    _move(head, HandoffChanged("taken", operator=actor.email), Handoff.TAKEN, **stop)
    record(actor, "handoff.taken", head.id, agent_id=head.agent_id)
    if stop:
        transaction.on_commit(lambda: hub.announce(Cancel(head.id, head.answered_turn)))


def _move(head: Head, entry: Entry, state: str, **columns: Any) -> None:
    since = sql.timestamp(timezone.now()) if state else None
    append_outside_turns(head, [entry], handoff=str(state), handoff_since=since, **columns)
