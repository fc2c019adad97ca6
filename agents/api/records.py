"""What happened: model calls, changes and notifications."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from agents.api.base import AgentEndpoint, Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.audit import changes_of
from agents.errors import NotFound
from agents.notifications import mark_read, notifications_of


class Usage(msgspec.Struct):
    purpose: str
    provider: str
    model: str
    input_tokens: int
    output_tokens: int
    cached_tokens: Annotated[int, Meta(description="Part of the input.")]
    estimated: Annotated[bool, Meta(description="The provider reported no figures.")]
    cost: Annotated[float | None, Meta(description="At the prices of its time. Null if the model had none.")]
    conversation_id: str
    turn: int
    created_at: datetime


class Change(msgspec.Struct):
    id: int
    author: str
    via: str
    action: str
    subject: str
    agent_id: str
    detail: dict[str, Any]
    created_at: datetime


class Email(msgspec.Struct):
    status: Literal["pending", "sent", "failed"]
    error: Annotated[str, Meta(description="Why the last attempt failed.")]


class Notification(msgspec.Struct):
    id: int
    agent_id: str
    text: str
    conversation_id: str
    created_at: datetime
    read_at: datetime | None
    email: Email | None


class NotificationQuery(PageQuery):
    unread: Annotated[bool, Meta(description="Leave out those that have been read.")] = False


class AgentUsage(AgentEndpoint):
    tag = "Records"

    @operation("List an agent's model calls", "Newest first.", answer=Page[Usage], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(self.agent.usage.all(), "-created_at", "-id")


class AgentChanges(AgentEndpoint):
    tag = "Records"

    @operation("List an agent's changes", "Newest first.", answer=Page[Change], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(changes_of(self.actor).filter(agent_id=self.agent.id), "-id")


class Changes(Endpoint):
    tag = "Records"

    @operation("List changes", "Who changed what, newest first.", answer=Page[Change], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(changes_of(self.actor), "-id")


class Notifications(Endpoint):
    tag = "Records"

    @operation("List your notifications", "Newest first.", answer=Page[Notification], query=NotificationQuery)
    def get(self) -> Page[Any]:
        notifications = notifications_of(self.actor)
        return self.page(notifications.filter(read_at=None) if self.query.unread else notifications, "-id")


class MarkRead(Endpoint):
    tag = "Records"

    @operation("Mark a notification read", answer=Notification)
    def post(self) -> Any:
        mark_read(self.kwargs["id"], actor=self.actor)
        notification = notifications_of(self.actor).filter(pk=self.kwargs["id"]).first()
        if notification is None:
            raise NotFound("There is no such notification.", code="notification_not_found")
        return notification
