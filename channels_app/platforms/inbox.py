"""The first step of every platform message: it is stored, once, before the platform is told so."""

from typing import Any

import msgspec
from django.utils import timezone

from agents.parsing import UNSTORABLE
from agents.process import sql
from agents.process.queue import Queue
from channels_app.platforms.adapter import Acknowledgement
from channels_app.platforms.intake import take_in
from channels_app.platforms.links import lane_of, note_error
from channels_app.platforms.models import Inbound, RoutingRule, Sender

inbox = Queue(Inbound, take_in, at_once=16)


def store(connection_id: int, received: Acknowledgement) -> None:
    """Call it inside a transaction."""
    if received.changed_senders:
        Sender.objects.filter(connection_id=connection_id, external_id__in=received.changed_senders).update(
            checked_at=None
        )
    for old, new in received.moved_chats.items():
        if RoutingRule.objects.filter(connection_id=connection_id, chat=old).exists():
            note_error(connection_id, f"The chat {old} now has the id {new}. Change its routing rule to that.")
    if not received.messages:
        return
    now = sql.timestamp(timezone.now())
    sql.insert(
        Inbound._meta.db_table,
        "connection_id, lane, key, message, created_at, due, held, epoch, crashes, failures, outcome, error",
        [
            (
                *(connection_id, lane_of(connection_id, message.place), f"{message.place.chat} {message.id}"[:400]),
                *(sql.json(_storable(msgspec.to_builtins(message))), now, 0, False, 0, 0, 0, "", ""),
            )
            for message in received.messages
        ],
        unless_there=True,
    )
    inbox.wake()


def _storable(value: Any) -> Any:
    """A message that the database refused would never be acknowledged, and would hold up all behind it."""
    if isinstance(value, dict):
        return {key: _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value
