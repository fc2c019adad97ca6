"""From a connection's row to its adapter, with errors that hold no secret."""

import asyncio
import logging
from typing import Any
from urllib.parse import quote

import msgspec
from django.conf import settings
from django.db.models import F
from django.utils import timezone
from django.utils.module_loading import import_string

from agents.process.loop import spawn
from agents.secrets import decrypt
from channels_app.platforms.adapter import Adapter, Link, Place
from channels_app.platforms.models import Connection
from channels_app.platforms.registry import platforms

RETIRE_SECONDS = 120  # for calls that a replaced adapter still has under way

_adapters: dict[int, tuple[int, Adapter]] = {}
_secrets: set[str] = set()


def credentials_of(connection: Connection) -> dict[str, str]:
    return msgspec.json.decode(decrypt(connection.encrypted_credentials), type=dict[str, str])


def settings_of(connection: Connection) -> Any:
    return msgspec.convert(connection.settings, platforms()[connection.platform].settings)


def webhook_url(connection: Connection) -> str:
    return f"{settings.PUBLIC_URL}/hooks/{connection.webhook_key}"


def lane_of(connection_id: int, place: Place) -> str:
    return f"{connection_id} {place.chat} {place.thread}"[:400]


async def new_adapter(connection: Connection) -> Adapter:
    credentials = credentials_of(connection)
    _keep_out_of_logs(credentials)
    kind: type[Adapter] = await asyncio.to_thread(import_string, platforms()[connection.platform].adapter)
    return kind(
        Link(credentials, connection.base_url, settings_of(connection), webhook_url(connection), connection.identity)
    )


async def adapter_for(connection: Connection) -> Adapter:
    if _adapters.get(connection.pk, (-1,))[0] < connection.revision:
        adapter = await new_adapter(connection)
        revision, old = _adapters.get(connection.pk, (-1, None))
        if revision < connection.revision:  # or another task was quicker
            _adapters[connection.pk] = (connection.revision, adapter)
            if old:
                asyncio.get_running_loop().call_later(RETIRE_SECONDS, lambda: spawn(old.close()))
    return _adapters[connection.pk][1]


async def close_adapters() -> None:
    await asyncio.gather(*(adapter.close() for _, adapter in _adapters.values()), return_exceptions=True)


def scrub(text: object) -> str:
    """Platforms and their SDKs quote URLs that have the token in them."""
    cleaned = str(text)
    for secret in sorted(_secrets, key=len, reverse=True):
        cleaned = cleaned.replace(secret, "[secret]")
    return cleaned


def describe(error: BaseException) -> str:
    return " ".join(scrub(error).replace("\0", "").split())[:1000] or type(error).__name__


def note_error(connection_id: int, cause: str, *, unhealthy: bool = False) -> None:
    failures = F("failures") + int(unhealthy)
    Connection.objects.filter(pk=connection_id).update(
        last_error=cause, last_error_at=timezone.now(), failures=failures
    )


def _keep_out_of_logs(credentials: dict[str, str]) -> None:
    # Also the secret half of a token such as "123456:ABC", however its colon is written.
    values = [piece for value in credentials.values() for piece in (value, quote(value, ""), value.rpartition(":")[2])]
    _secrets.update(value for value in values if len(value) > 7)
    for handler in logging.getLogger().handlers:
        handler.addFilter(_scrub_record)


def _scrub_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrub(record.getMessage()), None
    if record.exc_info:
        record.exc_text, record.exc_info = scrub(logging.Formatter().formatException(record.exc_info)), None
    return True
