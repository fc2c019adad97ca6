"""An agent's versions: list, read, compare and restore."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse

from agents.actions import restore_version
from agents.console.agent_diff import side_by_side
from agents.console.agent_edits import as_text
from agents.console.panels import Panel
from agents.document import DOCUMENT_FILES, behaviour_in, document_of, get_version
from agents.errors import NotFound
from agents.models import AgentVersion

_PAGE_SIZE = 25


def part_name(path: str) -> str:
    return DOCUMENT_FILES.get(path, path)


class VersionsPanel(Panel):
    tab, section, title, order = "config", "Versions", "Versions", 900
    template = "console/agents/versions.html"

    def context(self) -> dict[str, Any]:
        query = self.request.GET
        shared = {"numbers": range(self.agent.version, 0, -1)}
        if "version" in query:
            version = self._version(query["version"])
            return shared | {"version": version, "parts": self._texts(version).items()}
        if "from" in query:
            old, new = self._version(query["from"]), self._version(query.get("to", str(self.agent.version)))
            before, after = self._texts(old), self._texts(new)
            parts = [(name, side_by_side(before[name], text)) for name, text in after.items() if before[name] != text]
            return shared | {"sides": (old, new), "parts": parts, "from": old.number, "to": new.number}
        page = Paginator(self.agent.versions.defer("behaviour"), _PAGE_SIZE).get_page(query.get("page"))
        rows = [(version, [part_name(path) for path in version.changed]) for version in page]
        return shared | {"page": page, "rows": rows, "from": self.agent.version - 1, "to": self.agent.version}

    def post(self) -> HttpResponse:
        number = self._version(self.request.POST.get("version", "")).number
        return self.published(restore_version(self.agent, number, actor=self.actor), f"Restored version {number}")

    def _version(self, number: str) -> AgentVersion:
        if not (number.isdecimal() and len(number) < 10):
            raise NotFound("A version is named by its number.")
        return get_version(self.agent, int(number))

    def _texts(self, version: AgentVersion) -> dict[str, str]:
        behaviour = behaviour_in(document_of(self.agent, version))
        return {part_name(key): as_text(None if value == {} else value) for key, value in behaviour.items()}
