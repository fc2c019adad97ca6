"""Our messages as pydantic-ai's."""

import re

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from agents.providers.client import Account, Model
from agents.providers.messages import Message
from agents.providers.replies import replay_of, sendable_arguments

_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


def to_history(messages: list[Message], account: Account, model: Model) -> list[ModelMessage]:
    history: list[ModelMessage] = []
    calls: dict[str, ToolCallPart] = {}  # the newest with each of our ids
    sent_ids: set[str] = set()
    for message in messages:
        if message.role != "assistant":
            if not history or not isinstance(history[-1], ModelRequest):
                history.append(request := ModelRequest([]))
            request.parts = [*request.parts, _request_part(message, calls)]
        elif message.text or message.calls:
            history.append(response := _response(message, account, model))
            for call, part in zip(message.calls, response.tool_calls, strict=True):
                # Another provider's ids may repeat between steps, or hold characters that this one refuses.
                portable = _PORTABLE_ID.fullmatch(call.id) and call.id not in sent_ids
                part.tool_call_id = call.id if portable else f"renamed_call_{len(sent_ids)}"
                part.args = sendable_arguments(call)
                sent_ids.add(part.tool_call_id)
                calls[call.id] = part
    return history


def _request_part(message: Message, calls: dict[str, ToolCallPart]) -> UserPromptPart | ToolReturnPart:
    if message.role == "user":
        images = [BinaryContent(image.data, media_type=image.media_type) for image in message.images]
        return UserPromptPart([message.text, *images] if images else message.text)
    call = calls[message.call_id]
    return ToolReturnPart(call.tool_name, message.text, call.tool_call_id)


def _response(message: Message, account: Account, model: Model) -> ModelResponse:
    if state := replay_of(message, account, model):
        [response] = ModelMessagesTypeAdapter.validate_python(state)
        if isinstance(response, ModelResponse) and len(response.tool_calls) == len(message.calls):
            return response
    text = [TextPart(message.text)] if message.text else []
    return ModelResponse([*text, *(ToolCallPart(call.name) for call in message.calls)])
