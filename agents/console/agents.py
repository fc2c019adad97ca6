"""The list of agents, which is the console's home, and the form for a new one."""

import copy
from functools import partial

import msgspec
from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse

from agents.actions import create_agent
from agents.console.agent_config import DOCUMENT_FIELDS, IDENTITY_FIELDS, offer_owners
from agents.console.agent_findings import warn_of_findings
from agents.console.agent_page import agent_page
from agents.console.base import ConsoleAdmin, actor_of, add_refusal, allow_images, render_page
from agents.console.profile_forms import ProfilesForm, model_suggestions
from agents.errors import Conflict, Invalid
from agents.handles import free_handle
from agents.models import Agent, AgentVersion, Provider, Role
from agents.people.access import agents_of
from agents.providers.profiles import Profiles, choose_profile, default_profiles

_PAGE_SIZE = 48
_ID_FIELD = forms.CharField(
    label="Id", required=False, help_text="Made from the name, for links and API calls. It never changes once saved."
)


def agent_list(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    agents, query = agents_of(actor).order_by("name", "id"), request.GET.get("q", "").replace("\0", "").strip()[:200]
    found = agents.filter(Q(name__icontains=query) | Q(id__icontains=query) | Q(slug__icontains=query))
    page = Paginator(found, _PAGE_SIZE).get_page(request.GET.get("page"))
    newest = AgentVersion.objects.filter(agent__in=list(page), number=F("agent__version"))
    behaviours, defaults = dict(newest.values_list("agent_id", "behaviour")), default_profiles()
    edited = set(agents_of(actor, Role.EDITOR).values_list("id", flat=True))
    cards = [
        {
            "agent": agent,
            "role": behaviour["role"],
            "primary": choose_profile("primary", msgspec.convert(behaviour["models"], Profiles), defaults),
            "edits": agent.id in edited,
        }
        for agent in page
        if (behaviour := behaviours.get(agent.id))
    ]
    context = {
        "page": page,
        "cards": cards,
        "query": query,
        "has_agents": agents.exists(),
        "may_create": actor.may("create_agents"),
        "needs_setup": actor.may("manage_providers") and not Provider.objects.exists(),
    }
    response = render_page(request, "console/agents/list.html", "Agents", context)
    return allow_images(response, [agent.avatar_url for agent in page])


def new_agent(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    actor.require("create_agents")
    data = request.POST if request.method == "POST" else None
    form = forms.Form(data, initial={"owner": actor.email})
    form.fields = copy.deepcopy(IDENTITY_FIELDS | {"id": _ID_FIELD, "instructions": DOCUMENT_FIELDS["instructions"]})
    offer_owners(form, actor.email)
    profiles = ProfilesForm(data, models={}, names=["primary"])
    default = default_profiles().primary
    if all([form.is_valid(), profiles.is_valid()]):
        models = profiles.cleaned_models()
        try:
            if profiles.kinds and not (models or default):
                raise Invalid.field("models.primary.provider", "Choose a provider: there is no default model.")
            agent = create_agent({**form.cleaned_data, "models": models}, actor=actor)
        except (Invalid, Conflict) as refusal:
            about_models = any(path.startswith("models.") for path in refusal.fields)
            add_refusal(profiles if about_models else form, refusal, prefix="models.")
        else:
            messages.success(request, f"{agent.name} is created.")
            warn_of_findings(request, agent)
            if not actor.owns(agent.owner_id):
                return redirect("admin:agents_agent_changelist")
            return redirect("admin:agents_agent_page", agent.id)
    context = {
        "form": form,
        "profiles": profiles,
        "default": default,
        "crumbs": [("Agents", reverse("admin:agents_agent_changelist"))],
    }
    return render_page(request, "console/agents/new.html", "New agent", context)


def suggested_id(request: HttpRequest) -> HttpResponse:
    actor_of(request).require("create_agents")
    name = request.GET.get("name", "").strip()[:200]
    return JsonResponse({"id": free_handle(name) if name else ""})


@admin.register(Agent)
class AgentAdmin(ConsoleAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Agent]:
        return agents_of(actor_of(request))  # for the admin site's own search and autocomplete

    def routes(self) -> list[URLPattern]:
        # No id has an underscore, and "add" is reserved.
        return [
            self.route("", agent_list, "changelist"),
            self.route("add/", new_agent, "add"),
            self.route("_id/", suggested_id, "suggested_id"),
            self.route("_models/", model_suggestions, "model_suggestions"),
            self.route("<str:handle>/", agent_page, "page"),
            self.route("<str:handle>/change/", agent_page, "change"),
            self.route("<str:handle>/delete/", partial(agent_page, dialog="delete"), "delete"),
            self.route("<str:handle>/<slug:tab>/", agent_page, "tab"),
            self.route("<str:handle>/<slug:tab>/<slug:section>/", agent_page, "section"),
        ]
