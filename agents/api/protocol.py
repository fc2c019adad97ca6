"""How the REST API reads tokens and bodies, and writes answers and errors."""

import logging
from typing import Any

import msgspec
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpResponse
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from agents.errors import Invalid, Refusal, TooLarge, Unavailable
from agents.parsing import parse_json
from agents.people.access import Actor
from agents.people.tokens import authenticate

logger = logging.getLogger(__name__)

JSON = "application/json"
# What clients send when nobody names a type: nothing, curl's default and fetch's default.
_READ_AS_JSON = {JSON, "application/merge-patch+json", "", "application/x-www-form-urlencoded", "text/plain"}
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Actor, None]:
        return authenticate(request.headers.get("Authorization", "")), None


class JsonRenderer(BaseRenderer):
    media_type = JSON
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else msgspec.json.encode(data)


def read_json(request: Request) -> Any:
    """Not `request.data`, which takes a chunked body for an empty one."""
    media_type = request.content_type.partition(";")[0].strip().lower()
    if media_type not in _READ_AS_JSON:
        raise exceptions.UnsupportedMediaType(media_type, f"Send the body as {JSON}.")
    return parse_json(request.body)


def error_response(refusal: Refusal) -> HttpResponse:
    headers = _ERROR_HEADERS.get(refusal.status)
    return HttpResponse(msgspec.json.encode(refusal.as_json()), JSON, refusal.status, headers=headers)


def handle_exception(error: Exception, context: Any) -> HttpResponse | None:
    """None leaves a fault to Django, which logs it and calls the URLconf's handler500."""
    match error:
        case Refusal():
            return error_response(error)
        case exceptions.APIException():
            refusal = Refusal(str(error.detail), code=error.default_code)
            refusal.status = error.status_code
            return error_response(refusal)
        case RequestDataTooBig():
            return error_response(TooLarge.body())
        case SuspiciousOperation():
            return error_response(Invalid(str(error)))
        case OperationalError() | InterfaceError():
            logger.warning("The database did not answer: %s", error)
            return error_response(Unavailable("The database did not answer.", code="database_unavailable"))
    return None
