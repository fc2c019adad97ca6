"""Runs an agent's pre-processor, and holds what it returns to what a script may change."""

import asyncio
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from agents.errors import Invalid
from agents.parsing import Input, parse
from agents.patches import Json
from governance.preprocessor.settings import Preprocessor
from governance.scripts.sandbox import Returned, ScriptError, run_script

__all__ = ["ScriptError", "ScriptInput", "ScriptResult", "preprocess"]

T = TypeVar("T")

MAX_INPUT_CHARACTERS = 32_000
MAX_PROMPT_CHARACTERS = 200_000
MAX_OBJECT_BYTES = 64_000
MAX_REJECT_CHARACTERS = 2000
SLOW_TO_CHECK_CHARACTERS = 50_000


class ScriptInput(msgspec.Struct):
    input: str
    task_input: Json = {}
    agent_prompt: str = ""
    available_tools: list[Json] = []  # each has a name and a description
    variables: Json = {}
    memory: list[Any] = []


class ScriptResult(msgspec.Struct):
    """None stands for what the script left as it was. A script that rejects changes nothing."""

    input: str | None = None
    task_input: Json | None = None
    agent_prompt: str | None = None
    tools: list[str] | None = None
    variables: Json | None = None  # all of them, not only the changed ones
    reject: str | None = None
    output: str = ""
    seconds: float = 0.0


class _Tool(msgspec.Struct):
    name: str


class _Changes(Input):
    input: Annotated[str, Meta(max_length=MAX_INPUT_CHARACTERS)] | None = None
    task_input: Json | None = None
    agent_prompt: Annotated[str, Meta(max_length=MAX_PROMPT_CHARACTERS)] | None = None
    available_tools: list[str | _Tool | None] | None = None
    variables: Json | None = None
    reject: Annotated[str, Meta(max_length=MAX_REJECT_CHARACTERS)] | None = None


async def preprocess(script: Preprocessor, given: ScriptInput, *, owner: str = "") -> ScriptResult:
    """Raises ScriptError. `owner` is the agent's id, by which the workers are shared out."""
    returned = await run_script(script, given, owner=owner)
    if returned.characters > SLOW_TO_CHECK_CHARACTERS:
        return await asyncio.to_thread(_checked, returned, given)
    return _checked(returned, given)


def _checked(returned: Returned, given: ScriptInput) -> ScriptResult:
    try:
        result = _result(_changes(returned), given)
    except Invalid as refusal:
        raise ScriptError(f"The script's result is not valid. {refusal.message}", output=returned.output) from None
    result.output, result.seconds = returned.output, returned.seconds
    return result


def _changes(returned: Returned) -> _Changes:
    if returned.value is None:
        return _Changes()
    keys = _Changes.__struct_fields__
    if not isinstance(returned.value, dict):
        raise Invalid(f"Return nothing, or an object with some of these keys: {', '.join(keys)}.")
    if unknown := [key for key in returned.value if key not in keys]:
        raise Invalid(f"{unknown[0][:100]!r} is not one of the keys that it can return: {', '.join(keys)}.")
    try:
        return parse(returned.value, _Changes)
    except Invalid as refusal:  # its path is made of the script's own keys, which can be of any length
        raise Invalid(refusal.message[-1000:]) from None


def _result(changes: _Changes, given: ScriptInput) -> ScriptResult:
    if changes.reject is not None:
        _require_words("reject", changes.reject)
        return ScriptResult(reject=changes.reject)
    result = ScriptResult(
        input=_if_changed(changes.input, given.input),
        task_input=_if_changed(changes.task_input, given.task_input),
        agent_prompt=_if_changed(changes.agent_prompt, given.agent_prompt),
    )
    if changes.variables:
        result.variables = _if_changed(given.variables | changes.variables, given.variables)
    if changes.available_tools is not None:
        kept = {tool.name if isinstance(tool, _Tool) else tool for tool in changes.available_tools}
        names = [tool["name"] for tool in given.available_tools]
        result.tools = _if_changed([name for name in names if name in kept], names)
    if result.input is not None:
        _require_words("input", result.input)
    for key, value in (("task_input", result.task_input), ("variables", result.variables)):
        if len(msgspec.json.encode(value)) > MAX_OBJECT_BYTES:
            raise Invalid.field(key, f"Must be at most {MAX_OBJECT_BYTES} bytes as JSON.")
    return result


def _if_changed(new: T | None, old: T) -> T | None:
    """Compares as JSON, since Python takes True for 1."""
    return None if msgspec.json.encode(new, order="sorted") == msgspec.json.encode(old, order="sorted") else new


def _require_words(key: str, text: str) -> None:
    if not text.strip():
        raise Invalid.field(key, "Must not be empty.")
