"""The tools that an agent can be allowed."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

import msgspec

from agents.providers.messages import ToolSpec


@dataclass(frozen=True, slots=True)
class ToolContext:
    """All that a tool may know of who is asking. A tool keeps no state of its own between calls."""

    agent_id: str
    conversation_id: str
    end_user_id: str
    variables: dict[str, Any]


class ToolError(Exception):
    """The tool did nothing. The model reads the message."""


ToolFunction = Callable[[Any, ToolContext], Awaitable[str]]


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    arguments: type[msgspec.Struct]
    run: ToolFunction
    changes_state: bool  # so it is never repeated blindly
    needs_lasting_conversation: bool = False  # so it is not offered to a caller who keeps the history


TOOLS: dict[str, Tool] = {}


def tool(*, changes_state: bool, needs_lasting_conversation: bool = False) -> Callable[[ToolFunction], ToolFunction]:
    """Registers `async def name(arguments: SomeStruct, context)`. The model reads its docstring."""

    def register(run: ToolFunction) -> ToolFunction:
        arguments = get_type_hints(run)["arguments"]
        schema = msgspec.json.schema(arguments)
        definitions = schema["$defs"]
        parameters = definitions.pop(arguments.__name__) | ({"$defs": definitions} if definitions else {})
        del parameters["title"]
        spec = ToolSpec(run.__name__, inspect.getdoc(run) or "", parameters)
        TOOLS[spec.name] = Tool(spec, arguments, run, changes_state, needs_lasting_conversation)
        return run

    return register
