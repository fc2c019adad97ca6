"""One answer of the agent's own model: made to fit its context, held to the rules, and streamed to listeners."""

from agents.providers.client import Model
from agents.providers.messages import ProviderError, Reply, Request
from sessions_app.attachments.in_turn import drop_earlier_images, open_attachments
from sessions_app.events import Guardrail, Retried
from sessions_app.turn.checks import PLAIN_DECLINE
from sessions_app.turn.compaction import compact, nearly_full
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.prompt import HEADLESS_TASK, is_visual_work
from sessions_app.turn.reply_guard import ReplyGuard, RuleBroken
from sessions_app.turn.state import Turn

MAX_REWRITES = 2
_RECENT_EXCHANGES = 3  # "make it bluer" is still visual work


async def generate(turn: Turn) -> Reply:
    await open_attachments(turn)  # a recovered turn has skipped the message's check
    while True:
        try:
            return await _generate_within_context(turn)
        except ProviderError as error:
            model = turn.setup.model("primary")
            if not drop_earlier_images(turn, model, error):
                raise
            await _start_again(turn, model, error)
        except RuleBroken as broken:
            turn.draft.take_back(keep=len(turn.opening), even_if_unsaid=True)
            rewrite = len(_broken_rules(turn)) < MAX_REWRITES
            await turn.record(broken.guardrail, reserve=rewrite)
            if not rewrite:
                raise TurnEnded("guardrail", status="declined", text=turn.opening + PLAIN_DECLINE) from None


def _broken_rules(turn: Turn) -> list[str]:
    return [entry.text for entry in turn.entries if isinstance(entry, Guardrail) and entry.stage == "reply"]


def build_request(turn: Turn) -> Request:
    history, task = turn.history(), turn.asked.instructions
    asked_for = [task] if task else [exchange.messages[0].text for exchange in history.exchanges[-_RECENT_EXCHANGES:]]
    system = turn.system(visual=any(map(is_visual_work, asked_for)))
    if task:
        system += f"\n\n{HEADLESS_TASK}{task}"
    if broken := _broken_rules(turn):
        system += "\n\n# Platform notice\nYour last attempt was discarded unseen. Answer again without breaking this: "
        system += " ".join(dict.fromkeys(broken))
    return Request(system, history.messages(), [tool.spec for tool in turn.tools.values()])


async def _generate_within_context(turn: Turn) -> Reply:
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
    guard = ReplyGuard(turn, request.messages) if "reply" in turn.setup.judges else None

    async def on_retry(failed: Model, error: ProviderError) -> None:
        if guard:
            await guard.start_again()
        await _start_again(turn, failed, error)

    if guard is None:
        return await turn.call(model, request, purpose="chat", on_text=turn.draft.add, on_retry=on_retry)
    async with guard:
        reply = await turn.call(model, request, purpose="chat", on_text=guard.add, on_retry=on_retry)
        await guard.pass_all()
    return reply


async def _start_again(turn: Turn, failed: Model, error: ProviderError) -> None:
    if turn.asked.delivery == "final" and len(turn.draft.text) > len(turn.opening):
        raise error
    turn.draft.take_back(keep=len(turn.opening))
    await turn.record(Retried(failed.provider, failed.name, str(error)), reserve=True)
    turn.require_enabled()
