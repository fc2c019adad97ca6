"""Automations in the REST API."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from django.conf import settings
from django.http import HttpRequest
from django.urls import path
from msgspec import Meta

from agents.api.base import Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.extensions import InjectionFinding
from agents.patches import Json
from channels_app.automations import definitions, runs
from channels_app.automations.definitions import AutomationInput, definition_json
from channels_app.automations.filters import Filters
from channels_app.automations.models import Automation, AutomationRevision, AutomationRun


class _Definition(msgspec.Struct):
    name: str
    agent: str
    connection: str | None
    channel: str
    instructions: str
    filters: Filters
    revision: int
    created_at: datetime


class ShownRevision(_Definition):
    author: str


class ShownAutomation(_Definition):
    id: int
    enabled: bool
    webhook_url: str
    secret_made_at: datetime
    pinged_at: datetime | None
    obstacle: Annotated[str, Meta(description="Why a run would fail now, if it would.")]
    injection_findings: list[InjectionFinding]


class NewAutomation(ShownAutomation):
    secret: str


class WebhookSecret(msgspec.Struct):
    secret: str


class ShownRun(msgspec.Struct):
    id: int
    revision: int
    trigger: AutomationRun.Trigger
    rerun_of: int | None
    started_by: str | None
    event: str
    delivery_id: Annotated[str, Meta(description="The sender's.")]
    state: AutomationRun.State
    matches: bool
    mismatch: Annotated[str, Meta(description="The filter that it did not pass.")]
    code: str
    error: str
    payload_cut: bool
    conversation_id: str | None
    post_id: Annotated[int | None, Meta(description="Its id in /api/deliveries.")]
    created_at: datetime


class WholeRun(ShownRun):
    payload: Annotated[
        dict[str, Any] | None, Meta(description="Null without the transcript reader role, or if erased.")
    ]
    body: Annotated[str | None, Meta(description="Null without the transcript reader role.")]


def automation_json(automation: Automation, request: HttpRequest) -> Json:
    revision, hook = automation.current(), definitions.webhook_path(automation)
    own = ("id", "enabled", "revision", "secret_made_at", "pinged_at", "created_at")
    return {
        **definition_json(revision),
        **{field: getattr(automation, field) for field in own},
        "webhook_url": settings.PUBLIC_URL + hook if settings.PUBLIC_URL else request.build_absolute_uri(hook),
        "obstacle": str(definitions.obstacle_to(revision) or ""),
        "injection_findings": definitions.findings_in(revision),
    }


def _revision_json(revision: AutomationRevision) -> Json:
    made = {"revision": revision.number, "author": revision.author, "created_at": revision.created_at}
    return definition_json(revision) | made


class _AutomationEndpoint(Endpoint):
    tag = "Automations"

    @property
    def automation(self) -> Automation:
        return definitions.get_automation(self.kwargs["id"], actor=self.actor)

    def show(self, automation: Automation) -> Json:
        return automation_json(automation, self.request)


class Automations(_AutomationEndpoint):
    @operation("List automations", answer=Page[ShownAutomation], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(definitions.automations_of(self.actor), "id", show=self.show)

    @operation("Add an automation", "The secret is shown once.", body=AutomationInput, answer=NewAutomation, status=201)
    def post(self) -> Json:
        automation, secret = definitions.create_automation(self.body, actor=self.actor)
        return self.show(automation) | {"secret": secret}


class OneAutomation(_AutomationEndpoint):
    @operation("Get an automation", answer=ShownAutomation)
    def get(self) -> Json:
        return self.show(self.automation)

    @operation("Change an automation", "It makes a revision.", body=AutomationInput, answer=ShownAutomation)
    def patch(self) -> Json:
        return self.show(definitions.update_automation(self.kwargs["id"], self.body, actor=self.actor))

    @operation("Delete an automation", "Its revisions and runs go too.")
    def delete(self) -> None:
        definitions.delete_automation(self.kwargs["id"], actor=self.actor)


class RotateSecret(_AutomationEndpoint):
    @operation("Rotate an automation's secret", "The old one stops at once.", answer=WebhookSecret)
    def post(self) -> WebhookSecret:
        return WebhookSecret(definitions.rotate_secret(self.kwargs["id"], actor=self.actor))


class Revisions(_AutomationEndpoint):
    @operation("List an automation's revisions", answer=Page[ShownRevision], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(definitions.revisions_of(self.automation, actor=self.actor), "-id", show=_revision_json)


class Runs(_AutomationEndpoint):
    @operation("List an automation's runs", answer=Page[ShownRun], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(runs.history_of(self.automation, actor=self.actor), "-id", show=runs.run_json)


class OneRun(_AutomationEndpoint):
    @operation("Get a run or a preview", answer=WholeRun)
    def get(self) -> Json:
        run = runs.get_run(self.automation, self.kwargs["number"], actor=self.actor)
        return runs.run_json(run) | runs.contents_of(run, actor=self.actor)


class Rerun(_AutomationEndpoint):
    @operation("Run a payload again", "On the current revision, filters included.", answer=ShownRun, status=202)
    def post(self) -> Json:
        return runs.run_json(runs.rerun(self.kwargs["id"], self.kwargs["number"], actor=self.actor))


class Preview(_AutomationEndpoint):
    @operation("Start a preview", "It posts nothing. Get the run for its body.", ShownRun, 202, body=runs.Sample)
    def post(self) -> Json:
        return runs.run_json(runs.preview(self.kwargs["id"], self.body, actor=self.actor))


urlpatterns = [
    path("api/automations", Automations.as_view()),
    path("api/automations/<int:id>", OneAutomation.as_view()),
    path("api/automations/<int:id>/rotate-secret", RotateSecret.as_view()),
    path("api/automations/<int:id>/revisions", Revisions.as_view()),
    path("api/automations/<int:id>/runs", Runs.as_view()),
    path("api/automations/<int:id>/runs/<int:number>", OneRun.as_view()),
    path("api/automations/<int:id>/runs/<int:number>/rerun", Rerun.as_view()),
    path("api/automations/<int:id>/preview", Preview.as_view()),
]
