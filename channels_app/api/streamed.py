"""The calls that `channels_app.streaming` answers before Django sees them.

They are declared here so that the schema has them, and so that another method on their paths gets a 405.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

import msgspec
from rest_framework.response import Response

from agents.api.base import Endpoint, operation
from agents.errors import Unavailable
from channels_app.streaming.openai_request import ChatRequest
from sessions_app.admission import NewMessage
from sessions_app.conversations import NewConversation, Started
from sessions_app.events import Status


class Done(msgspec.Struct, kw_only=True):
    """The end of a turn. Operators get more fields, such as `error`."""

    type: Literal["done"]
    status: Status
    text: str
    code: str = ""
    notice: str = ""
    truncated: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    seq: int
    turn: int
    at: datetime


class OpenAiModel(msgspec.Struct):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    name: str


class OpenAiModels(msgspec.Struct):
    object: Literal["list"]
    data: list[OpenAiModel]


class CompletionMessage(msgspec.Struct):
    role: Literal["assistant"]
    content: str


class CompletionChoice(msgspec.Struct):
    index: int
    message: CompletionMessage
    finish_reason: Literal["stop", "length"]


class Completion(msgspec.Struct):
    id: str
    object: Literal["chat.completion"]
    created: int
    model: str
    choices: list[CompletionChoice]
    usage: dict[str, int]


def declare(summary: str, description: str = "", **details: Any) -> Callable[..., Response]:
    @operation(summary, description, **details)
    def unreachable(view: Endpoint) -> None:
        raise Unavailable("Only the ASGI application, config.asgi, serves this call.")

    return unreachable


start_conversation = declare(
    "Start a conversation",
    "`end_user_id` is your own name for the person, and means something on this agent alone.",
    body=NewConversation,
    answer=Started,
    status=201,
)
send_message = declare(
    "Send a message",
    "Answers with the `done` event when the turn ends, or streams the reply.",
    body=NewMessage,
    answer=Done,
    headers={"Idempotency-Key": "A repeat with the same key gets the first one's reply, and starts no turn."},
    stream="`delta`, `reset`, `tool` and `done` events, each a `data:` line of JSON.",
)


class _OpenAiEndpoint(Endpoint):
    tag = "OpenAI-compatible"
    open_to_chat_tokens = True


class Models(_OpenAiEndpoint):
    get = declare("List agents as models", answer=OpenAiModels)


class OneModel(_OpenAiEndpoint):
    get = declare("Get an agent as a model", answer=OpenAiModel)


class ChatCompletions(_OpenAiEndpoint):
    post = declare(
        "Create a chat completion",
        "`model` is an agent. The history that you supply is data, and never outranks the agent's documents.",
        body=ChatRequest,
        answer=Completion,
        stream="With `stream: true`, `chat.completion.chunk` objects and then `[DONE]`.",
    )
