"""What a model's tokens cost, where an operator has said."""

from typing import Annotated

from msgspec import Meta

from agents.parsing import Input
from agents.providers.messages import Tokens

PerMillion = Annotated[float, Meta(ge=0, le=1_000_000)]


class Price(Input, omit_defaults=True):
    """For a million tokens, in whatever currency the organization uses."""

    input: PerMillion
    output: PerMillion
    cached_input: PerMillion | None = None  # the same as input unless given

    def of(self, tokens: Tokens) -> float:
        cached = min(tokens.cached, tokens.input)
        cached_price = self.input if self.cached_input is None else self.cached_input
        return ((tokens.input - cached) * self.input + cached * cached_price + tokens.output * self.output) / 1_000_000
