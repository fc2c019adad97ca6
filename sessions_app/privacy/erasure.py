"""Deletes conversations and what points at them, in transactions short enough not to hold up a turn."""

import time
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from agents.models import Member, Notification, OutgoingMail, Usage
from agents.people.access import announce_access_change
from governance.quota import counters
from governance.quota.periods import day_at
from sessions_app.live.hub import hub
from sessions_app.live.signals import Cancel
from sessions_app.models import Conversation
from sessions_app.privacy.export import conversations_with
from sessions_app.turn import store
from sessions_app.turn.leases import lost_call

BATCH = 50
ERASED = "erased"  # in place of the conversation, on usage rows that name their person until the day ends

# For what does not cascade from a conversation's row. Both are sent inside a transaction, with `agent_id`.
conversations_erased = Signal()  # and `conversation_ids`
participant_erased = Signal()  # and `participant`


def erase_conversations_of(agent_id: str, participant: str) -> int:
    """Gives how many conversations went. If it is cut short, calling it again finishes the job."""
    count = erase(agent_id, conversations_with(agent_id, participant).filter(created_at__lte=timezone.now()))
    with transaction.atomic():
        participant_erased.send(None, agent_id=agent_id, participant=participant)
    return count


def erase_leaving_member(member: Member, **signal: Any) -> None:
    erase_conversations_of(member.agent_id, member.participant)


def erase(agent_id: str, conversations: QuerySet[Conversation]) -> int:
    count = 0
    while erased := erase_batch(agent_id, conversations):
        count += erased
        if erased == BATCH:
            give_way()
    if count:
        transaction.on_commit(empty_write_ahead_log, robust=True)
    return count


def give_way() -> None:
    """SQLite has no queue for its write lock: a waiting turn gets it only by trying while it is free."""
    if not connection.in_atomic_block:
        time.sleep(0.05)


@transaction.atomic
def erase_batch(agent_id: str, conversations: QuerySet[Conversation]) -> int:
    # A turn's every write needs its conversation's row, so from this lock on a running turn can store nothing.
    fields = ("participant", "unanswered", "answered_turn", "reserved_tokens")
    batch = list(conversations.order_by("created_at", "pk").select_for_update().only(*fields)[:BATCH])
    if not batch:
        return 0
    ids, participants = [each.pk for each in batch], {each.participant for each in batch}
    for conversation in batch:
        if conversation.unanswered:
            _stop_turn(agent_id, conversation)
    _unlink(Usage.objects.filter(agent_id=agent_id, end_user__in=participants - {""}, conversation_id__in=ids))
    notifications = Notification.objects.filter(agent_id=agent_id, conversation_id__in=ids)
    OutgoingMail.objects.filter(pk__in=notifications.values("email_id")).delete()
    notifications.delete()
    conversations_erased.send(None, agent_id=agent_id, conversation_ids=ids)
    Conversation.objects.filter(pk__in=ids).delete()
    announce_access_change(agent_id=agent_id)  # operators may be watching too
    return len(ids)


def _stop_turn(agent_id: str, conversation: Conversation) -> None:
    transaction.on_commit(partial(hub.announce, Cancel(conversation.pk, conversation.answered_turn)))
    if conversation.reserved_tokens:
        counters.settle(agent_id, spent=_charge_lost_call(conversation.pk), released=conversation.reserved_tokens)


def _charge_lost_call(conversation_id: str) -> int:
    """An estimate, as after a crash. Otherwise erasing just before each reply ends would get around every limit."""
    head = store.lock_head(conversation_id)
    assert head
    return lost_call(store.claim_next_turn(head)).store()


def _unlink(usage: QuerySet[Usage]) -> None:
    """Today's rows still count toward the person's daily limit."""
    today = day_at(timezone.now()).start
    usage.filter(created_at__lt=today).update(end_user="", conversation_id="")
    usage.filter(created_at__gte=today).update(conversation_id=ERASED)


def unlink_past_usage() -> None:
    # Found first and changed after, so that the search does not hold the write lock.
    due = Usage.objects.filter(conversation_id=ERASED, created_at__lt=day_at(timezone.now()).start)
    ids = list(due.values_list("pk", flat=True))
    for start in range(0, len(ids), 1000):
        _unlink(Usage.objects.filter(pk__in=ids[start : start + 1000]))


def empty_write_ahead_log() -> None:
    """SQLite zeroes what is deleted, but earlier copies of those pages stay in its log until that is emptied."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:  # it cannot be done inside a transaction
        return
    with connection.cursor() as cursor:
        [patience] = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout = 250")  # writers wait while this waits for readers
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {patience}")
