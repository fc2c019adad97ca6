"""Operators, their roles and their tokens."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from agents.api.base import AgentEndpoint, Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.models import ApiToken, Role
from agents.patches import Json
from agents.people import operators, tokens
from agents.people.access import Permission

ChatAgents = Annotated[list[str] | None, Meta(description="The agents of a token that may only chat.")]


class Operator(msgspec.Struct):
    email: str
    display_name: str
    active: bool
    administrator: bool
    permissions: list[Permission]


class Roles(msgspec.Struct):
    email: str
    roles: list[Role]


class Token(msgspec.Struct):
    id: int
    name: str
    holder: str
    hint: Annotated[str, Meta(description="The token's first characters.")]
    chat_agents: ChatAgents
    created_at: datetime
    revoked_at: datetime | None


class CreatedToken(Token):
    token: Annotated[str, Meta(description="Shown this once.")]


def _token_json(token: ApiToken) -> Json:
    return {name: getattr(token, name) for name in Token.__struct_fields__} | {"holder": token.holder.email}


class Me(Endpoint):
    tag = "Operators"

    @operation("Get the token's holder", answer=Operator)
    def get(self) -> Json:
        return operators.operator_json(operators.get_operator(self.actor.email, actor=self.actor))


class Operators(Endpoint):
    tag = "Operators"

    @operation("List operators", "For administrators.", answer=Page[Operator], query=PageQuery)
    def get(self) -> Page[Any]:
        self.actor.require_administrator()
        return self.page(operators.operators(), "email", show=operators.operator_json)

    @operation("Create an operator", body=operators.OperatorInput, answer=Operator, status=201)
    def post(self) -> Json:
        return operators.operator_json(operators.create_operator(self.body, actor=self.actor))


class OneOperator(Endpoint):
    tag = "Operators"

    @operation("Get an operator", answer=Operator)
    def get(self) -> Json:
        return operators.operator_json(operators.get_operator(self.kwargs["email"], actor=self.actor))

    @operation(
        "Change an operator",
        "`active: false` ends their access and that of their tokens at once.",
        body=operators.OperatorInput,
        answer=Operator,
    )
    def patch(self) -> Json:
        person = operators.get_operator(self.kwargs["email"], actor=self.actor)
        return operators.operator_json(operators.update_operator(person, self.body, actor=self.actor))


class AgentRoles(AgentEndpoint):
    tag = "Operators"

    @operation("List roles on an agent", "The owner and administrators have every role.", answer=Page[Roles])
    def get(self) -> Page[Json]:
        return Page(operators.roles_json(self.agent), None)


class OperatorRoles(AgentEndpoint):
    tag = "Operators"
    role = None

    @operation(
        "Set an operator's roles",
        "For the agent's owner and administrators. An empty list takes them all away.",
        body=operators.RolesInput,
        answer=Roles,
    )
    def put(self) -> Json:
        return operators.set_roles(self.agent, self.kwargs["email"], self.body, actor=self.actor)


class Tokens(Endpoint):
    tag = "Tokens"

    @operation("List tokens", "Your own, or everyone's for an administrator.", answer=Page[Token], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(tokens.tokens_of(self.actor), "-id", show=_token_json)

    @operation(
        "Create a token",
        "It carries your permissions or, with `chat_agents`, may only chat with those agents.",
        body=tokens.NewToken,
        answer=CreatedToken,
        status=201,
    )
    def post(self) -> Json:
        token, secret = tokens.create_token(self.body, actor=self.actor)
        return _token_json(token) | {"token": secret}


class OneToken(Endpoint):
    tag = "Tokens"

    @operation("Revoke a token", "It stops working at once, and its open streams end.")
    def delete(self) -> None:
        tokens.revoke_token(self.kwargs["id"], actor=self.actor)
