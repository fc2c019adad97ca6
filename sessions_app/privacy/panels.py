"""Export and erasure on the Users tab, and retention on the Config tab."""

from typing import Any, cast

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import reverse

from agents.console.base import render_page
from agents.console.panels import Panel
from agents.errors import Invalid, NotFound
from agents.models import Role
from agents.people.access import require_role
from sessions_app.privacy import actions, retention
from sessions_app.privacy.export import download


def _conversations(count: int) -> str:
    return f"{count:,} conversation{pluralize(count)}"


def _ask_first(panel: Panel, question: str, consequence: str, button: str) -> HttpResponse:
    """A page that posts the same form again, with `confirmed`."""
    context = {
        "crumbs": [("Agents", reverse("admin:agents_agent_changelist")), (panel.agent.name, panel.request.path)],
        "posted": {name: value for name, value in panel.request.POST.items() if name != "csrfmiddlewaretoken"},
        "question": question,
        "consequence": consequence,
        "button": button,
    }
    return render_page(panel.request, "console/privacy/confirm.html", "Confirm", context)


class PrivacyPanel(Panel):
    """A user's row and a conversation's page post here too."""

    tab, title, order = "users", "Export or erase a person's conversations", 5
    role = Role.TRANSCRIPT_READER
    template = "console/privacy/panel.html"

    def context(self) -> dict[str, Any]:
        return {"may_erase": Role.EDITOR in self.actor.roles_on(self.agent.id, self.agent.owner_id)}

    def post(self) -> HttpResponse:
        posted = self.request.POST
        whose = {posted.get("by", ""): posted.get("who", "")}
        try:
            subject = actions.find_subject(self.agent, whose, actor=self.actor)
        except NotFound as missing:
            raise Invalid(missing.message) from None
        if not (count := subject.conversations.count()):
            return self.done(f"{subject.label} has no conversations with {self.agent.name}.", messages.INFO)
        if posted.get("do") != "erase":
            return cast(HttpResponse, download(actions.export_for(self.agent, whose, actor=self.actor), self.agent.id))
        require_role(self.agent, Role.EDITOR, actor=self.actor)
        if "confirmed" not in posted:
            question = f"Erase {_conversations(count)} of {subject.label}?"
            consequence = "Every message goes for good, and a reply that is being written stops. This cannot be undone."
            return _ask_first(self, question, consequence, "Erase for good")
        return self.done(f"Erased {_conversations(actions.erase_for(self.agent, whose, actor=self.actor))}.")


class RetentionForm(forms.Form):
    days = forms.IntegerField(
        label="Delete a conversation after this many idle days",
        help_text="Empty keeps them for ever. Only the owner may set a shorter period.",
        required=False,
        min_value=1,
        max_value=retention.MAX_DAYS,
    )


class RetentionPanel(Panel):
    tab, section, title, order = "config", "Retention", "Retention", 85
    template = "console/privacy/retention.html"

    form: RetentionForm | None = None

    def context(self) -> dict[str, Any]:
        return {"form": self.form or RetentionForm(initial=self.document["retention"])}

    def post(self) -> HttpResponse | None:
        self.form = RetentionForm(self.request.POST)
        if not self.form.is_valid():
            return None
        days = self.form.cleaned_data["days"]
        if retention.is_shorter(days, self.document["retention"]["days"]) and "confirmed" not in self.request.POST:
            retention.require_may_shorten(self.agent, self.actor)
            due = _conversations(retention.due(self.agent.id, days).count())
            question = f"Delete conversations after {days:,} idle day{pluralize(days)}?"
            consequence = (
                f"{due} will be deleted within the hour, and others as they reach that age. This cannot be undone."
            )
            return _ask_first(self, question, consequence, "Shorten the period")
        retention.set_retention(self.agent, {"days": days}, actor=self.actor)
        return self.done("Saved.")
