"""Agents."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any

import msgspec
from django.conf import settings
from django.db.models import OuterRef, Subquery
from django.utils.http import parse_etags
from msgspec import UNSET, Meta, UnsetType

from agents import actions
from agents.api.base import AgentEndpoint, Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.document import MAX_REPLICAS, document_of, document_type, get_version
from agents.extensions import InjectionFinding, Readings, Reference, Section, injection_findings, sections
from agents.handles import free_handle
from agents.models import Agent, AgentVersion
from agents.parsing import Input, parse
from agents.patches import Json
from agents.people.access import agents_of

IF_MATCH = {"If-Match": "The ETag that you read. If the agent has changed since, the answer is 409 `edit_conflict`."}


class Stamps(msgspec.Struct):
    """What answers add to the document. A write takes them too, so that an answer can be sent back whole."""

    version: int | None = None
    created_at: Annotated[datetime, Meta(tz=True)] | None = None
    updated_at: Annotated[datetime, Meta(tz=True)] | None = None
    injection_findings: Annotated[list[Any], Meta(description="Read-only: a write ignores it.")] | None = None


_READINGS = {section.name: section.readings for section in sections() if section.readings}


def _document_with(name: str, fields: list[Any]) -> Any:
    read = [_with_readings(section, section.readings) for section in sections() if section.readings]
    return msgspec.defstruct(name, [*read, *fields], bases=(document_type(),), kw_only=True)


@cache
def _with_readings(section: Section[Any], readings: Readings) -> tuple[str, Any, Any]:
    added = [(field.name, field.type | UnsetType, UNSET) for field in msgspec.structs.fields(readings.shape)]
    shape = msgspec.defstruct(section.shape.__name__, added, bases=(section.shape,), kw_only=True)
    return section.name, shape, msgspec.field(default_factory=shape)


AgentInput: Any = _document_with(
    "AgentInput", [(field.name, field.type, None) for field in msgspec.structs.fields(Stamps)]
)
_Findings = Annotated[list[InjectionFinding], Meta(description="Absent when there are none, and in lists.")]
ShownAgent: Any = _document_with(
    "Agent",
    [
        ("version", int),
        ("created_at", datetime),
        ("updated_at", datetime),
        ("injection_findings", _Findings | UnsetType, UNSET),
    ],
)


class Scale(Input):
    min_replicas: Annotated[int, Meta(ge=0, le=MAX_REPLICAS)] | UnsetType = UNSET
    max_replicas: Annotated[int, Meta(ge=1, le=MAX_REPLICAS)] | UnsetType = UNSET


class VersionQuery(msgspec.Struct):
    version: Annotated[int, Meta(description="Show this version's behaviour instead of the newest.")] | UnsetType = (
        UNSET
    )


class NameQuery(msgspec.Struct):
    name: Annotated[str, Meta(min_length=1, max_length=200)]


class IdPreview(msgspec.Struct):
    id: str


def _split(body: Any) -> tuple[Stamps, Json]:
    stamps, changes = parse(body, Stamps), _without(Stamps, body)
    for name, readings in _READINGS.items():
        if isinstance(changes.get(name), dict):
            changes[name] = _without(readings.shape, changes[name])
    return stamps, changes


def _without(shape: type[msgspec.Struct], data: Json) -> Json:
    return {key: value for key, value in data.items() if key not in shape.__struct_fields__}


def _agent_json(view: Endpoint, agent: Agent, version: AgentVersion) -> Json:
    stamps = {"version": version.number, "created_at": agent.created_at, "updated_at": agent.updated_at}
    document, base_url = document_of(agent, version), settings.PUBLIC_URL or view.request.build_absolute_uri("/")[:-1]
    return document | {name: document[name] | each.of(agent, base_url) for name, each in _READINGS.items()} | stamps


def show_agent(view: Endpoint, agent: Agent, number: int | None = None) -> Json:
    version = get_version(agent, number)
    view.headers["ETag"] = f'"{agent.revision}"'
    shown = _agent_json(view, agent, version)
    return shown | {"injection_findings": found} if (found := injection_findings(shown)) else shown


def matched_revision(view: AgentEndpoint) -> int | None:
    """The revision that If-Match asks for, which the action checks again under its lock."""
    header = view.request.headers.get("If-Match", "*").strip()
    if header == "*":
        return None
    # A compressing proxy weakens tags, and people leave the quotes out.
    tags = {tag.removeprefix("W/").strip('"') for tag in parse_etags(header) or [header]}
    return view.agent.revision if str(view.agent.revision) in tags else -1


class Agents(Endpoint):
    tag = "Agents"

    @operation("List agents", "Those on which you have a role.", answer=Page[ShownAgent], query=PageQuery)
    def get(self) -> Page[Any]:
        newest = AgentVersion.objects.filter(agent=OuterRef("pk"), number=OuterRef("version"))
        related = ["owner", *(readings.related for readings in _READINGS.values())]
        agents = agents_of(self.actor).select_related(*related).annotate(behaviour=Subquery(newest.values("behaviour")))
        return self.page(
            agents,
            "id",
            show=lambda row: _agent_json(self, row, AgentVersion(number=row.version, behaviour=row.behaviour)),
        )

    @operation("Create an agent", "Only `name` is required.", body=AgentInput, answer=ShownAgent, status=201)
    def post(self) -> Json:
        return show_agent(self, actions.create_agent(_split(self.body)[1], actor=self.actor))


class AgentId(Endpoint):
    tag = "Agents"

    @operation("Preview an id", "The id that a new agent of this name would get.", answer=IdPreview, query=NameQuery)
    def get(self) -> IdPreview:
        self.actor.require("create_agents")
        return IdPreview(free_handle(self.query.name))


class OneAgent(AgentEndpoint):
    role = None

    @operation("Get an agent", answer=ShownAgent, query=VersionQuery)
    def get(self) -> Json:
        return show_agent(self, self.agent, None if self.query.version is UNSET else self.query.version)

    @operation(
        "Change an agent",
        "A change of behaviour publishes a version. A `version` or `updated_at` that is not the newest gives 409.",
        body=AgentInput,
        answer=ShownAgent,
        headers=IF_MATCH,
    )
    def patch(self) -> Json:
        read, changes = _split(self.body)
        agent = actions.update_agent(
            self.agent,
            changes,
            actor=self.actor,
            if_revision=matched_revision(self),
            if_version=read.version,
            if_updated_at=read.updated_at,
        )
        return show_agent(self, agent)

    @operation("Delete an agent", "409 while it is enabled or referenced. Its id is never reused.", headers=IF_MATCH)
    def delete(self) -> None:
        actions.delete_agent(self.agent, actor=self.actor, if_revision=matched_revision(self))


class Start(AgentEndpoint):
    @operation("Start an agent", answer=ShownAgent, headers=IF_MATCH)
    def post(self) -> Json:
        return show_agent(self, actions.start_agent(self.agent, actor=self.actor, if_revision=matched_revision(self)))


class Stop(AgentEndpoint):
    @operation("Stop an agent", "It stays editable and accepts no new work.", answer=ShownAgent, headers=IF_MATCH)
    def post(self) -> Json:
        return show_agent(self, actions.stop_agent(self.agent, actor=self.actor, if_revision=matched_revision(self)))


class ScaleAgent(AgentEndpoint):
    @operation("Scale an agent", body=Scale, answer=ShownAgent, headers=IF_MATCH)
    def post(self) -> Json:
        changes = msgspec.to_builtins(parse(self.body, Scale))
        agent = actions.update_agent(self.agent, changes, actor=self.actor, if_revision=matched_revision(self))
        return show_agent(self, agent)


class References(AgentEndpoint):
    @operation("List what refers to an agent", "Each of these blocks deleting it.", answer=Page[Reference])
    def get(self) -> Page[Reference]:
        return Page(actions.references_to(self.agent), None)
