"""Every write that an operator makes to an agent's users.

Hashing a password is slow by design, so it comes before the transaction. Call none of this inside one.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import Signal
from msgspec import UNSET, Meta, UnsetType

from agents.audit import record
from agents.errors import Conflict, Forbidden, Invalid, NotFound, Refusal, TooLarge
from agents.members.addresses import clean_email, clean_name
from agents.members.groups import GroupIndex, GroupName
from agents.models import Agent, Group, Member, Role
from agents.parsing import Input, parse
from agents.people.access import Actor, announce_access_change, lock_agent, require_role

MAX_ROWS = 5000
MAX_PASSWORDS = 100  # in one list

# Sent with `member`, who is by then disabled, so that the packages above erase what they hold. Outside a transaction.
member_leaving = Signal()

Email = Annotated[str, Meta(min_length=1, max_length=300)]
DisplayName = Annotated[str, Meta(max_length=200)]
Password = Annotated[str, Meta(max_length=1000)]  # blank means single sign-on only
GroupNames = Annotated[list[GroupName], Meta(max_length=100)]


class NewMember(Input):
    email: Email
    display_name: DisplayName | None = None
    password: Password | None = None
    groups: GroupNames = []
    enabled: bool = True


class MemberChanges(Input):
    email: Email | UnsetType = UNSET
    display_name: DisplayName | UnsetType = UNSET
    password: Password | UnsetType | None = UNSET
    groups: GroupNames | UnsetType = UNSET
    enabled: bool | UnsetType = UNSET
    admitted_by: Literal[""] | UnsetType = UNSET  # keeps someone whom a rule let in, whatever becomes of the rule


@dataclass
class RowResult:
    row: int
    email: str
    status: Literal["created", "exists", "invalid"]
    member: Member | None = None
    refusal: Refusal | None = None


def members_of(agent: Agent, *, actor: Actor, search: str = "") -> QuerySet[Member]:
    """Transcript readers see them too, since they export people's conversations."""
    actor.require_operator()
    if Role.TRANSCRIPT_READER not in actor.roles_on(agent.id, agent.owner_id):
        require_role(agent, Role.EDITOR, actor=actor)
    members = agent.members.prefetch_related("groups")
    for word in search.replace("\0", " ").split()[:10]:
        word = word[:254]
        in_group = Member.objects.filter(agent=agent, groups__name__icontains=word).values("pk")
        members = members.filter(Q(email__contains=word.lower()) | Q(display_name__icontains=word) | Q(pk__in=in_group))
    return members


def get_member(agent: Agent, handle: str | int, *, actor: Actor) -> Member:
    """By id or by email."""
    members, handle = members_of(agent, actor=actor), str(handle).replace("\0", " ").strip().lower()
    is_id = handle.isascii() and handle.isdigit() and len(handle) < 19
    member = members.filter(Q(pk=handle) if is_id else Q(email=handle)).first()
    if member is None:
        raise _no_such_member()
    return member


def require_credential_power(member: Member, actor: Actor) -> None:
    """Whoever decides how a user signs in can sign in as them, and so read their conversations and use their groups."""
    agent = member.agent
    require_role(agent, Role.EDITOR, actor=actor)
    _require_reader(agent, actor, "Changing a user's password or email opens their conversations")
    if member.groups.exists() and not actor.may("manage_groups"):
        raise Forbidden("That would take over this user's groups, so it needs the manage_groups permission.")


def _require_reader(agent: Agent, actor: Actor, reason: str) -> None:
    if Role.TRANSCRIPT_READER not in actor.roles_on(agent.id, agent.owner_id):
        raise Forbidden(f"{reason}, so it also needs the transcript reader role on {agent.name}.")


def check_new_password(password: str) -> None:
    try:
        validate_password(password)
    except ValidationError as error:
        raise Invalid.field("password", " ".join(error.messages)) from None


def hash_password(password: str | None) -> str:
    if not password:
        return ""
    check_new_password(password)
    return make_password(password)


def add_member(agent: Agent, data: Any, *, actor: Actor) -> Member:
    [result] = add_members(agent, [data], actor=actor)
    if result.status == "exists":
        raise _email_taken()
    if result.refusal:
        raise result.refusal
    assert result.member
    return result.member


def add_members(agent: Agent, rows: list[Any], *, actor: Actor) -> list[RowResult]:
    """A bad row loses no other, and someone who is already a user is left as they are."""
    require_role(agent, Role.EDITOR, actor=actor)
    if len(rows) > MAX_ROWS:
        raise TooLarge(f"Add at most {MAX_ROWS:,} users at a time. This has {len(rows):,}.")
    if sum(1 for row in rows if isinstance(row, dict) and row.get("password")) > MAX_PASSWORDS:
        raise TooLarge(f"Add at most {MAX_PASSWORDS} users with a password at a time, or invite them instead.")
    may_group = actor.may("manage_groups")
    checked = [_check_row(agent, number, row, may_group) for number, row in enumerate(rows, 1)]
    with transaction.atomic():
        require_role(lock_agent(agent), Role.EDITOR, actor=actor)
        _store_rows(agent, checked)
        if emails := [result.email for result, _ in checked if result.status == "created"]:
            groups = sorted({name for result, names in checked if result.status == "created" for name in names})
            subject = emails[0] if len(emails) == 1 else f"{len(emails):,} users"
            record(actor, "user.added", subject, agent_id=agent.id, emails=emails, groups=groups)
    return [result for result, _ in checked]


