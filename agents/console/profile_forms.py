"""The editor of model profiles, for an agent and for the deployment's defaults. Show it with console/profiles.html."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse

from agents.console.base import actor_of
from agents.models import Provider
from agents.patches import Json
from agents.providers.actions import get_provider, list_models
from agents.providers.kinds import KINDS, Option
from agents.providers.profiles import PROFILE_NAMES, Profile, Profiles, choose_profile

PROFILE_WORDS = {
    "primary": ("Primary", "Writes the replies and calls the tools."),
    "light": ("Light", "Quick, cheap work: guardrail checks, and shortening long conversations."),
    "heavy": ("Heavy", "Hard problems, where quality matters more than speed."),
    "vision_fallback": ("Vision fallback", "Reads images when the primary model cannot."),
    "transcription": ("Transcription", "Turns voice notes on chat platforms into text."),
    "web_search": ("Web search", "Searches the web."),
    "web_fetch": ("Web fetch", "Reads web pages."),
    "image_generate": ("Image generation", "Makes images."),
    "background_jobs": ("Background jobs", "Long tasks that run outside a conversation."),
}
_PLACEHOLDER = "__choice__"


@dataclass(frozen=True)
class ChoiceFields:
    path: str
    provider: forms.BoundField
    model: forms.BoundField
    context_length: forms.BoundField
    options: list[forms.BoundField]

    @property
    def has_errors(self) -> bool:
        return any(field.errors for field in (self.provider, self.model, self.context_length, *self.options))

    @property
    def options_matter(self) -> bool:
        return any(field.errors or field.value() not in (None, "") for field in self.options)


class ProfilesForm(forms.Form):
    """Fields are named by dotted path, such as `primary.fallback.model`, so a refusal finds its field.

    `models` is the stored JSON. Once valid, `cleaned_models()` gives the JSON as edited, without the empty profiles.
    """

    def __init__(
        self,
        data: Any = None,
        *,
        models: Json,
        names: Sequence[str] = PROFILE_NAMES,
        for_defaults: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(data, **options)
        self.names, self.for_defaults = names, for_defaults
        self.kinds = dict(Provider.objects.values_list("name", "kind"))
        self._options: dict[str, Sequence[Option]] = {}
        for name in names:
            profile = models.get(name) or {}
            self._add_choice(name, profile)
            self._add_choice(f"{name}.fallback", profile.get("fallback") or {})

    def _add_choice(self, path: str, stored: Json) -> None:
        providers = [("", "Not set"), *((name, f"{name} ({KINDS[kind].label})") for name, kind in self.kinds.items())]
        model_input = forms.TextInput({"autocomplete": "off", "spellcheck": "false", "list": f"models-{path}"})
        fields = {
            "provider": forms.ChoiceField(label="Provider", choices=providers, required=False),
            "model": forms.CharField(label="Model", required=False, widget=model_input),
            "context_length": forms.IntegerField(label="Context length", required=False, help_text="In tokens."),
        }
        for key, field in fields.items():
            field.initial = stored.get(key)
            self.fields[f"{path}.{key}"] = field
        kind = self.kinds.get(self[f"{path}.provider"].value())
        self._options[path] = KINDS[kind].options if kind else ()
        for option in self._options[path]:
            self.fields[f"{path}.options.{option.name}"] = _option_field(option, stored.get("options", {}))

    def clean(self) -> None:
        for path in self._options:
            if self.cleaned_data.get(f"{path}.provider") and not self.cleaned_data.get(f"{path}.model"):
                self.add_error(f"{path}.model", "Choose or type a model.")

    def cleaned_models(self) -> Json:
        models = {name: choice for name in self.names if (choice := self._cleaned_choice(name))}
        for name, profile in models.items():
            if fallback := self._cleaned_choice(f"{name}.fallback"):
                profile["fallback"] = fallback
        return models

    def _cleaned_choice(self, path: str) -> Json | None:
        choice = {key: self.cleaned_data[f"{path}.{key}"] for key in ("provider", "model", "context_length")}
        values = {option.name: self.cleaned_data[f"{path}.options.{option.name}"] for option in self._options[path]}
        options = {name: value for name, value in values.items() if value not in (None, "")}
        return choice | {"options": options} if choice["provider"] else None

    def profiles(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "label": PROFILE_WORDS[name][0],
                "purpose": PROFILE_WORDS[name][1],
                "when_unset": self._when_unset(name),
                "choice": self._choice_fields(name),
                "fallback": self._choice_fields(f"{name}.fallback"),
            }
            for name in self.names
        ]

    def _when_unset(self, name: str) -> str:
        only_primary = Profiles(primary=Profile("any", "any"))
        primary_stands_in = name != "primary" and choose_profile(name, only_primary, Profiles()) is not None
        if self.for_defaults:
            return "Falls back to the default primary model." if primary_stands_in else "Each agent needs its own."
        if primary_stands_in:
            return "Falls back to this agent's primary model, then to the default models."
        return "Falls back to the default models."

    def _choice_fields(self, path: str) -> ChoiceFields:
        options = [self[f"{path}.options.{option.name}"] for option in self._options[path]]
        return ChoiceFields(
            path, self[f"{path}.provider"], self[f"{path}.model"], self[f"{path}.context_length"], options
        )

    def option_templates(self) -> dict[str, forms.Form]:
        """Blank option fields of each kind in use, which the page copies in when the provider changes."""
        templates = {kind: forms.Form(prefix=self.prefix) for kind in self.kinds.values()}
        for kind, form in templates.items():
            form.fields = {
                f"{_PLACEHOLDER}.options.{each.name}": _option_field(each, {}) for each in KINDS[kind].options
            }
        return templates

    def provider_facts(self) -> Json:
        return {
            name: {"kind": kind, "context_length": KINDS[kind].default_context_length}
            for name, kind in self.kinds.items()
        }


def _option_field(option: Option, stored: Json) -> forms.Field:
    common: Json = {"label": option.label, "help_text": option.help, "initial": stored.get(option.name)}
    if option.type == "choice":
        choices = [("", "Default"), *((choice, choice) for choice in option.choices)]
        return forms.ChoiceField(choices=choices, required=False, **common)
    return (forms.IntegerField if option.type == "integer" else forms.FloatField)(required=False, **common)


def model_suggestions(request: HttpRequest) -> HttpResponse:
    listed = list_models(get_provider(request.GET.get("provider", "")), actor=actor_of(request))
    return JsonResponse({"results": [{"id": model.id, "context_length": model.context_length} for model in listed]})
