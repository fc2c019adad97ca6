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

Password = Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]


class PasswordChange(Input):
    current_password: Password
    password: Password


@transaction.atomic
def change_own_password(data: Any, *, actor: Actor) -> Person:
    actor.require_operator()
    wanted = parse(data, PasswordChange)
    Deployment.lock()  # or this could undo an administrator's change to the same account
    person = Person.objects.get(pk=actor.person_id)
    if not person.check_password(wanted.current_password):
        raise Invalid.field("current_password", "This is not your current password.")
    save_operator(person, OperatorInput(**operator_json(person), password=wanted.password))
    record(actor, "operator.password_changed", person.email)
    announce_access_change(person.pk)
    return person
