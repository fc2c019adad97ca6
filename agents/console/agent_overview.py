"""The Overview and Channels tabs, which change nothing."""

from datetime import datetime, time, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.db.models import Count, F, Q, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from agents.audit import changes_of
from agents.console.agent_versions import part_name
from agents.console.panels import Panel
from agents.console.profile_forms import PROFILE_WORDS
from agents.models import Agent, Change, Provider, Role
from agents.providers.profiles import PROFILE_NAMES, Profiles, choose_profile, default_profiles

_CHART_DAYS = 7
_RECENT_CHANGES = 6
_CHANGE_WORDS = {
    "agent.created": "Created",
    "agent.started": "Started",
    "agent.stopped": "Stopped",
    "agent.restored": "Restored an earlier version",
}


class OverviewPanel(Panel):
    title, order, role = "Overview", 10, None
    template = "console/agents/overview.html"

    def context(self) -> dict[str, Any]:
        own, defaults = msgspec.convert(self.document["models"], Profiles), default_profiles()
        chosen = {name: profile for name in PROFILE_NAMES if (profile := choose_profile(name, own, defaults))}
        providers = [profile.provider for profile in chosen.values()]
        shown = {
            "has_model": "primary" in chosen,
            "uses_demo": Provider.objects.filter(kind="demo", name__in=providers).exists(),
        }
        if Role.EDITOR not in self.actor.roles_on(self.agent.id, self.agent.owner_id):
            return shown
        changes = changes_of(self.actor).filter(agent_id=self.agent.id)[:_RECENT_CHANGES]
        return shown | {
            "edits": True,
            "models": [(PROFILE_WORDS[name][0], profile, _source(name, own)) for name, profile in chosen.items()],
            "usage": _recent_usage(self.agent),
            "changes": [(change, _in_words(change)) for change in changes],
        }


def _source(name: str, own: Profiles) -> str:
    if getattr(own, name):
        return ""
    return "From primary" if choose_profile(name, own, Profiles()) else "Default"


def _recent_usage(agent: Agent) -> dict[str, Any]:
    dates = [timezone.localdate() - timedelta(days=back) for back in reversed(range(_CHART_DAYS))]
    ledger = agent.usage.filter(created_at__gte=timezone.make_aware(datetime.combine(dates[0], time.min)))
    rows = ledger.values(date=TruncDate("created_at")).annotate(
        tokens=Sum(F("input_tokens") + F("output_tokens")),
        calls=Count("id"),
        total_cost=Sum("cost"),
        unpriced=Count("id", filter=Q(cost=None)),
        estimates=Count("id", filter=Q(estimated=True)),
    )
    tokens = {row["date"]: row["tokens"] for row in rows}
    costs = [row["total_cost"] for row in rows if row["total_cost"] is not None]
    return {
        "days": [(date, tokens.get(date, 0)) for date in dates],
        "peak": max(tokens.values(), default=0),
        "tokens": sum(tokens.values()),
        "calls": sum(row["calls"] for row in rows),
        "cost": sum(costs) if costs else None,
        "unpriced": sum(row["unpriced"] for row in rows),
        "estimated": any(row["estimates"] for row in rows),
    }


def _in_words(change: Change) -> str:
    if change.action == "agent.updated":
        return f"Changed {', '.join(map(part_name, change.detail['changed']))}"
    if change.action == "roles.set":
        return f"Set the roles of {change.subject}"
    return _CHANGE_WORDS.get(change.action) or change.action.replace(".", " ").replace("_", " ").capitalize()


class AddressesPanel(Panel):
    tab, title, order, role = "channels", "Addresses", 10, None
    template = "console/agents/channels.html"

    def context(self) -> dict[str, Any]:
        return {"origin": settings.PUBLIC_URL or self.request.build_absolute_uri("/").rstrip("/")}
