"""An agent's token quota in the REST API."""

from datetime import datetime
from typing import Any

import msgspec
from django.urls import path

from agents.api.base import AgentEndpoint, operation
from agents.parsing import parse
from governance.quota import actions
from governance.quota.actions import QuotaInput, QuotaStatus


class Readings(msgspec.Struct, kw_only=True):
    """What answers add to the settings. A write ignores them, so that an answer can be sent back whole."""

    used_tokens: int | None = None
    period_start: datetime | None = None
    period_end: datetime | None = None


QuotaBody: Any = msgspec.defstruct(
    "QuotaBody", [(field.name, field.type, None) for field in msgspec.structs.fields(Readings)], bases=(QuotaInput,)
)


class _QuotaEndpoint(AgentEndpoint):
    tag = "Quotas"

    def status(self) -> QuotaStatus:
        if status := actions.quota_status(self.agent):
            return status
        raise actions.no_quota(self.agent)


class AgentQuota(_QuotaEndpoint):
    @operation("Get an agent's quota", "404 `no_quota` when it has none, and so no limit.", answer=QuotaStatus)
    def get(self) -> QuotaStatus:
        return self.status()

    @operation(
        "Set an agent's quota",
        "Without `starts_at`, a quota keeps its start and a new one begins now.",
        body=QuotaBody,
        answer=QuotaStatus,
    )
    def put(self) -> QuotaStatus:
        parse(self.body, Readings)
        settings = {key: value for key, value in self.body.items() if key not in Readings.__struct_fields__}
        actions.set_quota(self.agent, settings, actor=self.actor)
        return self.status()

    @operation("Remove an agent's quota", "Usage records stay.")
    def delete(self) -> None:
        actions.remove_quota(self.agent, actor=self.actor)


class ResetQuota(_QuotaEndpoint):
    @operation("Reset an agent's quota", "Starts a new period now. Usage records stay.", answer=QuotaStatus)
    def post(self) -> QuotaStatus:
        actions.reset_quota(self.agent, actor=self.actor)
        return self.status()


urlpatterns = [
    path("api/agents/<str:agent>/quota", AgentQuota.as_view()),
    path("api/agents/<str:agent>/quota/reset", ResetQuota.as_view()),
]
