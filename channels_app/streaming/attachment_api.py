"""Files in and out, as raw bytes."""

import re

from agents.errors import Refusal
from agents.process import database
from channels_app.streaming.exchange import Exchange
from channels_app.web.standing import require_standing
from sessions_app.attachments import links
from sessions_app.attachments.serving import download_headers
from sessions_app.attachments.uploads import permit_upload_to, store_upload

TICKET_PATH = re.compile(r"/uploads/([^/]+)")
UPLOAD_PATH = re.compile(r"/api/conversations/([^/]+)/attachments")


def takes_a_file(path: str) -> bool:
    return bool(TICKET_PATH.fullmatch(path) or UPLOAD_PATH.fullmatch(path))


async def post_attachment(exchange: Exchange, conversation_id: str) -> None:
    name = exchange.query("name")
    upload = await database.read(lambda: permit_upload_to(conversation_id, name, actor=exchange.identify()))
    await exchange.answer(201, await store_upload(upload, await exchange.file()))


async def allow_ticket(exchange: Exchange, token: str) -> None:
    """A browser's preflight."""
    allowed = [(b"access-control-allow-methods", b"POST"), (b"access-control-allow-headers", b"content-type")]
    await exchange.answer(200, {}, [*_cors(links.read_ticket(token)), *allowed])


async def post_to_ticket(exchange: Exchange, token: str) -> None:
    ticket = links.read_ticket(token)
    try:
        data = await exchange.file()
        attached = await links.redeem(
            ticket, data, origin=exchange.header(b"origin"), address=exchange.address, check=require_standing
        )
    except Refusal as refusal:
        await exchange.answer(refusal.status, refusal.as_json(), _cors(ticket))
    else:
        await exchange.answer(201, attached, _cors(ticket))


def _cors(ticket: links.Ticket) -> list[tuple[bytes, bytes]]:
    return [(b"access-control-allow-origin", ticket.origin.encode())] if ticket.origin else []


async def get_linked_file(exchange: Exchange, token: str) -> None:
    attachment = await database.read(links.linked_attachment, token, require_standing)
    headers = [(name.encode(), value.encode()) for name, value in download_headers(attachment).items()]
    await exchange.send(200, bytes(attachment.data), headers)
