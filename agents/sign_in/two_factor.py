"""An operator's second factor: an authenticator app's codes, and recovery codes, both by allauth.mfa."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from allauth.core.internal.cryptokit import normalize_user_code
from allauth.mfa.adapter import DefaultMFAAdapter, get_adapter
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.db import transaction
from django.db.models import QuerySet
from msgspec import Meta

from agents import secrets
from agents.audit import record
from agents.errors import Conflict, Invalid
from agents.models import Deployment, Person, Ticket
from agents.parsing import Input, parse
from agents.people.access import Actor
from agents.people.passwords import require_own_password
from agents.process.rate_limits import Rate, within
from agents.sign_in import tickets
from agents.sign_in.throttle import WINDOW_SECONDS, guessing

_SETUP = "two_factor_setup"
_SETUP_LIFETIME = timedelta(minutes=15)
_CODE_SECONDS = 90  # a code is good in its own half minute, and in those before and after


class EncryptingAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return secrets.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return secrets.decrypt(encrypted_text)


class SetupInput(Input):
    current_password: Annotated[str, Meta(max_length=1000)] = ""  # not needed by someone who has none


class CodeInput(Input):
    code: Annotated[str, Meta(min_length=1, max_length=50)]


@dataclass(frozen=True)
class Setup:
    secret: str
    otpauth_url: str


@dataclass(frozen=True)
class TwoFactor:
    enabled: bool
    recovery_codes_left: int


def is_enabled(person_id: int) -> bool:
    return bool(Authenticator.objects.filter(user_id=person_id, type=Authenticator.Type.TOTP).exists())


def two_factor_of(person_id: int) -> TwoFactor:
    codes = Authenticator.objects.filter(user_id=person_id, type=Authenticator.Type.RECOVERY_CODES).first()
    return TwoFactor(is_enabled(person_id), len(RecoveryCodes(codes).get_unused_codes()) if codes else 0)


def check_code(person_id: int, code: str) -> None:
    """Uses the code up. Call it outside a transaction, which would forget a wrong guess."""
    with guessing(Rate(f"code {person_id}", 5, WINDOW_SECONDS), Rate(f"codes in a day {person_id}", 50, 86400)):
        held = Authenticator.objects.filter(user_id=person_id)
        if not any(_accepts(authenticator, code) for authenticator in held):
            raise _wrong_code()


def _accepts(authenticator: Authenticator, code: str) -> bool:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        return bool(RecoveryCodes(authenticator).validate_code(code))
    used = f"used code {authenticator.user_id} {normalize_user_code(code)}"  # allauth knows only this process's
    return bool(TOTP(authenticator).validate_code(code)) and within(used, limit=1, seconds=_CODE_SECONDS)


def _wrong_code() -> Invalid:
    return Invalid.field("code", "This code is wrong, or has been used.")


def start_setup(data: Any, *, actor: Actor) -> Setup:
    person = require_own_password(parse(data, SetupInput).current_password, actor=actor, if_any=True)
    with transaction.atomic():
        _require_off(actor)
        _setups(actor).delete()
        tickets.issue(_SETUP, _SETUP_LIFETIME, holder=actor.participant, secret=secrets.encrypt(generate_totp_secret()))
        return pending_setup(person)


def pending_setup(person: Person) -> Setup:
    ticket = tickets.live(_SETUP).filter(holder=f"operator:{person.pk}").first()
    if ticket is None:
        raise Conflict("The set-up was not started, or took more than 15 minutes. Start it again.", code="no_setup")
    secret = secrets.decrypt(ticket.data["secret"])
    return Setup(secret, get_adapter().build_totp_url(person, secret))


@transaction.atomic
def finish_setup(data: Any, *, actor: Actor) -> list[str]:
    """Gives the recovery codes."""
    code = parse(data, CodeInput).code
    _require_off(actor)
    person = Person.objects.get(pk=actor.person_id)
    if not _accepts(TOTP.activate(person, pending_setup(person).secret).instance, code):
        raise _wrong_code()
    _setups(actor).delete()
    record(actor, "operator.two_factor_enabled", actor.email)
    return _new_recovery_codes(person)


def replace_recovery_codes(data: Any, *, actor: Actor) -> list[str]:
    _require_code(data, actor)
    with transaction.atomic():
        Deployment.lock()
        _require_on(actor)
        record(actor, "operator.recovery_codes_replaced", actor.email)
        return _new_recovery_codes(Person.objects.get(pk=actor.person_id))


def turn_off(data: Any, *, actor: Actor) -> None:
    _require_code(data, actor)
    _remove(actor.person_id, actor.email, actor)


def clear_two_factor(person: Person, *, actor: Actor) -> None:
    """For someone who has lost both their app and their recovery codes."""
    actor.require_administrator()
    if person.pk == actor.person_id and actor.via != "command":
        raise Conflict("Turning off your own two-factor needs a code.", code="code_needed")
    _remove(person.pk, person.email, actor)


@transaction.atomic
def _remove(person_id: int, email: str, actor: Actor) -> None:
    Deployment.lock()
    if Authenticator.objects.filter(user_id=person_id).delete()[0]:
        record(actor, "operator.two_factor_disabled", email)


def _new_recovery_codes(person: Person) -> list[str]:
    Authenticator.objects.filter(user=person, type=Authenticator.Type.RECOVERY_CODES).delete()
    return list(RecoveryCodes.activate(person).get_unused_codes())


def _require_code(data: Any, actor: Actor) -> None:
    code = parse(data, CodeInput).code
    _require_on(actor)
    check_code(actor.person_id, code)


def _require_on(actor: Actor) -> None:
    actor.require_operator()
    if not is_enabled(actor.person_id):
        raise Conflict("Two-factor is off.", code="two_factor_off")


def _require_off(actor: Actor) -> None:
    actor.require_operator()
    Deployment.lock()
    if is_enabled(actor.person_id):
        raise Conflict("Two-factor is already on.", code="two_factor_on")


def _setups(actor: Actor) -> QuerySet[Ticket]:
    return Ticket.objects.filter(purpose=_SETUP, holder=actor.participant)
