"""API tokens. Only a digest is stored: the token is shown once."""

import hashlib
import secrets
from typing import Annotated, Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.audit import record
from agents.errors import Invalid, NotFound, Unauthenticated
from agents.models import ApiToken, Deployment
from agents.parsing import Input, parse
from agents.people.access import Actor, agents_of, announce_access_change
from agents.process import sql

PREFIX = "rt_"


class NewToken(Input):
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    chat_agents: Annotated[list[str], msgspec.Meta(min_length=1, max_length=1000)] | None = None


def _digest(token: str) -> str:
    # 256 random bits need no slow hash.
    return hashlib.sha256(token.encode()).hexdigest()


@transaction.atomic
def create_token(data: Any, *, actor: Actor) -> tuple[ApiToken, str]:
    actor.require_operator()
    new = parse(data, NewToken)
    chat_agents = None
    if new.chat_agents:
        Deployment.lock()  # or an agent could be deleted just as this comes to refer to it
        ids = dict(agents_of(actor).filter(handles__in=new.chat_agents).values_list("handles", "id"))
        if unknown := [handle for handle in new.chat_agents if handle not in ids]:
            raise Invalid.field("chat_agents", f"There is no agent {unknown[0][:64]!r}.")
        chat_agents = sorted(set(ids.values()))
    secret = PREFIX + secrets.token_urlsafe(32)
    token = ApiToken.objects.create(
        holder_id=actor.person_id, name=new.name, digest=_digest(secret), hint=secret[:8], chat_agents=chat_agents
    )
    record(actor, "token.created", token.name, chat_agents=chat_agents)
    return token, secret


def tokens_of(actor: Actor) -> QuerySet[ApiToken]:
    actor.require_operator()
    tokens = ApiToken.objects.select_related("holder")
    return tokens if actor.is_administrator else tokens.filter(holder_id=actor.person_id)


@transaction.atomic
def revoke_token(token_id: int, *, actor: Actor) -> None:
    token = tokens_of(actor).filter(pk=token_id).first()
    if token is None:
        raise NotFound("There is no such token.")
    if token.revoked_at is None:
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        record(actor, "token.revoked", token.name, holder=token.holder.email)
        announce_access_change(token.holder_id)


def authenticate(authorization: str) -> Actor:
    """The actor behind an Authorization header. It is read anew each time, so a revoked token dies at once."""
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("Send an API token as `Authorization: Bearer TOKEN`.")
    row = sql.one(
        "SELECT p.id, p.email, p.is_superuser, t.chat_agents"
        " FROM agents_apitoken t JOIN agents_person p ON p.id = t.holder_id"
        " WHERE t.digest = %s AND t.revoked_at IS NULL AND p.is_active AND p.is_staff",
        _digest(token.strip()),
    )
    if row is None:
        raise Unauthenticated("This token is unknown or revoked.")
    person_id, email, is_administrator, chat_agents = row
    limited_to = None if chat_agents is None else msgspec.json.decode(chat_agents, type=frozenset[str])
    return Actor(person_id, email, bool(is_administrator), "api", limited_to)
