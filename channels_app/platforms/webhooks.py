"""`/hooks/{key}`: where platforms post their events."""

from agents.errors import NotFound
from agents.process import database
from channels_app.platforms.adapter import Webhook
from channels_app.platforms.inbox import store
from channels_app.platforms.links import adapter_for
from channels_app.platforms.models import Connection
from channels_app.streaming.exchange import Exchange


async def receive_webhook(exchange: Exchange, key: str) -> None:
    connection = await database.read(
        lambda: Connection.objects.filter(webhook_key=key, enabled=True).order_by().first()
    )
    if connection is None:
        raise NotFound("There is no such webhook.")
    adapter = await adapter_for(connection)
    received = await adapter.receive(
        Webhook(exchange.method, exchange.headers, exchange.parameters, await exchange.body())
    )
    if received.messages or received.changed_senders or received.moved_chats:
        await database.write(store, connection.pk, received)
    await exchange.answer_bytes(200, received.body, received.content_type)
