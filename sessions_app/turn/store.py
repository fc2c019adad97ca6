"""The turn path's reads and writes. Each runs inside a transaction of `database.write`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from django.conf import settings
from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from agents.errors import LeaseLost
from agents.process import sql
from agents.providers.ledger import Ledger
from governance.quota import counters
from governance.quota.counters import Grant, PersonalLimit, Spent
from sessions_app.events import OUTSIDE_TURNS, Asked, Done, Entry, HandoffChanged, Logged, OperatorMessage
from sessions_app.live.hub import hub
from sessions_app.models import Conversation, Handoff
from sessions_app.reading import Parties
from sessions_app.turn.history import Log
from sessions_app.turn.setup import Setup, load_setup

# Sent with `head` and `entries` inside the transaction, for a channel that must pass them on.
appended_outside_turns = Signal()
# Sent with `conversation_id` inside the transaction that has stored how an automation's turn ended.
headless_turn_finished = Signal()

CONVERSATIONS = "sessions_app_conversation"
NEW_EXPIRY = f"{sql.CLOCK} + {settings.LEASE_SECONDS}"
_decode_log = msgspec.json.Decoder(list[tuple[int, int, Entry]]).decode


class Head(NamedTuple):
    """A conversation's row, with what its agent's status is at this moment."""

    id: str
    agent_id: str
    version: int
    channel: str
    started_by_id: int | None
    participant: str
    end_user_id: str
    handoff: str
    message_count: int
    variables: str  # JSON
    overrides: str | None  # JSON
    last_seq: int
    answered_turn: int
    compacted_turn: int
    unanswered: int
    cancel_requested: bool
    lease_epoch: int
    crashes: int
    reserved_tokens: int
    owner_id: int
    agent_revision: int
    deployment_revision: int

    @property
    def parties(self) -> Parties:
        return Parties(self.agent_id, self.owner_id, self.channel, self.started_by_id, self.participant, self.handoff)

    def setup(self) -> Setup:
        return load_setup(self.agent_id, self.version, (self.agent_revision, self.deployment_revision))


_SELECT_HEAD = (
    f"SELECT {', '.join(f'c.{column}' for column in Head._fields[:-3])}, a.owner_id, a.revision,"
    " (SELECT revision FROM agents_deployment)"
    f" FROM {CONVERSATIONS} c JOIN agents_agent a ON a.id = c.agent_id WHERE c.id = %s{sql.lock('c')}"
)
_FENCE = "id = %s AND lease_epoch = %s AND answered_turn = %s"
_ADMITTED = "last_seq = %s, message_count = message_count + 1, unanswered = unanswered + 1, updated_at = %s"
_FINISHED = (
    ", unanswered = unanswered - 1, cancel_requested = FALSE, crashes = 0,"
    f" lease_expires = CASE WHEN unanswered > 1 THEN {NEW_EXPIRY} END"
)
_HAS_QUOTA = counters.has_limit(f"{CONVERSATIONS}.agent_id")


@dataclass(slots=True)
class Claim:
    """The right to run one turn."""

    head: Head
    turn: int
    log: Log
    log_bytes: int
    setup: Setup
    grant: Grant | None = None  # of the agent's quota

    @property
    def fence(self) -> tuple[str, int, int]:
        return self.head.id, self.head.lease_epoch, self.head.answered_turn


def revisions_of(agent_id: str) -> sql.Row | None:
    return sql.one("SELECT a.revision, d.revision FROM agents_agent a, agents_deployment d WHERE a.id = %s", agent_id)


def lock_head(conversation_id: str) -> Head | None:
    row = sql.one(_SELECT_HEAD, conversation_id)
    return Head._make(row) if row else None


def claim_next_turn(head: Head) -> Claim:
    """For the holder of the conversation's lease."""
    # In one value: SQLite's driver gives up the interpreter for each row, and waits to get it back.
    [(found,)] = sql.rows(
        f"SELECT {sql.JOIN_TEXT}('[' || seq || ',' || turn || ',' || CAST(data AS text) || ']', ',')"
        " FROM sessions_app_event WHERE conversation_id = %s AND seq > %s AND turn > %s",
        head.id,
        head.compacted_turn,
        head.compacted_turn,
    )
    encoded = f"[{found}]".encode()
    log = [(turn, entry) for _, turn, entry in sorted(_decode_log(encoded))]
    turn = next(turn for turn, entry in log if turn > head.answered_turn and isinstance(entry, Asked))
    return Claim(head, turn, log, len(encoded), head.setup())


