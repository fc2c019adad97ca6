"""A turn's two parts in a handoff: asking for a person, and keeping silent while one is wanted or present."""

from contextlib import suppress
from functools import partial
from typing import NoReturn

from django.utils import timezone

from sessions_app.events import Done, HandoffChanged, OperatorMessage
from sessions_app.handoff.inbox import call_owner
from sessions_app.models import AGENT_IS_SILENT, Conversation, Handoff
from sessions_app.turn.checks import find_broken_rule
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.preprocessing import preprocess_message
from sessions_app.turn.state import Turn

WAITING_WORDS = "I have asked a person to take over. Please wait here."


def ask_for_person(turn: Turn, reason: str) -> NoReturn:
    turn.note(HandoffChanged("waiting", reason=reason), also=partial(_queue, turn.head.id, turn.head.agent_id))
    raise TurnEnded("handoff", status="waiting", text=turn.opening + WAITING_WORDS)


def _queue(conversation_id: str, agent_id: str) -> None:
    untaken = Conversation.objects.filter(pk=conversation_id).exclude(handoff=Handoff.TAKEN)
    if untaken.update(handoff=Handoff.WAITING, handoff_since=timezone.now()):
        call_owner(agent_id, conversation_id, "Someone is waiting for a person in the inbox.")


def is_for_a_person(turn: Turn) -> bool:
    """A message that an operator answered while it was queued stays theirs, even if they have handed back since."""
    return turn.head.handoff in AGENT_IS_SILENT or any(
        number > turn.number and isinstance(entry, OperatorMessage) for number, entry in turn.log
    )


async def listen_only(turn: Turn) -> Done:
    """The operator sees every message. The agent, once it is back, reads only those that pass its checks."""
    if not turn.accepted:
        with suppress(TurnEnded):
            prepared = await preprocess_message(turn)
            if not await find_broken_rule(turn, prepared.asked):
                prepared.accept(turn)
    return Done("waiting", "", code="handoff")
