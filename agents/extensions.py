"""The registry through which the packages above extend an agent, so that this one never imports them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from agents.models import Agent
from agents.patches import Json

T = TypeVar("T")


@dataclass(frozen=True)
class Readings:
    """What answers add to a section. A write ignores them, so that an answer can be sent back whole."""

    shape: type[msgspec.Struct]
    of: Callable[[Agent, str], Json]  # given the deployment's address
    related: str  # the one-to-one row that `of` reads, which lists fetch with their agents


@dataclass(frozen=True)
class Section(Generic[T]):
    """A key of the agent's JSON."""

    name: str
    shape: Any  # the type that msgspec checks it against
    default: Callable[[], T]
    versioned: bool = True  # if not, it is kept in `Agent.settings`, and a change acts at once
    readings: Readings | None = None
    inspect: Callable[[T], None] | None = None  # a slow check of a new value, run before the save's transaction

    def read(self, stored: Json) -> T:
        value: T = msgspec.convert(stored[self.name], self.shape) if self.name in stored else self.default()
        return value


class Reference(msgspec.Struct):
    """Something that relies on an agent or a provider, and so blocks deleting it."""

    kind: str
    name: str


class InjectionFinding(msgspec.Struct, frozen=True):
    """A passage that stays in the stored text, and is kept from the model."""

    field: str
    document: str  # the field, as operators know it
    line: int
    kind: str
    label: str  # the kind, in words
    excerpt: str


@dataclass(frozen=True)
class Extension:
    sections: tuple[Section[Any], ...] = ()
    panels: tuple[str, ...] = ()  # dotted paths of console panels, imported when the console first needs them
    validate: Callable[[Json], None] = lambda document: None  # raises Invalid
    before_publish: Callable[[Agent, Json], None] = lambda agent, behaviour: None  # raises a Refusal
    findings: Callable[[Json], list[InjectionFinding]] = lambda document: []
    references: Callable[[Agent], list[Reference]] = lambda agent: []
    erase: Callable[[Agent], None] = lambda agent: None  # for what does not cascade from the agent's row


extensions: list[Extension] = []


def register(extension: Extension) -> None:
    extensions.append(extension)


def injection_findings(document: Json) -> list[InjectionFinding]:
    return [finding for extension in extensions for finding in extension.findings(document)]


def sections() -> list[Section[Any]]:
    return [section for extension in extensions for section in extension.sections]
