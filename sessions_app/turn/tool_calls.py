"""Gates and runs the calls of a step. Intent is stored before a tool runs, and its result after."""

import asyncio
import logging
from functools import partial
from typing import NoReturn

import msgspec

from agents.notifications import notify_owner
from agents.providers.messages import ToolCall
from sessions_app.events import Step, ToolRun
from sessions_app.tools.escalate import PersonWanted
from sessions_app.tools.registry import Tool, ToolContext, ToolError
from sessions_app.turn.checks import check_action
from sessions_app.turn.handoff import ask_for_person
from sessions_app.turn.history import latest_runs
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.state import Turn

logger = logging.getLogger(__name__)

TOOL_SECONDS = 300
MAX_RESULT_CHARACTERS = 20_000
MAX_CALLS_PER_STEP = 32


async def run_open_calls(turn: Turn) -> None:
    """Runs those calls of the last step that have no outcome yet."""
    start = max((index for index, entry in enumerate(turn.entries) if isinstance(entry, Step)), default=None)
    if start is None:
        return
    runs = latest_runs(turn.entries[start + 1 :])
    for call in turn.steps[-1].calls[:MAX_CALLS_PER_STEP]:
        earlier = runs.get(call.id)
        if earlier is None or (earlier.status == "running" and not earlier.changes_state):
            await _gate_and_run(turn, call)
        elif earlier.status == "running":
            _ask_operator(turn, call, "The process died while it ran.")


async def _gate_and_run(turn: Turn, call: ToolCall) -> None:
    turn.require_enabled()
    try:
        tool, arguments = _gate(turn, call)
    except ToolError as refusal:
        # End users see a tool's name, so one that the model made up would be a way round the reply's checks.
        await turn.record(ToolRun(call.id, call.name if call.name in turn.tools else "unknown", "failed", str(refusal)))
        return
    if broken := await check_action(turn, call):
        told = f"This call did not run, because it breaks the rule: {broken.text} Tell the user that you cannot do it."
        await turn.record(broken, ToolRun(call.id, call.name, "refused", told))
    elif tool.changes_state:
        with turn.uninterrupted():
            await _run(turn, call, tool, arguments)
    else:
        await _run(turn, call, tool, arguments)


def _gate(turn: Turn, call: ToolCall) -> tuple[Tool, msgspec.Struct]:
    tool = turn.tools.get(call.name)
    if tool is None:
        raise ToolError(f"There is no tool named {call.name[:100]!r}.")
    try:
        return tool, msgspec.json.decode(call.arguments.strip() or "{}", type=tool.arguments)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid, so the tool did not run: {error}") from None


async def _run(turn: Turn, call: ToolCall, tool: Tool, arguments: msgspec.Struct) -> None:
    await turn.record(ToolRun(call.id, call.name, "running", changes_state=tool.changes_state))
    if turn.cancel_requested or not turn.setup.enabled or call.name not in turn.tools:
        await turn.record(ToolRun(call.id, call.name, "failed", "This call was stopped before it ran."))
        return
    head = turn.head
    context = ToolContext(head.agent_id, head.id, head.end_user_id, turn.variables)
    try:
        async with asyncio.timeout(TOOL_SECONDS):
            outcome = ToolRun(call.id, call.name, "succeeded", _cut(await tool.run(arguments, context)))
    except PersonWanted as wanted:
        turn.note(ToolRun(call.id, call.name, "succeeded", "A person has been asked to take over."))
        ask_for_person(turn, wanted.reason)
    except ToolError as error:
        outcome = ToolRun(call.id, call.name, "failed", _cut(str(error)))
    except Exception as error:
        logger.exception("The tool %s broke in conversation %s", call.name, head.id)
        cause = "It ran out of time." if isinstance(error, TimeoutError) else f"It broke with {type(error).__name__}."
        if tool.changes_state:
            _ask_operator(turn, call, cause)
        outcome = ToolRun(call.id, call.name, "failed", cause)
    await turn.record(outcome, reserve=call is turn.steps[-1].calls[-1])


def _ask_operator(turn: Turn, call: ToolCall, cause: str) -> NoReturn:
    question = f"Check whether the call to {call.name} took effect: it will not be repeated. {cause}"
    unknown = ToolRun(call.id, call.name, "unknown", cause)
    turn.note(unknown, also=partial(notify_owner, turn.head.agent_id, question, conversation_id=turn.head.id))
    raise TurnEnded("tool_outcome_unknown", question)


def _cut(result: str) -> str:
    extra = len(result) - MAX_RESULT_CHARACTERS
    return f"{result[:MAX_RESULT_CHARACTERS]}\n[{extra:,} more characters were cut]" if extra > 0 else result
