"""The ways in for someone who is not signed in: the share link, a frame around it, and the widget."""

from dataclasses import dataclass

from django.core import signing

from agents.errors import Forbidden, Unauthenticated
from channels_app.website.origins import Origin, parse_origin
from channels_app.website.site import Site

FRAME_TICKET_SECONDS = 1800


class OriginRefused(Forbidden):
    code = "origin_not_allowed"

    def __init__(self, agent_id: str, origin: Origin) -> None:
        super().__init__(f"{origin} is not one of this agent's allowed origins.")
        self.agent_id, self.origin = agent_id, origin


@dataclass(frozen=True, slots=True)
class Entrance:
    origin: Origin | None = None  # of the site that holds the chat; None for the share link
    key: str | None = None  # the widget's
    is_own_origin: bool = False
    is_framed: bool = False

    def check(self, site: Site | None) -> Site:
        """An agent that does not exist is refused as one that does would be."""
        if self.key is not None:
            if site is None or self.key != site.publishable_key:
                raise Forbidden("This is not the agent's publishable key. Copy its embed code.", code="invalid_key")
            if not site.website.widget_enabled:
                raise Forbidden("This agent's widget is switched off.", code="widget_disabled")
        if site and site.is_public and (self.origin is None or self.is_own_origin):
            return site
        if site is None or self.origin is None:
            raise Unauthenticated("Sign in to chat.")
        if not site.allows(self.origin):
            raise OriginRefused(site.agent.id, self.origin)
        return site


def frame_ticket(agent_id: str, embedder: Origin | None) -> str:
    """A framed page's socket has our own origin, so the page carries the word of which site framed it."""
    return signing.dumps(str(embedder or ""), salt=f"frame {agent_id}")


def framed_entrance(ticket: str, agent_id: str) -> Entrance:
    try:
        embedder = signing.loads(ticket, salt=f"frame {agent_id}", max_age=FRAME_TICKET_SECONDS)
    except signing.BadSignature:
        raise Unauthenticated("This chat has expired. Reload the page.", code="frame_ticket_expired") from None
    return Entrance(parse_origin(embedder), is_framed=True)
