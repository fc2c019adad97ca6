"""The Connections pages, for those who manage connections."""

from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.console.records_lists import page_of, row_of
from agents.errors import Conflict, Invalid, NotFound
from agents.people.access import Actor
from channels_app.platforms import connections
from channels_app.platforms.console.forms import SENDERS, ConnectionForm, EditForm
from channels_app.platforms.console.showing import free_name, saved, shown_connection, webhook_of
from channels_app.platforms.models import Connection
from channels_app.platforms.registry import platforms
from channels_app.platforms.rules import rules_of
from channels_app.platforms.second_tries import retry_inbound
from channels_app.platforms.service import KEPT

FAILURES_SHOWN = 10

_OUTCOMES = {
    "admitted": ("Passed to an agent", ""),
    "": ("Waiting", "Stored, and not handled yet."),
    "command": ("Commands", ""),
    "no_rule": ("No rule", "No enabled rule covers the chat."),
    "not_addressed": ("Not addressed", "Said in a group, without mentioning the bot."),
    "unapproved": ("Sender not approved", "Approve them on the agent's Channels tab."),
    "outsider": ("Not a full member", "The rule lets in no guests, and nobody from another organization."),
    "blocked": ("Sender blocked", "Blocked here, or their account is disabled or deactivated."),
    "bot_loop": ("Too many from bots", "Dropped, so that bots cannot answer each other for ever."),
    "agent_disabled": ("Agent stopped", "Start it on its page."),
    "unusable_files": ("Only unreadable files", "The sender was told why."),
    "failed": ("Failed", "Kept, so that they can be tried again."),
}


def _crumbs() -> list[tuple[str, str]]:
    return [("Connections", reverse("platforms:connections"))]


def _address(connection: Connection) -> str:
    return reverse("platforms:connection", args=[connection.pk])


def connection_list(request: HttpRequest) -> HttpResponse:
    listed = connections.connections_of(actor_of(request)).annotate(rule_count=Count("rules")).order_by("name")
    page = page_of(request, listed)
    context = {"page": page, "rows": [shown_connection(each) for each in page], "platforms": platforms().values()}
    return render_page(request, "console/platforms/connections.html", "Connections", context)


def add_connection(request: HttpRequest, name: str) -> HttpResponse:
    actor = actor_of(request)
    actor.require("manage_connections")
    if (platform := platforms().get(name)) is None:
        raise NotFound("There is no such platform.")
    form = ConnectionForm(request.POST or None, platform, {"name": free_name(platform.label)})
    if form.is_valid():
        with refusals_shown_on(form):
            connection = connections.create_connection(form.wanted(), actor=actor)
            return saved(request, f"{connection.name} passed its test, and is added.", _address(connection))
    context = {"form": form, "manifest": platform.manifest and platform.manifest("Retinue", ""), "crumbs": _crumbs()}
    return render_page(request, "console/platforms/add.html", f"Add {platform.label}", context)


def connection_page(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    manageable = connections.connections_of(actor)
    connection = row_of(manageable, pk)
    form = EditForm(request.POST or None, connection)
    if form.is_valid():
        with refusals_shown_on(form):
            # A row of its own, since a refused change must not show on the page as if it were stored.
            changed = connections.update_connection(row_of(manageable, pk), form.changes(), actor=actor)
            return saved(request, f"Saved {changed.name}.", _address(changed))
    visible = list(rules_of(actor).filter(connection=connection))
    rule_count = connection.rules.count()
    context = shown_connection(connection) | {
        "form": form,
        "crumbs": _crumbs(),
        "webhook": webhook_of(request, connection, connection.identity.get("name") or connection.name),
        "rules": [(rule, SENDERS[rule.senders]) for rule in visible],
        "rule_count": rule_count,
        "hidden_rules": rule_count - len(visible),
        "outcomes": _outcomes(connection),
        "kept_days": KEPT.days,
        "failures": connection.inbound.filter(outcome="failed")[:FAILURES_SHOWN],
    }
    return render_page(request, "console/platforms/connection.html", connection.name, context)


def _outcomes(connection: Connection) -> list[dict[str, object]]:
    counted = connection.inbound.values("outcome").annotate(count=Count("pk"), last=Max("created_at"))
    shown = []
    for row in counted.order_by("-count", "outcome"):
        label, hint = _OUTCOMES.get(row["outcome"], (f"Refused: {row['outcome'].replace('_', ' ')}", ""))
        shown.append({**row, "label": label, "hint": hint})
    return shown


@require_POST
def act_on_connection(request: HttpRequest, pk: int, action: str) -> HttpResponse:
    actor = actor_of(request)
    connection = row_of(connections.connections_of(actor), pk)
    try:
        messages.success(request, _act(connection, action, actor))
    except (Invalid, Conflict) as refusal:
        messages.error(request, " ".join(refusal.fields.values()) or refusal.message)
    return redirect(_address(connection) if connection.pk else "platforms:connections")


def _act(connection: Connection, action: str, actor: Actor) -> str:
    match action:
        case "test":
            connections.check_connection(connection, actor=actor)
            return f"{connection.name} passed its test."
        case "enable" | "disable":
            connections.update_connection(connection, {"enabled": action == "enable"}, actor=actor)
            return f"{connection.name} is {action}d."
        case "retry":
            return f"Messages that are being tried again: {retry_inbound(connection, actor=actor):,}."
        case "delete":
            connections.delete_connection(connection, actor=actor)
            return f"{connection.name} is deleted."
    raise NotFound("A connection has no such action.")