def _check_row(agent: Agent, number: int, row: Any, may_group: bool) -> tuple[RowResult, list[str]]:
    email = ""
    try:
        wanted = parse(row, NewMember)
        email = wanted.email
        email = clean_email(email)
        if wanted.groups and not may_group:
            raise Forbidden("Putting someone in a group needs the manage_groups permission.")
        name, password = clean_name(wanted.display_name or ""), hash_password(wanted.password)
    except Refusal as refusal:
        return RowResult(number, email, "invalid", refusal=refusal), []
    member = Member(agent=agent, email=email, display_name=name, password=password, enabled=wanted.enabled)
    return RowResult(number, email, "created", member), wanted.groups


def _store_rows(agent: Agent, checked: list[tuple[RowResult, list[str]]]) -> None:
    emails = [result.email for result, _ in checked if result.member]
    known = {member.email: member for member in agent.members.filter(email__in=emails)}
    index, new = GroupIndex(), list[tuple[Member, set[Group]]]()
    for result, names in checked:
        if result.member is None:
            continue
        if result.email in known:
            result.status, result.member = "exists", known[result.email]
            continue
        try:
            new.append((result.member, index.resolve(names)))
            known[result.email] = result.member
        except Invalid as refusal:
            result.status, result.member, result.refusal = "invalid", None, refusal
    Member.objects.bulk_create([member for member, _ in new])
    link = Member.groups.through
    link.objects.bulk_create([link(member=member, group=group) for member, groups in new for group in groups])


def update_member(member: Member, data: Any, *, actor: Actor) -> Member:
    require_role(member.agent, Role.EDITOR, actor=actor)
    wanted = parse(data, MemberChanges)
    if wanted.password:
        require_credential_power(member, actor)
    columns: dict[str, Any] = {name: getattr(wanted, name) for name in ("enabled", "admitted_by")}
    if wanted.email is not UNSET:
        columns["email"] = clean_email(wanted.email)
    if wanted.display_name is not UNSET:
        columns["display_name"] = clean_name(wanted.display_name)
    if wanted.password is not UNSET:
        columns["password"] = hash_password(wanted.password)
    return _apply(member, {name: value for name, value in columns.items() if value is not UNSET}, wanted.groups, actor)


@transaction.atomic
def _apply(member: Member, columns: dict[str, Any], group_names: list[str] | UnsetType, actor: Actor) -> Member:
    member = _lock(member, actor)
    agent, held = member.agent, set(member.groups.all())
    changed = [name for name, value in columns.items() if value != getattr(member, name)]
    if {"email", "password"} & set(changed):
        require_credential_power(member, actor)
    if "email" in changed:
        if agent.members.filter(email=columns["email"]).exists():
            raise _email_taken()
        columns["admitted_by"] = ""  # the rule vouched for the old address
    for name, value in columns.items():
        setattr(member, name, value)
    member.save(update_fields=list(columns))
    detail = {}
    if group_names is not UNSET:
        index = GroupIndex()
        if {index.get(name) for name in group_names} != held:
            actor.require("manage_groups")
            groups = index.resolve(group_names)
            member.groups.set(groups)
            changed.append("groups")
            detail["groups"] = sorted(group.name for group in groups)
    if changed:
        action = "user.updated" if changed != ["enabled"] else "user.enabled" if member.enabled else "user.disabled"
        record(actor, action, member.email, agent_id=agent.id, changed=changed, **detail)
    if set(changed) - {"display_name"}:
        announce_access_change(participant=member.participant, agent_id=agent.id)
    return member


def disable_member(member: Member, *, actor: Actor) -> Member:
    return update_member(member, {"enabled": False}, actor=actor)


def delete_member(member: Member, *, actor: Actor) -> None:
    """Erases their conversations too. If that is cut short, a disabled user is left to delete again."""
    with transaction.atomic():
        member = _lock(member, actor)
        _require_reader(member.agent, actor, "Deleting a user erases their conversations")
        Member.objects.filter(pk=member.pk).update(enabled=False)
        announce_access_change(participant=member.participant, agent_id=member.agent_id)
    member_leaving.send(None, member=member)
    with transaction.atomic():
        lock_agent(member.agent)
        if Member.objects.filter(pk=member.pk).delete()[0]:
            record(actor, "user.deleted", member.email, agent_id=member.agent_id)


def _lock(member: Member, actor: Actor) -> Member:
    agent = lock_agent(member.agent)
    require_role(agent, Role.EDITOR, actor=actor)
    locked = agent.members.filter(pk=member.pk).first()
    if locked is None:
        raise _no_such_member()
    return locked


def _no_such_member() -> NotFound:
    return NotFound("This agent has no such user.", code="user_not_found")


def _email_taken() -> Conflict:
    return Conflict(
        "This agent already has a user with this email.", code="email_taken", fields={"email": "Already in use."}
    )
