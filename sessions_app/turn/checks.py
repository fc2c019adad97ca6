"""The guardrail checks of a turn's message and of its tool calls."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import msgspec

from agents.providers.calls import call_model
from agents.providers.messages import Message, Picture, ProviderError, Request, ToolCall
from governance.guardrails.courtesies import is_courtesy
from governance.guardrails.judge import JudgeFailed, Stage, transcript
from sessions_app.attachments.in_turn import open_attachments, with_images
from sessions_app.events import Asked, Guardrail
from sessions_app.turn.history import History, user_message
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.state import Turn

PLAIN_DECLINE = "Sorry, I can't help with that."
MAX_DECLINE_TOKENS = 2048

_DECLINE = (
    "# Platform notice\nThe user's newest message is withheld from you because {reason}. Do not guess what it said. "
    "In one or two sentences, in your own voice, politely say that you cannot help with that, and what you can do."
)


async def judge(
    turn: Turn, stage: Stage, subject: str, context: list[Message], images: Sequence[Picture] = ()
) -> Guardrail | None:
    """The rule that `subject` breaks, if any."""
    stage_judge = turn.setup.judges[stage]
    # A reply's checks were reserved with it, and must run even if it took the last of the quota.
    call = partial(call_model, ledger=turn.ledger) if stage == "reply" else turn.call
    try:
        rule = await stage_judge.broken_rule(
            subject, context, turn.setup.model("light"), with_images(partial(call, purpose="guardrail"), list(images))
        )
    except JudgeFailed as failure:
        raise TurnEnded("guardrail_unavailable", str(failure)) from None
    return None if rule is None else Guardrail(stage, rule, stage_judge.rules[rule])


async def check_message(turn: Turn, asked: Asked) -> None:
    if broken := await find_broken_rule(turn, asked):
        turn.note(broken)
        raise TurnEnded("guardrail", status="declined", text=await _decline(turn, broken, asked))


async def find_broken_rule(turn: Turn, asked: Asked) -> Guardrail | None:
    await open_attachments(turn)
    if "message" not in turn.setup.judges:
        return None
    # Stored messages passed this check when they came. Those that a caller supplies are judged with the new one.
    summary, exchanges = turn.history()
    earlier = History(summary, exchanges[: -1 - len(turn.asked.history or ())]).messages()
    message = user_message(asked, turn.shown)
    supplied = [said.as_message() for said in asked.history or ()]
    subject = transcript([*supplied, message]) if supplied else message.text
    broken = await judge(turn, "message", subject, earlier, message.images)
    if broken and broken.rule == 0 and supplied and is_courtesy(message.text):
        return await judge(turn, "message", transcript(supplied), earlier)
    return broken


async def check_action(turn: Turn, call: ToolCall) -> Guardrail | None:
    if "action" not in turn.setup.judges:
        return None
    # Written out again, so that the judge reads what the tool would get and not JSON escapes.
    arguments = msgspec.json.encode(msgspec.json.decode(call.arguments.strip() or "{}")).decode()
    return await judge(turn, "action", f"{call.name} {arguments}", turn.history().messages())


async def _decline(turn: Turn, broken: Guardrail, asked: Asked) -> str:
    """In the agent's own voice. It gets neither the message nor the rule, so it can give away neither."""
    reason = "it asks for something that you may not do" if broken.rule else "it is outside your job"
    earlier = (
        [] if asked.history else [message.text for message in turn.history().messages() if message.role == "assistant"]
    )
    hint = f"You last said: {earlier[-1][:300]}" if earlier else f"It was written in the {_script(asked.text)} script."
    system = f"{turn.system()}\n\n{_DECLINE.format(reason=reason)}"
    request = Request(
        system, [Message("user", f"(My message is withheld. {hint})")], max_output_tokens=MAX_DECLINE_TOKENS
    )
    with suppress(ProviderError, TurnEnded):
        text = (await turn.call(turn.setup.model("primary"), request, purpose="chat")).message.text
        if text.strip() and not ("reply" in turn.setup.judges and await judge(turn, "reply", text, [])):
            return text
    return PLAIN_DECLINE


def _script(text: str) -> str:
    """All that the agent learns of the message, so that it can decline in a likely language."""
    scripts = Counter(unicodedata.name(letter, "LATIN").split()[0] for letter in text[:200] if letter.isalpha())
    return scripts.most_common(1)[0][0].title() if scripts else "Latin"
