"""A person's conversations as one JSON document, made piece by piece so that its size does not matter."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import msgspec
from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from agents.process import database
from sessions_app.events import present
from sessions_app.models import Attachment, Conversation
from sessions_app.reading import read_log

_PAGE = 100
_FIELDS = ("id", "title", "channel", "created_at", "updated_at")
_FILE_FIELDS = ("id", "name", "media_type", "size", "created_at", "data")


def conversations_with(agent_id: str, participant: str) -> QuerySet[Conversation]:
    if not participant:
        raise ValueError("An empty participant would match every caller who named nobody.")
    return Conversation.objects.filter(agent_id=agent_id, participant=participant)


def export_conversations(agent_id: str, participant: str) -> Iterator[str]:
    """Joined, the pieces are the document. Each step reads the database and holds nothing of it until the next."""
    return export(agent_id, participant, conversations_with(agent_id, participant))


def export(agent_id: str, participant: str, conversations: QuerySet[Conversation]) -> Iterator[str]:
    yield _opening({"agent": agent_id, "participant": participant, "exported_at": timezone.now()}, "conversations")
    after = ""
    while page := list(conversations.filter(pk__gt=after).order_by("pk").values(*_FIELDS)[:_PAGE]):
        for conversation in page:
            yield ("," if after else "") + "\n" + _opening(conversation, "events")
            after = conversation["id"]
            yield from _events(after)
            yield '],"attachments":['
            yield from _attachments(after)
            yield "]}"
    yield "]}\n"


def _events(conversation_id: str) -> Iterator[str]:
    after, comma = 0, ""
    while page := read_log(conversation_id, after=after, limit=_PAGE):
        after = page[-1].seq
        if shown := [event for logged in page if (event := present(logged, for_operator=False))]:
            yield comma + ",".join(f"\n{msgspec.json.encode(event).decode()}" for event in shown)
            comma = ","


def _attachments(conversation_id: str) -> Iterator[str]:
    """One file a piece, with its bytes in base64."""
    files, comma = Attachment.objects.filter(conversation_id=conversation_id), ""
    for attachment_id in list(files.order_by("created_at", "pk").values_list("pk", flat=True)):
        if file := files.filter(pk=attachment_id).values(*_FILE_FIELDS).first():  # unless it was erased meanwhile
            yield f"{comma}\n{msgspec.json.encode(file).decode()}"
            comma = ","


def _opening(fields: dict[str, Any], list_name: str) -> str:
    """An object, up to where the items of its last field begin."""
    return msgspec.json.encode(fields | {list_name: []}).decode().removesuffix("]}")


def download(pieces: Iterator[str], agent_id: str) -> StreamingHttpResponse:
    async def body() -> AsyncIterator[str]:  # Django would gather a plain iterator in memory first
        while piece := await database.read(next, pieces, ""):
            yield piece

    disposition = content_disposition_header(True, f"{agent_id}-conversations.json")
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return StreamingHttpResponse(body(), content_type="application/json", headers=headers)
