"""Export, erasure and retention in the REST API."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from django.http import StreamingHttpResponse
from django.urls import path
from msgspec import UNSET, Meta, UnsetType
from rest_framework.request import Request

from agents.api.base import AgentEndpoint, operation
from agents.models import Role
from sessions_app.privacy import actions, retention
from sessions_app.privacy.export import download
from sessions_app.privacy.retention import RetentionStatus


class ExportedConversation(msgspec.Struct):
    id: str
    title: str
    channel: str
    created_at: datetime
    updated_at: datetime
    events: list[dict[str, Any]]


class ExportedConversations(msgspec.Struct):
    agent: str
    participant: str
    exported_at: datetime
    conversations: list[ExportedConversation]


class Erased(msgspec.Struct):
    conversations: int


class RetentionQuery(msgspec.Struct):
    days: Annotated[retention.Days, Meta(description="Counts for this period, and changes nothing.")] | UnsetType = (
        UNSET
    )


class _PrivacyEndpoint(AgentEndpoint):
    tag = "Privacy"


class Export(_PrivacyEndpoint):
    role = Role.TRANSCRIPT_READER

    def post(self, request: Request, agent: str) -> StreamingHttpResponse:
        return download(actions.export_for(self.agent, self.body, actor=self.actor), self.agent.id)

    post.operation = operation(  # type: ignore[attr-defined]
        "Export a person's conversations",
        "Holds only what that person may see.",
        body=actions.Whose,
        answer=ExportedConversations,
    )


class Erase(_PrivacyEndpoint):
    @operation(
        "Erase a person's conversations",
        "Needs both the editor and the transcript reader role.",
        body=actions.Whose,
        answer=Erased,
    )
    def post(self) -> Erased:
        return Erased(actions.erase_for(self.agent, self.body, actor=self.actor))


class AgentRetention(_PrivacyEndpoint):
    @operation("Get an agent's retention period", query=RetentionQuery, answer=RetentionStatus)
    def get(self) -> RetentionStatus:
        return retention.retention_status(self.agent, self.query.days or retention.days_of(self.agent.id))

    @operation(
        "Set an agent's retention period",
        "Null keeps conversations for ever. Only the owner and administrators may shorten it.",
        body=retention.RetentionInput,
        answer=RetentionStatus,
    )
    def put(self) -> RetentionStatus:
        return retention.set_retention(self.agent, self.body, actor=self.actor)


urlpatterns = [
    path("api/agents/<str:agent>/privacy/export", Export.as_view()),
    path("api/agents/<str:agent>/privacy/erase", Erase.as_view()),
    path("api/agents/<str:agent>/retention", AgentRetention.as_view()),
]
