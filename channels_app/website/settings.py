"""The `website` section of the agent's JSON."""

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from agents.errors import Invalid
from agents.extensions import Readings, Section
from agents.models import Agent
from agents.parsing import Input
from agents.patches import Json
from channels_app.website.hosts import subdomain_url
from channels_app.website.origins import parse_rule

MAX_ORIGINS = 100
MessageCount = Annotated[int, Meta(ge=0, le=1_000_000, description="0 is no limit.")]


class Website(Input):
    access: Literal["restricted", "anyone"] = "restricted"
    allowed_origins: Annotated[list[Annotated[str, Meta(max_length=2000)]], Meta(max_length=MAX_ORIGINS)] = []
    session_message_cap: MessageCount = 0
    visitor_daily_limit: MessageCount = 50
    widget_enabled: bool = False

    def __post_init__(self) -> None:
        self.allowed_origins = list(dict.fromkeys(map(_tidied, self.allowed_origins)))


def _tidied(entry: str) -> str:
    try:
        return str(parse_rule(entry))
    except ValueError as error:
        raise Invalid.field("website.allowed_origins", f"{entry[:100]!r}: {error}") from None


class Addresses(msgspec.Struct, kw_only=True):
    chat_url: str
    subdomain_url: Annotated[str, Meta(description="Only with RETINUE_BASE_DOMAIN.")] | UnsetType = UNSET
    publishable_key: str
    embed_code: str


def addresses_of(agent: Agent, base_url: str) -> Json:
    key = agent.website_keys.publishable_key
    embed = f'<script src="{base_url}/widget.js" data-agent="{agent.id}" data-key="{key}" async></script>'
    addresses = {
        "chat_url": f"{base_url}/chat/{agent.slug}",
        "publishable_key": key,
        "embed_code": embed,
    }
    return addresses | {"subdomain_url": own} if (own := subdomain_url(agent.slug, base_url)) else addresses


WEBSITE: Section[Website] = Section(
    "website", Website, Website, versioned=False, readings=Readings(Addresses, addresses_of, related="website_keys")
)
