"""Collects what model calls cost, until the caller's next transaction stores it."""

from typing import NamedTuple

from django.utils import timezone

from agents.process import sql
from agents.providers.client import Model
from agents.providers.messages import Tokens


class Charge(NamedTuple):
    purpose: str
    model: Model
    tokens: Tokens


class Ledger:
    def __init__(self, agent_id: str | None, conversation_id: str = "", turn: int = 0) -> None:
        self.agent_id, self.conversation_id, self.turn = agent_id, conversation_id, turn
        self.input_tokens = self.output_tokens = 0
        self._unstored: list[Charge] = []

    def charge(self, purpose: str, model: Model, tokens: Tokens) -> None:
        self._unstored.append(Charge(purpose, model, tokens))
        self.input_tokens += tokens.input
        self.output_tokens += tokens.output

    def store(self) -> None:
        """Call it inside a transaction."""
        charges, self._unstored = self._unstored, []
        if not charges:
            return
        common = (self.agent_id, self.conversation_id, self.turn, sql.timestamp(timezone.now()))
        sql.insert(
            "agents_usage",
            "agent_id, conversation_id, turn, created_at, purpose, provider, model,"
            " input_tokens, output_tokens, cached_tokens, estimated",
            [
                (*common, purpose, model.provider, model.name, used.input, used.output, used.cached, used.estimated)
                for purpose, model, used in charges
            ],
        )
