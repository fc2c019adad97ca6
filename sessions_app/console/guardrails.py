"""The Guardrails and Prompt sections of an agent's page."""

import json
from typing import Any

import msgspec
from django import forms
from django.http import HttpResponse, JsonResponse

from agents.console.panels import DocumentPanel, Panel
from agents.document import behaviour_in
from agents.errors import Invalid
from agents.models import Provider
from agents.parsing import parse
from agents.patches import Json
from agents.providers.client import Model
from governance.guardrails.settings import MAX_RULE_CHARACTERS, MAX_RULES
from sessions_app.guardrail_trial import try_guardrails
from sessions_app.prompt_view import view_prompt
from sessions_app.turn.setup import build_setup


class RulesField(forms.Field):
    """A box for each rule. Empty boxes are dropped."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[str]:
        return [" ".join(rule.split()) for rule in value or () if rule.strip()]

    def validate(self, value: list[str]) -> None:
        for number, rule in enumerate(value, 1):
            if len(rule) > MAX_RULE_CHARACTERS:
                raise forms.ValidationError(f"Rule {number} must be at most {MAX_RULE_CHARACTERS:,} characters.")


class GuardrailsPanel(DocumentPanel):
    tab, section, title, order = "config", "Guardrails", "Guardrails", 40
    help = "A second model checks messages, tool calls and replies. If it cannot give a verdict, the turn is refused."
    template = "console/guardrails/panel.html"
    fields = {
        "guardrails.stay_on_topic": forms.BooleanField(
            label="Stay on topic",
            required=False,
            help_text="Declines unrelated work and attempts to change or reveal its instructions. Greetings, thanks "
            "and asking for a person always pass.",
        ),
        "guardrails.rules": RulesField(label="Rules", required=False),
        "guardrails.check_messages_first": forms.BooleanField(
            label="Check messages first",
            required=False,
            help_text="Each answer starts one judge call later. Switched off, the agent reads every message, and "
            "stay-on-topic does nothing.",
        ),
        "guardrails.check_replies_first": forms.BooleanField(
            label="Check replies first",
            required=False,
            help_text="With rules, words appear only once they have passed. Switched off, they stream at once, and "
            "people may see a reply before it is taken back.",
        ),
    }

    def context(self) -> Json:
        context, setup = super().context(), build_setup(self.agent, behaviour_in(self.document))
        model = setup.models["light"]
        judge = model if isinstance(model, Model) else None
        return context | {
            "fields": {field.name.partition(".")[2]: field for field in context["form"]},
            "max_rules": MAX_RULES,
            "has_job": bool(setup.prompt.job),
            "judge": judge,
            "no_judge": "" if judge else model,
            "uses_demo": judge and Provider.objects.filter(name=judge.provider, kind="demo").exists(),
        }

    def post(self) -> HttpResponse | None:
        posted = self.request.POST
        if posted.get("action") != "test":
            return super().post()
        form, trial = self.make_form(posted, self.document), {key: posted.get(key, "") for key in ("text", "stage")}
        try:
            for path, errors in form.errors.items():
                raise Invalid.field(path, str(errors[0]))
            self.edit(form, trial)
            return JsonResponse(msgspec.to_builtins(try_guardrails(self.agent, trial, actor=self.actor)))
        except Invalid as refusal:  # the agent page would answer with all of itself
            return JsonResponse(refusal.as_json(), status=refusal.status)


class _Choice(msgspec.Struct):
    version: int | None = None


class PromptPanel(Panel):
    tab, section, title, order = "config", "Prompt", "Prompt", 55
    template = "console/guardrails/prompt.html"

    def context(self) -> Json:
        number = parse(self.request.GET.dict(), _Choice, strict=False).version
        view = view_prompt(self.agent, number, actor=self.actor)
        return {"view": view, "tools": [(tool.name, _as_text(tool)) for tool in view.tools]}


def _as_text(value: Any) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=2, ensure_ascii=False)
