"""REST routes for single sign-on providers, password links and second factors."""

from typing import Annotated, Any

import msgspec
from django.urls import path
from msgspec import Meta

from agents.api.base import AgentEndpoint, Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.members.actions import get_member
from agents.models import SsoProvider
from agents.patches import Json
from agents.people import passwords
from agents.people.operators import get_operator
from agents.sign_in import hosts, links, providers, two_factor

_LINK = (
    "An invitation for someone with no password, and otherwise a reset. It works once, and replaces their earlier"
    " links. It is emailed too if EMAIL_URL is set, unless `send_email` is false."
)


class SingleSignOnProvider(msgspec.Struct):
    id: str
    kind: providers.Kind
    name: str
    client_id: str
    server_url: str
    groups_claim: str
    for_members: bool
    for_operators: bool
    callback_url: Annotated[str, Meta(description="Register this with the provider.")]


class RecoveryCodes(msgspec.Struct):
    recovery_codes: Annotated[list[str], Meta(description="Shown this once. Each works once.")]


def _optional_body(view: Endpoint) -> Any:
    return view.body if view.request.body else {}


class SignInEndpoint(Endpoint):
    tag = "Sign-in"

    def provider_json(self, provider: SsoProvider) -> Json:
        callback_url = providers.callback_url(provider.id, hosts.public_origin(self.request))
        return providers.settings_json(provider) | {"callback_url": callback_url}


class SsoProviders(SignInEndpoint):
    @operation("List single sign-on providers", answer=Page[SingleSignOnProvider], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(providers.providers_of(self.actor), "id", show=self.provider_json)

    @operation(
        "Add a single sign-on provider",
        "For administrators.",
        body=providers.SsoProviderInput,
        answer=SingleSignOnProvider,
        status=201,
    )
    def post(self) -> Json:
        return self.provider_json(providers.create_provider(self.body, actor=self.actor))


class OneSsoProvider(SignInEndpoint):
    @property
    def provider(self) -> SsoProvider:
        return providers.get_provider(self.kwargs["name"], actor=self.actor)

    @operation("Get a single sign-on provider", answer=SingleSignOnProvider)
    def get(self) -> Json:
        return self.provider_json(self.provider)

    @operation(
        "Change a single sign-on provider",
        "A new `server_url` needs `client_secret` again.",
        body=providers.SsoProviderInput,
        answer=SingleSignOnProvider,
    )
    def patch(self) -> Json:
        return self.provider_json(providers.update_provider(self.provider, self.body, actor=self.actor))

    @operation("Delete a single sign-on provider", "Those who are signed in stay so.")
    def delete(self) -> None:
        providers.delete_provider(self.provider, actor=self.actor)


class MemberLink(AgentEndpoint):
    tag = "Sign-in"

    @operation("Create a user's password link", _LINK, body=links.LinkInput, answer=links.PasswordLink, status=201)
    def post(self) -> links.PasswordLink:
        member = get_member(self.agent, self.kwargs["user"], actor=self.actor)
        origin = hosts.public_origin(self.request)
        return links.create_member_link(member, _optional_body(self), origin=origin, actor=self.actor)


class OperatorLink(SignInEndpoint):
    @operation("Create an operator's password link", _LINK, body=links.LinkInput, answer=links.PasswordLink, status=201)
    def post(self) -> links.PasswordLink:
        person, origin = get_operator(self.kwargs["email"], actor=self.actor), hosts.console_origin(self.request)
        return links.create_operator_link(person, _optional_body(self), origin=origin, actor=self.actor)


class OperatorTwoFactor(SignInEndpoint):
    @operation("Get an operator's two-factor state", answer=two_factor.TwoFactor)
    def get(self) -> two_factor.TwoFactor:
        return two_factor.two_factor_of(get_operator(self.kwargs["email"], actor=self.actor).pk)

    @operation("Clear another operator's two-factor", "For administrators.")
    def delete(self) -> None:
        two_factor.clear_two_factor(get_operator(self.kwargs["email"], actor=self.actor), actor=self.actor)


class OwnPassword(SignInEndpoint):
    @operation("Change your password", "It signs your browsers out. Tokens stay.", body=passwords.PasswordChange)
    def post(self) -> None:
        passwords.change_own_password(self.body, actor=self.actor)


class StartTwoFactor(SignInEndpoint):
    @operation(
        "Start setting up your two-factor",
        "Put the secret in an authenticator app, and confirm with its code within 15 minutes.",
        body=two_factor.SetupInput,
        answer=two_factor.Setup,
    )
    def post(self) -> two_factor.Setup:
        return two_factor.start_setup(self.body, actor=self.actor)


class ConfirmTwoFactor(SignInEndpoint):
    @operation("Turn on your two-factor", body=two_factor.CodeInput, answer=RecoveryCodes)
    def post(self) -> Json:
        return {"recovery_codes": two_factor.finish_setup(self.body, actor=self.actor)}


class ReplaceRecoveryCodes(SignInEndpoint):
    @operation("Replace your recovery codes", body=two_factor.CodeInput, answer=RecoveryCodes)
    def post(self) -> Json:
        return {"recovery_codes": two_factor.replace_recovery_codes(self.body, actor=self.actor)}


class TurnOffTwoFactor(SignInEndpoint):
    @operation("Turn off your two-factor", body=two_factor.CodeInput)
    def post(self) -> None:
        two_factor.turn_off(self.body, actor=self.actor)


# These come before the routes of operators, whose emails may hold a slash.
urlpatterns = [
    path("api/sso-providers", SsoProviders.as_view()),
    path("api/sso-providers/<str:name>", OneSsoProvider.as_view()),
    path("api/agents/<str:agent>/users/<str:user>/password-link", MemberLink.as_view()),
    path("api/operators/<path:email>/password-link", OperatorLink.as_view()),
    path("api/operators/<path:email>/two-factor", OperatorTwoFactor.as_view()),
    path("api/me/password", OwnPassword.as_view()),
    path("api/me/two-factor/start", StartTwoFactor.as_view()),
    path("api/me/two-factor/confirm", ConfirmTwoFactor.as_view()),
    path("api/me/two-factor/recovery-codes", ReplaceRecoveryCodes.as_view()),
    path("api/me/two-factor/turn-off", TurnOffTwoFactor.as_view()),
]
