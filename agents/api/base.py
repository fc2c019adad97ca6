"""What every view of the REST API is made of.

class AgentSources(AgentEndpoint):
    role = Role.EDITOR

    @operation("List an agent's sources", answer=Page[Source], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(self.agent.sources.all(), "id")
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from django.db.models import QuerySet
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agents.api.pages import Page, Pager
from agents.api.protocol import read_json
from agents.errors import NotFound
from agents.models import Agent, Role
from agents.parsing import parse
from agents.people.access import Actor, get_agent


@dataclass(frozen=True)
class Operation:
    """One method of one path. The same types check the traffic and write the OpenAPI schema."""

    summary: str
    description: str = ""
    answer: Any = None  # what the handler returns is converted to this; None is a 204
    status: int = 200
    body: Any = None  # the action parses it
    query: Any = None  # an optional field is UNSET, as None would let the text "null" through
    headers: dict[str, str] = field(default_factory=dict)  # name -> meaning
    stream: str = ""  # what the answer is when it is server-sent events

    def __call__(self, handler: Callable[..., Any]) -> Callable[..., Response]:
        def respond(view: "Endpoint", request: Request, **path: Any) -> Response:
            if self.query:
                view.query = parse(request.query_params.dict(), self.query, strict=False)
            result = handler(view)
            if self.answer is None:
                return Response(status=204)
            if isinstance(result, Page):  # or msgspec would take its rows as converted already
                result = msgspec.structs.asdict(result)
            return Response(msgspec.convert(result, self.answer, from_attributes=True), self.status)

        respond.operation = self  # type: ignore[attr-defined]
        return respond


operation = Operation


class Endpoint(APIView):
    http_method_names = ["get", "head", "post", "put", "patch", "delete"]
    tag = ""  # its heading in the docs
    open_to_chat_tokens = False

    actor: Actor
    query: Any

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.headers["Cache-Control"] = "no-store"
        super().initial(request, *args, **kwargs)
        self.actor = request.user  # type: ignore[assignment]
        if not self.open_to_chat_tokens:
            self.actor.require_operator()
        if "\0" in request.path:
            raise NotFound("No name holds a NUL character.")

    @cached_property
    def body(self) -> Any:
        return read_json(self.request)

    def page(self, rows: QuerySet[Any], *ordering: str, show: Callable[[Any], Any] = lambda row: row) -> Page[Any]:
        return Pager(rows, ordering, self.query.limit).answer(self.request, show)


class AgentEndpoint(Endpoint):
    """For paths under `agents/<str:agent>`. The actor needs `role` on the agent, or any role when that is None."""

    tag = "Agents"
    role: Role | None = Role.EDITOR

    agent: Agent

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.agent = get_agent(kwargs["agent"], actor=self.actor, role=self.role)
