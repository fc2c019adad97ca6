"""The door through which every channel's messages enter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from agents.errors import Conflict, Invalid, TooMany
from agents.parsing import Input
from agents.people.access import Asker
from agents.process import database
from governance.guardrails.declined import without_declined
from sessions_app.attachments.uploads import MAX_PER_MESSAGE, bind
from sessions_app.conversations import agent_disabled, check_size, require_writer, start_conversation
from sessions_app.disclosures import log_disclosure
from sessions_app.events import Asked, Attached, Logged
from sessions_app.live.feed import Feed
from sessions_app.live.hub import hub
from sessions_app.models import Conversation
from sessions_app.reading import Access, access_to, get_conversation, no_such_conversation
from sessions_app.turn import store
from sessions_app.turn.runner import runner

MAX_MESSAGE_CHARACTERS = 32_000
MAX_KEY_CHARACTERS = 200
MAX_UNANSWERED = 20

# Says who is asking, or raises a Refusal. It runs on a database thread, again whenever that could have changed.
Identify = Callable[[], Asker]
# A channel's own limits. It runs in the admitting transaction, for each message that is not a repeat, and may refuse.
Screen = Callable[[store.Head], None]


class NewMessage(Input):
    text: Annotated[str, Meta(max_length=MAX_MESSAGE_CHARACTERS)] = ""
    task_input: dict[str, Any] | None = None
    attachments: Annotated[list[str], Meta(max_length=MAX_PER_MESSAGE, description="The ids of your uploads.")] = []

    def __post_init__(self) -> None:
        if not self.text.strip() and not self.attachments:
            raise Invalid.field("text", "Must not be empty.")
        check_size(self.task_input, "task_input")

    def asked(self, key: str = "") -> Asked:
        if len(key) > MAX_KEY_CHARACTERS or not key.isprintable():
            raise Invalid.field("Idempotency-Key", f"Must be at most {MAX_KEY_CHARACTERS} printable characters.")
        attachments = [Attached(each) for each in dict.fromkeys(self.attachments)]
        return Asked(self.text, self.task_input, key=key, attachments=attachments)


@dataclass(frozen=True, slots=True)
class Receipt:
    """The message is stored, and will get exactly one reply."""

    conversation_id: str
    turn: int
    access: Access
    identify: Identify
    logged: Logged | None = None  # None for a repeat of an earlier message
    claim: store.Claim | None = None  # None while an earlier message is being answered
    preface: tuple[Logged, ...] = ()  # what a new conversation's log holds before its first message

    def reply(self) -> Feed:
        """Enter it before the next `await`, so that no word is missed."""
        return Feed(
            self.conversation_id,
            self.access,
            authorize=lambda: _authorize(self.identify, self.conversation_id),
            after=self.turn,
            only_turn=self.turn,
            starts_here=self.claim is not None,
        )


async def send_message(
    identify: Identify, conversation_id: str, asked: Asked, *, screen: Screen | None = None
) -> Receipt:
    return await submit(lambda: admit(identify, identify(), conversation_id, asked, screen))


async def start_with_message(
    identify: Identify,
    handle: str,
    asked: Asked,
    *,
    channel: str,
    end_user_id: str = "",
    confirmed: str | None = None,
    screen: Screen | None = None,
) -> Receipt:
    """A repeat of a message with a key starts no second conversation.

    A channel that blocks on the disclosure gives the text that was `confirmed`, which is empty if none was.
    """

    def start_and_admit() -> Receipt:
        actor = identify()
        started = start_conversation(handle, actor=actor, channel=channel, end_user_id=end_user_id, key=asked.key)
        if confirmed is None or not started.disclosure.text:
            return admit(identify, actor, started.id, asked, screen)
        preface = log_disclosure(started.id, "confirmed", shown=confirmed)
        return replace(admit(identify, actor, started.id, asked, screen), preface=tuple(preface))

    return await submit(start_and_admit)


async def follow(identify: Identify, conversation_id: str, *, after: int) -> Feed:
    """The stored log after `after`, and then all that happens."""
    access = await database.read(_authorize, identify, conversation_id)
    return Feed(conversation_id, access, authorize=lambda: _authorize(identify, conversation_id), after=after)


def _authorize(identify: Identify, conversation_id: str) -> Access:
    return get_conversation(conversation_id, actor=identify())[1]


async def submit(transaction: Callable[[], Receipt]) -> Receipt:
    """Runs a transaction that calls `admit`, and then the turn."""
    runner.require_open()
    receipt = await database.write(transaction)
    if receipt.claim:
        runner.start(receipt.claim)
    if receipt.logged:
        hub.publish(receipt.conversation_id, receipt.logged)
    return receipt


def admit(
    identify: Identify, actor: Asker, conversation_id: str, asked: Asked, screen: Screen | None = None
) -> Receipt:
    head = store.lock_head(conversation_id) if conversation_id.isalnum() else None
    if head is None:
        raise no_such_conversation()
    access = access_to(actor, head.parties)
    require_writer(access)
    if asked.key and head.message_count and (earlier := store.find_message(head.id, asked.key)):
        if any(getattr(earlier[1], part) != getattr(asked, part) for part in ("text", "task_input", "attachment_ids")):
            raise Conflict("This Idempotency-Key was used for another message.", code="idempotency_key_reused")
        return Receipt(head.id, earlier[0], access, identify)
    if not head.setup().enabled:
        raise agent_disabled()
    if head.unanswered >= MAX_UNANSWERED:
        raise TooMany(f"{MAX_UNANSWERED} messages are already waiting for an answer.", code="too_many_waiting")
    if screen:
        screen(head)
    if asked.history and head.setup().may_decline:
        asked.history = without_declined(head.agent_id, asked.history)
    if asked.attachments:
        asked.attachments = bind(asked.attachment_ids, head.id, head.agent_id, actor=actor)
    logged, claim = store.store_message(head, asked)
    if asked.attachments and not head.message_count:
        Conversation.objects.filter(pk=head.id, title="").update(title=asked.attachments[0].name[:100])
    return Receipt(head.id, logged.turn, access, identify, logged, claim)
