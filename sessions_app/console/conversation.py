"""The page of one conversation."""

import json
from typing import Any

from django.contrib import messages
from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, render_page
from agents.console.records_lists import page_of
from agents.models import Usage
from agents.people.access import Actor
from sessions_app.attachments.links import get_attachment
from sessions_app.attachments.serving import download
from sessions_app.console.channels import channels
from sessions_app.console.fixes import Fixes
from sessions_app.console.listing import summary_of
from sessions_app.console.transcript import described, exchanges_in, readable
from sessions_app.conversations import cancel_turn
from sessions_app.events import OUTSIDE_TURNS
from sessions_app.feedback import ratings_in
from sessions_app.handoff.actions import may_take_over
from sessions_app.models import Conversation
from sessions_app.reading import Access, get_conversation

TURNS_PER_PAGE = 25
EVENTS_PER_PAGE = 100


def conversation_page(request: HttpRequest, conversation_id: str) -> HttpResponse:
    actor = actor_of(request)
    conversation, access = get_conversation(conversation_id, actor=actor)
    answerable = may_take_over(conversation, actor)
    if "notified" in request.GET and conversation.handoff and answerable:
        return redirect("inbox:conversation", conversation.pk)
    tabs = {"transcript": "Transcript"} | ({"events": "Events", "calls": "Model calls"} if access.for_operator else {})
    tab = request.GET["tab"] if request.GET.get("tab") in tabs else "transcript"
    context = summary_of(conversation) | {"access": access, "tabs": tabs, "tab": tab}
    for each in channels:
        context |= each.detail(conversation, actor)
    context["may_take_over"] = answerable
    context["crumbs"] = [("Conversations", reverse("admin:sessions_app_conversation_changelist"))]
    context["roles"] = actor.roles_on(conversation.agent_id, conversation.agent.owner_id)
    context["totals"] = _calls_of(conversation).aggregate(
        input=Sum("input_tokens", default=0),
        output=Sum("output_tokens", default=0),
        total_cost=Sum("cost"),
        estimates=Count("pk", filter=Q(estimated=True)),
    )
    if access.for_operator and conversation.variables:
        context["variables"] = json.dumps(conversation.variables, indent=2, ensure_ascii=False)
    if tab == "transcript":
        context |= _transcript(request, conversation, access, actor)
    elif tab == "events":
        page = page_of(request, conversation.events.all(), EVENTS_PER_PAGE)
        context |= {"page": page, "events": [described(event) for event in readable(page, access)]}
    else:
        context["page"] = page_of(request, _calls_of(conversation), EVENTS_PER_PAGE)
    return render_page(request, "console/conversations/conversation.html", str(conversation), context)


def _calls_of(conversation: Conversation) -> QuerySet[Usage]:
    # The ledger's index is by agent and time.
    since = Usage.objects.filter(agent_id=conversation.agent_id, created_at__gte=conversation.created_at)
    return since.filter(conversation_id=conversation.pk).order_by("pk")


def _transcript(request: HttpRequest, conversation: Conversation, access: Access, actor: Actor) -> dict[str, Any]:
    begins = Q(data__type__in=["message", "operator_message"]) | Q(data__type="handoff", turn=OUTSIDE_TURNS)
    page = page_of(request, conversation.events.filter(begins).values_list("seq", flat=True), TURNS_PER_PAGE)
    exchanges = exchanges_in(
        readable(conversation.events.filter(Q(turn__in=list(page)) | Q(seq__in=list(page))), access)
    )
    ratings = ratings_in(conversation.pk)
    for exchange in exchanges:
        exchange.rating = ratings.get(exchange.asked["turn"], "")
    if failures := [(each, each.done) for each in exchanges if each.done and each.done["status"] == "failed"]:
        fixes = Fixes(conversation.agent, actor)
        for exchange, done in failures:
            exchange.fixes = fixes.for_turn(done)
    return {"page": page, "exchanges": exchanges}


def attachment(request: HttpRequest, conversation_id: str, attachment_id: str) -> HttpResponse:
    return download(get_attachment(conversation_id, attachment_id, actor=actor_of(request)))


@require_POST
def cancel(request: HttpRequest, conversation_id: str) -> HttpResponse:
    if cancel_turn(conversation_id, actor=actor_of(request)):
        messages.success(request, "The turn is being cancelled.")
    else:
        messages.info(request, "The turn had already ended.")
    return redirect("admin:sessions_app_conversation_change", conversation_id)