def store_message(head: Head, asked: Asked) -> tuple[Logged, Claim | None]:
    """Stores a message and, unless an earlier one is being answered, takes the lease for it."""
    seq, idle = head.last_seq + 1, not head.unanswered
    logged = _insert(head.id, seq, seq, [asked], key=asked.key or None)[0]
    changes, values = _ADMITTED, [seq, sql.timestamp(logged.at)]
    if not head.message_count:
        changes += ", title = %s"
        values.append(" ".join(asked.text[:400].split())[:100])
    claim = claim_next_turn(head._replace(lease_epoch=head.lease_epoch + 1)) if idle else None
    if claim:
        changes += f", lease_epoch = lease_epoch + 1, lease_expires = {NEW_EXPIRY}"
        if claim.setup.metered:
            answer = _reserve(head, claim.setup, claim.setup.turn_bound(claim.log_bytes))
            if isinstance(answer, Grant):
                claim.grant = answer
                changes += ", reserved_tokens = %s"
                values.append(answer.reserved)
    sql.rows(f"UPDATE {CONVERSATIONS} SET {changes} WHERE id = %s", *values, head.id)
    return logged, claim


def append_outside_turns(
    head: Head, entries: Sequence[Entry], *, key: str | None = None, **columns: Any
) -> list[Logged]:
    """It needs no lease, and may come while a turn runs. Listeners hear of the entries after the commit.

    An operator's message has a place in the history, so it is a turn of its own.
    """
    [(last_seq,)] = sql.rows(
        f"UPDATE {CONVERSATIONS} SET last_seq = last_seq + %s{_assignments(columns)} WHERE id = %s RETURNING last_seq",
        len(entries),
        *columns.values(),
        head.id,
    )
    speaks = any(isinstance(entry, OperatorMessage) for entry in entries)
    logged = _insert(head.id, last_seq, last_seq if speaks else OUTSIDE_TURNS, entries, key)
    appended_outside_turns.send(None, head=head, entries=entries)
    transaction.on_commit(lambda: hub.publish_from_thread(head.id, logged))
    return logged


def _assignments(columns: dict[str, Any]) -> str:
    return "".join([f", {column} = %s" for column in columns])


def find_message(conversation_id: str, key: str) -> tuple[int, Asked] | None:
    row = sql.one(
        "SELECT seq, data FROM sessions_app_event WHERE conversation_id = %s AND idempotency_key = %s",
        conversation_id,
        key,
    )
    return (row[0], msgspec.json.decode(row[1], type=Asked)) if row else None


@dataclass(slots=True)
class Write:
    """All that one of a turn's transactions stores."""

    claim: Claim
    ledger: Ledger
    entries: list[Entry]
    columns: dict[str, Any]  # of the conversation
    released: int  # the reservation that the turn held until now
    actions: Sequence[Callable[[], Any]] = ()


class Appended(NamedTuple):
    logged: list[Logged]
    setup: Setup  # read afresh, so that what was withdrawn meanwhile acts at once
    answer: Grant | Spent | None
    cancel_requested: bool  # the hub's word of it may be late, or lost


def append(write: Write, reserve: int) -> Appended:
    """Stores what happened in the middle of a turn, and asks the quota for `reserve` tokens if that is not 0."""
    logged, _ = _store(write, "")
    head = lock_head(write.claim.head.id)
    assert head
    setup = head.setup()
    answer = _reserve(head, setup, reserve) if reserve and setup.metered else None
    if isinstance(answer, Grant):
        sql.rows(f"UPDATE {CONVERSATIONS} SET reserved_tokens = %s WHERE id = %s", answer.reserved, head.id)
    return Appended(logged, setup, answer, head.cancel_requested)


