"""An agent's versions."""

from datetime import datetime
from functools import reduce
from typing import Any

import msgspec

from agents.actions import restore_version
from agents.api.agents import IF_MATCH, ShownAgent, matched_revision, show_agent
from agents.api.base import AgentEndpoint, operation
from agents.api.pages import Page, PageQuery
from agents.document import behaviour_fields, behaviour_in, document_of, get_version
from agents.models import AgentVersion
from agents.patches import Json, changed_paths


class Publication(msgspec.Struct):
    version: int
    author: str
    via: str
    changed: list[str]
    restored_from: int | None
    created_at: datetime


Version: Any = msgspec.defstruct("Version", behaviour_fields(), bases=(Publication,), kw_only=True)


class Difference(msgspec.Struct):
    path: str
    before: Any
    after: Any


class Comparison(msgspec.Struct):
    differences: list[Difference]


class _VersionEndpoint(AgentEndpoint):
    tag = "Versions"
    role = None

    def behaviour(self, version: AgentVersion) -> Json:
        return behaviour_in(document_of(self.agent, version))

    def show(self, version: AgentVersion) -> Json:
        facts = {name: getattr(version, name) for name in Publication.__struct_fields__ if name != "version"}
        return {"version": version.number, **facts, **self.behaviour(version)}


class Versions(_VersionEndpoint):
    @operation("List versions", "Newest first.", answer=Page[Version], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(self.agent.versions.all(), "-number", show=self.show)


class OneVersion(_VersionEndpoint):
    @operation("Get a version", answer=Version)
    def get(self) -> Json:
        return self.show(get_version(self.agent, self.kwargs["number"]))


class Compare(_VersionEndpoint):
    @operation("Compare two versions", "`before` is from `number`, and `after` from `other`.", answer=Comparison)
    def get(self) -> Comparison:
        before, after = (self.behaviour(get_version(self.agent, self.kwargs[key])) for key in ("number", "other"))
        paths = changed_paths(before, after)
        return Comparison([Difference(path, _at(before, path), _at(after, path)) for path in paths])


class Restore(_VersionEndpoint):
    @operation("Restore a version", "Publishes its behaviour as the newest.", answer=ShownAgent, headers=IF_MATCH)
    def post(self) -> Json:
        agent = restore_version(self.agent, self.kwargs["number"], actor=self.actor, if_revision=matched_revision(self))
        return show_agent(self, agent)


def _at(document: Any, path: str) -> Any:
    return reduce(lambda value, key: value.get(key), path.split("."), document)
