"""Reads a Chat Completions request. All that the caller supplies is data: none of it becomes a system message."""

import base64
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from agents.errors import Invalid
from governance.supplied import Supplied
from sessions_app.admission import MAX_MESSAGE_CHARACTERS
from sessions_app.attachments.uploads import MAX_PER_MESSAGE
from sessions_app.events import Asked

MAX_SUPPLIED_MESSAGES = 2000


class ImageUrl(Struct):
    url: str


class Part(Struct):
    type: str
    text: str = ""
    image_url: ImageUrl | None = None


class SuppliedMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[Part] | None = None
    tool_calls: list[Any] | None = None


class StreamOptions(Struct):
    include_usage: bool | None = None


class ResponseFormat(Struct):
    type: str


class ChatRequest(Struct):
    """Sampling options are the agent's own, so a caller's are accepted and have no effect."""

    model: Annotated[str, Meta(min_length=1, max_length=200)]
    messages: Annotated[list[SuppliedMessage], Meta(min_length=1, max_length=MAX_SUPPLIED_MESSAGES)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: Annotated[str, Meta(max_length=200)] | None = None
    n: int | None = None
    tools: list[Any] | None = None
    functions: list[Any] | None = None
    response_format: ResponseFormat | None = None

    def __post_init__(self) -> None:
        # Ignoring one of these would give the caller something other than what they asked for.
        if self.n not in (None, 1):
            raise Invalid.field("n", "An agent gives one answer.")
        if self.tools or self.functions:
            raise Invalid.field("tools" if self.tools else "functions", "An agent uses only its own tools.")
        if self.response_format and self.response_format.type != "text":
            raise Invalid.field("response_format", "An agent answers in text.")

    def asked(self) -> tuple[Asked, list[bytes]]:
        """Also the newest message's images. Those of earlier messages are left out."""
        messages = list(enumerate(self.messages))
        # Some clients put a reminder after the user's message.
        index, newest = next((each for each in reversed(messages) if not _is_system(each[1])), messages[-1])
        if newest.role != "user":
            raise Invalid.field("messages", "The last message must be the user's.")
        text, images = _text(newest, index), _images(newest, index)
        if not (text.strip() or images) or len(text) > MAX_MESSAGE_CHARACTERS:
            raise Invalid.field(f"messages[{index}].content", f"Must be 1 to {MAX_MESSAGE_CHARACTERS:,} characters.")
        history = [_as_data(message, position) for position, message in messages if position != index]
        kept = [message for message in history if message]
        return Asked(text, history=kept, delivery="final" if self.stream else "whole"), images


def _is_system(message: SuppliedMessage) -> bool:
    return message.role in ("system", "developer")


def _text(message: SuppliedMessage, index: int) -> str:
    if not isinstance(message.content, list):
        return message.content or ""
    if other := next((part for part in message.content if part.type not in ("text", "image_url")), None):
        raise Invalid.field(
            f"messages[{index}].content", f"Only text and images are accepted, not {other.type[:40]!r}."
        )
    return "\n".join(part.text for part in message.content if part.type == "text")


def _images(message: SuppliedMessage, index: int) -> list[bytes]:
    if not isinstance(message.content, list):
        return []
    urls = [part.image_url.url if part.image_url else "" for part in message.content if part.type == "image_url"]
    if len(urls) > MAX_PER_MESSAGE:
        raise Invalid.field(f"messages[{index}].content", f"Must have at most {MAX_PER_MESSAGE} images.")
    try:
        if all(url.startswith("data:") and ";base64," in url for url in urls):
            return [base64.b64decode(url.partition(",")[2]) for url in urls]
    except ValueError:
        pass
    raise Invalid.field(f"messages[{index}].content", "An image must be a base64 data: URL. No address is fetched.")


def _as_data(message: SuppliedMessage, index: int) -> Supplied | None:
    text = _text(message, index)
    if message.tool_calls:
        return Supplied("tool call", f"{text}\n{msgspec.json.encode(message.tool_calls).decode()}")
    return Supplied(message.role, text) if text.strip() else None
