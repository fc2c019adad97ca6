"""What the pages for someone who is not signed in share. Each serves one agent's members or, with none, operators."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.contrib.auth import login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from agents.console.base import View, add_refusal, allow_images, render_page
from agents.errors import Refusal
from agents.models import Agent, Member, Person
from agents.sign_in import two_factor
from agents.sign_in.accounts import Account, remember_browser
from agents.sign_in.hosts import handle_in_host
from agents.sign_in.members import sign_member_in

_AWAITING_CODE = "awaiting_code"
_CODE_WAIT_SECONDS = 600


def entrance_view(view: Callable[..., HttpResponse]) -> View:
    """Hands the view the agent that the path names, if it names one, and answers a refusal with a page."""

    @never_cache
    @sensitive_post_parameters()
    @wraps(view)
    def answer(request: HttpRequest, handle: str = "", **path: Any) -> HttpResponse:
        agent = get_object_or_404(Agent, handles=handle) if handle else None
        if agent and (label := handle_in_host(request.get_host())) and not agent.handles.filter(name=label).exists():
            raise Http404
        try:
            return view(request, agent, **path)
        except Refusal as refusal:
            return refused(request, agent, "You are not signed in", refusal)

    return answer


def address(name: str, agent: Agent | None, *arguments: str) -> str:
    if agent:
        return reverse(f"member_{name}", args=[agent.slug, *arguments])
    return reverse("admin:login" if name == "sign_in" else f"operator_{name}", args=arguments)


def show(
    request: HttpRequest, agent: Agent | None, template: str, title: str, *, status: int = 200, **context: Any
) -> HttpResponse:
    context |= {"agent": agent, "sign_in_url": address("sign_in", agent)}
    response = render_page(request, f"sign_in/{template}.html", title, context, status=status)
    return allow_images(response, [agent.avatar_url]) if agent else response


def refused(request: HttpRequest, agent: Agent | None, title: str, refusal: Refusal) -> HttpResponse:
    return show(request, agent, "message", title, status=refusal.status, message=refusal.message)


def status_after(form: forms.BaseForm, refusal: Refusal) -> int:
    """Shows the refusal on the form."""
    add_refusal(form, refusal)
    return 429 if refusal.status == 429 else 200


def wanted_page(request: HttpRequest, agent: Agent | None) -> str:
    """Where the person was going, if that is on this host and, for a member, is this agent's chat."""
    wanted = (request.POST.get("next") or request.GET.get("next", ""))[:2000]
    is_local = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    wanted = wanted if is_local and wanted.isprintable() else ""
    if agent:
        return f"/chat/{agent.slug}{''.join(wanted.partition('?')[1:])}"
    return wanted or reverse("admin:index")


def let_in(request: HttpRequest, account: Account, next_page: str, *, method: str = "password") -> HttpResponse:
    """Every way of signing in ends here, so none can leave out the second factor."""
    if isinstance(account, Member):
        sign_member_in(request, account, method)
        return remember_browser(redirect(next_page), account.agent, account.email)
    if not two_factor.is_enabled(account.pk):
        return log_operator_in(request, account, next_page)
    request.session.cycle_key()
    until = time.time() + _CODE_WAIT_SECONDS
    request.session[_AWAITING_CODE] = [account.pk, account.get_session_auth_hash(), until, next_page]
    return redirect("operator_code")


def awaiting_code(request: HttpRequest) -> tuple[Person, str] | None:
    """The operator who has passed the first step in this browser, and where they were going."""
    person_id, password, until, next_page = request.session.get(_AWAITING_CODE, (0, "", 0, ""))
    person = Person.objects.filter(pk=person_id, is_staff=True, is_active=True).first()
    return (
        (person, next_page) if person and person.get_session_auth_hash() == password and time.time() < until else None
    )


def log_operator_in(request: HttpRequest, person: Person, next_page: str) -> HttpResponse:
    request.session.pop(_AWAITING_CODE, None)
    login(request, person)
    return remember_browser(redirect(next_page), None, person.email)
