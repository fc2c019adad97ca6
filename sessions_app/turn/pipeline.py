"""The path of every turn, between admission and its last write."""

from sessions_app.events import Done, Step
from sessions_app.turn.capacity import capacity
from sessions_app.turn.checks import check_message
from sessions_app.turn.generation import generate
from sessions_app.turn.handoff import is_for_a_person, listen_only
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.preprocessing import preprocess_message
from sessions_app.turn.state import Turn
from sessions_app.turn.tool_calls import run_open_calls

MAX_STEPS = 25
MAX_CRASHES = 3


async def answer(turn: Turn) -> Done:
    """A recovered turn takes the same path, and goes on from its last stored step."""
    if turn.head.crashes >= MAX_CRASHES:
        raise TurnEnded("crashed", f"The process running this turn died {MAX_CRASHES} times.")
    if is_for_a_person(turn):
        return await listen_only(turn)
    async with capacity.slot(turn):
        if not turn.accepted:
            turn.require_enabled()
            prepared = await preprocess_message(turn)
            await check_message(turn, prepared.asked)
            prepared.accept(turn)
            if turn.setup.may_decline:
                await turn.refresh()
        while True:
            await run_open_calls(turn)
            turn.require_enabled()
            if len(turn.steps) >= MAX_STEPS:
                raise TurnEnded("step_limit", f"The model was still calling tools after {MAX_STEPS} steps.")
            reply = await generate(turn)
            said = reply.message
            if not said.calls:
                return Done(
                    "completed",
                    turn.opening + said.text,
                    closing_offset=len(turn.opening),
                    replay=said.replay,
                    truncated=reply.truncated,
                )
            await turn.record(Step(said.text, said.calls, said.replay))
