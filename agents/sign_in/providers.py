"""Single sign-on providers, as administrators set them up."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from msgspec import Meta, structs

from agents.audit import record
from agents.errors import Conflict, Invalid, NotFound, Unavailable
from agents.handles import check_handle, handle_from
from agents.models import Agent, Deployment, SsoProvider
from agents.parsing import Input, parse
from agents.patches import Json, changed_paths, merge
from agents.people.access import Actor
from agents.secrets import encrypt

Kind = SsoProvider.Kind

_DISCOVERY = "/.well-known/openid-configuration"


class SsoProviderInput(Input):
    kind: Kind
    client_id: Annotated[str, Meta(min_length=1, max_length=500)]
    client_secret: Annotated[str, Meta(max_length=2000, description="Write-only. Empty keeps the stored one.")] = ""
    id: Annotated[str, Meta(description="Part of the callback URL. Default: made from the name.")] = ""
    name: Annotated[str, Meta(max_length=60, description="Shown on the button. Default: the kind's name.")] = ""
    server_url: Annotated[str, Meta(max_length=2000, description="The OpenID issuer, or GitHub Enterprise.")] = ""
    groups_claim: Annotated[str, Meta(max_length=200, description="The OpenID claim that lists groups.")] = "groups"
    for_members: bool = True
    for_operators: bool = False


def settings_json(provider: SsoProvider) -> Json:
    return {name: getattr(provider, name) for name in SsoProviderInput.__struct_fields__ if name != "client_secret"}


def callback_url(provider_id: str, origin: str) -> str:
    return origin + reverse("sso_callback", args=[provider_id])


def provider_failed(provider: SsoProvider) -> Unavailable:
    return Unavailable(f"Signing in with {provider.name} failed. Try again. The server's log has the cause.")


def providers_for(agent: Agent | None) -> QuerySet[SsoProvider]:
    """Those on an agent's sign-in page, or on the operators'."""
    return SsoProvider.objects.filter(**{"for_members" if agent else "for_operators": True})


def providers_of(actor: Actor) -> QuerySet[SsoProvider]:
    actor.require_administrator()
    return SsoProvider.objects.all()


def get_provider(provider_id: str, *, actor: Actor) -> SsoProvider:
    provider = providers_of(actor).filter(id=provider_id).first()
    if provider is None:
        raise NotFound(f"There is no single sign-on provider {provider_id[:64]!r}.", code="sso_provider_not_found")
    return provider


@transaction.atomic
def create_provider(data: Any, *, actor: Actor) -> SsoProvider:
    actor.require_administrator()
    wanted = _clean(parse(data, SsoProviderInput))
    wanted.id = wanted.id or handle_from(wanted.name)
    check_handle(wanted.id, "id")
    if not wanted.client_secret:
        raise Invalid.field("client_secret", "This field is required.")
    Deployment.lock()
    if SsoProvider.objects.filter(id=wanted.id).exists():
        raise Conflict(f"A provider already has the id {wanted.id!r}.", code="id_taken", fields={"id": "It is taken."})
    provider = _save(SsoProvider(), wanted)
    record(actor, "sso_provider.created", provider.id, **settings_json(provider))
    return provider


@transaction.atomic
def update_provider(provider: SsoProvider, changes: Any, *, actor: Actor) -> SsoProvider:
    Deployment.lock()
    provider = get_provider(provider.id, actor=actor)
    before = settings_json(provider)
    wanted = _clean(parse(merge(before, changes), SsoProviderInput))
    for field in ("id", "kind"):
        if getattr(wanted, field) != before[field]:
            raise Invalid.field(field, "This cannot change. Add another provider instead.")
    if wanted.server_url != provider.server_url and not wanted.client_secret:
        raise Invalid.field("client_secret", "Type the secret again, since it would be sent to a new address.")
    _save(provider, wanted)
    if changed := changed_paths(before, settings_json(provider)) + (["client_secret"] if wanted.client_secret else []):
        record(actor, "sso_provider.updated", provider.id, changed=changed)
    return provider


@transaction.atomic
def delete_provider(provider: SsoProvider, *, actor: Actor) -> None:
    if providers_of(actor).filter(id=provider.id).delete()[0]:
        record(actor, "sso_provider.deleted", provider.id)


def _clean(wanted: SsoProviderInput) -> SsoProviderInput:
    wanted.name = " ".join(wanted.name.split()) or wanted.kind.label
    wanted.client_id, wanted.client_secret = wanted.client_id.strip(), wanted.client_secret.strip()
    wanted.server_url = wanted.server_url.strip().removesuffix(_DISCOVERY).rstrip("/")
    wanted.groups_claim = wanted.groups_claim.strip() if wanted.kind == Kind.OPENID_CONNECT else ""
    if not wanted.client_id:
        raise Invalid.field("client_id", "Must not be empty.")
    if wanted.kind == Kind.GOOGLE and wanted.server_url:
        raise Invalid.field("server_url", "Google has a fixed address. Leave this empty.")
    if wanted.kind == Kind.GITHUB and wanted.server_url == "https://github.com":
        wanted.server_url = ""  # its API is not where GitHub Enterprise has it
    if wanted.server_url or wanted.kind == Kind.OPENID_CONNECT:
        _check_server_url(wanted.server_url)
    return wanted


def _check_server_url(url: str) -> None:
    """TLS is what shows that an answer is the provider's."""
    try:
        URLValidator(schemes=["https", "http"])(url)
        parts = urlsplit(url)
    except (ValidationError, ValueError):
        raise Invalid.field("server_url", "Must be an address such as https://login.example.com.") from None
    if parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "localhost", "::1"):
        raise Invalid.field("server_url", "Must start with https://, unless the provider is on this machine.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise Invalid.field("server_url", "Must hold no user name, password, query or fragment.")


def _save(provider: SsoProvider, wanted: SsoProviderInput) -> SsoProvider:
    values = structs.asdict(wanted) | {"kind": wanted.kind.value}
    if secret := values.pop("client_secret"):
        provider.encrypted_client_secret = encrypt(secret)
    for name, value in values.items():
        setattr(provider, name, value)
    provider.save()
    return provider
