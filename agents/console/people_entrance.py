"""Ways in: the first operator's link, signing in, and one's own password."""

from django import forms
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.console.people import new_password_field
from agents.errors import NotFound
from agents.people.first_operator import check_link, create_first_operator
from agents.people.passwords import change_own_password
from agents.sign_in import password_pages
from agents.sign_in.forms import NewPasswordForm, password_field

sign_in = password_pages.sign_in  # the same page as an agent's users have


class FirstOperatorForm(NewPasswordForm):
    field_order = ["email"]
    email = forms.CharField(widget=forms.EmailInput({"autocomplete": "username", "autofocus": True}))


class OwnPasswordForm(NewPasswordForm):
    field_order = ["current_password"]
    current_password = password_field("Current password")
    password = new_password_field("New password")
    repeated = new_password_field("New password again", "")


@never_cache
@sensitive_post_parameters()
def first_operator(request: HttpRequest, token: str) -> HttpResponse:
    form = FirstOperatorForm(request.POST or None)
    try:
        check_link(token)
        if form.is_valid():
            with refusals_shown_on(form):
                login(request, create_first_operator(token, form.cleaned_data))
                return redirect("setup")
    except NotFound as refusal:
        template, title = "console/setup/dead_link.html", "This link does not work"
        return render_page(request, template, title, {"refusal": refusal}, status=refusal.status)
    return render_page(request, "console/setup/first_operator.html", "Welcome to Retinue", {"form": form})


@sensitive_post_parameters()
def own_password(request: HttpRequest) -> HttpResponse:
    form = OwnPasswordForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            update_session_auth_hash(request, change_own_password(form.cleaned_data, actor=actor_of(request)))
            messages.success(request, "Your password is changed, and your other browsers are signed out.")
            return redirect("admin:index")
    return render_page(request, "console/people/password.html", "Change password", {"form": form})
