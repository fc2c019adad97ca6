"""A conversation's files, and the ratings of its replies."""

from typing import Annotated, Any

import msgspec
from django.http import HttpResponse
from msgspec import Meta
from rest_framework.request import Request

from agents.api.base import Endpoint, operation
from channels_app.api.streamed import declare
from sessions_app.attachments.links import get_attachment
from sessions_app.attachments.serving import download
from sessions_app.events import Attached
from sessions_app.feedback import ReplyRating, rate_reply

_DOWNLOAD = operation("Download an attachment", "The answer is the file's raw bytes, not JSON.", answer=bytes)


class UploadQuery(msgspec.Struct):
    name: Annotated[str, Meta(description="The file's name.")]


class _ConversationEndpoint(Endpoint):
    tag = "Conversations"
    open_to_chat_tokens = True


class Attachments(_ConversationEndpoint):
    post = declare(
        "Upload an attachment",
        "The body is the file's raw bytes, up to 10 MB. Name its `id` in a message within 24 hours.",
        query=UploadQuery,
        answer=Attached,
        status=201,
    )


class OneAttachment(_ConversationEndpoint):
    def get(self, request: Request, **path: Any) -> HttpResponse:
        return download(get_attachment(path["id"], path["attachment"], actor=self.actor))

    get.operation = _DOWNLOAD  # type: ignore[attr-defined]


class Feedback(_ConversationEndpoint):
    @operation("Rate a reply", body=ReplyRating, answer=ReplyRating)
    def put(self) -> ReplyRating:
        return rate_reply(self.kwargs["id"], self.body, actor=self.actor)
