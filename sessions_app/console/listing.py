"""The list of conversations."""

from collections.abc import Sequence
from typing import Any, get_args

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse

from agents.console.base import actor_of, render_page
from agents.console.records_lists import Filters, page_of
from agents.people.access import Actor, agents_of
from sessions_app.console.channels import channel_labels, channels
from sessions_app.events import Status
from sessions_app.models import Conversation, Event
from sessions_app.reading import conversations_of

RUNNING = "running"


def summaries_of(conversations: Sequence[Conversation]) -> list[dict[str, Any]]:
    added = {id: more for each in channels for id, more in each.summarize(conversations).items()}
    return [_own_summary(conversation) | added.get(conversation.pk, {}) for conversation in conversations]


def summary_of(conversation: Conversation) -> dict[str, Any]:
    return summaries_of([conversation])[0]


def _own_summary(conversation: Conversation) -> dict[str, Any]:
    status = RUNNING if conversation.unanswered else conversation.status or "new"
    starter = conversation.started_by.email if conversation.started_by else ""
    return {
        "conversation": conversation,
        "status": status,
        "channel": channel_labels().get(conversation.channel, conversation.channel),
        "person": conversation.end_user_id or starter,
    }


def listed_conversations(actor: Actor) -> QuerySet[Conversation]:
    return conversations_of(actor).select_related("agent", "started_by").defer("variables", "agent__description")


class ConversationFilters(Filters):
    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        self.fields["q"].widget.attrs["placeholder"] = "Words, person or id"
        self.offer("agent", "Agent", agents_of(actor).order_by("name").values_list("id", "name"))
        self.offer("status", "Status", ((status, status.capitalize()) for status in (RUNNING, *get_args(Status))))
        self.offer("channel", "Channel", channel_labels().items())
        self.offer("thumbs_down", "Rating", [("True", "Thumbs down")])

    def narrow(self, rows: QuerySet[Any], name: str, value: str) -> QuerySet[Any]:
        if name == "status":
            return rows.filter(unanswered__gt=0) if value == RUNNING else rows.filter(unanswered=0, status=value)
        if name != "q":
            return super().narrow(rows, name, value)
        # Only messages and replies: not every reader may see the other events.
        said = Event.objects.filter(Q(data__type="message") | Q(data__type="done"), conversation=OuterRef("pk"))
        person = Q(end_user_id__icontains=value) | Q(started_by__email__icontains=value)
        return rows.filter(Q(pk=value) | person | Exists(said.filter(data__text__icontains=value)))


def conversation_list(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    filters = ConversationFilters(request.GET, actor)
    page = page_of(request, filters.apply(listed_conversations(actor)).order_by("-created_at", "-pk"))
    context = {"filters": filters, "page": page, "rows": summaries_of(list(page))}
    return render_page(request, "console/conversations/list.html", "Conversations", context)
