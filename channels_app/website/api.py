"""An agent's website keys and refused origins in the REST API. Its settings are the agent's `website` section."""

from datetime import datetime
from typing import Annotated

import msgspec
from django.urls import path
from msgspec import Meta

from agents.api.agents import ShownAgent, show_agent
from agents.api.base import AgentEndpoint, operation
from agents.api.pages import Page
from agents.patches import Json
from channels_app.models import RefusedOrigin
from channels_app.website import keys
from channels_app.website.refused_origins import KEPT, AllowedOrigin, allow_origin, refused_origins


class SigningSecretStatus(msgspec.Struct):
    created_at: Annotated[datetime | None, Meta(description="null when the agent has none.")]


class NewSigningSecret(msgspec.Struct):
    secret: Annotated[str, Meta(description="Shown only this once.")]


class OriginRefusal(msgspec.Struct):
    origin: str
    refused_at: datetime


class _WebsiteEndpoint(AgentEndpoint):
    tag = "Website"


class RotateKey(_WebsiteEndpoint):
    @operation("Rotate the publishable key", "The old one stops at once, in open chats too.", answer=ShownAgent)
    def post(self) -> Json:
        return show_agent(self, keys.rotate_publishable_key(self.agent, actor=self.actor))


class SigningSecret(_WebsiteEndpoint):
    @operation("See whether there is a signing secret", answer=SigningSecretStatus)
    def get(self) -> SigningSecretStatus:
        return SigningSecretStatus(self.agent.website_keys.signing_secret_made_at)

    @operation("Make a signing secret", "For the owner. It replaces the last one.", answer=NewSigningSecret, status=201)
    def post(self) -> NewSigningSecret:
        return NewSigningSecret(keys.rotate_signing_secret(self.agent, actor=self.actor))

    @operation("Remove the signing secret", "For the owner. The chats of signed users close.")
    def delete(self) -> None:
        keys.remove_signing_secret(self.agent, actor=self.actor)


class RefusedOrigins(_WebsiteEndpoint):
    @operation("List recently refused origins", f"The newest {KEPT}.", answer=Page[OriginRefusal])
    def get(self) -> Page[RefusedOrigin]:
        return Page(refused_origins(self.agent), None)


class AllowedOrigins(_WebsiteEndpoint):
    @operation("Allow an origin", "Adds it to `website.allowed_origins`.", body=AllowedOrigin, answer=ShownAgent)
    def post(self) -> Json:
        return show_agent(self, allow_origin(self.agent, self.body, actor=self.actor))


urlpatterns = [
    path("api/agents/<str:agent>/website/rotate-key", RotateKey.as_view()),
    path("api/agents/<str:agent>/website/signing-secret", SigningSecret.as_view()),
    path("api/agents/<str:agent>/website/refused-origins", RefusedOrigins.as_view()),
    path("api/agents/<str:agent>/website/allowed-origins", AllowedOrigins.as_view()),
]