def finish(write: Write, status: str) -> tuple[list[Logged], Claim | None]:
    """Stores the reply and its cost. The lease is released, or kept for the next waiting message."""
    write.columns |= {"answered_turn": write.claim.turn, "status": status, "updated_at": sql.timestamp(timezone.now())}
    logged, waiting = _store(write, _FINISHED)
    head = lock_head(write.claim.head.id) if waiting else None
    return logged, claim_next_turn(head) if head else None


def _store(write: Write, more_changes: str) -> tuple[list[Logged], int]:
    head = write.claim.head
    row = sql.one(
        f"UPDATE {CONVERSATIONS} SET last_seq = last_seq + %s, reserved_tokens = 0{more_changes}"
        f"{_assignments(write.columns)} WHERE {_FENCE} RETURNING last_seq, unanswered, handoff, {_HAS_QUOTA}",
        len(write.entries),
        *write.columns.values(),
        *write.claim.fence,
    )
    if row is None:
        raise LeaseLost
    last_seq, unanswered, handoff, has_quota = row
    if isinstance(done := next(reversed(write.entries), None), Done):
        stored_seq, held = last_seq - len(write.entries), handoff == Handoff.TAKEN
        if held or (stored_seq > write.claim.turn and _taken_since(write.claim)):
            # However late an operator took over, the agent's words are dropped. So is its call for one who is there.
            kept = [entry for entry in write.entries[:-1] if not (held and isinstance(entry, HandoffChanged))]
            write.entries = [*kept, done.silenced()]
            last_seq = stored_seq + len(write.entries)
            sql.rows(f"UPDATE {CONVERSATIONS} SET status = 'waiting', last_seq = %s WHERE id = %s", last_seq, head.id)
    logged = _insert(head.id, last_seq, write.claim.turn, write.entries)
    spent = write.ledger.store()
    for action in write.actions:
        action()
    if write.released or (has_quota and spent):
        counters.settle(head.agent_id, spent=spent, released=write.released)
    return logged, unanswered


def _taken_since(claim: Claim) -> bool:
    """Whether an operator took over during this turn. They may have handed back already."""
    since = sql.rows(
        "SELECT data FROM sessions_app_event WHERE conversation_id = %s AND seq > %s AND turn = %s",
        claim.head.id,
        claim.head.last_seq,
        OUTSIDE_TURNS,
    )
    return any(msgspec.json.decode(data).get("state") == Handoff.TAKEN for (data,) in since)


def _reserve(head: Head, setup: Setup, tokens: int) -> Grant | Spent | None:
    personal = None
    if setup.limits_users and head.participant:
        personal = PersonalLimit(head.participant, lambda: reserved_tokens(head.agent_id, participant=head.participant))
    return counters.reserve(head.agent_id, tokens, personal)


def reserved_tokens(agent_id: str, **filters: Any) -> int:
    held = Conversation.objects.filter(lease_expires__isnull=False, **filters).order_by()
    # Filtered here, so that the database reads the few running conversations and not all of the agent's.
    return sum(tokens for owner, tokens in held.values_list("agent_id", "reserved_tokens") if owner == agent_id)


def _insert(
    conversation_id: str, last_seq: int, turn: int, entries: Sequence[Entry], key: str | None = None
) -> list[Logged]:
    now = timezone.now()
    logged = [Logged(seq, turn, entry, now) for seq, entry in enumerate(entries, last_seq - len(entries) + 1)]
    if logged:
        sql.insert(
            "sessions_app_event",
            "conversation_id, seq, turn, data, idempotency_key, created_at",
            [(conversation_id, each.seq, turn, sql.json(each.entry), key, sql.timestamp(now)) for each in logged],
        )
    return logged
