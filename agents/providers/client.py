"""What every kind of provider implements."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from agents.providers.messages import Reply, Request
from agents.providers.prices import Price

OptionValue = str | int | float | bool
OnText = Callable[[str], None]


def ignore(text: str) -> None:
    pass


@dataclass(frozen=True)
class Account:
    """A provider's row, decrypted."""

    name: str
    kind: str
    base_url: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Model:
    """A profile, resolved and ready to call."""

    provider: str
    name: str
    client: "Client"
    context_length: int
    max_output_tokens: int
    options: dict[str, OptionValue]
    fallback: "Model | None" = None
    price: Price | None = None

    @property
    def input_room(self) -> int:
        return self.context_length - self.max_output_tokens

    def output_cap(self, request: Request) -> int:
        return min(self.max_output_tokens, request.max_output_tokens or self.max_output_tokens)


class ListedModel(msgspec.Struct):
    id: str
    context_length: int | None = None


class Client(Protocol):
    """Runs on the process's event loop. It makes one attempt, and raises only ProviderError."""

    async def complete(self, model: Model, request: Request, on_text: OnText, on_written: OnText = ignore) -> Reply:
        """Streams the visible words to `on_text`, and all that the model writes, seen or not, to `on_written`.

        Cancelling it closes the provider's stream.
        """

    async def list_models(self) -> list[ListedModel]: ...
