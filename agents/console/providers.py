"""Providers, and the deployment's default models."""

from typing import Any

import msgspec
from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.console.profile_forms import ProfilesForm
from agents.console.providers_presets import PRESETS
from agents.console.providers_prices import PriceForm, is_for_prices, save_price
from agents.console.records_lists import PagesAdmin, row_of
from agents.errors import Conflict
from agents.models import Deployment, Provider
from agents.parsing import parse_json
from agents.patches import Json, difference
from agents.people.access import Actor, agents_of
from agents.providers import actions
from agents.providers.kinds import KINDS
from agents.providers.profiles import choices_in

_PLAIN_TEXT = {"autocomplete": "off", "spellcheck": "false"}


class ConnectionForm(forms.Form):
    base_url = forms.CharField(label="Address", required=False, widget=forms.TextInput(_PLAIN_TEXT))
    # A password manager would otherwise fill in the operator's own password, and send it to the provider.
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown again.",
    )


class NewProviderForm(ConnectionForm):
    field_order = ["name"]
    preset = forms.ChoiceField(choices=[(id_, id_) for id_ in PRESETS])
    name = forms.CharField(help_text="Agents refer to it by this name, so it cannot be changed later.")

    def wanted(self) -> Json:
        data = dict(self.cleaned_data)
        preset = PRESETS[data.pop("preset")]
        return data | {"kind": preset.kind, "base_url": data["base_url"] or preset.base_url}


class ProviderForm(ConnectionForm):
    remove_key = forms.BooleanField(label="Remove the stored key", required=False)

    def __init__(self, data: Any, provider: Provider) -> None:
        super().__init__(data, initial={"base_url": provider.base_url})
        credential = KINDS[provider.kind].credential
        if provider.encrypted_secret:
            self.fields[
                "api_key"
            ].help_text = "A key is set. Leave this empty to keep it. A new address needs it again."
        if credential == "device_code":
            del self.fields["api_key"]
            self.fields["remove_key"].label = "Sign out of ChatGPT"
        if credential == "api_key" or not provider.encrypted_secret:
            del self.fields["remove_key"]

    def changes(self) -> Json:
        key = self.cleaned_data.get("api_key", "")
        named = {"api_key": key} if key or self.cleaned_data.get("remove_key") else {}
        return {"base_url": self.cleaned_data["base_url"], **named}


def provider_facts(provider: Provider) -> Json:
    """For templates and scripts. It holds no secret."""
    kind = KINDS[provider.kind]
    return actions.provider_json(provider) | {
        "pk": provider.pk,
        "label": kind.label,
        "help": kind.help,
        "credential": kind.credential,
        "default_context_length": kind.default_context_length,
        "url": f"{reverse('admin:agents_provider_changelist')}{provider.pk}/",
    }


def _provider(request: HttpRequest, pk: int) -> Provider:
    return row_of(actions.providers_of(actor_of(request)), pk)


def _crumbs() -> list[tuple[str, str]]:
    return [("Providers", reverse("admin:agents_provider_changelist"))]


