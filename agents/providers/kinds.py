"""The kinds of provider, and the options that each declares."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Option:
    name: str
    label: str
    help: str
    type: Literal["choice", "integer", "number"]
    choices: tuple[str, ...] = ()
    minimum: float = 0
    maximum: float = 0


@dataclass(frozen=True)
class Kind:
    name: str
    label: str
    help: str
    client: str  # dotted path of a callable that takes an Account; imported on first use, as SDKs are large
    credential: Literal["api_key", "optional_api_key", "device_code", "none"]
    default_base_url: str = ""
    default_context_length: int = 128_000
    options: tuple[Option, ...] = ()


KINDS: dict[str, Kind] = {}
