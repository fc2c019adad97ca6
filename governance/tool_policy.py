"""The `tools` section of an agent: which tools its model may see and call."""

from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta

from agents.extensions import Section
from agents.parsing import Input

Patterns = Annotated[list[Annotated[str, Meta(min_length=1, max_length=200)]], Meta(max_length=500)]


class ToolPolicy(Input):
    allowed: Patterns = []
    denied: Patterns = []

    def denies(self, tool: str) -> bool:
        return _matches(tool, self.denied)

    def permits(self, tool: str) -> bool:
        return _matches(tool, self.allowed) and not self.denies(tool)


def _matches(tool: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in patterns)


TOOLS = Section("tools", ToolPolicy, ToolPolicy)
