"""The registry through which the packages above describe their channels' conversations in the console."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from agents.people.access import Actor
from sessions_app.models import Conversation


@dataclass(frozen=True)
class Channels:
    labels: Callable[[], dict[str, str]]  # by a conversation's `channel`
    # By conversation id, for those that are its own: `person`, `place` and `undelivered`, a count.
    summarize: Callable[[Sequence[Conversation]], dict[str, dict[str, Any]]]
    # More context for a conversation's page, which includes the templates `facts_template` and `notice_template`.
    detail: Callable[[Conversation, Actor], dict[str, Any]]


channels: list[Channels] = []


def channel_labels() -> dict[str, str]:
    added = {name: label for each in channels for name, label in each.labels().items()}
    return {"web": "Web chat", "api": "REST API", "openai": "OpenAI API", "automation": "Automation"} | added
