"""An operator's own password. Other people's are set in `operators`."""

from typing import Annotated, Any

import msgspec
from django.db import transaction

from agents.audit import record
from agents.errors import Invalid
from agents.models import Deployment, Person
from agents.parsing import Input, parse
from agents.people.access import Actor, announce_access_change
from agents.people.operators import OperatorInput, operator_json, save_operator
from agents.process.rate_limits import Rate
from agents.sign_in.accounts import has_password
from agents.sign_in.throttle import WINDOW_SECONDS, guessing

Password = Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]


class PasswordChange(Input):
    current_password: Password
    password: Password


def require_own_password(password: str, *, actor: Actor, if_any: bool = False) -> Person:
    """Call it outside a transaction, which would forget a wrong guess."""
    actor.require_operator()
    person = Person.objects.get(pk=actor.person_id)
    if if_any and not has_password(person):
        return person
    with guessing(Rate(f"own password {person.pk}", 10, WINDOW_SECONDS)):
        if not person.check_password(password):
            raise _not_current()
    return person


def change_own_password(data: Any, *, actor: Actor) -> Person:
    actor.require_operator()
    wanted = parse(data, PasswordChange)
    checked = require_own_password(wanted.current_password, actor=actor)
    with transaction.atomic():
        Deployment.lock()  # or this could undo an administrator's change to the same account
        person = Person.objects.get(pk=actor.person_id)
        if person.password != checked.password:
            raise _not_current()
        save_operator(person, OperatorInput(**operator_json(person), password=wanted.password))
        record(actor, "operator.password_changed", person.email)
        announce_access_change(person.pk)
    return person


def _not_current() -> Invalid:
    return Invalid.field("current_password", "This is not your current password.")
