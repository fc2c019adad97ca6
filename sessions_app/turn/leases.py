"""Keeping, giving up and taking over the leases of conversations. Each function runs inside a transaction."""

from agents.process import sql
from agents.providers.client import Model
from agents.providers.estimates import BYTES_PER_TOKEN
from agents.providers.ledger import Ledger
from agents.providers.messages import Tokens
from sessions_app.events import Asked, Logged, Recovered
from sessions_app.turn.store import (
    CONVERSATIONS,
    NEW_EXPIRY,
    Claim,
    Head,
    Write,
    append,
    claim_next_turn,
    lock_head,
    store_message,
)

_HANDED_BACK = 0  # an expiry that marks a lease as given up in good order, not lost in a crash
_TYPICAL_REPLY_TOKENS = 250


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


def offer_message(head: Head, asked: Asked) -> None:
    """Stores a new conversation's message from a process that runs no turns, for any that does to take."""
    store_message(head._replace(unanswered=1), asked)  # as if it had to wait, so that nothing is claimed or reserved
    sql.rows(f"UPDATE {CONVERSATIONS} SET lease_expires = {_HANDED_BACK} WHERE id = %s", head.id)


def _held(held: list[tuple[str, int]]) -> str:
    return f"(id, lease_epoch) IN (VALUES {', '.join(['(%s, %s)'] * len(held))})"


def expire_all_leases() -> None:
    """For a process that knows that it is the only one."""
    sql.rows(f"UPDATE {CONVERSATIONS} SET lease_expires = 1 WHERE lease_expires > 1")


def dropped_conversations(limit: int) -> list[str]:
    return [
        row[0] for row in sql.rows(f"SELECT id FROM {CONVERSATIONS} WHERE lease_expires < {sql.CLOCK} LIMIT {limit}")
    ]


def take_over(conversation_id: str) -> tuple[list[Logged], Claim] | None:
    taken = sql.one(
        f"UPDATE {CONVERSATIONS} SET lease_epoch = lease_epoch + 1, lease_expires = {NEW_EXPIRY},"
        f" crashes = crashes + CASE WHEN lease_expires = {_HANDED_BACK} THEN 0 ELSE 1 END"
        f" WHERE id = %s AND lease_expires < {sql.CLOCK} RETURNING id",
        conversation_id,
    )
    head = lock_head(conversation_id) if taken else None
    if head is None:
        return None
    claim = claim_next_turn(head)
    if head.lease_epoch == 1:  # it was offered, and nobody has run it
        return [], claim
    recovery = Write(claim, lost_call(claim), [Recovered(head.crashes)], {}, head.reserved_tokens)
    return append(recovery, reserve=0).logged, claim


def lost_call(claim: Claim) -> Ledger:
    """An estimate, for a turn that crashed or held a reservation, and will not report what it spent."""
    head, model = claim.head, claim.setup.models["primary"]
    ledger = Ledger(head.agent_id, head.id, claim.turn, head.participant)
    if (head.reserved_tokens or head.crashes) and isinstance(model, Model):
        sent = (claim.setup.prefix_bytes + claim.log_bytes) // BYTES_PER_TOKEN
        ledger.charge("chat", model, Tokens(sent, min(_TYPICAL_REPLY_TOKENS, model.max_output_tokens), estimated=True))
    return ledger
