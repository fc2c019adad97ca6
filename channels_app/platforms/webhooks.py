"""`/hooks/{key}`: where platforms post their events."""

from contextlib import suppress

from agents.errors import NotFound, Refusal
from agents.process import database, sql
from channels_app.platforms.adapter import Acknowledgement, Webhook
from channels_app.platforms.inbox import store
from channels_app.platforms.links import adapter_for
from channels_app.platforms.models import Connection
from channels_app.streaming.exchange import Exchange

_last_read: dict[str, Connection] = {}


async def receive_webhook(exchange: Exchange, key: str) -> None:
    webhook = Webhook(exchange.method, exchange.headers, exchange.parameters, await exchange.body())
    received = await _receive_quickly(key, webhook) or await _receive(key, webhook)
    await exchange.answer_bytes(200, received.body, received.content_type)


async def _receive_quickly(key: str, webhook: Webhook) -> Acknowledgement | None:
    """A message costs one trip to the database: the one that stores it checks that the connection is as last read."""
    if connection := _last_read.get(key):
        with suppress(Refusal):
            received = await (await adapter_for(connection)).receive(webhook)
            if received.messages:
                return await database.write_first(_store_unless_changed, connection, received)
    return None


def _store_unless_changed(connection: Connection, received: Acknowledgement) -> Acknowledgement | None:
    same = f"SELECT 1 FROM {Connection._meta.db_table} WHERE id = %s AND revision = %s"
    if not sql.one(same, connection.pk, connection.revision):
        return None
    store(connection.pk, received)
    return received


async def _receive(key: str, webhook: Webhook) -> Acknowledgement:
    connection = await database.read(
        lambda: Connection.objects.filter(webhook_key=key, enabled=True).order_by().first()
    )
    if connection is None:
        _last_read.pop(key, None)
        raise NotFound("There is no such webhook.")
    _last_read[key] = connection
    received = await (await adapter_for(connection)).receive(webhook)
    if received.messages or received.changed_senders or received.moved_chats:
        await database.write_first(store, connection.pk, received)
    return received
