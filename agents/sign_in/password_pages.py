"""Signing in with a password, and getting a new one."""

from urllib.parse import urlencode

from django.conf import settings
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from agents.errors import NotFound, Refusal
from agents.models import Agent, Deployment
from agents.sign_in import entrance, hosts, links, two_factor
from agents.sign_in.accounts import account_with_password, has_password
from agents.sign_in.entrance import address, entrance_view, show, status_after
from agents.sign_in.forms import CodeForm, EmailForm, NewPasswordForm, SignInForm
from agents.sign_in.members import sign_member_out
from agents.sign_in.providers import providers_for
from agents.sign_in.throttle import network


@entrance_view
def sign_in(request: HttpRequest, agent: Agent | None) -> HttpResponse:
    next_page = entrance.wanted_page(request, agent)
    if agent is None and request.method == "GET" and admin.site.has_permission(request):
        return redirect(reverse("admin:index") if next_page.startswith(request.path) else next_page)
    form, status = SignInForm(request.POST or None), 200
    if form.is_valid():
        try:
            account = account_with_password(
                request, agent, form.cleaned_data["username"], form.cleaned_data["password"]
            )
            return entrance.let_in(request, account, next_page)
        except Refusal as refusal:
            status = status_after(form, refusal)
    query = f"?{urlencode({'next': next_page})}"
    return show(
        request,
        agent,
        "sign_in",
        f"Sign in to {agent.name if agent else 'Retinue'}",
        status=status,
        form=form,
        next=next_page,
        providers=[(provider, address("sso", agent, provider.id) + query) for provider in providers_for(agent)],
        forgot_url=address("forgot", agent),
        operators_url=_operators_url(request, agent) if agent else "",
        needs_first_operator=not (agent or Deployment.load().has_first_operator),
    )


def _operators_url(request: HttpRequest, agent: Agent) -> str:
    """Empty where it would tell the public the name of a console that is kept from them."""
    path = f"{address('sign_in', None)}?next=/chat/{agent.slug}"
    if hosts.serves_console(request):
        return path
    return "" if settings.CONSOLE_URL else hosts.public_origin(request) + path


@require_POST
@entrance_view
def sign_out(request: HttpRequest, agent: Agent) -> HttpResponse:
    sign_member_out(request, agent.id)
    return redirect(address("sign_in", agent))


@entrance_view
def ask_for_code(request: HttpRequest, agent: None) -> HttpResponse:
    if not (waiting := entrance.awaiting_code(request)):
        return redirect(address("sign_in", None))
    form, status = CodeForm(request.POST or None), 200
    form.fields["code"].widget.attrs["autofocus"] = True
    if form.is_valid():
        try:
            two_factor.check_code(waiting[0].pk, form.cleaned_data["code"])
            return entrance.log_operator_in(request, *waiting)
        except Refusal as refusal:
            status = status_after(form, refusal)
    return show(request, None, "code", "Enter your code", status=status, form=form)


@entrance_view
def forgot_password(request: HttpRequest, agent: Agent | None) -> HttpResponse:
    if not settings.SENDS_EMAIL:
        whom = f"whoever runs {agent.name}" if agent else "an administrator"
        message = f"This server sends no email. Ask {whom} for a link to choose a new password."
        return show(request, agent, "message", "Forgot your password?", message=message, shows_command=not agent)
    form, status = EmailForm(request.POST or None), 200
    if form.is_valid():
        try:
            origin = hosts.public_origin(request) if agent else hosts.console_origin(request)
            links.mail_forgotten_password(agent, form.cleaned_data["email"], origin=origin, network=network(request))
            message = "If that address has a password here, a link to reset it is on its way. It works for an hour."
            return show(request, agent, "message", "Check your email", message=message)
        except Refusal as refusal:
            status = status_after(form, refusal)
    return show(request, agent, "forgot", "Forgot your password?", status=status, form=form)


@entrance_view
def choose_password(request: HttpRequest, agent: Agent | None, secret: str) -> HttpResponse:
    form = NewPasswordForm(request.POST or None)
    try:
        account = links.account_of_link(agent, secret)
        if form.is_valid():
            account = links.set_password_by_link(agent, secret, form.cleaned_data["password"])
            return entrance.let_in(request, account, entrance.wanted_page(request, agent))
    except NotFound as refusal:
        return entrance.refused(request, agent, "This link does not work", refusal)
    except Refusal as refusal:
        status_after(form, refusal)
    title = "Choose a new password" if has_password(account) else f"Welcome to {agent.name if agent else 'Retinue'}"
    has_sso = not has_password(account) and providers_for(agent).exists()
    return show(request, agent, "choose_password", title, form=form, email=account.email, has_sso=has_sso)
