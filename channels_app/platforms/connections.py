"""Every write to a connection."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Annotated, Any

import msgspec
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import transaction
from django.db.models import QuerySet
from msgspec import Meta

from agents.audit import record
from agents.document import as_json
from agents.errors import Conflict, Invalid, NotFound
from agents.models import Deployment
from agents.parsing import Input, parse
from agents.patches import Json, changed_paths, merge
from agents.people.access import Actor
from agents.process.loop import wait_for
from agents.secrets import encrypt
from channels_app.platforms.adapter import Adapter, PlatformError
from channels_app.platforms.links import credentials_of, describe, new_adapter, note_error, webhook_url
from channels_app.platforms.listening import listeners, should_listen
from channels_app.platforms.models import Connection
from channels_app.platforms.registry import Platform, platforms

VERIFY_SECONDS = 30


class ConnectionInput(Input):
    name: Annotated[str, Meta(min_length=1, max_length=100, pattern=r"^[^/\s](?:[^/\n]*[^/\s])?\Z")]
    platform: str
    credentials: dict[str, Annotated[str, Meta(max_length=4000)] | None]  # null removes one
    base_url: Annotated[str, Meta(max_length=2000)] | None = None
    settings: Json = {}
    enabled: bool = True


def connections_of(actor: Actor) -> QuerySet[Connection]:
    actor.require("manage_connections")
    return Connection.objects.all()


def get_connection(name: str, *, actor: Actor) -> Connection:
    connection = connections_of(actor).filter(name=name.replace("\0", " ")).first()
    if connection is None:
        raise NotFound(f"There is no connection named {name[:100]!r}.", code="connection_not_found")
    return connection


def health_of(connection: Connection) -> str:
    if not connection.enabled:
        return "disabled"
    if connection.failures:
        return "failing"
    return "connecting" if connection.due is not None and not connection.held else "ok"


def connection_json(connection: Connection) -> Json:
    return {
        **_editable(connection),
        "credentials_set": sorted(credentials_of(connection)),
        "bot": connection.identity.get("name", ""),
        "warning": connection.identity.get("warning", ""),
        "webhook_url": webhook_url(connection),
        "health": health_of(connection),
        "last_error": connection.last_error,
        "last_error_at": connection.last_error_at,
        "created_at": connection.created_at,
    }


def _editable(connection: Connection) -> Json:
    return {field: getattr(connection, field) for field in ("name", "platform", "base_url", "settings", "enabled")}


def create_connection(data: Any, *, actor: Actor) -> Connection:
    """It is tested first, so call it outside a transaction."""
    actor.require("manage_connections")
    key = secrets.token_urlsafe(24)
    connection = Connection(webhook_key=key, lane=key, due=None)
    _fill(connection, parse(data, ConnectionInput))
    _verify(connection)
    with transaction.atomic():
        _save(connection)
        record(actor, "connection.created", connection.name, platform=connection.platform)
    return connection


def update_connection(connection: Connection, changes: Any, *, actor: Actor) -> Connection:
    actor.require("manage_connections")
    before = _editable(connection) | {"credentials": credentials_of(connection)}
    wanted = parse(merge(before, changes), ConnectionInput)
    if wanted.platform != connection.platform:
        raise Invalid.field("platform", "A connection's platform never changes. Add another connection.")
    _fill(connection, wanted)
    after = _editable(connection) | {"credentials": credentials_of(connection)}
    if after["base_url"] != before["base_url"] and not set(after["credentials"]) <= set(changes.get("credentials", ())):
        raise Invalid.field("credentials", "Type all of them again to use them at a new address.")
    if not (changed := changed_paths(before, after)):
        return connection
    if connection.enabled:
        _verify(connection)
    with transaction.atomic():
        _save(connection)
        record(actor, "connection.updated", connection.name, changed=changed)
    return connection


def check_connection(connection: Connection, *, actor: Actor) -> Connection:
    """Tests it again, and ends a wait between attempts to connect."""
    actor.require("manage_connections")
    try:
        _verify(connection)
    except Invalid as refusal:
        note_error(connection.pk, refusal.fields["credentials"], unhealthy=True)
        raise
    with transaction.atomic():
        _save(connection)
    return connection


@transaction.atomic
def delete_connection(connection: Connection, *, actor: Actor) -> None:
    actor.require("manage_connections")
    Deployment.lock()
    if count := connection.rules.count():
        raise Conflict(f"{connection.name} still has {count} routing rule(s).", code="connection_referenced")
    record(actor, "connection.deleted", connection.name)
    transaction.on_commit(partial(_withdraw, copy(connection)))
    connection.delete()


def _fill(connection: Connection, wanted: ConnectionInput) -> None:
    platform = platforms().get(wanted.platform)
    if platform is None:
        raise Invalid.field("platform", f"Must be one of: {', '.join(platforms())}.")
    connection.name, connection.platform, connection.enabled = wanted.name, platform.name, wanted.enabled
    connection.base_url = _base_url((wanted.base_url or "").strip())
    connection.encrypted_credentials = encrypt(msgspec.json.encode(_credentials(platform, wanted)).decode())
    settings = msgspec.defstruct("Settings", [("settings", platform.settings)])
    connection.settings = as_json(parse({"settings": wanted.settings}, settings))["settings"]
    _require_free_name(connection)


def _credentials(platform: Platform, wanted: ConnectionInput) -> dict[str, str]:
    given = {name: value.strip() for name, value in wanted.credentials.items() if value and value.strip()}
    known = {credential.name: credential for credential in platform.credentials}
    for name, value in given.items():
        if name not in known:
            raise Invalid.field(f"credentials.{name[:100]}", f"{platform.label} has: {', '.join(known)}.")
        if not value.isprintable():
            raise Invalid.field(f"credentials.{name}", "It holds a line break or an invisible character.")
    for credential in platform.credentials:
        if credential.required and credential.name not in given:
            raise Invalid.field(f"credentials.{credential.name}", "This field is required.")
    platform.check_credentials(given)
    return given


def _base_url(url: str) -> str:
    try:
        if url:
            URLValidator(schemes=["https", "http"])(url)
    except ValidationError:
        raise Invalid.field("base_url", "Must be an http or https address.") from None
    if "@" in url.partition("//")[2].partition("/")[0]:
        raise Invalid.field("base_url", "Must not hold a user name or a password.")
    return url.rstrip("/")


def _require_free_name(connection: Connection) -> None:
    if Connection.objects.filter(name=connection.name).exclude(pk=connection.pk).exists():
        raise Conflict("Another connection has this name.", code="name_taken", fields={"name": "Already in use."})


def _ask_platform(connection: Connection, question: Callable[[Adapter], Awaitable[Any]]) -> Any:
    async def ask() -> Any:
        adapter = await new_adapter(connection)
        try:
            async with asyncio.timeout(VERIFY_SECONDS):
                return await question(adapter)
        finally:
            await adapter.close()

    return wait_for(ask())


def _withdraw(connection: Connection) -> None:
    """A platform that is down, or a token that was revoked, must not keep a connection alive."""
    if connection.enabled:
        with suppress(PlatformError, TimeoutError):
            _ask_platform(connection, lambda adapter: adapter.withdraw())


def _verify(connection: Connection) -> None:
    try:
        identity = _ask_platform(connection, lambda adapter: adapter.verify())
    except (PlatformError, TimeoutError) as error:
        cause = describe(error) if isinstance(error, PlatformError) else "The platform did not answer in time."
        raise Invalid(cause, code="connection_failed", fields={"credentials": cause}) from None
    connection.identity, connection.failures = identity, 0


def _save(connection: Connection) -> None:
    Deployment.lock()
    _require_free_name(connection)
    _require_own_bot(connection)
    if connection.pk is None:
        connection.save()
    rows = Connection.objects.filter(pk=connection.pk)
    stored = rows.select_for_update().filter(revision=connection.revision).first()
    if stored is None:
        raise Conflict("Someone else changed this connection meanwhile. Try again.", code="edit_conflict")
    columns = ("encrypted_credentials", "identity", "failures")
    changes = _editable(connection) | {column: getattr(connection, column) for column in columns}
    other_bot = (stored.base_url, stored.identity.get("id")) != (connection.base_url, connection.identity.get("id"))
    if other_bot:
        changes["cursor"] = ""
    if other_bot or not connection.enabled:
        transaction.on_commit(partial(_withdraw, stored))
    if not stored.held:  # a holder sees the new revision, and lets go by itself
        changes["due"] = 0 if should_listen(connection) else None
    rows.update(revision=stored.revision + 1, **changes)
    connection.refresh_from_db()
    listeners.wake()


def _require_own_bot(connection: Connection) -> None:
    """Two connections of one bot would take each other's messages, or both answer them."""
    same = Connection.objects.filter(platform=connection.platform, base_url=connection.base_url, enabled=True)
    other = same.filter(identity__id=connection.identity.get("id", "")).exclude(pk=connection.pk).first()
    if other and connection.enabled:
        problem = f"The connection {other.name!r} already uses this bot. Add a routing rule to that one."
        raise Conflict(problem, code="bot_in_use", fields={"credentials": problem})
