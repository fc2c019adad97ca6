"""Collects what model calls cost, until the caller's next transaction stores it."""

from collections import deque

from django.utils import timezone

from agents.process import sql
from agents.providers.client import Model
from agents.providers.messages import Tokens

# Recorded, but held against no quota. A purpose that is not listed counts.
UNCOUNTED_PURPOSES = frozenset({"test", "brain", "embedding", "web", "image"})


class Ledger:
    def __init__(self, agent_id: str | None, conversation_id: str = "", turn: int = 0, end_user: str = "") -> None:
        self._owner = (agent_id, conversation_id, turn, end_user)
        self.input_tokens = self.output_tokens = 0  # of the calls that count
        self._unstored: deque[tuple[str, Model, Tokens]] = deque()

    def charge(self, purpose: str, model: Model, tokens: Tokens) -> None:
        self._unstored.append((purpose, model, tokens))
        if purpose not in UNCOUNTED_PURPOSES:
            self.input_tokens += tokens.input
            self.output_tokens += tokens.output

    def store(self) -> int:
        """Call it inside a transaction. Gives how many of the tokens count toward a quota."""
        charges = [self._unstored.popleft() for _ in range(len(self._unstored))]
        if not charges:
            return 0
        common = (*self._owner, sql.timestamp(timezone.now()))
        sql.insert(
            "agents_usage",
            "agent_id, conversation_id, turn, end_user, created_at, purpose, provider, model,"
            " input_tokens, output_tokens, cached_tokens, estimated, cost",
            [(*common, purpose, *_figures(model, used)) for purpose, model, used in charges],
        )
        return sum(used.input + used.output for purpose, _, used in charges if purpose not in UNCOUNTED_PURPOSES)


def _figures(model: Model, used: Tokens) -> sql.Row:
    cost = model.price.of(used) if model.price else None
    return model.provider, model.name, used.input, used.output, used.cached, used.estimated, cost
