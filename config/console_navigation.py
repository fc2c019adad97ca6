"""The console's sidebar, which shows each operator only the pages that they may use."""

from typing import Any

from django.http import HttpRequest

from agents.console.base import actor_of
from agents.models import Role
from agents.notifications import notifications_of
from agents.people.access import agents_of
from channels_app.platforms.models import IS_UNDELIVERED
from channels_app.platforms.second_tries import deliveries_of
from sessions_app.handoff.inbox import has_inbox, needing_someone

_AGENTS = "/admin/agents/agent/"


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    if not (request.user.is_active and request.user.is_staff):
        return []
    actor = actor_of(request)
    here = _AGENTS if request.path == "/admin/" else request.path
    reads = actor.is_administrator or agents_of(actor).exists()  # with any role, at least their own chats
    manages_providers = actor.may("manage_providers")
    manages_connections, deliveries = actor.may("manage_connections"), deliveries_of(actor)
    sends, undelivered = manages_connections or deliveries.exists(), deliveries.filter(IS_UNDELIVERED).count()
    unread = notifications_of(actor).filter(read_at=None).count()

    def item(title: str, icon: str, link: str, *, shown: bool = True, badge: int = 0) -> list[dict[str, Any]]:
        entry = {"title": title, "icon": icon, "link": link, "active": here.startswith(link), "badge": badge}
        return [entry] if shown else []

    groups = {
        "": item("Agents", "smart_toy", _AGENTS)
        + item("Inbox", "inbox", "/admin/inbox/", shown=has_inbox(actor), badge=needing_someone(actor))
        + item("Conversations", "forum", "/admin/sessions_app/conversation/", shown=reads)
        + item(
            "Automations",
            "bolt",
            "/admin/automations/",
            shown=actor.is_administrator or agents_of(actor, Role.EDITOR).exists(),
        )
        + item("Notifications", "notifications", "/admin/agents/notification/", badge=unread),
        "Chat platforms": item("Connections", "cable", "/admin/connections/", shown=manages_connections)
        + item("Deliveries", "outbox", "/admin/deliveries/", shown=sends, badge=undelivered),
        "Models": item("Providers", "cloud", "/admin/agents/provider/", shown=manages_providers)
        + item("Default models", "tune", "/admin/agents/deployment/", shown=manages_providers),
        "Organization": item("Operators", "group", "/admin/agents/person/", shown=actor.is_administrator)
        + item("AI transparency", "info", "/admin/governance/transparencysettings/", shown=actor.is_administrator)
        + item("Groups", "groups", "/admin/groups/", shown=actor.may("manage_groups"))
        + item("Sign-in", "login", "/admin/sign-in/", shown=actor.is_administrator)
        + item("Your two-factor", "phonelink_lock", "/admin/two-factor/")
        + item("API tokens", "key", "/admin/agents/apitoken/")
        + item("Changes", "history", "/admin/agents/change/")
        + item("API docs", "code", "/api/docs"),
    }
    return [{"title": title, "items": items} for title, items in groups.items()]
