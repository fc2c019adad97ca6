"""The console's inbox. Its script asks `news` for what has changed, and posts to the views below that."""

from hashlib import sha256
from typing import Annotated, Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_GET, require_POST
from msgspec import Meta, Struct

from agents.console.base import actor_of, console_view, render_page
from agents.errors import Forbidden, NotFound
from agents.parsing import parse
from agents.people.access import Actor
from sessions_app.console.listing import summary_of
from sessions_app.console.transcript import readable
from sessions_app.handoff import actions
from sessions_app.handoff.inbox import case_in, case_of, has_inbox, inbox_of, needing_someone, with_cases
from sessions_app.models import Handoff
from sessions_app.reading import get_conversation

ROWS_PER_GROUP = 50
LINES_AT_ONCE = 200
_GROUPS = (Handoff.WAITING, Handoff.TAKEN, Handoff.CONTACT_LEFT, Handoff.MISSED)
_LINES = Q(data__type__in=["message", "operator_message", "handoff", "guardrail", "done"])


class Seen(Struct):
    """What the page already shows."""

    stamp: str = ""  # of the list
    open: str = ""  # a conversation's id
    seq: Annotated[int, Meta(ge=-1, lt=2**31)] = -1


def _answerer(request: HttpRequest) -> Actor:
    actor = actor_of(request)
    if not has_inbox(actor):
        raise Forbidden("This needs the inbox role on an agent. Ask the agent's owner.")
    return actor


def _list_news(actor: Actor, seen: Seen) -> dict[str, Any]:
    states = list(inbox_of(actor).values_list("handoff", "id", "last_seq"))
    stamp = sha256(repr(states).encode()).hexdigest()
    if stamp == seen.stamp:
        return {}
    groups = []
    for state in _GROUPS:
        if total := sum(row[0] == state for row in states):
            rows = with_cases(inbox_of(actor).filter(handoff=state).select_related("agent", "started_by"))
            shown = (rows.reverse() if state == Handoff.MISSED else rows)[:ROWS_PER_GROUP]
            cases = [summary_of(row) | {"case": case_in(row.events.all())} for row in shown]
            groups.append({"state": state, "total": total, "rows": cases, "more": total - len(cases)})
    listed = render_to_string("console/inbox/list.html", {"groups": groups, "open": seen.open, "me": actor.email})
    return {"stamp": stamp, "list": listed, "count": needing_someone(actor)}


def _conversation_news(actor: Actor, seen: Seen) -> dict[str, Any]:
    try:
        conversation, access = get_conversation(seen.open, actor=actor)
    except NotFound:
        return {"gone": True}
    if conversation.last_seq == seen.seq:
        return {}
    fresh = conversation.events.filter(_LINES, seq__gt=seen.seq, seq__lte=conversation.last_seq)
    newest = list(fresh.reverse()[: LINES_AT_ONCE + 1])
    context = summary_of(conversation) | {
        "case": case_of(conversation.pk),
        "me": actor.email,
        "may_take_over": actions.may_take_over(conversation, actor),
        "lines": readable(reversed(newest[:LINES_AT_ONCE]), access),
        "skipped": len(newest) > LINES_AT_ONCE,
    }
    parts = {part: render_to_string(f"console/inbox/{part}.html", context) for part in ("head", "lines")}
    return parts | {"seq": conversation.last_seq}


def _news(actor: Actor, seen: Seen) -> dict[str, Any]:
    return _list_news(actor, seen) | (_conversation_news(actor, seen) if seen.open else {})


@require_GET
def inbox_page(request: HttpRequest, conversation_id: str = "") -> HttpResponse:
    actor = _answerer(request)
    context = {"news": _news(actor, Seen(open=conversation_id)), "open": conversation_id}
    return render_page(request, "console/inbox/inbox.html", "Inbox", context)


@require_GET
def news(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_news(_answerer(request), parse(request.GET.dict(), Seen, strict=False)))


@require_POST
def take_over(request: HttpRequest, conversation_id: str) -> HttpResponse:
    actions.take_over(conversation_id, actor=actor_of(request))
    if request.headers.get("Accept") == "application/json":
        return JsonResponse({})
    return redirect("inbox:conversation", conversation_id)


@require_POST
def reply(request: HttpRequest, conversation_id: str) -> HttpResponse:
    text, key = request.POST.get("text", ""), request.POST.get("key", "")
    actions.reply_as_operator(conversation_id, {"text": text}, actor=actor_of(request), key=key)
    return JsonResponse({})


@require_POST
def hand_back(request: HttpRequest, conversation_id: str) -> HttpResponse:
    actions.hand_back(conversation_id, actor=actor_of(request))
    return JsonResponse({})


app_name = "inbox"
urlpatterns = [
    path("", console_view(inbox_page), name="list"),
    path("news/", console_view(news), name="news"),
    path("<slug:conversation_id>/", console_view(inbox_page), name="conversation"),
    path("<slug:conversation_id>/take-over/", console_view(take_over), name="take_over"),
    path("<slug:conversation_id>/reply/", console_view(reply), name="reply"),
    path("<slug:conversation_id>/hand-back/", console_view(hand_back), name="hand_back"),
]
