"""The conversation calls that are on a turn's path."""

from agents.errors import Invalid
from agents.parsing import parse
from agents.process import database
from channels_app.streaming.exchange import Exchange
from sessions_app.admission import NewMessage, follow, send_message
from sessions_app.conversations import NewConversation, start_conversation
from sessions_app.live.feed import Feed

CHANNEL = "api"
MAX_SEQ = 2**31 - 1


async def post_conversation(exchange: Exchange, handle: str) -> None:
    new = parse(await exchange.json(), NewConversation)
    started = await database.write(
        lambda: start_conversation(
            handle, actor=exchange.identify(), channel=CHANNEL, end_user_id=new.end_user_id, variables=new.variables
        )
    )
    await exchange.answer(201, started)


async def post_message(exchange: Exchange, conversation_id: str) -> None:
    asked = parse(await exchange.json(), NewMessage).asked(exchange.header(b"idempotency-key"))
    asked.delivery = "retractable" if exchange.wants_stream else "whole"
    receipt = await send_message(exchange.identify, conversation_id, asked)
    with receipt.reply() as feed, exchange.on_disconnect(feed.end):
        if exchange.wants_stream:
            await _relay(feed, exchange)
            return
        async for frames in feed:
            if frames and frames[-1]["type"] == "done":
                await exchange.answer(200, frames[-1])


async def stream_events(exchange: Exchange, conversation_id: str) -> None:
    feed = await follow(exchange.identify, conversation_id, after=parse_after(exchange.query("after")))
    with feed, exchange.on_disconnect(feed.end):
        await _relay(feed, exchange)


def parse_after(text: str) -> int:
    if text and not (text.isascii() and text.isdigit() and len(text) <= 10 and int(text) <= MAX_SEQ):
        raise Invalid.field("after", "Must be an event's seq, or 0.")
    return int(text or 0)


async def _relay(feed: Feed, exchange: Exchange) -> None:
    await exchange.stream([])  # the headers are the acknowledgement
    async for frames in feed:
        await exchange.stream(frames, last=feed.ended)
