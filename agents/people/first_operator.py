"""How the first person gets in, with no default password."""

from datetime import timedelta
from typing import Any

from django.core import signing
from django.db import transaction

from agents.audit import record
from agents.errors import Invalid, NotFound
from agents.models import Deployment, Person
from agents.parsing import parse
from agents.people.access import Actor
from agents.people.operators import OperatorInput, save_operator

LINK_LIFETIME = timedelta(hours=24)
COMMAND_LINE_EMAIL = "command-line@localhost"
_SALT = "first-operator"


def first_operator_path() -> str | None:
    """Where to create the first operator, until there is one."""
    return None if Deployment.load().has_first_operator else f"/setup/{signing.dumps(1, salt=_SALT)}"


def check_link(token: str) -> None:
    try:
        signing.loads(token, salt=_SALT, max_age=LINK_LIFETIME)
    except signing.BadSignature:
        raise NotFound("This link is wrong or has expired. Restart Retinue to get a new one.") from None
    if Deployment.load().has_first_operator:
        raise NotFound("This link has been used. Sign in instead.")


@transaction.atomic
def create_first_operator(token: str, data: dict[str, Any]) -> Person:
    deployment = Deployment.lock()
    check_link(token)
    wanted = parse({**data, "administrator": True, "active": True}, OperatorInput)
    if not wanted.password:
        raise Invalid.field("password", "This field is required.")
    person = save_operator(Person(is_staff=True), wanted)
    deployment.has_first_operator = True
    deployment.save()
    record(Actor.of(person, "console"), "operator.created", person.email, administrator=True)
    return person


@transaction.atomic
def command_line_operator() -> Person:
    """The oldest administrator or, before there is one, an account that nobody can sign in to."""
    Deployment.lock()
    administrators = Person.objects.filter(is_superuser=True, is_staff=True, is_active=True).order_by("id")
    person = administrators.exclude(email=COMMAND_LINE_EMAIL).first() or administrators.first()
    # With no display name, since end users would see it above its replies.
    wanted = OperatorInput(email=COMMAND_LINE_EMAIL, administrator=True)
    return person or save_operator(Person(is_staff=True), wanted)
