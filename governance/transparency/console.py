"""AI transparency in the console: an agent's section, and the deployment's page."""

from typing import Any, get_args

import msgspec
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.console.panels import DocumentPanel
from agents.patches import Json
from governance.transparency.disclosure import compose
from governance.transparency.settings import Level, deployment_transparency, set_deployment_transparency

_LEVELS = [
    ("none", "None: no notice"),
    ("basic", "Basic: it is an AI, and can be wrong"),
    ("enhanced", "Enhanced: adds logging, and how to reach a person"),
    ("full", "Full: adds who operates it, and human review"),
]


class TransparencyPanel(DocumentPanel):
    tab, section, title, order = "config", "Transparency", "AI transparency", 50
    help = "What people are told before the first message of each conversation."
    template = "console/transparency/panel.html"
    fields = {
        "transparency.enabled": forms.BooleanField(label="Tell people that this is an AI", required=False),
        "transparency.level": forms.TypedChoiceField(
            label="Level",
            choices=[*_LEVELS, ("", "Follow the deployment's default")],
            required=False,
            empty_value=None,
        ),
    }

    def context(self) -> Json:
        deployment = deployment_transparency()
        texts = {level: compose(level, deployment) for level in get_args(Level)}
        return super().context() | {"deployment": deployment, "texts": texts | {"": texts[deployment.default_level]}}


class SettingsForm(forms.Form):
    default_level = forms.ChoiceField(
        label="Default level",
        choices=_LEVELS,
        help_text="New agents start with it. An existing agent changes only if it is set to follow the default.",
    )
    organization = forms.CharField(label="Organization", required=False, help_text="Who operates the agents.")
    contact = forms.CharField(
        label="How to reach a person", required=False, help_text="An email address, a phone number or a web address."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.show_hidden_initial = True  # only what was changed is sent, so two people's edits merge


def settings_page(request: HttpRequest) -> HttpResponse:
    saved = deployment_transparency()
    form = SettingsForm(request.POST if request.method == "POST" else None, initial=msgspec.structs.asdict(saved))
    if form.is_valid():
        with refusals_shown_on(form):
            changes = {name: form.cleaned_data[name] for name in form.changed_data}
            set_deployment_transparency(changes, actor=actor_of(request))
            messages.success(request, "Saved. New conversations get these texts.")
            return redirect(request.path)
    texts = {level: text for level in get_args(Level) if (text := compose(level, saved))}
    return render_page(request, "console/transparency/settings.html", "AI transparency", {"form": form, "texts": texts})
