"""The token quota on the console's agent page."""

from typing import Any

from django import forms
from django.db.models import Count, F, Q, Sum
from django.http import HttpResponse
from django.utils import timezone

from agents.console.base import refusals_shown_on
from agents.console.panels import Panel
from agents.patches import Json
from agents.providers.ledger import UNCOUNTED_PURPOSES
from governance.quota import actions
from governance.quota.actions import QuotaStatus
from governance.quota.upkeep import NOTIFY_AT_PERCENT


class QuotaForm(forms.Form):
    limit_tokens = forms.IntegerField(label="Limit", min_value=1, help_text="Input and output tokens in one period.")
    period_days = forms.IntegerField(label="Period in days", min_value=1, initial=30)
    starts_at = forms.CharField(label="Start", required=False, widget=forms.TextInput({"type": "datetime-local"}))
    shown_start = forms.CharField(required=False, widget=forms.HiddenInput)
    user_daily_tokens = forms.IntegerField(
        label="Daily limit per end user", min_value=1, required=False, help_text="Optional. Tokens in one calendar day."
    )

    def __init__(self, data: Any, status: QuotaStatus | None) -> None:
        super().__init__(data)
        zone, if_empty = timezone.get_default_timezone_name(), "keeps the start" if status else "starts now"
        self.fields["starts_at"].help_text = f"In {zone} time. Periods follow on from it. Empty {if_empty}."
        if status:
            start = f"{timezone.localtime(status.starts_at):%Y-%m-%dT%H:%M}"
            self.initial = {name: getattr(status, name, start) for name in self.fields} | {"starts_at": start}

    def wanted(self) -> Json:
        """An untouched start is left out: it lacks its seconds, and would undo a Reset made since it was shown."""
        data = dict(self.cleaned_data)
        start, shown = data.pop("starts_at"), data.pop("shown_start")
        if start in ("", shown):
            return data
        return data | {"starts_at": f"{start}:00" if start.count(":") == 1 else start}


def _meter(status: QuotaStatus | None) -> dict[str, Any]:
    if status is None:
        return {"quota": None}
    # Rounded down, so that 100% is shown only once the agent has stopped answering.
    percent = 100 * status.used_tokens // status.limit_tokens
    tone = "danger" if percent >= 100 else "warning" if percent >= min(NOTIFY_AT_PERCENT) else "primary"
    return {"quota": status, "percent": percent, "tone": tone}


class QuotaMeterPanel(Panel):
    title, order = "Token quota", 5
    template = "console/quota/overview.html"

    def context(self) -> dict[str, Any]:
        return _meter(actions.quota_status(self.agent))


class QuotaPanel(Panel):
    tab, section, title, order = "config", "Token quota", "Token quota", 35
    template = "console/quota/config.html"

    form: QuotaForm | None = None

    def context(self) -> dict[str, Any]:
        status = actions.quota_status(self.agent)
        context = _meter(status) | {"form": self.form or QuotaForm(None, status)}
        return context | self._usage(status) if status else context

    def _usage(self, status: QuotaStatus) -> dict[str, Any]:
        calls = self.agent.usage.filter(created_at__gte=status.period_start).values("purpose", "provider", "model")
        totals = calls.annotate(
            calls=Count("id"),
            input=Sum("input_tokens"),
            output=Sum("output_tokens"),
            estimates=Count("id", filter=Q(estimated=True)),
            priced=Count("cost"),
            total_cost=Sum("cost"),
        )
        rows = list(totals.order_by((F("input") + F("output")).desc(), "purpose", "provider", "model"))
        costs = [row["total_cost"] for row in rows if row["priced"]]
        return {
            "rows": rows,
            "uncounted": UNCOUNTED_PURPOSES,
            "total_cost": sum(costs) if costs else None,
            "unpriced": sum(row["calls"] - row["priced"] for row in rows),
        }

    def post(self) -> HttpResponse | None:
        if "reset" in self.request.POST:
            actions.reset_quota(self.agent, actor=self.actor)
            return self.done("A new period has started. Usage records stay.")
        if "remove" in self.request.POST:
            actions.remove_quota(self.agent, actor=self.actor)
            return self.done(f"{self.agent.name} has no limit now. Usage records stay.")
        self.form = QuotaForm(self.request.POST, actions.quota_status(self.agent))
        if self.form.is_valid():
            with refusals_shown_on(self.form):
                actions.set_quota(self.agent, self.form.wanted(), actor=self.actor)
                return self.done("Saved. The quota applies at once, in running conversations too.")
        return None
