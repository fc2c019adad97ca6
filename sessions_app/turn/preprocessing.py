"""Runs the agent's pre-processor on a message."""

import asyncio
from dataclasses import dataclass

import msgspec

from agents.process import sql
from governance.preprocessor.run import ScriptError, ScriptInput, ScriptResult, preprocess
from governance.preprocessor.settings import Preprocessor
from governance.supplied import Supplied
from sessions_app.events import Asked, Preprocessed
from sessions_app.turn.history import as_preprocessed
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.setup import Setup
from sessions_app.turn.state import Overrides, Turn

_KEYS = ("input", "task_input", "agent_prompt", "tools", "variables")


@dataclass(slots=True)
class Prepared:
    """Nothing that the script did is kept until the message has passed its check, since it may quote the message."""

    asked: Asked
    script: tuple[Preprocessed, ScriptResult] | None = None

    def accept(self, turn: Turn) -> None:
        turn.accepted = True
        if self.script:
            entry, result = self.script
            turn.overrides = Overrides(result.agent_prompt, result.tools)
            turn.note(entry, overrides=sql.json(turn.overrides))
            if result.variables is not None:
                turn.variables = result.variables
                turn.note(variables=sql.json(result.variables))


def script_input(setup: Setup, asked: Asked, variables: dict[str, object]) -> ScriptInput:
    tools = [{"name": name, "description": tool.spec.description} for name, tool in setup.tools.items()]
    return ScriptInput(asked.text, asked.task_input or {}, setup.prompt.documents, tools, variables)


async def preprocess_message(turn: Turn) -> Prepared:
    script = turn.setup.preprocessor
    if script is None or (script.mode == "once" and turn.overrides is not None):
        return Prepared(turn.asked)
    given = script_input(turn.setup, turn.asked, turn.variables)
    try:
        result = await preprocess(script, given, owner=turn.head.agent_id)
        if result.reject:
            raise TurnEnded("rejected", status="declined", text=result.reject)
        history = await _supplied_history(turn, script, given)
    except ScriptError as error:
        place = f" on line {error.line}" if error.line else ""
        raise TurnEnded("preprocessor_failed", f"The pre-processor failed{place}: {error.message}") from None
    changed = [key for key in _KEYS if getattr(result, key) is not None]
    entry = Preprocessed(changed, result.input, result.task_input, history, result.output)
    return Prepared(as_preprocessed(turn.asked, entry), (entry, result))


async def _supplied_history(turn: Turn, script: Preprocessor, given: ScriptInput) -> list[Supplied] | None:
    """A caller who keeps the history could put there, under any role, what the script redacts or rejects."""
    if not turn.asked.history:
        return None
    kept = []
    try:
        async with asyncio.timeout(script.timeout_seconds):
            for message in turn.asked.history:
                result = await preprocess(
                    script, msgspec.structs.replace(given, input=message.text), owner=turn.head.agent_id
                )
                if not result.reject:
                    kept.append(Supplied(message.role, result.input or message.text))
    except TimeoutError:
        raise ScriptError("It ran out of time on the history that the caller supplied.") from None
    return None if kept == turn.asked.history else kept
