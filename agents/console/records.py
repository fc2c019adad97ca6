"""The change log and notifications."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.views.decorators.http import require_POST

from agents.audit import changes_of
from agents.console.base import actor_of, render_page
from agents.console.records_lists import Filters, PagesAdmin, page_of, row_of
from agents.models import Change, Notification
from agents.notifications import mark_read, notifications_of
from agents.people.access import agents_of

VIA_LABELS = {"console": "Console", "api": "API", "command": "Command"}


def _in_words(name: str) -> str:
    return name.replace(".", " ").replace("_", " ").capitalize()


class ChangeFilters(Filters):
    def __init__(self, data: Any, changes: QuerySet[Change]) -> None:
        super().__init__(data)
        self.fields["q"].widget.attrs["placeholder"] = "What was changed"

        def seen(column: str) -> list[str]:
            return [value for value in changes.order_by(column).values_list(column, flat=True).distinct() if value]

        self.offer("author", "Who", ((author, author) for author in seen("author")))
        self.offer("via", "Through", VIA_LABELS.items())
        self.offer("action", "Action", ((action, _in_words(action)) for action in seen("action")))
        self.offer("agent_id", "Agent", ((agent_id, agent_id) for agent_id in seen("agent_id")))

    def narrow(self, rows: QuerySet[Any], name: str, value: str) -> QuerySet[Any]:
        if name == "q":
            return rows.filter(Q(subject__icontains=value) | Q(action__icontains=value))
        return super().narrow(rows, name, value)


def _details(change: Change) -> list[tuple[str, str]]:
    def text(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return (", ".join(map(str, value)) or "none") if isinstance(value, list) else str(value)

    shown = {name: value for name, value in change.detail.items() if value not in (None, "", change.subject)}
    return [(_in_words(name), text(value)) for name, value in shown.items()]


def change_log(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    filters = ChangeFilters(request.GET, changes_of(actor))
    page = page_of(request, filters.apply(changes_of(actor)))
    openable = set(agents_of(actor).filter(pk__in={change.agent_id for change in page}).values_list("pk", flat=True))
    rows = [
        {
            "change": change,
            "action": _in_words(change.action),
            "via": VIA_LABELS.get(change.via, change.via),
            "details": _details(change),
            "agent_opens": change.agent_id in openable,
        }
        for change in page
    ]
    context = {"filters": filters, "page": page, "rows": rows, "sees_all": actor.is_administrator}
    return render_page(request, "console/records/changes.html", "Changes", context)


def notification_list(request: HttpRequest) -> HttpResponse:
    notifications = notifications_of(actor_of(request))
    context = {
        "page": page_of(request, notifications.select_related("agent")),
        "unread": notifications.filter(read_at=None).count(),
        "newest": notifications.first(),
    }
    return render_page(request, "console/records/notifications.html", "Notifications", context)


@require_POST
def read_notification(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    mark_read(row_of(notifications_of(actor), pk).pk, actor=actor)
    return redirect("admin:agents_notification_changelist")


@require_POST
def read_notifications_up_to(request: HttpRequest, pk: int) -> HttpResponse:
    """One that came after the page was drawn stays unread."""
    actor = actor_of(request)
    for unread in notifications_of(actor).filter(read_at=None, pk__lte=pk).values_list("pk", flat=True):
        mark_read(unread, actor=actor)
    return redirect("admin:agents_notification_changelist")


@admin.register(Change)
class ChangeAdmin(PagesAdmin):
    def routes(self) -> list[URLPattern]:
        return [self.route("", change_log, "changelist")]


@admin.register(Notification)
class NotificationAdmin(PagesAdmin):
    def routes(self) -> list[URLPattern]:
        return [
            self.route("", notification_list, "changelist"),
            self.route("<int:pk>/read/", read_notification, "read"),
            self.route("<int:pk>/read-up-to/", read_notifications_up_to, "read_up_to"),
        ]
