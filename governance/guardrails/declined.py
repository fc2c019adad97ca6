"""Keeps declined messages from the agent also where the caller keeps the history, and sends them again in it."""

import hashlib
from itertools import pairwise

from governance.models import DeclinedExchange
from governance.supplied import Supplied


def _digest(message: str, reply: str) -> str:
    return hashlib.sha256("\0".join(text.strip() for text in (message, reply)).encode()).hexdigest()


def remember_declined(agent_id: str, message: str, reply: str) -> None:
    DeclinedExchange.objects.bulk_create(
        [DeclinedExchange(agent_id=agent_id, digest=_digest(message, reply))], ignore_conflicts=True
    )


def without_declined(agent_id: str, history: list[Supplied]) -> list[Supplied]:
    digests = {
        index: _digest(first.text, second.text)
        for index, (first, second) in enumerate(pairwise(history))
        if (first.role, second.role) == ("user", "assistant")
    }
    known = DeclinedExchange.objects.filter(agent_id=agent_id, digest__in=digests.values())
    declined = set(known.values_list("digest", flat=True))
    dropped = {index + step for index, digest in digests.items() if digest in declined for step in (0, 1)}
    return [message for index, message in enumerate(history) if index not in dropped]
