"""Writes each operation's OpenAPI from its msgspec types. Imported only when the schema is asked for."""

import re
from typing import Any, get_origin

import msgspec
from drf_spectacular.drainage import warn
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ComponentRegistry, ResolvedComponent
from msgspec import UNSET, UnsetType

from agents.api.base import Operation
from agents.api.pages import Page
from agents.api.protocol import JSON
from agents.patches import Json

_PATH_PARAMETERS = {"agent": "An id, a slug or a former slug."}


class Problem(msgspec.Struct):
    code: str
    message: str
    fields: dict[str, str] | UnsetType = UNSET


class Error(msgspec.Struct):
    error: Problem


class StructSchema(AutoSchema):
    def get_operation(
        self, path: str, path_regex: str, path_prefix: str, method: str, registry: ComponentRegistry
    ) -> Json:
        self.registry = registry
        declared: Operation = getattr(self.view, method.lower()).operation
        described = {
            "operationId": "_".join(re.findall("[a-z]+", re.sub(r"'s\b|\b(an?|the)\b", "", declared.summary.lower()))),
            "summary": declared.summary,
            "description": declared.description,
            "tags": [self.view.tag],  # type: ignore[attr-defined]
            "security": [{"token": []}] if self.view.authentication_classes else [],
            "parameters": _parameters(declared, path_regex),
            "responses": self._responses(declared),
        }
        if declared.body:
            schema = self._schema(declared.body, partial=method.upper() == "PATCH")
            described["requestBody"] = {"required": True, "content": {JSON: {"schema": schema}}}
        return {key: value for key, value in described.items() if value}

    def _responses(self, declared: Operation) -> Json:
        refused = {"description": "Refused.", "content": {JSON: {"schema": self._schema(Error)}}}
        if declared.answer is None:
            return {"204": {"description": "Done."}, "default": refused}
        content: Json = {JSON: {"schema": self._schema(declared.answer)}}
        if declared.stream:
            content["text/event-stream"] = {"schema": {"type": "string", "description": declared.stream}}
        return {str(declared.status): {"description": "Done.", "content": content}, "default": refused}

    def _schema(self, shape: Any, *, partial: bool = False) -> Json:
        """In a partial object, at any depth, a field that is left out keeps its value."""
        prefix = "Partial" if partial else ""
        (schema,), components = msgspec.json.schema_components(
            [shape], ref_template=f"#/components/schemas/{prefix}{{name}}"
        )
        if get_origin(shape) is Page:  # its generated name would be no use to anyone
            schema = components.pop(schema["$ref"].rpartition("/")[2])
            del schema["title"]
        for name, component in components.items():
            if partial and "properties" in component:
                component |= {"title": prefix + name, "required": []}
                for field in component["properties"].values():
                    field.pop("default", None)
            self._register(prefix + name, component)
        return schema

    def _register(self, name: str, schema: Json) -> None:
        component = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, object=name)
        self.registry.register_on_missing(component)
        if self.registry[component].schema != schema:
            warn(f"Two different structs are named {name}. Rename one.")


def _parameters(declared: Operation, route: str) -> list[Json]:
    parameters = [
        _parameter(name, "path", {"type": "integer", "minimum": 1} if kind == "int" else {"type": "string"}, True)
        for kind, name in re.findall(r"<(\w+):(\w+)>", route)
    ]
    if declared.query:
        query = msgspec.json.schema_components([declared.query])[1][declared.query.__name__]
        parameters += [
            _parameter(name, "query", field, name in query["required"]) for name, field in query["properties"].items()
        ]
    for name, meaning in declared.headers.items():
        parameters.append(_parameter(name, "header", {"type": "string", "description": meaning}, False))
    return parameters


def _parameter(name: str, place: str, schema: Json, required: bool) -> Json:
    meaning = schema.pop("description", _PATH_PARAMETERS.get(name, ""))
    return {"name": name, "in": place, "required": required, "description": meaning, "schema": schema}
