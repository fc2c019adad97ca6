"""One call of the agent's own model, streamed to the turn's listeners."""

from agents.providers.calls import call_model
from agents.providers.client import Model
from agents.providers.messages import ProviderError, Reply, Request
from sessions_app.events import Retried
from sessions_app.turn.compaction import compact, nearly_full
from sessions_app.turn.state import Turn

_RECENT_EXCHANGES = 3  # "make it bluer" is still visual work


def build_request(turn: Turn) -> Request:
    history = turn.history()
    recent = [exchange.messages[0].text for exchange in history.exchanges[-_RECENT_EXCHANGES:]]
    tools = [tool.spec for tool in turn.setup.tools.values()]
    return Request(turn.setup.prompt.system_for(recent), history.messages(), tools)


async def generate(turn: Turn) -> Reply:
    model = turn.setup.model("primary")
    request = build_request(turn)
    if nearly_full(request, model) and await compact(turn, request, model):
        request = build_request(turn)
    try:
        return await _stream(turn, model, request)
    except ProviderError as error:
        # The estimate or the configured context length was too hopeful.
        if error.code != "context_overflow" or not await compact(turn, request, model, overflowed=True):
            raise
        await _start_again(turn, model, error)
    return await _stream(turn, model, build_request(turn))


async def _stream(turn: Turn, model: Model, request: Request) -> Reply:
    if missing := turn.opening[len(turn.draft.text) :]:
        turn.draft.add(missing)
    return await call_model(
        model,
        request,
        purpose="chat",
        ledger=turn.ledger,
        on_text=turn.draft.add,
        on_retry=lambda failed, error: _start_again(turn, failed, error),
    )


async def _start_again(turn: Turn, failed: Model, error: ProviderError) -> None:
    if not turn.asked.retractable and len(turn.draft.text) > len(turn.opening):
        raise error
    turn.draft.take_back(keep=len(turn.opening))
    await turn.record(Retried(failed.provider, failed.name, str(error)))
    turn.require_enabled()
