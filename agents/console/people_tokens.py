"""API tokens."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.console.records_lists import PagesAdmin, page_of
from agents.models import ApiToken
from agents.people.access import Actor, agents_of
from agents.people.tokens import create_token, revoke_token, tokens_of


class TokenForm(forms.Form):
    name = forms.CharField(help_text="What will use it, such as “Help desk integration”.")
    scope = forms.ChoiceField(
        label="What it may do",
        choices=[("chat", "Only chat with the agents that I choose"), ("all", "Everything that I may do")],
        initial="chat",
        widget=forms.RadioSelect,
    )

    def __init__(self, data: Any, actor: Actor) -> None:
        super().__init__(data)
        choices = [(agent.id, f"{agent.name} ({agent.id})") for agent in agents_of(actor).only("name")]
        self.fields["chat_agents"] = forms.MultipleChoiceField(
            label="Agents",
            choices=choices,
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text="" if choices else "You have no agent yet.",
        )

    def wanted(self) -> dict[str, Any]:
        limited = self.cleaned_data["scope"] == "chat"
        return {"name": self.cleaned_data["name"], "chat_agents": self.cleaned_data["chat_agents"] if limited else None}

    def clean(self) -> None:
        if self.cleaned_data.get("scope") == "chat" and self.cleaned_data.get("chat_agents") == []:
            self.add_error("chat_agents", "Choose at least one agent.")


def token_list(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    tokens = tokens_of(actor).order_by(F("revoked_at").desc(nulls_first=True), "-id")
    context = {"page": page_of(request, tokens), "sees_all": actor.is_administrator}
    return render_page(request, "console/people/tokens.html", "API tokens", context)


def add_token(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    form = TokenForm(request.POST or None, actor)
    context: dict[str, Any] = {"crumbs": [("API tokens", reverse("admin:agents_apitoken_changelist"))]}
    if form.is_valid():
        with refusals_shown_on(form):
            token, secret = create_token(form.wanted(), actor=actor)
            # No redirect, which would have to keep the secret in a cookie or the session.
            context |= {"token": token, "secret": secret, "models_url": request.build_absolute_uri("/v1/models")}
            return render_page(request, "console/people/token_created.html", token.name, context)
    return render_page(request, "console/people/token.html", "Create token", context | {"form": form})


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    revoke_token(pk, actor=actor_of(request))
    messages.success(request, "The token is revoked.")
    return redirect("admin:agents_apitoken_changelist")


@admin.register(ApiToken)
class TokenAdmin(PagesAdmin):
    def routes(self) -> list[URLPattern]:
        return [
            self.route("", token_list, "changelist"),
            self.route("add/", add_token, "add"),
            self.route("<int:pk>/revoke/", revoke, "revoke"),
        ]
