"""What members' and operators' passwords have in common. Where there is no agent, the account is an operator's."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import check_password, is_password_usable, make_password
from django.core import signing
from django.http import HttpRequest, HttpResponse

from agents.errors import Unauthenticated
from agents.models import Agent, Member, Person
from agents.people.first_operator import COMMAND_LINE_EMAIL
from agents.sign_in.members import may_sign_in
from agents.sign_in.throttle import guessing, password_rates

Account = Member | Person

_BROWSER_COOKIE = "known_browser"
_BROWSER_LIFETIME = timedelta(days=365)


def account_key(agent: Agent | None, email: str) -> str:
    return f"{agent.id if agent else ''}/{email.strip().lower()}"


def find_account(agent: Agent | None, email: str) -> Account | None:
    """Only one that may sign in."""
    email = email.strip().lower()
    if agent is None:
        active = Person.objects.filter(is_staff=True, is_active=True).exclude(email=COMMAND_LINE_EMAIL)
        return active.filter(email=email).first()
    member = agent.members.filter(email=email).first()
    return member if member and may_sign_in(member, agent) else None


def has_password(account: Account) -> bool:
    return bool(account.password) and is_password_usable(account.password)


def account_with_password(request: HttpRequest, agent: Agent | None, email: str, password: str) -> Account:
    key = account_key(agent, email)
    with guessing(*password_rates(request, key, known_browser=_known_browser(request, key))):
        account = find_account(agent, email)
        if account is None or not has_password(account):
            make_password(password)  # takes as long as a check
        elif check_password(password, account.password):
            return account
        raise Unauthenticated("The email or the password is wrong.")


def remember_browser(response: HttpResponse, agent: Agent | None, email: str) -> HttpResponse:
    response.set_cookie(
        _BROWSER_COOKIE,
        signing.dumps(secrets.token_hex(8), salt=f"known browser {account_key(agent, email)}"),
        max_age=_BROWSER_LIFETIME,
        path=f"/chat/{agent.slug}/" if agent else "/admin/login/",
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def _known_browser(request: HttpRequest, key: str) -> str:
    cookie = request.COOKIES.get(_BROWSER_COOKIE, "")
    try:
        return str(signing.loads(cookie, salt=f"known browser {key}", max_age=_BROWSER_LIFETIME))
    except signing.BadSignature:
        return ""
