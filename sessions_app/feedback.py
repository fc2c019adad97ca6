"""Thumbs up or down on a reply."""

from typing import Annotated, Any

from django.db import transaction
from msgspec import Meta

from agents.errors import NotFound, TooMany
from agents.parsing import Input, parse
from agents.people.access import Asker
from sessions_app.conversations import require_writer
from sessions_app.events import OUTSIDE_TURNS, Feedback, Rating
from sessions_app.models import Event
from sessions_app.reading import get_conversation, no_such_conversation, transcript_events
from sessions_app.turn import store

MAX_CHANGES_PER_REPLY = 10


class ReplyRating(Input):
    turn: Annotated[int, Meta(ge=1, le=2**31 - 1, description="The reply's `turn`.")]
    rating: Annotated[Rating | None, Meta(description="null takes a rating back.")]


@transaction.atomic
def rate_reply(conversation_id: str, data: Any, *, actor: Asker) -> ReplyRating:
    conversation, access = get_conversation(conversation_id, actor=actor)
    require_writer(access)
    given = parse(data, ReplyRating)
    head = store.lock_head(conversation.pk)
    if head is None:
        raise no_such_conversation()
    if not transcript_events(head.id).filter(turn=given.turn).exclude(data__type="message").exists():
        raise NotFound(f"Turn {given.turn} has no reply to rate.", code="reply_not_found")
    changes = _changes(head.id)
    ratings = dict(changes)
    if ratings.get(given.turn) == given.rating:
        return given
    if sum(turn == given.turn for turn, _ in changes) >= MAX_CHANGES_PER_REPLY:
        raise TooMany(f"A reply may be rated {MAX_CHANGES_PER_REPLY} times.", code="too_many_ratings")
    ratings[given.turn] = given.rating
    store.append_outside_turns(head, [Feedback(given.turn, given.rating)], thumbs_down="down" in ratings.values())
    return given


def ratings_in(conversation_id: str) -> dict[int, Rating]:
    """As they stand, by turn."""
    return {turn: rating for turn, rating in dict(_changes(conversation_id)).items() if rating}


def _changes(conversation_id: str) -> list[tuple[int, Rating | None]]:
    events = Event.objects.filter(conversation_id=conversation_id, turn=OUTSIDE_TURNS, data__type="feedback")
    return [(data["reply_to"], data["rating"]) for data in events.values_list("data", flat=True)]
