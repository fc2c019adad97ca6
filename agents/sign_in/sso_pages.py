"""Single sign-on, in four steps.

A provider knows one callback address, on the public host, while the browser may have started on an agent's subdomain
or on the console's host, whose cookies are its own. So `begin` and `finish` run where the browser started, `leave`
and `callback` on the public host, and a one-time ticket carries the outcome back.
"""

import secrets
from datetime import timedelta

from django.core import signing
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from agents.errors import Forbidden, Invalid, Refusal
from agents.members.admission import member_for_sso
from agents.models import Agent, SsoProvider
from agents.patches import Json
from agents.process.rate_limits import take
from agents.sign_in import entrance, hosts, tickets
from agents.sign_in.accounts import Account, find_account
from agents.sign_in.entrance import address, entrance_view
from agents.sign_in.providers import provider_failed, providers_for
from agents.sign_in.throttle import WINDOW_SECONDS, network

_BROWSER = "sso_browser"
_HAND_OVER = "hand_over"
_STEP_LIFETIME = timedelta(seconds=60)
_SALT = "single sign-on"


@require_GET
@entrance_view
def begin(request: HttpRequest, agent: Agent | None, provider_id: str) -> HttpResponse:
    provider = get_object_or_404(providers_for(agent), id=provider_id)
    _count(request)
    attempt = {
        "back": hosts.origin_of(request) + address("sso_finish", agent, provider.id),
        "browser": tickets.digest_of(request.session.setdefault(_BROWSER, secrets.token_urlsafe(32))),
        "next": entrance.wanted_page(request, agent),
    }
    signed = signing.dumps(attempt, salt=f"{_SALT} {provider.id}")
    return HttpResponseRedirect(
        f"{hosts.public_origin(request)}{reverse('sso_leave', args=[provider.id])}?attempt={signed}"
    )


@require_GET
@never_cache
def leave(request: HttpRequest, provider_id: str) -> HttpResponse:
    from agents.sign_in import oauth

    provider = get_object_or_404(SsoProvider, id=provider_id)
    try:
        attempt = signing.loads(request.GET.get("attempt", ""), salt=f"{_SALT} {provider.id}", max_age=_STEP_LIFETIME)
        _count(request)
        return oauth.send_to_provider(request, provider, attempt)
    except signing.BadSignature:
        return _stranded(request, _stale())
    except Refusal as refusal:
        return _stranded(request, refusal)


@require_GET
@never_cache
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    from agents.sign_in import oauth

    provider = get_object_or_404(SsoProvider, id=provider_id)
    try:
        answer = oauth.read_answer(request, provider)
    except Refusal as refusal:
        return _stranded(request, refusal)
    if answer.attempt is None:
        return _stranded(request, _stale())
    outcome: Json = answer.attempt | {"identity": answer.identity, "declined": answer.declined}
    secret, _ = tickets.issue(_HAND_OVER, _STEP_LIFETIME, **outcome)
    return HttpResponseRedirect(f"{answer.attempt['back']}?ticket={secret}")


@require_GET
@entrance_view
def finish(request: HttpRequest, agent: Agent | None, provider_id: str) -> HttpResponse:
    provider = get_object_or_404(providers_for(agent), id=provider_id)
    ticket, browser = tickets.use_up(request.GET.get("ticket", ""), _HAND_OVER), request.session.get(_BROWSER)
    here = hosts.origin_of(request) + request.path
    if not (
        ticket and browser and ticket.data["browser"] == tickets.digest_of(browser) and ticket.data["back"] == here
    ):
        raise _stale()
    if ticket.data["declined"]:
        raise Forbidden(f"The sign-in was cancelled or denied at {provider.name}.")
    if not (identity := ticket.data["identity"]):
        raise provider_failed(provider)
    if not identity["emails"]:
        raise Forbidden(f"{provider.name} has not verified your email address. Verify it there, then try again.")
    if not (account := _account_of(agent, identity)):
        who = f"a user of {agent.name}. Ask whoever runs it" if agent else "an active operator. Ask an administrator"
        refusal = Forbidden(f"{identity['emails'][0]} is not {who} for access, or use another account.")
        return entrance.refused(request, agent, "You do not have access", refusal)
    del request.session[_BROWSER]  # whoever planted this browser's session before the sign-in knows it
    return entrance.let_in(request, account, ticket.data["next"], method=provider.name)


def _account_of(agent: Agent | None, identity: Json) -> Account | None:
    """GitHub may have verified several addresses. One that has an account comes before one that a rule would admit."""
    emails = sorted(identity["emails"], key=lambda email: find_account(agent, email) is None)
    if agent is None:
        return find_account(None, emails[0])
    if agent.members.filter(email__in=[email.lower() for email in emails], enabled=False).exists():
        return None  # or someone who was disabled could come back under a second address
    members = (
        member_for_sso(agent, verified_email=email, display_name=identity["name"], openid_groups=identity["groups"])
        for email in emails
    )
    return next(filter(None, members), None)


@transaction.atomic
def _count(request: HttpRequest) -> None:
    """Each attempt stores a session, and may call the provider."""
    take(f"single sign-on from {network(request)}", limit=600, seconds=WINDOW_SECONDS)


def _stale() -> Invalid:
    return Invalid("This sign-in has expired, or was started in another browser.")


def _stranded(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    """On the public host, which may not be the one to offer a way back to."""
    title = "You are not signed in"
    return entrance.show(request, None, "stranded", title, status=refusal.status, message=refusal.message)
