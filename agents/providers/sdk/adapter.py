"""One model call through pydantic-ai."""

from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ContentFilterError, ModelAPIError, ModelConnectionError, ModelHTTPError, UserError
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessagesTypeAdapter,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from agents.providers.client import Account, Model, OnText
from agents.providers.failures import Failures
from agents.providers.messages import Message, ProviderError, Reply, Request, Tokens, ToolCall
from agents.providers.replies import VisibleText, new_call, pack_replay
from agents.providers.sdk.history import to_history
from agents.providers.sdk.transport import calling_with
from agents.providers.sdk.vendors import build_model, settings_for


class Adapter:
    def __init__(self, account: Account, model_name: str) -> None:
        self._account = account
        self._model = build_model(account, model_name)
        self._takes_schema = self._model.profile.get("supports_json_schema_output", False)

    async def complete(
        self,
        model: Model,
        request: Request,
        on_text: OnText,
        on_written: OnText,
        credentials: dict[str, str],
        failures: Failures,
    ) -> Reply:
        text, stream = VisibleText(on_text, on_written, failures), None
        try:
            async with (
                calling_with(credentials, failures),
                model_request_stream(
                    self._model,
                    to_history(request.messages, self._account, model),
                    model_settings=settings_for(self._account.kind, model, request),
                    model_request_parameters=self._parameters(request),
                    instrument=False,
                ) as stream,
            ):
                async for event in stream:
                    if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                        text.add(event.delta.content_delta)
                    elif isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                        text.add(event.part.content)
                    elif isinstance(event, PartDeltaEvent):  # reasoning, or a call's arguments
                        on_written(
                            str(
                                getattr(event.delta, "content_delta", "")
                                or getattr(event.delta, "args_delta", "")
                                or ""
                            )
                        )
                    elif isinstance(event, PartStartEvent):
                        on_written(str(getattr(event.part, "content", "")))
        except Exception as error:  # an SDK lets anything out when a server strays from its protocol
            failure = _failure(error, failures)
            # Early figures count a token or so of output, however much has been written since.
            failure.tokens = _tokens(stream.usage) if stream and text.is_empty else None
            raise failure from None
        response = stream.get()
        refusal = (response.provider_details or {}).get("refusal")
        if refusal and self._account.kind in ("openai-responses", "chatgpt"):  # theirs are words for the user
            text.add(refusal)
        elif unfinished := _unfinished(response, failures):
            unfinished.tokens = _tokens(response.usage) if response.state == "complete" or text.is_empty else None
            raise unfinished
        return self._reply(response, text.finish(), model)

    def _parameters(self, request: Request) -> ModelRequestParameters:
        tools = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
            )
            for tool in request.tools
        ]
        instructions = [InstructionPart(request.system)] if request.system else None
        parameters = ModelRequestParameters(function_tools=tools, instruction_parts=instructions)
        if request.json_format:
            parameters.output_mode = "native" if self._takes_schema else "prompted"
            parameters.output_object = OutputObjectDefinition(request.json_format.schema, request.json_format.name)
        return parameters

    def _reply(self, response: ModelResponse, text: str, model: Model) -> Reply:
        calls: list[ToolCall] = []
        for part in response.tool_calls:
            arguments = part.args if isinstance(part.args, str) else part.args_as_json_str()
            calls.append(new_call(part.tool_call_id, part.tool_name, arguments, calls))
        message = Message("assistant", text, calls)
        if calls:  # only tool use needs reasoning back
            state = ModelMessagesTypeAdapter.dump_python([response], mode="json")
            message.replay = pack_replay(self._account, model, state)
        return Reply(message, _tokens(response.usage), truncated=response.finish_reason == "length")


def _unfinished(response: ModelResponse, failures: Failures) -> ProviderError | None:
    reason = (response.provider_details or {}).get("finish_reason")
    if response.finish_reason == "content_filter":
        return failures.filtered()
    if response.finish_reason == "length":
        return None
    if response.finish_reason == "error" or reason in ("pause_turn", "OTHER"):
        return failures.interrupted(str(reason))
    return None if response.state == "complete" and (reason or response.finish_reason) else failures.unfinished()


def _tokens(usage: RequestUsage) -> Tokens | None:
    return Tokens(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens) if usage.input_tokens else None


def _failure(error: Exception, failures: Failures) -> ProviderError:
    cause: BaseException | None = error
    while cause:  # the SDKs wrap what the transport raises
        if isinstance(cause, ProviderError):
            return cause
        cause = cause.__cause__
    if isinstance(error, ModelConnectionError):
        return failures.connection(error)
    if isinstance(error, ModelHTTPError) and not error.in_stream:
        return failures.refused(error.body, error.status_code, error.headers)
    if isinstance(error, ModelAPIError):
        return failures.refused(error.body or {"message": error.message, "code": error.provider_error_code})
    if isinstance(error, ContentFilterError):
        return failures.filtered()
    if isinstance(error, UserError):
        return failures.broken(f"cannot take this request: {error}", retryable=False)
    return failures.unreadable(f"{type(error).__name__}: {error}")
