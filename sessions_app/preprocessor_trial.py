"""Test Execution: runs a pre-processor that need not be saved, on sample input, and stores nothing."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from agents.models import Agent, Deployment, Role
from agents.parsing import Input, parse
from agents.patches import Json
from agents.people.access import Actor, require_role
from agents.process.loop import wait_for
from governance.preprocessor.run import MAX_INPUT_CHARACTERS, ScriptError, preprocess
from governance.preprocessor.settings import Preprocessor
from sessions_app.conversations import check_size
from sessions_app.events import Asked
from sessions_app.turn.preprocessing import script_input
from sessions_app.turn.setup import load_setup


class ScriptTrial(Input):
    script: Preprocessor
    input: Annotated[str, Meta(min_length=1, max_length=MAX_INPUT_CHARACTERS)]
    task_input: Json = {}
    variables: Json = {}
    memory: list[Any] = []

    def __post_init__(self) -> None:
        for field in ("task_input", "variables", "memory"):
            check_size(getattr(self, field), field)


class ScriptFault(msgspec.Struct):
    message: str
    line: int | None


class ScriptTrialResult(msgspec.Struct, kw_only=True):
    changes: Json = {}  # by the keys that a script returns
    reject: str | None = None
    error: ScriptFault | None = None
    output: str
    milliseconds: float | None = None


def try_script(agent: Agent, data: Any, *, actor: Actor) -> ScriptTrialResult:
    """A script that fails is a result, not a refusal."""
    require_role(agent, Role.EDITOR, actor=actor)
    trial = parse(data, ScriptTrial)
    setup = load_setup(agent.id, agent.version, (agent.revision, Deployment.load().revision))
    given = script_input(setup, Asked(trial.input, trial.task_input), trial.variables)
    given.memory = trial.memory
    try:
        result = wait_for(preprocess(trial.script, given, owner=agent.id))
    except ScriptError as error:
        return ScriptTrialResult(error=ScriptFault(error.message, error.line), output=error.output)
    changes = {
        "input": result.input,
        "task_input": result.task_input,
        "agent_prompt": result.agent_prompt,
        "available_tools": result.tools,
        "variables": result.variables,
    }
    return ScriptTrialResult(
        changes={key: value for key, value in changes.items() if value is not None},
        reject=result.reject,
        output=result.output,
        milliseconds=round(result.seconds * 1000, 2),
    )
