"""The exchange with a provider, through django-allauth. It ends at the verified emails: allauth signs nobody in.

This module loads the providers and their HTTP client, so it is imported only when someone uses one.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthError, AuthProcess
from allauth.socialaccount.providers.github.provider import GitHubProvider
from allauth.socialaccount.providers.google.provider import GoogleProvider
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from django.db import connection
from django.http import HttpRequest, HttpResponse

from agents.members.addresses import is_lookalike
from agents.models import SsoProvider
from agents.patches import Json
from agents.secrets import decrypt
from agents.sign_in.hosts import public_origin
from agents.sign_in.providers import Kind, callback_url, provider_failed

logger = logging.getLogger(__name__)

_PROVIDERS = {
    Kind.GOOGLE: (GoogleProvider, ["openid", "email", "profile"], {"prompt": "select_account"}),
    Kind.GITHUB: (GitHubProvider, ["user:email"], {}),
    Kind.OPENID_CONNECT: (OpenIDConnectProvider, ["openid", "email", "profile"], {}),
}
_ERROR_CODE = re.compile(r"""\berror["']?\s*[:=]\s*["']?([a-z_]{1,40})\b""")


@dataclass
class Answer:
    attempt: Json | None  # what `send_to_provider` was given; None if this browser has no such state
    identity: Json | None = None  # verified emails, name and groups
    declined: bool = False


class _Answered(Exception):
    """Leaves allauth's view, before it would look for an account or show a page of its own."""

    def __init__(self, state: Json | None, login: SocialLogin | None = None, failure: Any = None) -> None:
        self.attempt, self.login, self.failure = state and state["data"], login, failure


class StoppingAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        raise _Answered(sociallogin.state, sociallogin)

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, error: Any = None, exception: Any = None, extra_context: Any = None
    ) -> None:
        raise _Answered(extra_context.get("state"), failure=exception or error)

    def get_requests_session(self) -> Any:
        if not connection.in_atomic_block:
            connection.close()  # back to the pool while the provider is awaited
        return super().get_requests_session()


def send_to_provider(request: HttpRequest, provider: SsoProvider, attempt: Json) -> HttpResponse:
    with _failures_of(provider):
        speaker, adapter = _connect(request, provider)
        scope = speaker.get_scope()
        # Some providers list groups only for this scope, and others refuse a scope that they do not know.
        if provider.groups_claim and "groups" in adapter.openid_config.get("scopes_supported", ()):
            scope.append("groups")
        response: HttpResponse = speaker.redirect(request, AuthProcess.LOGIN, data=attempt, scope=scope)
        return response


def read_answer(request: HttpRequest, provider: SsoProvider) -> Answer:
    with _failures_of(provider):
        try:
            OAuth2CallbackView.adapter_view(_connect(request, provider)[1])(request)
        except _Answered as answered:
            if answered.login:
                return Answer(answered.attempt, _identity(provider, answered.login))
            declined = answered.failure == AuthError.CANCELLED
            if answered.attempt and not declined:
                _log(provider, answered.failure, f"error={request.GET.get('error', '')} {answered.failure}")
            return Answer(answered.attempt, declined=declined)
        raise OAuth2Error("no answer")


def _connect(request: HttpRequest, provider: SsoProvider) -> tuple[Any, Any]:
    """allauth's provider and its adapter, from an app that is never saved, as the secret would be in the clear."""
    provider_class, scope, parameters = _PROVIDERS[Kind(provider.kind)]
    app = SocialApp(
        provider=provider.kind,
        provider_id=provider.id,
        name=provider.name,
        client_id=provider.client_id,
        secret=decrypt(provider.encrypted_client_secret),
        settings={"server_url": provider.server_url, "scope": scope, "auth_params": parameters}
        | {"oauth_pkce_enabled": True},
    )
    speaker = provider_class(request, app)
    adapter = speaker.get_oauth2_adapter(request)
    speaker.get_oauth2_adapter = lambda request: adapter
    speaker.extract_email_addresses = lambda data: _distrust_lookalikes(
        provider_class.extract_email_addresses(speaker, data)
    )
    adapter.get_provider = lambda: speaker
    adapter.get_callback_url = lambda request, app: callback_url(provider.id, public_origin(request))
    if provider.kind == Kind.GITHUB and provider.server_url:
        adapter.authorize_url = f"{provider.server_url}/login/oauth/authorize"
        adapter.access_token_url = f"{provider.server_url}/login/oauth/access_token"
        adapter.profile_url = f"{provider.server_url}/api/v3/user"
        adapter.emails_url = f"{provider.server_url}/api/v3/user/emails"
    return speaker, adapter


def _distrust_lookalikes(addresses: list[Any]) -> list[Any]:
    """Before allauth puts them in lower case."""
    for address in addresses:
        address.verified = address.verified and not is_lookalike(address.email)
    return addresses


def _identity(provider: SsoProvider, login: SocialLogin) -> Json:
    claims = login.account.extra_data
    if provider.kind == Kind.OPENID_CONNECT:
        if claims["id_token"]["sub"] != claims["userinfo"]["sub"]:
            raise OAuth2Error("error=subjects_differ")
        claims = claims["id_token"] | claims["userinfo"]
    groups = claims.get(provider.groups_claim) if provider.groups_claim else None
    name = claims.get("name")
    return {
        "emails": [address.email for address in login.email_addresses if address.verified],
        "name": "".join(filter(str.isprintable, name))[:200] if isinstance(name, str) else "",
        "groups": [
            group
            for group in (groups if isinstance(groups, list) else [groups])
            if isinstance(group, str) and group.isprintable()
        ],
    }


@contextmanager
def _failures_of(provider: SsoProvider) -> Iterator[None]:
    try:
        yield
    except (OSError, OAuth2Error, _Answered, LookupError, TypeError, ValueError, AttributeError) as error:
        _log(provider, error, str(error))  # allauth takes the shape of each answer for granted
        raise provider_failed(provider) from None


def _log(provider: SsoProvider, failure: Any, words: str) -> None:
    """Only the kind of failure and its code, since a provider's own words may quote the secret."""
    code = _ERROR_CODE.search(words)
    kind = type(failure).__name__ if isinstance(failure, Exception) else "the provider refused"
    logger.warning("Single sign-on with %s failed: %s%s", provider.id, kind, f" ({code[1]})" if code else "")
