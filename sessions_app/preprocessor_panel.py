"""The pre-processor's page in the console: the script, its limits, and Test Execution."""

import json
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from agents.actions import update_agent
from agents.console.panels import DocumentPanel, LongText
from agents.document import as_json
from agents.errors import Invalid
from agents.patches import Json
from governance.preprocessor.examples import EXAMPLES
from governance.preprocessor.settings import Preprocessor
from governance.scripts.settings import MAX_MEMORY_MB, MAX_SECONDS, MIN_MEMORY_MB, MIN_SECONDS
from sessions_app.preprocessor_trial import try_script

_BLANK = as_json(Preprocessor(language="python", source=""))
_SAMPLE_BOX = forms.Textarea({"rows": 2, "form": "sample-form"})


class SampleForm(forms.Form):
    input = forms.CharField(label="Message", strip=False, initial="My card is 4111 1111 1111 1111.", widget=_SAMPLE_BOX)
    task_input = forms.JSONField(label="Task input (JSON)", required=False, initial={}, widget=_SAMPLE_BOX)
    variables = forms.JSONField(label="Variables (JSON)", required=False, initial={}, widget=_SAMPLE_BOX)
    memory = forms.JSONField(label="Memory (JSON)", required=False, initial=[], widget=_SAMPLE_BOX)


class PreprocessorPanel(DocumentPanel):
    tab, section, title, order = "config", "Pre-processor", "Pre-processor", 45
    help = "A script that runs before the agent, to change or reject a message. If it fails, the turn stops."
    template = "console/preprocessor/panel.html"
    error_prefix = "preprocessor."
    fields = {
        "language": forms.ChoiceField(label="Language", choices=[("python", "Python"), ("javascript", "JavaScript")]),
        "mode": forms.ChoiceField(label="Run", choices=[("always", "Always"), ("once", "Once a conversation")]),
        "timeout_seconds": forms.FloatField(label="Time limit (s)", min_value=MIN_SECONDS, max_value=MAX_SECONDS),
        "memory_mb": forms.IntegerField(label="Memory limit (MB)", min_value=MIN_MEMORY_MB, max_value=MAX_MEMORY_MB),
        "source": LongText(label="Script", rows=18),
    }
    fields["source"].widget.attrs |= {"wrap": "off", "spellcheck": "false", "autocapitalize": "off"}

    def keys(self) -> set[str]:
        return {"preprocessor"}

    def make_form(self, data: Any, seen: Json) -> forms.Form:
        return super().make_form(data, seen["preprocessor"] or _BLANK)

    def edit(self, form: forms.Form, document: Json) -> None:
        if document["preprocessor"] or form.cleaned_data["source"].strip():
            document["preprocessor"] = form.cleaned_data

    def context(self) -> dict[str, Any]:
        saved = self.document["preprocessor"]
        return super().context() | {"saved": saved, "examples": EXAMPLES, "sample": SampleForm()}

    def post(self) -> HttpResponse | None:
        action = self.request.POST.get("action")
        if action == "test":
            return render(self.request, "console/preprocessor/result.html", self._test())
        if action == "remove":
            saved = update_agent(self.agent, {"preprocessor": None}, actor=self.actor, seen=self._posted_seen())
            return self.published(saved, "Removed, and saved")
        return super().post()

    def _test(self) -> dict[str, Any]:
        script, sample = super().make_form(self.request.POST, _BLANK), SampleForm(self.request.POST)
        fields = [*script, *sample]
        if problems := [(field.label, " ".join(map(str, field.errors))) for field in fields if field.errors]:
            return {"problems": problems}
        data = {key: value for key, value in sample.cleaned_data.items() if value is not None}
        try:
            result = try_script(self.agent, {"script": script.cleaned_data, **data}, actor=self.actor)
        except Invalid as refusal:
            labels = {field.name: field.label for field in fields}
            paths = refusal.fields.items()
            return {"problems": [(labels.get(path.removeprefix("script."), path), problem) for path, problem in paths]}
        return {"result": result, "changes": [(key, _as_text(value)) for key, value in result.changes.items()]}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
