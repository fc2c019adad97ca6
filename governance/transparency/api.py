"""The public disclosure, and the deployment's transparency settings."""

from typing import Annotated, Any

import msgspec
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from agents.api.base import Endpoint, operation
from agents.document import get_version
from agents.models import Agent
from agents.people.access import no_such_agent
from governance.transparency.disclosure import Disclosure, disclosure_of
from governance.transparency.settings import (
    DeploymentTransparency,
    deployment_transparency,
    set_deployment_transparency,
)


class DisclosureQuery(msgspec.Struct):
    agent: Annotated[str, Meta(description="An id or a slug. Without it, the deployment's default is served.")] = ""


class PublicDisclosure(Endpoint):
    tag = "AI transparency"
    authentication_classes = ()
    open_to_chat_tokens = True

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.headers["Access-Control-Allow-Origin"] = "*"
        super().initial(request, *args, **kwargs)

    @operation("Get a disclosure", "It needs no token, and any site may read it.", Disclosure, query=DisclosureQuery)
    def get(self) -> Disclosure:
        if not (handle := self.query.agent):
            return disclosure_of({})
        agent = Agent.objects.filter(handles=handle).first()
        if agent is None:
            raise no_such_agent(handle)
        return disclosure_of(get_version(agent).behaviour)


class Settings(Endpoint):
    tag = "AI transparency"

    @operation("Get the transparency settings", "For administrators.", answer=DeploymentTransparency)
    def get(self) -> DeploymentTransparency:
        self.actor.require_administrator()
        return deployment_transparency()

    @operation(
        "Change the transparency settings",
        "For administrators. It acts at once.",
        body=DeploymentTransparency,
        answer=DeploymentTransparency,
    )
    def patch(self) -> DeploymentTransparency:
        return set_deployment_transparency(self.body, actor=self.actor)


urlpatterns = [path("v1/transparency", PublicDisclosure.as_view()), path("api/transparency", Settings.as_view())]
