"""Ways in: the first operator's link, signing in, and one's own password."""

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from agents.console.base import actor_of, refusals_shown_on, render_page
from agents.console.people import new_password_field
from agents.errors import NotFound
from agents.models import Deployment
from agents.people.first_operator import check_link, create_first_operator
from agents.people.passwords import change_own_password


class NewPasswordForm(forms.Form):
    """Asks twice, as there is no reset by email."""

    password = new_password_field("Password")
    repeated = new_password_field("Password again", "")

    def clean(self) -> None:
        if self.cleaned_data.pop("repeated", None) != self.cleaned_data.get("password") and not self.errors:
            self.add_error("repeated", "The two passwords differ.")


class FirstOperatorForm(NewPasswordForm):
    field_order = ["email"]
    email = forms.CharField(widget=forms.EmailInput({"autocomplete": "username", "autofocus": True}))


class OwnPasswordForm(NewPasswordForm):
    field_order = ["current_password"]
    current_password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))
    password = new_password_field("New password")
    repeated = new_password_field("New password again", "")


class SignInForm(AdminAuthenticationForm):
    error_messages = {**AdminAuthenticationForm.error_messages, "invalid_login": "The email or the password is wrong."}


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


def sign_in(request: HttpRequest) -> HttpResponseBase:
    context = admin.site.each_context(request)
    context |= {"title": "Sign in to Retinue", "has_first_operator": Deployment.load().has_first_operator}
    return LoginView.as_view(
        template_name="console/setup/sign_in.html",
        authentication_form=SignInForm,
        extra_context=context,
        redirect_authenticated_user=admin.site.has_permission(request),
    )(request)


@sensitive_post_parameters()
def own_password(request: HttpRequest) -> HttpResponse:
    form = OwnPasswordForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            update_session_auth_hash(request, change_own_password(form.cleaned_data, actor=actor_of(request)))
            messages.success(request, "Your password is changed, and your other browsers are signed out.")
            return redirect("admin:index")
    return render_page(request, "console/people/password.html", "Change password", {"form": form})
