"""What goes to a model and what comes back, in no vendor's terms."""

from typing import Any, Literal

import msgspec


class ToolCall(msgspec.Struct, omit_defaults=True):
    id: str  # unique within its message
    name: str
    arguments: str  # as the model wrote them, which may not be JSON


class Picture(msgspec.Struct):
    media_type: str
    data: bytes


class Message(msgspec.Struct, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: list[ToolCall] = []  # an assistant's
    call_id: str = ""  # the call that a tool message answers
    # Reasoning and signatures that a provider wants back unchanged. JSON that only its own client reads.
    replay: dict[str, Any] | None = None
    images: list[Picture] = []  # a user's


class ToolSpec(msgspec.Struct):
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema


class JsonFormat(msgspec.Struct):
    name: str
    schema: dict[str, Any]


class Request(msgspec.Struct):
    system: str
    messages: list[Message]
    tools: list[ToolSpec] = []
    json_format: JsonFormat | None = None
    max_output_tokens: int | None = None  # lowers the model's own cap


class Tokens(msgspec.Struct):
    input: int  # all of it, cached or not
    output: int  # reasoning included
    cached: int = 0
    estimated: bool = False


class Reply(msgspec.Struct):
    message: Message  # its text is exactly what went to `on_text`
    tokens: Tokens | None  # None when the provider reported nothing
    truncated: bool = False  # it hit the output cap


class ProviderError(Exception):
    """A model call that gave no finished reply. The message is for operators and holds no secret."""

    def __init__(
        self,
        message: str,
        *,
        code: Literal["provider_error", "context_overflow"] = "provider_error",
        retryable: bool = False,
        retry_after: float | None = None,
        tokens: Tokens | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.retryable = retryable
        self.retry_after = retry_after
        self.tokens = tokens  # what the provider reported before it failed
