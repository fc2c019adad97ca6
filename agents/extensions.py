"""The registry through which the packages above extend an agent, so that this one never imports them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from agents.models import Agent
from agents.patches import Json

T = TypeVar("T")


@dataclass(frozen=True)
class Section(Generic[T]):
    """A key of the agent's JSON that is part of its versioned behaviour."""

    name: str
    shape: Any  # the type that msgspec checks it against
    default: Callable[[], T]

    def read(self, behaviour: Json) -> T:
        value: T = msgspec.convert(behaviour[self.name], self.shape) if self.name in behaviour else self.default()
        return value


class Reference(msgspec.Struct):
    """Something that relies on an agent or a provider, and so blocks deleting it."""

    kind: str
    name: str


@dataclass(frozen=True)
class Extension:
    sections: tuple[Section[Any], ...] = ()
    panels: tuple[str, ...] = ()  # dotted paths of console panels, imported when the console first needs them
    validate: Callable[[Json], None] = lambda document: None  # raises Invalid
    before_publish: Callable[[Agent, Json], None] = lambda agent, behaviour: None  # raises a Refusal
    references: Callable[[Agent], list[Reference]] = lambda agent: []
    erase: Callable[[Agent], None] = lambda agent: None  # for what does not cascade from the agent's row


extensions: list[Extension] = []


def register(extension: Extension) -> None:
    extensions.append(extension)


def sections() -> list[Section[Any]]:
    return [section for extension in extensions for section in extension.sections]
