"""The set-up page: from no provider to a first chat."""

from contextlib import suppress
from typing import Annotated

from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.http import require_POST
from msgspec import Meta

from agents.console.base import actor_of, render_page
from agents.console.providers import ConnectionForm, provider_facts
from agents.console.providers_presets import PRESETS
from agents.errors import Conflict, Invalid
from agents.models import Deployment, Provider
from agents.parsing import Input, parse, parse_json
from agents.people.access import Actor
from agents.providers.actions import ApiKey, BaseUrl, delete_provider, providers_of
from agents.providers.credentials import clean_base_url
from agents.providers.kinds import KINDS
from agents.starter import connect_provider, finish_setup

_UNFINISHED = "setup_provider"  # in the session: the provider that set-up created and has not yet put to use


class Connection(Input):
    preset: str
    base_url: BaseUrl = ""
    api_key: ApiKey = ""


class Choice(Input):
    provider: str
    model: Annotated[str, Meta(min_length=1, max_length=200)]
    context_length: Annotated[int, Meta(ge=512, le=100_000_000)] | None = None


def _actor(request: HttpRequest) -> Actor:
    actor = actor_of(request)
    actor.require("manage_providers")
    actor.require("create_agents")
    return actor


def setup_page(request: HttpRequest) -> HttpResponse:
    context = {
        "providers": [provider_facts(provider) for provider in providers_of(_actor(request))],
        "presets": PRESETS.values(),
        "form": ConnectionForm(),
        "primary": Deployment.load().default_models.get("primary"),
    }
    return render_page(request, "console/setup/setup.html", "Set up", context)


@require_POST
@transaction.atomic
def connect(request: HttpRequest) -> HttpResponse:
    actor, wanted = _actor(request), parse(parse_json(request.body), Connection)
    if wanted.preset not in PRESETS:
        raise Invalid.field("preset", f"Must be one of: {', '.join(PRESETS)}.")
    preset = PRESETS[wanted.preset]
    base_url = wanted.base_url.strip() or preset.base_url
    others = providers_of(actor).exclude(kind=preset.kind, base_url=clean_base_url(base_url, KINDS[preset.kind]))
    if unfinished := others.filter(pk=request.session.get(_UNFINISHED, 0)).first():
        _discard(unfinished, actor)
    provider, created = connect_provider(preset.name, preset.kind, base_url, wanted.api_key, actor=actor)
    if created:
        request.session[_UNFINISHED] = provider.pk
    return JsonResponse(provider_facts(provider))


def _discard(provider: Provider, actor: Actor) -> None:
    """A mistyped address or a change of mind leaves nothing behind, unless someone has begun to use it."""
    with suppress(Conflict):
        delete_provider(provider, actor=actor)


@require_POST
def finish(request: HttpRequest) -> HttpResponse:
    actor, choice = _actor(request), parse(parse_json(request.body), Choice)
    starter = finish_setup(choice.provider, choice.model, choice.context_length, actor=actor)
    request.session.pop(_UNFINISHED, None)
    return JsonResponse({"chat_url": f"/chat/{starter.slug}"})
