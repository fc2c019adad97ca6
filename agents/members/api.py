"""An agent's users and the organization's groups in the REST API."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Any

import msgspec
from django.db.models import prefetch_related_objects
from django.urls import path
from msgspec import Meta

from agents.api.base import AgentEndpoint, Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.errors import Invalid
from agents.members import actions, groups
from agents.members.csv_import import ENCODINGS, MAX_BYTES, import_members
from agents.models import Member
from agents.patches import Json


class User(msgspec.Struct):
    id: int
    email: str
    display_name: str
    has_password: Annotated[bool, Meta(description="Without one, they use single sign-on only.")]
    enabled: bool
    groups: list[str]
    admitted_by: Annotated[str, Meta(description="The admission rule that let them in, if no operator added them.")]
    last_sign_in_method: str
    last_signed_in_at: datetime | None
    created_at: datetime


class UserGroup(msgspec.Struct):
    name: str
    user_count: int = 0


class UserQuery(PageQuery):
    q: Annotated[str, Meta(max_length=200, description="Words of an email, a name or a group.")] = ""


class ImportQuery(msgspec.Struct):
    encoding: Annotated[str, Meta(description=f"Found out unless it is one of {', '.join(ENCODINGS)}.")] = ""


def _user(member: Member) -> User:
    derived: Json = {"has_password": bool(member.password), "groups": [group.name for group in member.groups.all()]}
    stored: Json = {name: getattr(member, name, None) for name in User.__struct_fields__}
    return User(**stored | derived)


def _outcome(results: list[actions.RowResult]) -> Json:
    prefetch_related_objects([result.member for result in results if result.member], "groups")
    counts = Counter(result.status for result in results)
    rows = [
        {"row": result.row, "email": result.email, "status": result.status}
        | ({"user": _user(result.member)} if result.member else {})
        | (result.refusal.as_json() if result.refusal else {})
        for result in results
    ]
    return {"created": counts["created"], "exists": counts["exists"], "invalid": counts["invalid"], "results": rows}


class _UserEndpoint(AgentEndpoint):
    tag = "Users"
    role = None  # the actions tell reading from changing

    def member(self) -> Member:
        return actions.get_member(self.agent, self.kwargs["user"], actor=self.actor)


class Users(_UserEndpoint):
    @operation("List an agent's users", answer=Page[User], query=UserQuery)
    def get(self) -> Page[Any]:
        return self.page(actions.members_of(self.agent, actor=self.actor, search=self.query.q), "email", show=_user)

    @operation(
        "Add users",
        "An object gives the user. A list gives `results`, each with its `row`, a `status` of `created`, `exists` or"
        f" `invalid`, and `user` or `error`. Up to {actions.MAX_ROWS:,} rows, {actions.MAX_PASSWORDS} with a password.",
        body=actions.NewMember | list[actions.NewMember],
        answer=Json,
        status=201,
    )
    def post(self) -> Json:
        if isinstance(self.body, list):
            return _outcome(actions.add_members(self.agent, self.body, actor=self.actor))
        return msgspec.structs.asdict(_user(actions.add_member(self.agent, self.body, actor=self.actor)))


class ImportUsers(_UserEndpoint):
    @operation(
        "Import users",
        "Send a CSV file as the body, or as the multipart field `file`. Answers as for a list of users, where `row` is"
        " the file's line, and with `notes` on what was assumed or left out.",
        query=ImportQuery,
        answer=Json,
    )
    def post(self) -> Json:
        imported = import_members(self.agent, self._file(), actor=self.actor, encoding=self.query.encoding)
        return _outcome(imported.results) | {"notes": imported.notes}

    def _file(self) -> bytes:
        request = self.request._request
        if request.content_type != "multipart/form-data":
            return request.body
        if "file" not in request.FILES:
            raise Invalid.field("file", "This field is required.")
        return bytes(request.FILES.getlist("file")[0].read(MAX_BYTES + 1))


class OneUser(_UserEndpoint):
    @operation("Get a user", "By id or by email.", answer=User)
    def get(self) -> User:
        return _user(self.member())

    @operation(
        "Change a user",
        "A new `password` or `email` also needs the transcript reader role. An empty password removes it.",
        body=actions.MemberChanges,
        answer=User,
    )
    def patch(self) -> User:
        return _user(actions.update_member(self.member(), self.body, actor=self.actor))

    @operation("Delete a user", "Their conversations are erased too.")
    def delete(self) -> None:
        actions.delete_member(self.member(), actor=self.actor)


class Groups(Endpoint):
    tag = "Users"

    @operation("List groups", "Everything about groups needs `manage_groups`.", answer=Page[UserGroup], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(groups.groups_of(self.actor), "name")

    @operation("Create a group", body=groups.GroupInput, answer=UserGroup, status=201)
    def post(self) -> Any:
        return groups.create_group(self.body, actor=self.actor)


class OneGroup(Endpoint):
    tag = "Users"

    @operation("Get a group", answer=UserGroup)
    def get(self) -> UserGroup:
        group = groups.get_group(self.kwargs["name"], actor=self.actor)
        return UserGroup(group.name, group.members.count())

    @operation("Delete a group", "Its users stay.")
    def delete(self) -> None:
        groups.delete_group(groups.get_group(self.kwargs["name"], actor=self.actor), actor=self.actor)


urlpatterns = [
    path("api/agents/<str:agent>/users", Users.as_view()),
    path("api/agents/<str:agent>/users/import", ImportUsers.as_view()),
    path("api/agents/<str:agent>/users/<str:user>", OneUser.as_view()),
    path("api/groups", Groups.as_view()),
    path("api/groups/<str:name>", OneGroup.as_view()),
]
