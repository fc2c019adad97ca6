"""What a chat platform implements. Storage, routing, order, retries and leases are shared, and not its concern."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import msgspec

from agents.errors import NotFound
from agents.patches import Json

# A member is a full member of the company's workspace. Where anyone can write to a bot, everyone is a stranger.
Standing = Literal["member", "guest", "stranger", "bot", "deactivated"]
Senders = Literal["members", "approved", "anyone"]


class Place(msgspec.Struct, frozen=True):
    """Where one conversation is held."""

    chat: str
    thread: str = ""
    direct: bool = False
    under: str = ""  # a message to reply under, where that does not make it another conversation


class RemoteFile(msgspec.Struct):
    reference: str  # whatever `download` needs. It is stored, so it holds no secret
    name: str
    size: int | None = None
    voice: bool = False


class Incoming(msgspec.Struct, kw_only=True):
    """A message that the agent might answer. An adapter never passes on the bot's own."""

    id: str  # the same for every delivery of this message, and unique in its chat
    place: Place
    sender: str
    sender_name: str = ""
    text: str  # Markdown or plain, without the mention of the bot
    # If not, it is answered only as a follow-up from the person who began this place's conversation.
    addressed: bool = True
    needs_own_rule: bool = False  # only a rule that names this chat applies, not one for every chat
    from_bot: bool = False
    files: list[RemoteFile] = []


class SenderFacts(msgspec.Struct):
    standing: Standing
    name: str = ""
    verified_email: str = ""  # only one that the workspace vouches for


class Said(msgspec.Struct):
    name: str
    text: str


class Webhook(msgspec.Struct):
    method: str
    headers: dict[str, str]  # names in lower case
    query: dict[str, str]
    body: bytes


class Acknowledgement(msgspec.Struct):
    """Sent only once the messages are stored."""

    messages: list[Incoming] = []
    changed_senders: list[str] = []  # whose facts must be asked for again
    moved_chats: dict[str, str] = {}  # from a chat's old id to its new one
    body: bytes = b""
    content_type: str = "text/plain"


class PlatformError(Exception):
    """`outcome` says what became of a send: `refused` for good, `busy` for now, or `unclear` if it may have arrived."""

    def __init__(
        self, message: str, outcome: Literal["refused", "busy", "unclear"], *, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.outcome, self.retry_after = outcome, retry_after


class CannotTell(Exception):
    """The platform has no way to look for a message, and no idempotency key."""


@dataclass(frozen=True)
class Link:
    """A connection, decrypted."""

    credentials: Mapping[str, str] = field(repr=False)
    base_url: str  # replaces the platform's API address, if set
    settings: Any  # the platform's own struct
    webhook_url: str = field(repr=False)
    identity: Json  # what `verify` gave


@dataclass(frozen=True)
class Receiver:
    """What a listening adapter reports to."""

    cursor: str  # as last stored
    # Returns once all of it is durable. Only then may the platform be acknowledged.
    store: Callable[[Acknowledgement, str | None], Awaitable[None]]
    connected: Callable[[], Awaitable[None]]


class Adapter:
    """One for each connection and process, on its event loop. Every call to the platform raises only PlatformError."""

    progress_seconds = 3.0  # between two signs of progress in one place

    def __init__(self, link: Link) -> None:
        self.link = link

    async def verify(self) -> Json:
        """Tests the credentials, and gives what the adapter needs to know of the bot. Operators see `name` and any
        `warning`, and `id` is unique.
        """
        raise NotImplementedError

    async def withdraw(self) -> None:
        """Undoes what `listen` set up at the platform, once the connection no longer uses this bot."""

    async def close(self) -> None:
        pass

    # Receiving

    async def listen(self, receiver: Receiver) -> None:
        """Holds a socket or polls until it is cancelled. It is called again, after a pause, if it ends."""
        raise NotImplementedError

    async def receive(self, webhook: Webhook) -> Acknowledgement:
        """Raises Unauthenticated for a forged or stale request."""
        raise NotFound("This connection takes no webhooks.")

    async def describe(self, message: Incoming) -> SenderFacts:
        return SenderFacts("bot" if message.from_bot else "stranger", message.sender_name)

    async def with_names(self, text: str) -> str:
        """Puts names in place of the ids of people who are mentioned, where those have to be asked for."""
        return text

    async def participants(self, place: Place) -> list[str] | None:
        """Everyone who can read a group's messages, or None if that cannot be known."""
        return None

    async def earlier(self, message: Incoming, *, after: str) -> list[Said]:
        """What others said in a group's thread before this message, and after the one with the id `after`."""
        return []

    async def download(self, file: RemoteFile, *, limit: int) -> bytes:
        raise PlatformError("Files cannot be fetched from this platform.", "refused")

    # Sending

    def render(self, markdown: str) -> list[Any]:
        """Parts in the platform's dialect that are each valid alone, within its limit, and ping nobody.

        The same text always gives the same parts, because a delivery goes on from a count of them.
        """
        raise NotImplementedError

    async def send(self, place: Place, part: Any, key: str) -> str:
        """Gives the message's id. `key` is the same on every attempt at this part."""
        raise NotImplementedError

    async def find(self, place: Place, key: str, *, since: datetime) -> str | None:
        """The id of the message sent with `key`, or None if sending it again is safe."""
        raise CannotTell

    async def show_activity(self, place: Place, text: str, key: str) -> None:
        """A typing indicator, or a draft of `text` that vanishes by itself."""

    def edits(self, place: Place) -> bool:
        """Whether a reply is posted early here and then edited as it grows. That needs `find`."""
        return False

    def shows_drafts(self, place: Place) -> bool:
        """Whether a reply's words are seen here before it ends, in a way that can be taken back."""
        return self.edits(place)

    def may_show_progress(self, place: Place) -> bool:
        """False while the platform's rate limit should be saved for finished replies."""
        return True

    async def edit(self, place: Place, message_id: str, part: Any) -> None:
        raise NotImplementedError

    async def delete(self, place: Place, message_id: str) -> None:
        raise NotImplementedError
