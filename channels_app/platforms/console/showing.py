"""What several of the platforms' pages show alike."""

from collections.abc import Iterable
from itertools import count
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.models import Role
from agents.people.access import Actor, agents_of
from channels_app.platforms.connections import health_of
from channels_app.platforms.links import credentials_of, settings_of, webhook_url
from channels_app.platforms.models import Connection, Delivery
from channels_app.platforms.registry import platforms
from sessions_app.reading import conversations_of


def shown_connection(connection: Connection) -> dict[str, Any]:
    return {"connection": connection, "platform": platforms()[connection.platform], "health": health_of(connection)}


def webhook_of(request: HttpRequest, connection: Connection, bot_name: str) -> dict[str, Any] | None:
    """None for a connection that listens. Only for those who manage connections."""
    platform = platforms()[connection.platform]
    if platform.listens(credentials_of(connection), settings_of(connection)):
        return None
    url = request.build_absolute_uri(webhook_url(connection))
    return {
        "url": url,
        "is_https": url.startswith("https:"),
        "manifest": platform.manifest(bot_name, url) if platform.manifest else "",
        "unused": not connection.inbound.exists(),
    }


def shown_deliveries(deliveries: Iterable[Delivery], actor: Actor) -> list[dict[str, Any]]:
    listed = list(deliveries)
    conversations = conversations_of(actor).filter(pk__in=[each.conversation_id for each in listed])
    readable = set(conversations.values_list("pk", flat=True))
    read, edited = (
        set(agents_of(actor, role).values_list("pk", flat=True)) for role in (Role.TRANSCRIPT_READER, Role.EDITOR)
    )
    return [
        {
            "delivery": each,
            "may_read": each.conversation_id in readable or each.agent_id in read,
            "may_resend": each.agent_id in edited,
        }
        for each in listed
    ]


def free_name(wanted: str) -> str:
    stem = wanted.replace("/", " ")[:90].strip()
    names = (stem if number == 1 else f"{stem} {number}" for number in count(1))
    return next(name for name in names if not Connection.objects.filter(name=name).exists())


def saved(request: HttpRequest, message: str, address: str) -> HttpResponse:
    """The form's script goes there by itself: if `fetch` followed a redirect, the message would be used up."""
    messages.success(request, message)
    if "X-Scripted" in request.headers:
        return HttpResponse(status=204, headers={"Location": address})
    return redirect(address)
