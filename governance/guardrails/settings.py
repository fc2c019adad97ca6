"""The `guardrails` section of an agent."""

from typing import Annotated

from msgspec import Meta

from agents.extensions import Section
from agents.parsing import Input

MAX_RULES = 20
MAX_RULE_CHARACTERS = 1000


class Guardrails(Input):
    stay_on_topic: bool = True
    rules: Annotated[list[Annotated[str, Meta(max_length=MAX_RULE_CHARACTERS)]], Meta(max_length=MAX_RULES)] = []
    check_messages_first: bool = True
    check_replies_first: bool = True

    def __post_init__(self) -> None:
        self.rules = [" ".join(rule.split()) for rule in self.rules]
        if "" in self.rules:
            raise ValueError(f"Rule {self.rules.index('') + 1} of the rules is empty")


GUARDRAILS = Section("guardrails", Guardrails, Guardrails)
