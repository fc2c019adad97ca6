"""The agent as one JSON object: what the REST API shows and what every write takes."""

from functools import cache
from typing import Annotated, Any

import msgspec
from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from msgspec import Meta

from agents.design import DEFAULT_DESIGN, parse_design
from agents.errors import Invalid, NotFound
from agents.extensions import sections
from agents.handles import check_handle
from agents.models import Agent, AgentVersion
from agents.parsing import Input, parse
from agents.patches import Json
from agents.providers.profiles import Profiles

MAX_DOCUMENT_CHARACTERS = 20_000
MAX_REPLICAS = 1000
DurableDocument = Annotated[str, Meta(max_length=MAX_DOCUMENT_CHARACTERS)]

DOCUMENT_FILES = {
    "instructions": "MISSION.md",
    "soul": "SOUL.md",
    "design": "DESIGN.md",
    "confidentiality": "ConfidentialityPolicy.md",
}


class Identity(Input, kw_only=True):
    """Changes here act at once and publish no version."""

    id: str = ""
    slug: str = ""
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    enabled: bool = True
    description: DurableDocument = ""
    avatar_url: Annotated[str, Meta(max_length=2000)] = ""
    owner: str = ""
    min_replicas: Annotated[int, Meta(ge=0, le=MAX_REPLICAS)] = 1
    max_replicas: Annotated[int, Meta(ge=1, le=MAX_REPLICAS)] = 25


class Behaviour(msgspec.Struct, kw_only=True):
    """This package's part of a version. The packages above add sections."""

    role: Annotated[str, Meta(max_length=200)] = ""
    instructions: DurableDocument = ""
    soul: DurableDocument = ""
    design: DurableDocument = DEFAULT_DESIGN
    confidentiality: DurableDocument = ""
    models: Profiles = msgspec.field(default_factory=Profiles)


def behaviour_fields() -> list[Any]:
    """Every versioned field, as `msgspec.defstruct` takes them."""
    own = [
        (field.name, field.type, msgspec.field(default=field.default, default_factory=field.default_factory))  # type: ignore[call-overload]
        for field in msgspec.structs.fields(Behaviour)
    ]
    return own + _section_fields(versioned=True)


def _section_fields(*, versioned: bool) -> list[Any]:
    chosen = [section for section in sections() if section.versioned == versioned]
    return [(section.name, section.shape, msgspec.field(default_factory=section.default)) for section in chosen]


@cache
def document_type() -> type[Identity]:
    fields = behaviour_fields() + _section_fields(versioned=False)
    return msgspec.defstruct("Agent", fields, bases=(Identity,), kw_only=True)  # type: ignore[return-value]


def clean_document(data: Json) -> Json:
    """The whole document with its defaults, or Invalid. It checks only what needs no database."""
    # Browsers and Windows editors send CRLF, which must count, compare and publish as a plain line break.
    texts = {key: data[key] for key in (*DOCUMENT_FILES, "description") if isinstance(data.get(key), str)}
    tidied = {key: text.removeprefix("\ufeff").replace("\r\n", "\n") for key, text in texts.items()}
    identity = parse({**data, **tidied}, document_type())
    identity.name = " ".join(identity.name.split())
    _check_identity(identity)
    document = as_json(identity)
    document["design"] = document["design"] if document["design"].strip() else DEFAULT_DESIGN
    parse_design(document["design"])
    return document


def _check_identity(identity: Identity) -> None:
    if not identity.name:
        raise Invalid.field("name", "Must not be empty.")
    for field, handle in (("id", identity.id), ("slug", identity.slug)):
        if handle:
            check_handle(handle, field)
    if identity.min_replicas > identity.max_replicas:
        raise Invalid.field("min_replicas", f"Must be at most max_replicas ({identity.max_replicas}).")
    if identity.avatar_url:
        try:
            URLValidator(schemes=["https", "http"])(identity.avatar_url)
        except ValidationError:
            raise Invalid.field("avatar_url", "Must be an http or https address.") from None


def as_json(value: Any) -> Json:
    data: Json = msgspec.json.decode(msgspec.json.encode(value))
    return data


def settings_in(document: Json) -> Json:
    return {each.name: document[each.name] for each in sections() if not each.versioned and each.name in document}


def behaviour_in(document: Json) -> Json:
    unversioned = {*Identity.__struct_fields__, *settings_in(document)}
    return {key: value for key, value in document.items() if key not in unversioned}


def get_version(agent: Agent, number: int | None = None) -> AgentVersion:
    number = agent.version if number is None else number
    if not 1 <= number <= agent.version:
        raise NotFound(f"{agent.name} has versions 1 to {agent.version}.", code="version_not_found")
    return agent.versions.get(number=number)


def document_of(agent: Agent, version: AgentVersion | None = None) -> Json:
    """Today's identity with one version's behaviour. A section that the version predates has its default."""
    identity = {key: getattr(agent, key) for key in Identity.__struct_fields__} | {"owner": agent.owner.email}
    behaviour = (version or get_version(agent)).behaviour
    return as_json(msgspec.convert(identity | agent.settings | behaviour, document_type()))
