"""The chat platforms. Each is described without importing its SDK, which is loaded when a connection first needs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec
from django.utils.module_loading import import_string

from channels_app.platforms.adapter import Senders

_PLATFORMS: tuple[str, ...] = (
    "channels_app.slack.platform.PLATFORM",
    "channels_app.telegram.platform.PLATFORM",
)


@dataclass(frozen=True)
class Credential:
    name: str
    label: str
    help: str
    required: bool = True


@dataclass(frozen=True)
class Platform:
    name: str
    label: str
    adapter: str  # dotted path
    credentials: tuple[Credential, ...]
    settings: type[msgspec.Struct]  # an Input whose fields all have defaults, and a title and description each
    default_senders: Senders
    listens: Callable[[Mapping[str, str], Any], bool]  # given credentials and settings; if not, it takes webhooks
    check_credentials: Callable[[Mapping[str, str]], None] = lambda credentials: None  # raises Invalid
    command_prefix: str = "/"
    chat_help: str = ""  # how to find a chat's id, for a routing rule
    steps: tuple[str, ...] = ()  # how to make the application, shown beside the form
    manifest: Callable[[str, str], str] | None = None  # from a bot's name and a webhook URL, which may be empty


@cache
def platforms() -> dict[str, Platform]:
    return {platform.name: platform for platform in map(import_string, _PLATFORMS)}
