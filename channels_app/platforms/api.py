"""Chat platforms in the REST API."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from django.urls import path
from msgspec import UNSET, UnsetType

from agents.api.base import AgentEndpoint, Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.errors import NotFound
from agents.members.actions import get_member
from agents.patches import Json
from channels_app.platforms import connections, rules, second_tries
from channels_app.platforms.adapter import Senders
from channels_app.platforms.commands import create_link_code
from channels_app.platforms.connections import ConnectionInput, connection_json
from channels_app.platforms.links import webhook_url
from channels_app.platforms.models import Approval, Connection, Delivery, RoutingRule
from channels_app.platforms.registry import Credential, platforms
from channels_app.platforms.rules import Decision, RuleInput, rule_json

TAG = "Chat platforms"


class ShownPlatform(msgspec.Struct):
    name: str
    label: str
    credentials: list[Credential]
    settings: Json  # a JSON Schema
    default_senders: Senders


class ShownConnection(msgspec.Struct):
    name: str
    platform: str
    base_url: str
    settings: Json
    enabled: bool
    credentials_set: list[str]
    bot: str
    warning: str
    webhook_url: str
    health: str
    last_error: str
    last_error_at: datetime | None
    created_at: datetime


class ManifestQuery(msgspec.Struct):
    name: str = "Retinue"
    connection: str | UnsetType = UNSET  # for its webhook URL


class Manifest(msgspec.Struct):
    manifest: str


class Count(msgspec.Struct):
    count: int


class ShownRule(msgspec.Struct):
    id: int
    connection: str
    agent: str
    chat: str | None
    enabled: bool
    senders: Senders


class ShownSender(msgspec.Struct):
    id: int
    connection: str
    external_id: str
    name: str
    state: Literal["pending", "approved", "linked", "blocked"]
    user: str | None
    created_at: datetime


class StateQuery(PageQuery):
    state: str | UnsetType = UNSET


class ShownDelivery(msgspec.Struct):
    id: int
    connection: str
    agent: str
    conversation_id: str | None
    chat: str
    state: Literal["pending", "sent", "failed", "unknown"]
    parts_sent: int
    error: str
    created_at: datetime


class Code(msgspec.Struct):
    code: str


def _in_state(rows: Any, query: StateQuery) -> Any:
    return rows if query.state is UNSET else rows.filter(state=query.state)


class Platforms(Endpoint):
    tag = TAG

    @operation("List platforms", answer=Page[ShownPlatform])
    def get(self) -> Page[Any]:
        listed = [
            ShownPlatform(
                each.name, each.label, list(each.credentials), msgspec.json.schema(each.settings), each.default_senders
            )
            for each in platforms().values()
        ]
        return Page(listed, None)


class PlatformManifest(Endpoint):
    tag = TAG

    @operation("Get an app manifest", "To paste where the platform makes an app.", answer=Manifest, query=ManifestQuery)
    def get(self) -> Manifest:
        platform = platforms().get(self.kwargs["name"])
        if platform is None or platform.manifest is None:
            raise NotFound("That platform has no manifest.")
        name = self.query.connection
        url = "" if name is UNSET else webhook_url(connections.get_connection(name, actor=self.actor))
        url = url and self.request.build_absolute_uri(url)
        return Manifest(platform.manifest(self.query.name, url))


class _ConnectionEndpoint(Endpoint):
    tag = TAG

    @property
    def connection(self) -> Connection:
        return connections.get_connection(self.kwargs["name"], actor=self.actor)

    def show(self, connection: Connection) -> Json:
        return connection_json(connection) | {"webhook_url": self.request.build_absolute_uri(webhook_url(connection))}


class Connections(_ConnectionEndpoint):
    @operation("List connections", answer=Page[ShownConnection], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(connections.connections_of(self.actor), "name", show=self.show)

    @operation("Add a connection", "It is tested first.", body=ConnectionInput, answer=ShownConnection, status=201)
    def post(self) -> Json:
        return self.show(connections.create_connection(self.body, actor=self.actor))


class OneConnection(_ConnectionEndpoint):
    @operation("Get a connection", answer=ShownConnection)
    def get(self) -> Json:
        return self.show(self.connection)

    @operation("Change a connection", "It is tested first.", body=ConnectionInput, answer=ShownConnection)
    def patch(self) -> Json:
        return self.show(connections.update_connection(self.connection, self.body, actor=self.actor))

    @operation("Delete a connection", "409 while it has routing rules.")
    def delete(self) -> None:
        connections.delete_connection(self.connection, actor=self.actor)


class CheckConnection(_ConnectionEndpoint):
    @operation("Test a connection", answer=ShownConnection)
    def post(self) -> Json:
        return self.show(connections.check_connection(self.connection, actor=self.actor))


class RetryInbound(_ConnectionEndpoint):
    @operation("Take in failed messages again", answer=Count)
    def post(self) -> Count:
        return Count(second_tries.retry_inbound(self.connection, actor=self.actor))


def _rule(rule: RoutingRule) -> Json:
    return {"id": rule.pk, **rule_json(rule)}


class Rules(Endpoint):
    tag = TAG

    @operation("List routing rules", answer=Page[ShownRule], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(rules.rules_of(self.actor), "id", show=_rule)

    @operation("Add a routing rule", body=RuleInput, answer=ShownRule, status=201)
    def post(self) -> Json:
        return _rule(rules.create_rule(self.body, actor=self.actor))


class OneRule(Endpoint):
    tag = TAG

    @operation("Get a routing rule", answer=ShownRule)
    def get(self) -> Json:
        return _rule(rules.get_rule(self.kwargs["id"], actor=self.actor))

    @operation("Change a routing rule", body=RuleInput, answer=ShownRule)
    def patch(self) -> Json:
        return _rule(rules.update_rule(self.kwargs["id"], self.body, actor=self.actor))

    @operation("Delete a routing rule")
    def delete(self) -> None:
        rules.delete_rule(self.kwargs["id"], actor=self.actor)


def _sender(approval: Approval) -> ShownSender:
    sender, user = approval.sender, approval.member.email if approval.member else None
    state: Any = approval.state
    return ShownSender(
        approval.pk, sender.connection.name, sender.external_id, sender.name, state, user, approval.created_at
    )


class AgentSenders(AgentEndpoint):
    tag = TAG

    @operation("List pending, approved, linked and blocked senders", answer=Page[ShownSender], query=StateQuery)
    def get(self) -> Page[Any]:
        return self.page(_in_state(rules.approvals_of(self.agent, actor=self.actor), self.query), "-id", show=_sender)


class OneSender(AgentEndpoint):
    tag = TAG

    @operation("Approve or block a sender", body=Decision, answer=ShownSender)
    def patch(self) -> ShownSender:
        return _sender(rules.decide_on_sender(self.agent, self.kwargs["id"], self.body, actor=self.actor))

    @operation("Forget a sender", "Ends an approval, a link or a block.")
    def delete(self) -> None:
        rules.forget_sender(self.agent, self.kwargs["id"], actor=self.actor)


class NewLinkCode(AgentEndpoint):
    tag = TAG

    @operation("Make a link code", "The user sends it to the bot, once, within a day.", answer=Code, status=201)
    def post(self) -> Code:
        return Code(create_link_code(get_member(self.agent, self.kwargs["user"], actor=self.actor), actor=self.actor))


def _delivery(row: Delivery) -> ShownDelivery:
    where = (row.connection.name, row.agent_id, row.conversation_id, row.place["chat"])
    state: Any = row.state
    return ShownDelivery(row.pk, *where, state, row.parts_sent, row.error, row.created_at)


class Deliveries(Endpoint):
    tag = TAG

    @operation("List deliveries", "Newest first.", answer=Page[ShownDelivery], query=StateQuery)
    def get(self) -> Page[Any]:
        return self.page(_in_state(second_tries.deliveries_of(self.actor), self.query), "-id", show=_delivery)


class Resend(Endpoint):
    tag = TAG

    @operation("Resend a failed or unknown delivery", answer=ShownDelivery)
    def post(self) -> ShownDelivery:
        return _delivery(second_tries.resend(self.kwargs["id"], actor=self.actor))


urlpatterns = [
    path("api/platforms", Platforms.as_view()),
    path("api/platforms/<str:name>/manifest", PlatformManifest.as_view()),
    path("api/connections", Connections.as_view()),
    path("api/connections/<str:name>", OneConnection.as_view()),
    path("api/connections/<str:name>/test", CheckConnection.as_view()),
    path("api/connections/<str:name>/retry", RetryInbound.as_view()),
    path("api/routing-rules", Rules.as_view()),
    path("api/routing-rules/<int:id>", OneRule.as_view()),
    path("api/agents/<str:agent>/senders", AgentSenders.as_view()),
    path("api/agents/<str:agent>/senders/<int:id>", OneSender.as_view()),
    path("api/agents/<str:agent>/users/<str:user>/link-code", NewLinkCode.as_view()),
    path("api/deliveries", Deliveries.as_view()),
    path("api/deliveries/<int:id>/resend", Resend.as_view()),
]
