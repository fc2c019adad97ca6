"""Everything that an operator does with providers and the default models."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

import msgspec
from django.db import transaction
from django.db.models import F, QuerySet
from msgspec import UNSET, Meta, UnsetType

from agents.audit import record
from agents.errors import Conflict, Invalid, NotFound, Refusal
from agents.models import AgentVersion, Deployment, Provider, Role
from agents.parsing import Input, parse
from agents.patches import Json, changed_paths, merge
from agents.people.access import Actor, agents_of
from agents.process.loop import wait_for
from agents.providers import chatgpt
from agents.providers.calls import call_model
from agents.providers.client import ListedModel, OptionValue
from agents.providers.credentials import clean_api_key, clean_base_url
from agents.providers.kinds import KINDS, Kind
from agents.providers.ledger import Ledger
from agents.providers.messages import Message, ProviderError, Request
from agents.providers.prices import Price
from agents.providers.profiles import (
    ModelChoice,
    Profiles,
    check_choice,
    choices_in,
    client_for,
    resolve_model,
)
from agents.secrets import WrongKey, decrypt, encrypt

T = TypeVar("T")

_TRIAL = Request("", [Message("user", "Say hello in one short sentence.")], max_output_tokens=2048)
_WAIT_SECONDS = 120  # a local server may have to load the model first

BaseUrl = Annotated[str, Meta(max_length=2000)]
ApiKey = Annotated[str, Meta(max_length=8000)]
ModelName = Annotated[str, Meta(min_length=1, max_length=200)]
Prices = Annotated[dict[ModelName, Price | None], Meta(max_length=1000, description="By model. Null removes one.")]


class NewProvider(Input):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    kind: str
    base_url: BaseUrl | None = None
    api_key: ApiKey | None = None
    prices: Prices = {}


class ProviderChanges(Input):
    name: str | UnsetType = UNSET
    kind: str | UnsetType = UNSET
    base_url: BaseUrl | UnsetType | None = UNSET
    api_key: ApiKey | UnsetType | None = UNSET  # empty removes the key, or signs out
    prices: Prices = {}


class ModelTrial(Input):
    model: ModelName
    context_length: Annotated[int, Meta(ge=512, le=100_000_000)] | None = None
    options: dict[str, OptionValue | None] = {}


class SignInPoll(Input):
    state: Annotated[str, Meta(min_length=1, max_length=8000)]


class ProviderFailed(Refusal):
    status = 424  # not 502, whose body proxies replace with their own page
    code = "provider_error"


def providers_of(actor: Actor) -> QuerySet[Provider]:
    actor.require_operator()
    return Provider.objects.all()


def get_provider(name: str) -> Provider:
    provider = Provider.objects.filter(name=name).first() if name.isprintable() else None
    if provider is None:
        raise NotFound(f"There is no provider named {name[:100]!r}.", code="provider_not_found")
    return provider


def provider_json(provider: Provider) -> Json:
    signs_in = KINDS[provider.kind].credential == "device_code"
    return {
        "name": provider.name,
        "kind": provider.kind,
        "base_url": provider.base_url,
        "has_api_key": bool(provider.encrypted_secret) and not signs_in,
        "signed_in": bool(provider.encrypted_secret) and signs_in,
        "prices": provider.prices,
        "created_at": provider.created_at.isoformat(),
        "updated_at": provider.updated_at.isoformat(),
    }


def kind_json(kind: Kind) -> Json:
    options = [{**asdict(option), "choices": list(option.choices)} for option in kind.options]
    return {name: value for name, value in asdict(kind).items() if name != "client"} | {"options": options}


@transaction.atomic
def create_provider(data: Any, *, actor: Actor) -> Provider:
    actor.require("manage_providers")
    new = parse(data, NewProvider)
    name, kind = new.name.strip(), _kind_named(new.kind)
    if not name.strip(".") or "/" in name or not name.isprintable():
        raise Invalid.field("name", "Must be one line of text with no slash, as it goes into addresses.")
    base_url, key = clean_base_url(new.base_url or "", kind), clean_api_key(new.api_key or "", kind)
    deployment = Deployment.lock()
    if Provider.objects.filter(name=name).exists():
        problem = f"There is already a provider named {name!r}."
        raise Conflict(problem, code="name_taken", fields={"name": problem})
    provider = Provider.objects.create(
        name=name, kind=kind.name, base_url=base_url, encrypted_secret=encrypt(key), prices=_stored(new.prices)
    )
    _publish(deployment, actor, "provider.created", name, kind=kind.name, base_url=base_url)
    return provider


@transaction.atomic
def update_provider(provider: Provider, changes: Any, *, actor: Actor) -> Provider:
    actor.require("manage_providers")
    deployment, provider = Deployment.lock(), get_provider(provider.name)
    wanted = parse(merge({"prices": provider.prices}, changes), ProviderChanges)
    if wanted.name not in (UNSET, provider.name):
        raise Invalid.field("name", "A provider's name never changes, because versions refer to it.")
    before = {"kind": provider.kind, "base_url": provider.base_url, "api_key": decrypt(provider.encrypted_secret)}
    after: Json = _changed(before, wanted) | {"prices": _stored(wanted.prices)}
    changed = changed_paths(before | {"prices": provider.prices}, after)
    if not changed:
        return provider
    provider.kind, provider.base_url, provider.prices = after["kind"], after["base_url"], after["prices"]
    provider.encrypted_secret = encrypt(after["api_key"])
    provider.save()
    if "kind" in changed:
        _check_uses(provider, deployment)
    _publish(deployment, actor, "provider.updated", provider.name, changed=changed, base_url=provider.base_url)
    return provider


def references_to_provider(provider: Provider, *, actor: Actor) -> list[Json]:
    """An agent that the actor has no role on is listed without its name."""
    known = set(agents_of(actor).values_list("id", flat=True))
    users = dict.fromkeys((kind, name) for kind, name, _ in _uses(provider, Deployment.load()))
    return [{"kind": kind, "name": name if kind != "agent" or name in known else "(private)"} for kind, name in users]


@transaction.atomic
def delete_provider(provider: Provider, *, actor: Actor) -> None:
    actor.require("manage_providers")
    deployment, provider = Deployment.lock(), get_provider(provider.name)
    if listed := references_to_provider(provider, actor=actor):
        names = ", ".join(f"{each['kind'].replace('_', ' ')} {each['name']!r}" for each in listed)
        raise Conflict(f"{provider.name} is still used by {names}.", code="provider_referenced", references=listed)
    provider.delete()
    _publish(deployment, actor, "provider.deleted", provider.name)


@transaction.atomic
def set_default_models(changes: Any, *, actor: Actor) -> Json:
    """Applies partial profiles, where null removes one, and gives them all."""
    actor.require("manage_providers")
    deployment = Deployment.lock()
    models: Json = msgspec.to_builtins(parse(merge(deployment.default_models, changes), Profiles))
    for name, choice in choices_in(models).items():
        check_choice(choice, f"{name}.")
    if changed := changed_paths(deployment.default_models, models):
        deployment.default_models = models
        _publish(deployment, actor, "default_models.updated", "default models", changed=changed)
    return models


def list_models(provider: Provider, *, actor: Actor) -> list[ListedModel]:
    actor.require_operator()
    if not (actor.may("create_agents") or agents_of(actor, Role.EDITOR).exists()):
        actor.require("manage_providers")
    return _ask(client_for(provider).list_models())


def try_model(provider: Provider, data: Any, *, actor: Actor) -> Json:
    """Makes one short real call."""
    actor.require("manage_providers")
    trial = parse(data, ModelTrial)
    choice = ModelChoice(provider.name, trial.model, trial.context_length, trial.options)
    check_choice(choice)
    model = resolve_model(choice)
    if model is None:
        raise NotFound(f"{provider.name} has been deleted.", code="provider_not_found")
    ledger, started = Ledger(agent_id=None), time.monotonic()
    try:
        reply = _ask(call_model(model, _TRIAL, purpose="test", ledger=ledger, attempts=1))
        milliseconds = round((time.monotonic() - started) * 1000)
    finally:
        with transaction.atomic():
            ledger.store()
    return {"text": reply.message.text, "tokens": msgspec.to_builtins(reply.tokens), "milliseconds": milliseconds}


def start_sign_in(provider: Provider, *, actor: Actor) -> Json:
    """Gives the code to show. `state` goes back with each poll, so that any process can answer it."""
    _require_sign_in(provider, actor)
    code = _ask(chatgpt.request_device_code())
    pending = _PendingSignIn(_sign_in_scope(provider, actor), code, time.time() + chatgpt.DEVICE_CODE_SECONDS)
    return {
        "user_code": code.user_code,
        "verification_url": chatgpt.verification_url(),
        "interval": code.interval,
        "expires_in": chatgpt.DEVICE_CODE_SECONDS,
        "state": encrypt(msgspec.json.encode(pending).decode()),
    }


def poll_sign_in(provider: Provider, data: Any, *, actor: Actor) -> Json:
    """Asks once whether the code was approved. The status is `pending` or `signed_in`."""
    _require_sign_in(provider, actor)
    pending = _pending_sign_in(parse(data, SignInPoll).state)
    _check_scope(pending, provider, actor)
    tokens = _ask(chatgpt.redeem_device_code(pending.code))
    if tokens is None:
        return {"status": "pending"}
    with transaction.atomic():
        deployment, provider = Deployment.lock(), get_provider(provider.name)
        _check_scope(pending, provider, actor)  # its address may have changed while we waited
        provider.encrypted_secret = chatgpt.seal(tokens)
        provider.save()
        _publish(deployment, actor, "provider.signed_in", provider.name)
    return {"status": "signed_in"}


class _PendingSignIn(msgspec.Struct):
    scope: str
    code: chatgpt.DeviceCode
    expires_at: float


def _require_sign_in(provider: Provider, actor: Actor) -> None:
    actor.require("manage_providers")
    if KINDS[provider.kind].credential != "device_code":
        raise Invalid(f"{provider.name} does not sign in with a device code.")


def _sign_in_scope(provider: Provider, actor: Actor) -> str:
    return f"{actor.person_id} {provider.pk} {provider.kind} {provider.base_url}"


def _pending_sign_in(state: str) -> _PendingSignIn:
    try:
        return msgspec.json.decode(decrypt(state), type=_PendingSignIn)
    except (WrongKey, ValueError, msgspec.DecodeError):
        raise Invalid.field("state", "Must be the value that starting the sign-in gave.") from None


def _check_scope(pending: _PendingSignIn, provider: Provider, actor: Actor) -> None:
    if pending.scope != _sign_in_scope(provider, actor) or pending.expires_at < time.time():
        raise Invalid("This sign-in is no longer valid. Start again.", code="sign_in_expired")


def _ask(work: Coroutine[Any, Any, T]) -> T:
    try:
        return wait_for(asyncio.wait_for(work, _WAIT_SECONDS))
    except ProviderError as error:
        raise ProviderFailed(str(error)) from None
    except TimeoutError:
        raise ProviderFailed(f"The provider did not answer within {_WAIT_SECONDS} seconds.") from None


def _stored(prices: dict[str, Price | None]) -> Json:
    return {model: msgspec.to_builtins(price) for model, price in prices.items() if price}


def _kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise Invalid.field("kind", f"Must be one of: {', '.join(KINDS)}.")
    return KINDS[name]


def _changed(before: Json, wanted: ProviderChanges) -> Json:
    old_kind = KINDS[before["kind"]]
    kind = old_kind if wanted.kind is UNSET else _kind_named(wanted.kind)
    kept_url = "" if before["base_url"] == old_kind.default_base_url and kind.default_base_url else before["base_url"]
    base_url = clean_base_url(kept_url if wanted.base_url is UNSET else wanted.base_url or "", kind)
    after = {"kind": kind.name, "base_url": base_url}
    if wanted.api_key is not UNSET:
        return after | {"api_key": clean_api_key(wanted.api_key or "", kind)}
    if (kind, base_url) == (old_kind, before["base_url"]):
        return before
    if before["api_key"] and old_kind.credential != "device_code" and kind.credential.endswith("api_key"):
        raise Invalid.field("api_key", "Type the key again: a stored key is never sent to a new address.")
    return after | {"api_key": clean_api_key("", kind)}


def _uses(provider: Provider, deployment: Deployment) -> list[tuple[str, str, ModelChoice]]:
    """Each choice of this provider, after the kind and the name of what made it."""
    uses = [("default_model", path, choice) for path, choice in choices_in(deployment.default_models).items()]
    newest = AgentVersion.objects.filter(number=F("agent__version")).order_by("agent_id")
    for agent_id, models in newest.values_list("agent_id", "behaviour__models"):
        uses += [("agent", agent_id, choice) for choice in choices_in(models or {}).values()]
    return [use for use in uses if use[2].provider == provider.name]


def _check_uses(provider: Provider, deployment: Deployment) -> None:
    for kind, name, choice in _uses(provider, deployment):
        try:
            check_choice(choice)
        except Invalid as error:
            raise Invalid.field("kind", f"First change {kind.replace('_', ' ')} {name!r}. {error.message}") from None


def _publish(deployment: Deployment, actor: Actor, action: str, subject: str, **detail: Any) -> None:
    deployment.revision += 1
    deployment.save()
    record(actor, action, subject, **detail)
