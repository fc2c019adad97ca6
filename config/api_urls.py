"""The REST API's routes, and its answers to the errors that Django meets outside a view."""

from typing import Literal

import msgspec
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views import defaults

from agents.api.base import Endpoint
from agents.api.protocol import error_response
from agents.errors import Invalid, NotFound, Refusal
from channels_app.api.streamed import declare


class Health(msgspec.Struct):
    status: Literal["ok"]


class HealthCheck(Endpoint):
    tag = "Health"
    authentication_classes = ()

    get = declare("Check health", "200 once the server is ready, and otherwise 503. It needs no token.", answer=Health)


urlpatterns = [
    path("", include("agents.sign_in.api")),
    path("", include("agents.api.urls")),
    path("", include("agents.members.api")),
    path("", include("sessions_app.privacy.api")),
    path("", include("governance.quota.api")),
    path("", include("sessions_app.preprocessor_api")),
    path("", include("sessions_app.guardrail_api")),
    path("", include("governance.transparency.api")),
    path("", include("channels_app.api.urls")),
    path("", include("channels_app.website.api")),
    path("", include("channels_app.platforms.api")),
    path("", include("channels_app.api.handoff")),
    path("", include("channels_app.automations.api")),
    path("healthz", HealthCheck.as_view()),  # for the schema: config.health answers it
]


class InternalError(Refusal):
    status = 500
    code = "internal_error"


def _is_for_api(request: HttpRequest) -> bool:
    return f"{request.path}/".startswith(("/api/", "/v1/"))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if not _is_for_api(request):
        return defaults.bad_request(request, exception)
    return error_response(Invalid("The request is malformed, or its Host is not the one in RETINUE_URL."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if not _is_for_api(request):
        return defaults.page_not_found(request, exception)
    hint = "Paths have no trailing slash." if request.path.endswith("/") else "/api/docs lists them."
    return error_response(NotFound(f"There is no such path. {hint}"))


def server_error(request: HttpRequest) -> HttpResponse:
    if not _is_for_api(request):
        return defaults.server_error(request)
    return error_response(InternalError("Something went wrong in Retinue. The server's log has the cause."))
