"""All that the website needs of an agent, parsed once for each revision and cached."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from agents.document import get_version
from agents.models import Agent
from agents.patches import Json
from agents.people.access import announce_access_change
from agents.process import sql
from channels_app.website.origins import Origin, Rule, frame_ancestors, parse_rule
from channels_app.website.settings import WEBSITE, Website
from governance.transparency.disclosure import Disclosure, disclosure_of


@dataclass(frozen=True, slots=True)
class Site:
    agent: Agent
    website: Website
    rules: tuple[Rule, ...]
    publishable_key: str
    encrypted_signing_secret: str
    profile: Json  # how the chat introduces the agent
    design: str
    disclosure: Disclosure

    @property
    def is_public(self) -> bool:
        return self.website.access == "anyone"

    def allows(self, origin: Origin) -> bool:
        """Whether visitors may chat on this other site."""
        return any(rule.covers(origin) for rule in self.rules) if self.rules else self.is_public

    @property
    def frame_ancestors(self) -> str:
        return "*" if self.is_public and not self.rules else frame_ancestors(self.rules)


def find_site(handle: str) -> Site | None:
    """One query, so that every change acts at once and in every process."""
    row = sql.one(
        "SELECT a.id, k.publishable_key, k.encrypted_signing_secret, a.revision,"
        " (SELECT revision FROM agents_deployment) FROM agents_handle h JOIN agents_agent a ON a.id = h.agent_id"
        " JOIN channels_app_websitekeys k ON k.agent_id = a.id WHERE h.name = %s",
        handle.replace("\0", " "),
    )
    return _load(*row) if row else None


@lru_cache(maxsize=512)
def _load(agent_id: str, publishable_key: str, encrypted_signing_secret: str, *revisions: int) -> Site | None:
    agent = Agent.objects.filter(pk=agent_id).first()
    if agent is None:
        return None
    website, behaviour = WEBSITE.read(agent.settings), get_version(agent).behaviour
    return Site(
        agent,
        website,
        tuple(map(parse_rule, website.allowed_origins)),
        publishable_key,
        encrypted_signing_secret,
        {
            "name": agent.name,
            "role": behaviour["role"],
            "description": agent.description,
            "avatarUrl": agent.avatar_url,
        },
        behaviour["design"],
        disclosure_of(behaviour),
    )


def announce_start_or_stop(instance: Agent, **signal: Any) -> None:
    """Open chats show it without waiting for a message to be refused."""
    if Agent.objects.filter(pk=instance.pk, enabled=not instance.enabled).exists():
        announce_access_change(agent_id=instance.pk)
