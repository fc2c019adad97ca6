"""Puts what is said outside a turn in the outbox, in the transaction that stores it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from channels_app.platforms.adapter import Place
from channels_app.platforms.commands import how_to_leave_an_email
from channels_app.platforms.models import Thread
from channels_app.platforms.outbox import queue_delivery
from channels_app.platforms.registry import platforms
from sessions_app.events import DisclosurePresented, Entry, HandoffChanged, OperatorMessage
from sessions_app.turn.store import Head


def relay(head: Head, entries: Sequence[Entry], **signal: Any) -> None:
    if head.channel in platforms() and (thread := Thread.objects.filter(pk=head.id).first()):
        place = msgspec.convert(thread.place, Place)
        for text in filter(None, (_words(entry, head.channel) for entry in entries)):
            queue_delivery(thread.connection_id, head.agent_id, place, conversation_id=head.id, text=text)


def _words(entry: Entry, platform: str) -> str:
    match entry:
        case DisclosurePresented(text=text):
            return text
        case OperatorMessage(text=text, name=name):
            return f"**{name or 'A person'}:**\n{text}"
        case HandoffChanged(state="missed"):
            return f"Nobody could come in time, so I am back. {how_to_leave_an_email(platform)}"
    return ""
