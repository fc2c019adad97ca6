"""The page where operators set up their own second factor."""

import base64

from allauth.mfa.adapter import get_adapter
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.models import Person
from agents.sign_in import two_factor
from agents.sign_in.accounts import has_password
from agents.sign_in.forms import CodeForm, password_field

_TITLE = "Two-factor sign-in"
_SETUP_BEGAN_HERE = "two_factor_setup"  # or another session of theirs could read the key, with no password


@sensitive_post_parameters()
def two_factor_page(request: HttpRequest) -> HttpResponse:
    person = Person.objects.get(pk=actor_of(request).person_id)
    if two_factor.is_enabled(person.pk):
        return _manage(request)
    return _confirm(request, person) if "code" in request.POST else _start(request, person)


def _start(request: HttpRequest, person: Person) -> HttpResponse:
    form = forms.Form(request.POST if request.method == "POST" else None)
    if has_password(person):
        form.fields["current_password"] = password_field("Your password")
    if form.is_valid():
        with refusals_shown_on(form):
            setup = two_factor.start_setup(form.cleaned_data, actor=actor_of(request))
            request.session[_SETUP_BEGAN_HERE] = True
            return _scan_page(request, setup, CodeForm())
    return render_page(request, "console/sign_in/two_factor_off.html", _TITLE, {"form": form})


def _confirm(request: HttpRequest, person: Person) -> HttpResponse:
    if not request.session.get(_SETUP_BEGAN_HERE):
        return redirect("two_factor")
    setup, form = two_factor.pending_setup(person), CodeForm(request.POST)
    if form.is_valid():
        with refusals_shown_on(form):
            codes = two_factor.finish_setup(form.cleaned_data, actor=actor_of(request))
            del request.session[_SETUP_BEGAN_HERE]
            return _codes_page(request, codes)
    return _scan_page(request, setup, form)


def _manage(request: HttpRequest) -> HttpResponse:
    actor, form = actor_of(request), CodeForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            if "turn_off" not in request.POST:
                return _codes_page(request, two_factor.replace_recovery_codes(form.cleaned_data, actor=actor))
            two_factor.turn_off(form.cleaned_data, actor=actor)
            messages.success(request, "Two-factor is off.")
            return redirect("two_factor")
    context = {"form": form, "state": two_factor.two_factor_of(actor.person_id)}
    return render_page(request, "console/sign_in/two_factor_on.html", _TITLE, context)


def _scan_page(request: HttpRequest, setup: two_factor.Setup, form: CodeForm) -> HttpResponse:
    picture = base64.b64encode(get_adapter().build_totp_svg(setup.otpauth_url).encode()).decode()
    context = {"form": form, "setup": setup, "picture": picture}
    return render_page(request, "console/sign_in/two_factor_scan.html", _TITLE, context)


def _codes_page(request: HttpRequest, codes: list[str]) -> HttpResponse:
    return render_page(request, "console/sign_in/recovery_codes.html", "Recovery codes", {"codes": "\n".join(codes)})
