"""Chat platforms on the agent page's Channels tab."""

from typing import Any

from django import forms
from django.db.models import Case, When
from django.http import HttpResponse

from agents.console.base import refusals_shown_on
from agents.console.panels import Panel
from agents.console.records_lists import page_of
from agents.errors import Invalid, Refusal
from channels_app.platforms import connections, rules
from channels_app.platforms.console.forms import SENDERS, RuleForm, SetUpForm, sender_choices
from channels_app.platforms.console.showing import free_name, saved, shown_connection, shown_deliveries, webhook_of
from channels_app.platforms.models import Approval, RoutingRule
from channels_app.platforms.registry import platforms
from channels_app.platforms.second_tries import UNDELIVERED, deliveries_of
from governance.quota.actions import quota_status

EXISTING = "existing"
SENDERS_PER_PAGE = 10
UNDELIVERED_SHOWN = 5


class _ChannelsPanel(Panel):
    tab, order = "channels", 0

    @property
    def posted_id(self) -> int:
        try:
            return int(forms.IntegerField(min_value=1, max_value=2**62).clean(self.request.POST.get("id")))
        except forms.ValidationError:
            raise Invalid("This form is out of date. Reload the page.") from None


class PlatformsPanel(_ChannelsPanel):
    """The agent's rules, and the form that `?set_up=` names."""

    template = "console/platforms/panel.html"

    form: SetUpForm | RuleForm | None = None

    def context(self) -> dict[str, Any]:
        manages = self.actor.may("manage_connections")
        listed = list(rules.rules_of(self.actor).filter(agent=self.agent))
        is_open = any(rule.enabled and rule.senders == "anyone" for rule in listed)
        context = {
            "manages": manages,
            "rules": [self._shown(rule, manages) for rule in listed],
            "needs_quota": is_open and not quota_status(self.agent),
            "platforms": platforms().values(),
            "has_connections": manages and connections.connections_of(self.actor).exists(),
            "form": (form := self.form or self._form(None) if manages else None),
        }
        if isinstance(form, SetUpForm) and form.platform.manifest:
            context["manifest"] = form.platform.manifest(self.agent.name, "")
        return context

    def _shown(self, rule: RoutingRule, manages: bool) -> dict[str, Any]:
        shown = shown_connection(rule.connection)
        webhook = webhook_of(self.request, rule.connection, self.agent.name) if manages else None
        choices = sender_choices(shown["platform"])
        return shown | {"rule": rule, "senders": SENDERS[rule.senders], "choices": choices, "webhook": webhook}

    def _form(self, data: Any) -> SetUpForm | RuleForm | None:
        chosen = self.request.GET.get("set_up", "")
        if platform := platforms().get(chosen):
            return SetUpForm(data, platform, {"name": free_name(f"{self.agent.name} on {platform.label}")})
        return RuleForm(data, connections.connections_of(self.actor)) if chosen == EXISTING else None

    def post(self) -> HttpResponse | None:
        if "do" in self.request.POST:
            return self._change_rule(self.request.POST["do"])
        self.actor.require("manage_connections")
        self.form = form = self._form(self.request.POST)
        if form is None:
            raise Invalid("This form is out of date. Reload the page.")
        if form.is_valid():
            with refusals_shown_on(form):
                rule = self._set_up(form) if isinstance(form, SetUpForm) else self._add_rule(form.rule())
                return saved(self.request, f"{self.agent.name} is on {rule.connection.name}.", self.request.path)
        return None

    def _add_rule(self, rule: dict[str, Any]) -> RoutingRule:
        return rules.create_rule(rule | {"agent": self.agent.pk}, actor=self.actor)

    def _set_up(self, form: SetUpForm) -> RoutingRule:
        # No transaction may stay open while the platform is asked, so a refused rule takes the connection back.
        connection = connections.create_connection(form.wanted(), actor=self.actor)
        try:
            return self._add_rule(form.rule() | {"connection": connection.name})
        except Refusal:
            connections.delete_connection(connection, actor=self.actor)
            raise

    def _change_rule(self, action: str) -> HttpResponse:
        if action == "delete":
            rules.delete_rule(self.posted_id, actor=self.actor)
            return self.done("The rule is deleted. Its connection and conversations stay.")
        if action == "senders":
            rule = rules.update_rule(
                self.posted_id, {"senders": self.request.POST.get("senders", "")}, actor=self.actor
            )
            return self.done(f"Who may talk on {rule.connection.name}: {SENDERS[rule.senders].lower()}.")
        if action not in ("enable", "disable"):
            raise Invalid("This form is out of date. Reload the page.")
        rules.update_rule(self.posted_id, {"enabled": action == "enable"}, actor=self.actor)
        return self.done(f"The rule is {action}d.")


class SendersPanel(_ChannelsPanel):
    template = "console/platforms/senders.html"

    def context(self) -> dict[str, Any]:
        approvals = rules.approvals_of(self.agent, actor=self.actor)
        pending_first = approvals.order_by(Case(When(state=Approval.State.PENDING, then=0), default=1), "-id")
        waiting = approvals.filter(state=Approval.State.PENDING).count()
        return {"page": page_of(self.request, pending_first, SENDERS_PER_PAGE), "waiting": waiting}

    def post(self) -> HttpResponse:
        state = self.request.POST.get("do", "")
        if state == "forget":
            rules.forget_sender(self.agent, self.posted_id, actor=self.actor)
            return self.done("Forgotten. If they write again, the rule decides afresh.")
        approval = rules.decide_on_sender(self.agent, self.posted_id, {"state": state}, actor=self.actor)
        return self.done(f"{approval.sender} is {approval.state}.")


class UndeliveredPanel(_ChannelsPanel):
    template = "console/platforms/undelivered.html"

    def context(self) -> dict[str, Any]:
        undelivered = deliveries_of(self.actor).filter(agent=self.agent, state__in=UNDELIVERED)
        return {"rows": shown_deliveries(undelivered[:UNDELIVERED_SHOWN], self.actor), "count": undelivered.count()}
