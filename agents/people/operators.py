"""Operators' accounts, and their roles on agents."""

from typing import Annotated, Any, get_args

import msgspec
from django.contrib.auth.models import Permission as PermissionRow
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, validate_email
from django.db import transaction
from django.db.models import QuerySet

from agents.audit import record
from agents.errors import Conflict, Invalid, NotFound
from agents.models import Agent, Deployment, Person, Role, RoleGrant
from agents.parsing import Input, parse
from agents.patches import changed_paths, merge
from agents.people.access import Actor, Permission, announce_access_change, lock_agent, require_owner

MAX_EMAIL_LENGTH = 254


class OperatorInput(Input):
    email: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_EMAIL_LENGTH)]
    display_name: Annotated[str, msgspec.Meta(max_length=200)] = ""
    password: Annotated[str, msgspec.Meta(max_length=1000)] = ""  # empty keeps the present one
    active: bool = True
    administrator: bool = False
    permissions: list[Permission] = []


class RolesInput(Input):
    roles: list[Role]


def operators() -> QuerySet[Person]:
    return Person.objects.filter(is_staff=True).prefetch_related("user_permissions")


def find_operator(email: str, field: str) -> Person:
    person = Person.objects.filter(email=email.strip().lower(), is_staff=True, is_active=True).first()
    if person is None:
        raise Invalid.field(field, f"No active operator has the email {email[:254]!r}.")
    return person


def get_operator(email: str, *, actor: Actor) -> Person:
    """Administrators see everyone, and other operators themselves."""
    actor.require_operator()
    email = email.strip().lower()
    if email != actor.email:
        actor.require_administrator()
    person = operators().filter(email=email).first()
    if person is None:
        raise NotFound(f"There is no operator {email[:254]!r}.", code="operator_not_found")
    return person


def operator_json(person: Person) -> dict[str, Any]:
    held = {permission.codename for permission in person.user_permissions.all()}
    return {
        "email": person.email,
        "display_name": person.display_name,
        "active": person.is_active,
        "administrator": person.is_superuser,
        "permissions": [name for name in get_args(Permission) if name in held],
    }


@transaction.atomic
def create_operator(data: Any, *, actor: Actor) -> Person:
    actor.require_administrator()
    Deployment.lock()
    person = save_operator(Person(is_staff=True), parse(data, OperatorInput))
    record(actor, "operator.created", person.email, **operator_json(person))
    return person


@transaction.atomic
def update_operator(person: Person, changes: Any, *, actor: Actor) -> Person:
    actor.require_administrator()
    Deployment.lock()  # or two administrators could demote each other at once
    person.refresh_from_db()
    before = operator_json(person)
    wanted = parse(merge(before, changes), OperatorInput)
    if person.pk == actor.person_id and not (wanted.active and wanted.administrator):
        field = "administrator" if wanted.active else "active"
        raise Invalid.field(field, "You cannot lock yourself out. Ask another administrator.")
    save_operator(person, wanted)
    if changed := changed_paths(before, operator_json(person)) + (["password"] if wanted.password else []):
        record(actor, "operator.updated", person.email, changed=changed)
        announce_access_change(person.pk)
    return person


def save_operator(person: Person, wanted: OperatorInput) -> Person:
    person.email = wanted.email.strip().lower()
    try:
        validate_email(person.email)
        MaxLengthValidator(MAX_EMAIL_LENGTH)(person.email)  # lower case can be longer
    except ValidationError:
        raise Invalid.field("email", "This is not an email address.") from None
    if Person.objects.filter(email=person.email).exclude(pk=person.pk).exists():
        raise Conflict("Someone already has this email.", code="email_taken", fields={"email": "Already in use."})
    if wanted.password:
        try:
            validate_password(wanted.password, person)
        except ValidationError as error:
            raise Invalid.field("password", " ".join(error.messages)) from None
        person.set_password(wanted.password)
    elif person.pk is None:
        person.set_unusable_password()
    person.display_name = wanted.display_name.strip()
    person.is_active, person.is_superuser = wanted.active, wanted.administrator
    person.save()
    person.user_permissions.set(
        PermissionRow.objects.filter(content_type__app_label="agents", codename__in=wanted.permissions)
    )
    return person


def roles_json(agent: Agent) -> list[dict[str, Any]]:
    roles: dict[str, list[str]] = {}
    for email, role in agent.grants.order_by("person__email", "role").values_list("person__email", "role"):
        roles.setdefault(email, []).append(role)
    return [{"email": email, "roles": held} for email, held in roles.items()]


@transaction.atomic
def set_roles(agent: Agent, email: str, data: Any, *, actor: Actor) -> dict[str, Any]:
    """Not open to editors, who could otherwise let themselves read transcripts."""
    require_owner(lock_agent(agent), actor=actor)
    roles = sorted(set(parse(data, RolesInput).roles))
    # Roles can be taken from an operator who is no longer active.
    person = operators().filter(email=email.strip().lower()).first() or find_operator(email, "email")
    agent.grants.filter(person=person).delete()
    RoleGrant.objects.bulk_create(
        [RoleGrant(agent=agent, person=person, role=role) for role in roles], ignore_conflicts=True
    )
    record(actor, "roles.set", person.email, agent_id=agent.id, roles=roles)
    announce_access_change(person.pk)
    return {"email": person.email, "roles": roles}
