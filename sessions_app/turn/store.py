"""The turn path's reads and writes. Each runs inside a transaction of `database.write`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from django.conf import settings
from django.utils import timezone

from agents.process import sql
from agents.providers.ledger import Ledger
from sessions_app.events import Asked, Compacted, Done, Entry, Logged, Recovered
from sessions_app.turn.history import Log
from sessions_app.turn.outcomes import LeaseLost
from sessions_app.turn.setup import Setup, load_setup

CONVERSATIONS = "sessions_app_conversation"
NEW_EXPIRY = f"{sql.CLOCK} + {settings.LEASE_SECONDS}"
_HANDED_BACK = 0  # an expiry that marks a lease as given up in good order, not lost in a crash
_decode_log = msgspec.json.Decoder(list[tuple[int, int, Entry]]).decode


class Head(NamedTuple):
    """A conversation's row, with what its agent's status is at this moment."""

    id: str
    agent_id: str
    version: int
    channel: str
    started_by_id: int | None
    end_user_id: str
    variables: str  # JSON
    last_seq: int
    answered_turn: int
    compacted_turn: int
    unanswered: int
    cancel_requested: bool
    lease_epoch: int
    crashes: int
    owner_id: int
    agent_revision: int
    deployment_revision: int

    def setup(self) -> Setup:
        return load_setup(self.agent_id, self.version, (self.agent_revision, self.deployment_revision))


_SELECT_HEAD = (
    f"SELECT {', '.join(f'c.{column}' for column in Head._fields[:-3])}, a.owner_id, a.revision,"
    " (SELECT revision FROM agents_deployment)"
    f" FROM {CONVERSATIONS} c JOIN agents_agent a ON a.id = c.agent_id WHERE c.id = %s{sql.lock('c')}"
)
_FENCE = "id = %s AND lease_epoch = %s AND answered_turn = %s"


@dataclass(frozen=True, slots=True)
class Claim:
    """The right to run one turn."""

    head: Head
    turn: int
    log: Log
    setup: Setup

    @property
    def fence(self) -> tuple[str, int, int]:
        return self.head.id, self.head.lease_epoch, self.head.answered_turn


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
    log = [(turn, entry) for _, turn, entry in sorted(_decode_log(f"[{found}]"))]
    turn = next(turn for turn, entry in log if turn > head.answered_turn and isinstance(entry, Asked))
    return Claim(head, turn, log, head.setup())


def store_message(head: Head, asked: Asked) -> tuple[Logged, Claim | None]:
    """Stores a message and, unless an earlier one is being answered, takes the lease for it."""
    seq, idle = head.last_seq + 1, not head.unanswered
    logged = _insert(head.id, seq, seq, [asked], key=asked.key or None)[0]
    changes, values = "last_seq = %s, unanswered = unanswered + 1, updated_at = %s", [seq, sql.timestamp(logged.at)]
    if seq == 1:
        changes += ", title = %s"
        values.append(" ".join(asked.text[:400].split())[:100])
    if idle:
        changes += f", lease_epoch = lease_epoch + 1, lease_expires = {NEW_EXPIRY}"
    sql.rows(f"UPDATE {CONVERSATIONS} SET {changes} WHERE id = %s", *values, head.id)
    return logged, claim_next_turn(head._replace(lease_epoch=head.lease_epoch + 1)) if idle else None


def find_message(conversation_id: str, key: str) -> tuple[int, Asked] | None:
    row = sql.one(
        "SELECT seq, data FROM sessions_app_event WHERE conversation_id = %s AND idempotency_key = %s",
        conversation_id,
        key,
    )
    return (row[0], msgspec.json.decode(row[1], type=Asked)) if row else None


def append(
    claim: Claim, entries: Sequence[Entry], ledger: Ledger, also: Callable[[], Any] | None = None
) -> tuple[list[Logged], Setup]:
    """Stores what happened in the middle of a turn, and reads afresh what the agent is allowed."""
    compacted = max((entry.through_turn for entry in entries if isinstance(entry, Compacted)), default=None)
    row = sql.one(
        f"UPDATE {CONVERSATIONS} SET last_seq = last_seq + %s, compacted_turn = coalesce(%s, compacted_turn)"
        f" WHERE {_FENCE} RETURNING last_seq",
        len(entries),
        compacted,
        *claim.fence,
    )
    head = lock_head(claim.head.id)
    if row is None or head is None:
        raise LeaseLost
    ledger.store()
    if also:
        also()
    return _insert(head.id, row[0], claim.turn, entries), head.setup()


def finish(claim: Claim, done: Done, ledger: Ledger) -> tuple[Logged, Claim | None]:
    """Stores the reply and its cost. The lease is released, or kept for the next waiting message."""
    row = sql.one(
        f"UPDATE {CONVERSATIONS} SET last_seq = last_seq + 1, answered_turn = %s, status = %s, updated_at = %s,"
        " unanswered = unanswered - 1, cancel_requested = FALSE, crashes = 0,"
        f" lease_expires = CASE WHEN unanswered > 1 THEN {NEW_EXPIRY} END"
        f" WHERE {_FENCE} RETURNING last_seq, unanswered",
        claim.turn,
        done.status,
        sql.timestamp(timezone.now()),
        *claim.fence,
    )
    if row is None:
        raise LeaseLost
    seq, waiting = row
    [logged] = _insert(claim.head.id, seq, claim.turn, [done])
    ledger.store()
    head = lock_head(claim.head.id) if waiting else None
    return logged, claim_next_turn(head) if head else None


def renew_leases(held: list[tuple[str, int]]) -> dict[str, int | None]:
    """Of these ids and epochs, those still held, each with the `answered_turn` of a cancel that waits."""
    renewed = sql.rows(
        f"UPDATE {CONVERSATIONS} SET lease_expires = {NEW_EXPIRY} WHERE lease_expires IS NOT NULL AND {_held(held)}"
        " RETURNING id, CASE WHEN cancel_requested THEN answered_turn END",
        *(value for lease in held for value in lease),
    )
    return {row[0]: row[1] for row in renewed}


def hand_back_leases(held: list[tuple[str, int]]) -> None:
    sql.rows(
        f"UPDATE {CONVERSATIONS} SET lease_expires = {_HANDED_BACK} WHERE lease_expires IS NOT NULL AND {_held(held)}",
        *(value for lease in held for value in lease),
    )


def _held(held: list[tuple[str, int]]) -> str:
    return f"(id, lease_epoch) IN (VALUES {', '.join(['(%s, %s)'] * len(held))})"


def expire_all_leases() -> None:
    """For a process that knows that it is the only one."""
    sql.rows(f"UPDATE {CONVERSATIONS} SET lease_expires = 1 WHERE lease_expires > 1")


def dropped_conversations(limit: int) -> list[str]:
    return [
        row[0] for row in sql.rows(f"SELECT id FROM {CONVERSATIONS} WHERE lease_expires < {sql.CLOCK} LIMIT {limit}")
    ]


def take_over(conversation_id: str) -> tuple[Logged, Claim] | None:
    taken = sql.one(
        f"UPDATE {CONVERSATIONS} SET lease_epoch = lease_epoch + 1, lease_expires = {NEW_EXPIRY},"
        f" last_seq = last_seq + 1, crashes = crashes + CASE WHEN lease_expires = {_HANDED_BACK} THEN 0 ELSE 1 END"
        f" WHERE id = %s AND lease_expires < {sql.CLOCK} RETURNING id",
        conversation_id,
    )
    head = lock_head(conversation_id) if taken else None
    if head is None:
        return None
    claim = claim_next_turn(head)
    return _insert(head.id, head.last_seq, claim.turn, [Recovered(head.crashes)])[0], claim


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