def provider_list(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    context = {
        "providers": [provider_facts(provider) for provider in actions.providers_of(actor)],
        "primary": Deployment.load().default_models.get("primary"),
        "may_set_up": actor.may("create_agents"),
    }
    return render_page(request, "console/providers/list.html", "Providers", context)


def add_provider(request: HttpRequest) -> HttpResponse:
    form = NewProviderForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            provider = actions.create_provider(form.wanted(), actor=actor_of(request))
            messages.success(request, f"Added {provider.name}.")
            return redirect("admin:agents_provider_change", provider.pk)
    context = {"form": form, "presets": PRESETS.values(), "crumbs": _crumbs()}
    return render_page(request, "console/providers/add.html", "Add provider", context)


def edit_provider(request: HttpRequest, pk: int) -> HttpResponse:
    provider = _provider(request, pk)
    form = ProviderForm(None if is_for_prices(request) else request.POST or None, provider)
    price_form = PriceForm(request, provider)
    if save_price(request, provider, price_form):
        return redirect("admin:agents_provider_change", pk)
    if form.is_valid():
        with refusals_shown_on(form):
            actions.update_provider(provider, form.changes(), actor=actor_of(request))
            messages.success(request, f"Saved {provider.name}.")
            return redirect("admin:agents_provider_change", pk)
    context = {"form": form, "provider": provider_facts(provider), "crumbs": _crumbs()}
    context |= {"price_form": price_form, "prices": sorted(provider.prices.items())}
    return render_page(request, "console/providers/edit.html", provider.name, context)


@require_POST
def delete_provider(request: HttpRequest, pk: int) -> HttpResponse:
    actor, provider = actor_of(request), _provider(request, pk)
    try:
        actions.delete_provider(provider, actor=actor)
    except Conflict as refusal:
        uses = [(reference["kind"], reference["name"]) for reference in refusal.extra["references"]]
    else:
        messages.success(request, f"Deleted {provider.name}.")
        return redirect("admin:agents_provider_changelist")
    agent_ids = [name for kind, name in uses if kind == "agent"]
    visible = list(agents_of(actor).filter(pk__in=agent_ids))
    context = {
        "provider": provider,
        "profiles": [name for kind, name in uses if kind == "default_model"],
        "agents": visible,
        "hidden_agents": len(agent_ids) - len(visible),
        "crumbs": [*_crumbs(), (provider.name, reverse("admin:agents_provider_change", args=[pk]))],
    }
    return render_page(request, "console/providers/in_use.html", "Still in use", context, status=Conflict.status)


@require_POST
def list_models(request: HttpRequest, pk: int) -> HttpResponse:
    listed = actions.list_models(_provider(request, pk), actor=actor_of(request))
    return JsonResponse({"results": [{"id": model.id, "context_length": model.context_length} for model in listed]})


@require_POST
def try_model(request: HttpRequest, pk: int) -> HttpResponse:
    return JsonResponse(actions.try_model(_provider(request, pk), parse_json(request.body), actor=actor_of(request)))


@require_POST
def start_sign_in(request: HttpRequest, pk: int) -> HttpResponse:
    return JsonResponse(actions.start_sign_in(_provider(request, pk), actor=actor_of(request)))


@require_POST
def poll_sign_in(request: HttpRequest, pk: int) -> HttpResponse:
    return JsonResponse(actions.poll_sign_in(_provider(request, pk), parse_json(request.body), actor=actor_of(request)))


def _fingerprint(models: Json) -> str:
    return msgspec.json.encode(models, order="sorted").decode()


@transaction.atomic
def _save_default_models(form: ProfilesForm, seen: str, actor: Actor) -> None:
    present = Deployment.lock().default_models
    if seen != _fingerprint(present):
        raise Conflict(
            "Someone else changed the default models while you were editing. "
            "Open this page again to see their change, or save once more to replace it."
        )
    actions.set_default_models(difference(present, form.cleaned_models()), actor=actor)


def default_models(request: HttpRequest) -> HttpResponse:
    models = Deployment.load().default_models
    form = ProfilesForm(request.POST or None, models=models, for_defaults=True)
    if form.is_valid():
        with refusals_shown_on(form):
            _save_default_models(form, request.POST.get("seen", ""), actor_of(request))
            messages.success(request, "Saved the default models.")
            return redirect("admin:agents_deployment_changelist")
    uses_demo = any(form.kinds.get(choice.provider) == "demo" for choice in choices_in(models).values())
    context = {"form": form, "seen": _fingerprint(models), "uses_demo": uses_demo}
    return render_page(request, "console/providers/defaults.html", "Default models", context)


class _ProviderManagersAdmin(PagesAdmin):
    def allows(self, actor: Actor) -> bool:
        return actor.may("manage_providers")


@admin.register(Provider)
class ProviderAdmin(_ProviderManagersAdmin):
    def routes(self) -> list[URLPattern]:
        return [
            self.route("", provider_list, "changelist"),
            self.route("add/", add_provider, "add"),
            self.route("<int:pk>/change/", edit_provider, "change"),
            self.route("<int:pk>/delete/", delete_provider, "delete"),
            self.route("<int:pk>/models/", list_models, "models"),
            self.route("<int:pk>/test/", try_model, "test"),
            self.route("<int:pk>/sign-in/", start_sign_in, "sign_in"),
            self.route("<int:pk>/sign-in/poll/", poll_sign_in, "poll"),
        ]


@admin.register(Deployment)
class DeploymentAdmin(_ProviderManagersAdmin):
    def routes(self) -> list[URLPattern]:
        return [self.route("", default_models, "changelist")]
