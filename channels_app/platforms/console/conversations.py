"""What the console's conversation pages say of a conversation that is held on a platform."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Count, Q

from agents.people.access import Actor
from channels_app.platforms.console.showing import shown_deliveries
from channels_app.platforms.models import Delivery, Sender, Thread
from channels_app.platforms.registry import platforms
from channels_app.platforms.second_tries import UNDELIVERED
from sessions_app.console.channels import Channels
from sessions_app.models import Conversation

NAMES_IN_A_ROW = 3
PARTICIPANTS_SHOWN = 20


def _names(wanted: set[tuple[int, str]]) -> dict[tuple[int, str], str]:
    """By connection and the platform's id, which stands in for someone who has never written."""
    known = Sender.objects.filter(
        connection__in={connection for connection, _ in wanted}, external_id__in={sender for _, sender in wanted}
    )
    return {key: key[1] for key in wanted} | {(each.connection_id, each.external_id): str(each) for each in known}


def _and_more(names: list[str], total: int) -> str:
    return ", ".join(names) + (f" and {total - len(names):,} more" if total > len(names) else "")


def _place(place: dict[str, Any]) -> str:
    if place["direct"]:
        return "Direct message"
    return f"{'Thread in' if place['thread'] else 'Group'} {place['chat']}"


def _summarize(conversations: Sequence[Conversation]) -> dict[str, dict[str, Any]]:
    held = Thread.objects.filter(pk__in=[each.pk for each in conversations if each.channel in platforms()])
    undelivered = Count("conversation__deliveries", filter=Q(conversation__deliveries__state__in=UNDELIVERED))
    threads = list(held.annotate(undelivered=undelivered))
    callers = {each.pk: [(each.connection_id, id) for id in each.callers[:NAMES_IN_A_ROW]] for each in threads}
    names = _names({key for keys in callers.values() for key in keys})
    return {
        thread.pk: {
            "person": _and_more([names[key] for key in callers[thread.pk]], len(thread.callers)),
            "place": _place(thread.place),
            "undelivered": thread.undelivered,
        }
        for thread in threads
    }


def _detail(conversation: Conversation, actor: Actor) -> dict[str, Any]:
    thread = Thread.objects.select_related("connection").filter(pk=conversation.pk).first()
    if thread is None:
        return {}
    listed = [(thread.connection_id, id) for id in (thread.participants or [])[:PARTICIPANTS_SHOWN]]
    names = _names(set(listed))
    undelivered = Delivery.objects.filter(conversation=conversation, state__in=UNDELIVERED).order_by("id")
    return {
        "thread": thread,
        "participants": _and_more([names[key] for key in listed], len(thread.participants or [])),
        "deliveries": shown_deliveries(undelivered.select_related("connection", "agent"), actor),
        "facts_template": "console/platforms/conversation_facts.html",
        "notice_template": "console/platforms/conversation_notice.html",
    }


PLATFORMS = Channels(lambda: {name: each.label for name, each in platforms().items()}, _summarize, _detail)
