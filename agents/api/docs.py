"""`/api/schema`, and `/api/docs`, which is the same thing as a page with no script. Both are public."""

from functools import cache
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agents.api.protocol import JSON, JsonRenderer
from agents.patches import Json

_LIMITS = {
    "minimum": "at least {:,}",
    "maximum": "at most {:,}",
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} entries",
}
_LONGEST_DEFAULT = 40


@cache
def openapi() -> Json:
    from drf_spectacular.generators import SchemaGenerator

    schema: Json = SchemaGenerator().get_schema(public=True)
    return schema


class OpenApiRenderer(JsonRenderer):
    media_type = "application/vnd.oai.openapi+json"


class _Public(APIView):
    http_method_names = ["get", "head"]
    authentication_classes = ()
    schema = None


class Schema(_Public):
    renderer_classes = (JsonRenderer, OpenApiRenderer)

    def get(self, request: Request) -> Response:
        return Response(openapi())


class Docs(_Public):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # there is only the page

    def get(self, request: HttpRequest) -> HttpResponse:
        schema = openapi()
        groups: dict[str, list[Json]] = {}
        for path, methods in schema["paths"].items():
            for method, operation in methods.items():
                groups.setdefault(operation["tags"][0], []).append(_call(method, path, operation))
        objects = {name: _object(shape) for name, shape in schema["components"]["schemas"].items()}
        return render(request, "api/docs.html", {"info": schema["info"], "groups": groups, "objects": objects})


def _call(method: str, path: str, operation: Json) -> Json:
    status, answer = next(iter(operation["responses"].items()))
    content, body = answer.get("content", {}), operation.get("requestBody")
    return {
        **operation,
        "method": method.upper(),
        "path": path,
        "parameters": [
            _row(each["name"], each["schema"] | {"description": each["description"]}, each["required"], each["in"])
            for each in operation.get("parameters", ())
        ],
        "body": _type(body["content"][JSON]["schema"]) if body else None,
        "status": status,
        "answer": _type(content[JSON]["schema"]) if content else None,
        "stream": content.get("text/event-stream", {}).get("schema", {}).get("description"),
    }


def _object(shape: Json) -> Json:
    required = shape.get("required", ())
    rows = [_row(name, field, name in required) for name, field in shape.get("properties", {}).items()]
    return {"rows": rows, "type": _type(shape)}


def _row(name: str, field: Json, required: bool, place: str = "") -> Json:
    rules = {key: value for part in (field, *field.get("anyOf", ())) for key, value in part.items()}
    notes = [place, "required" if required else ""]
    notes += [wording.format(rules[key]) for key, wording in _LIMITS.items() if key in rules]
    default = msgspec.json.encode(field.get("default")).decode()
    if default not in ("null", '""', "[]", "{}") and len(default) <= _LONGEST_DEFAULT:
        notes.append(f"default {default}")
    return {
        "name": name,
        "type": _type(field),
        "description": rules.get("description", ""),
        "notes": ", ".join(filter(None, notes)),
    }


def _type(shape: Json) -> list[tuple[str, bool]]:
    """A type in words, each with whether it names an object to link to."""
    match shape:
        case {"$ref": reference}:
            return [(reference.rpartition("/")[2], True)]
        case {"anyOf": choices}:
            return [word for choice in choices for word in (("or", False), *_type(choice))][1:]
        case {"enum": values}:
            return [(" | ".join(map(str, values)), False)]
        case {"properties": {"results": {"items": item}}}:
            return [("page of", False), *_type(item)]
        case {"items": item}:
            return [("list of", False), *_type(item)]
    return [(shape.get("format") or shape.get("type", "any"), False)]
