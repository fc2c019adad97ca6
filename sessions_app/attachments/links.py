"""Short-lived signed links, through which a browser with no cookie and no token sends and fetches files.

Each carries its holder's `standing`, which the channel that gave it out checks again when it is used.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from django.core import signing

from agents.errors import Forbidden, NotFound
from agents.people.access import Asker
from agents.process import database
from agents.process.rate_limits import Rate
from sessions_app.attachments.uploads import Upload, permit_upload, require_room, store_upload
from sessions_app.events import Attached
from sessions_app.models import Attachment
from sessions_app.reading import get_conversation

T = TypeVar("T")
Check = Callable[[str], None]  # refuses a standing that has ended

LINK_SECONDS = 600


class Ticket(msgspec.Struct, array_like=True):
    upload: Upload
    origin: str
    size: int
    expires: int
    standing: str


class _Download(msgspec.Struct, array_like=True):
    attachment_id: str
    expires: int
    standing: str


def upload_ticket(asker: Asker, agent_id: str, origin: str, name: str, size: int, *, standing: str) -> dict[str, Any]:
    """`url` is a path on this server. It takes one POST of the file's bytes, from a page at `origin`."""
    upload = permit_upload(asker, agent_id, name)
    require_room(upload, size)
    return {"url": f"/uploads/{_sign(Ticket(upload, origin, size, _expiry(), standing))}", "expires_in": LINK_SECONDS}


def read_ticket(token: str) -> Ticket:
    """Also an expired one, so that its page can be told so."""
    return _unsign(token, Ticket)


async def redeem(ticket: Ticket, data: bytes, *, origin: str, address: str, check: Check) -> Attached:
    _require_fresh(ticket.expires)
    await database.read(check, ticket.standing)
    if origin and origin != ticket.origin:
        raise Forbidden("This upload link is for another site.", code="origin_not_allowed")
    if len(data) != ticket.size:
        raise Forbidden(f"This upload link is for a file of {ticket.size:,} bytes.", code="wrong_size")
    once = Rate(f"ticket {ticket.upload.id}", 1, LINK_SECONDS, "This upload link has been used.", "link_used")
    return await store_upload(ticket.upload, data, address=address, once=once)


def download_url(conversation_id: str, attachment_id: str, *, actor: Asker, standing: str) -> str:
    """A path on this server."""
    attachment = get_attachment(conversation_id, attachment_id, actor=actor)
    return f"/files/{_sign(_Download(attachment.pk, _expiry(), standing))}"


def get_attachment(conversation_id: str, attachment_id: str, *, actor: Asker) -> Attachment:
    """For whoever may read the conversation. Its `data` is fetched when it is first used."""
    conversation, _ = get_conversation(conversation_id, actor=actor)
    return _found(conversation.attachments.defer("data", "text").filter(pk=attachment_id.replace("\0", " ")).first())


def linked_attachment(token: str, check: Check) -> Attachment:
    download = _unsign(token, _Download)
    _require_fresh(download.expires)
    check(download.standing)
    return _found(Attachment.objects.defer("text").filter(pk=download.attachment_id).first())


def _found(attachment: Attachment | None) -> Attachment:
    if attachment is None:
        raise NotFound("There is no such attachment.", code="attachment_not_found")
    return attachment


def _expiry() -> int:
    return int(time.time()) + LINK_SECONDS


def _require_fresh(expires: int) -> None:
    if time.time() > expires:
        raise Forbidden("This link has expired. Ask for a new one.", code="link_expired")


def _sign(link: msgspec.Struct) -> str:
    return signing.Signer(salt=f"attachments {type(link).__name__}").sign_object(msgspec.to_builtins(link))


def _unsign(token: str, shape: type[T]) -> T:
    try:
        return msgspec.convert(signing.Signer(salt=f"attachments {shape.__name__}").unsign_object(token), shape)
    except signing.BadSignature:
        raise NotFound("There is no such link.", code="link_not_found") from None
