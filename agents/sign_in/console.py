"""The console's pages for single sign-on providers, password links and other people's second factors."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.console.records_lists import page_of, row_of
from agents.errors import NotFound
from agents.members.actions import get_member
from agents.models import SsoProvider
from agents.people.access import get_agent
from agents.people.first_operator import COMMAND_LINE_EMAIL
from agents.people.operators import operators
from agents.sign_in import hosts, links, providers, two_factor
from agents.sign_in.accounts import has_password
from agents.sign_in.providers import Kind

_WHERE = {
    Kind.GOOGLE: "In Google Cloud's console, create an OAuth client for a web application, with this redirect URI.",
    Kind.GITHUB: "In GitHub's developer settings, create an OAuth app, with this authorization callback URL.",
    Kind.OPENID_CONNECT: "At your provider, create a confidential web client, with this redirect URI.",
}


class ProviderForm(forms.Form):
    name = forms.CharField(help_text="The button reads “Continue with” and this name.")
    server_url = forms.CharField(label="Issuer URL", help_text="Such as https://login.example.com/realms/acme.")
    client_id = forms.CharField(label="Client ID", widget=forms.TextInput({"autocomplete": "off"}))
    client_secret = forms.CharField(widget=forms.PasswordInput({"autocomplete": "new-password"}))
    groups_claim = forms.CharField(required=False, help_text="The claim whose groups an agent can admit.")
    for_members = forms.BooleanField(label="Agents' users may sign in with it", required=False)
    for_operators = forms.BooleanField(label="Operators may sign in with it", required=False)

    def __init__(self, data: Any, kind: Kind, initial: dict[str, Any], *, stored: bool) -> None:
        super().__init__(data, initial=initial)
        server, secret = self.fields["server_url"], self.fields["client_secret"]
        if kind != Kind.OPENID_CONNECT:
            del self.fields["groups_claim"]
        if kind == Kind.GOOGLE:
            del self.fields["server_url"]
        if kind == Kind.GITHUB:
            server.label, server.required = "GitHub Enterprise address", False
            server.help_text = "Leave it empty for github.com."
        if stored:
            secret.required, secret.help_text = False, "Leave it empty to keep the stored one."


def _crumbs() -> list[tuple[str, str]]:
    return [("Sign-in", reverse("sign_in_settings"))]


def overview(request: HttpRequest) -> HttpResponse:
    origin = hosts.public_origin(request)
    listed = [(each, providers.callback_url(each.id, origin)) for each in providers.providers_of(actor_of(request))]
    page = page_of(request, operators().filter(is_active=True).exclude(email=COMMAND_LINE_EMAIL))
    rows = [(person, has_password(person), two_factor.is_enabled(person.pk)) for person in page]
    context = {"providers": listed, "kinds": Kind.choices, "page": page, "rows": rows}
    return render_page(request, "console/sign_in/overview.html", "Sign-in", context)


@sensitive_post_parameters()
def add_provider(request: HttpRequest, kind: str) -> HttpResponse:
    taken = set(providers.providers_of(actor_of(request)).values_list("id", flat=True))
    if kind not in Kind.values:
        raise NotFound("There is no such kind of provider.")
    # Chosen now, because the provider wants the callback URL before it gives out a client ID.
    stem = kind.removesuffix("_connect")
    free = next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2))) if name not in taken)
    initial = {"name": Kind(kind).label, "groups_claim": "groups", "for_members": True}
    form = ProviderForm(request.POST or None, Kind(kind), initial, stored=False)
    if form.is_valid():
        with refusals_shown_on(form):
            wanted = form.cleaned_data | {"kind": kind, "id": request.POST.get("id", free)}
            return _saved(request, providers.create_provider(wanted, actor=actor_of(request)))
    return _provider_page(request, f"Add {Kind(kind).label}", form, SsoProvider(id=free, kind=kind), stored=False)


@sensitive_post_parameters()
def edit_provider(request: HttpRequest, provider_id: str) -> HttpResponse:
    provider = providers.get_provider(provider_id, actor=actor_of(request))
    form = ProviderForm(request.POST or None, Kind(provider.kind), providers.settings_json(provider), stored=True)
    if form.is_valid():
        with refusals_shown_on(form):
            return _saved(request, providers.update_provider(provider, form.cleaned_data, actor=actor_of(request)))
    return _provider_page(request, provider.name, form, provider, stored=True)


def _saved(request: HttpRequest, provider: SsoProvider) -> HttpResponse:
    messages.success(request, f"Saved {provider.name}.")
    return redirect("sign_in_settings")


def _provider_page(
    request: HttpRequest, title: str, form: ProviderForm, provider: SsoProvider, *, stored: bool
) -> HttpResponse:
    context = {"form": form, "provider": provider, "stored": stored, "where": _WHERE[Kind(provider.kind)]}
    context |= {"callback_url": providers.callback_url(provider.id, hosts.public_origin(request)), "crumbs": _crumbs()}
    return render_page(request, "console/sign_in/provider.html", title, context)


@require_POST
def remove(request: HttpRequest, provider_id: str) -> HttpResponse:
    provider = providers.get_provider(provider_id, actor=actor_of(request))
    providers.delete_provider(provider, actor=actor_of(request))
    messages.success(request, f"Deleted {provider.name}.")
    return redirect("sign_in_settings")


@require_POST
def clear(request: HttpRequest, pk: int) -> HttpResponse:
    actor_of(request).require_administrator()
    person = row_of(operators(), pk)
    two_factor.clear_two_factor(person, actor=actor_of(request))
    messages.success(request, f"{person.email} now signs in without a code.")
    return redirect("sign_in_settings")


@require_POST
def operator_link(request: HttpRequest, pk: int) -> HttpResponse:
    actor, origin = actor_of(request), hosts.console_origin(request)
    actor.require_administrator()
    link = links.create_operator_link(row_of(operators(), pk), {}, origin=origin, actor=actor)
    return _link_page(request, link, _crumbs())


@require_POST
def member_link(request: HttpRequest, handle: str, pk: int) -> HttpResponse:
    actor, origin = actor_of(request), hosts.public_origin(request)
    agent = get_agent(handle, actor=actor)
    link = links.create_member_link(get_member(agent, pk, actor=actor), {}, origin=origin, actor=actor)
    return _link_page(request, link, [(agent.name, reverse("admin:agents_agent_change", args=[agent.id]))])


def _link_page(request: HttpRequest, link: links.PasswordLink, crumbs: list[tuple[str, str]]) -> HttpResponse:
    title = "Invitation" if link.purpose == "invitation" else "Reset link"
    return render_page(request, "console/sign_in/link.html", title, {"link": link, "crumbs": crumbs})
