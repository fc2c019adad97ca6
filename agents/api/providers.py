"""Providers and the default models."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from agents import models
from agents.api.base import Endpoint, operation
from agents.api.pages import Page, PageQuery
from agents.patches import Json
from agents.providers import actions
from agents.providers.client import ListedModel
from agents.providers.kinds import KINDS, Option
from agents.providers.messages import Tokens
from agents.providers.prices import Price
from agents.providers.profiles import Profiles, default_profiles


class Provider(msgspec.Struct):
    name: str
    kind: str
    base_url: str
    has_api_key: bool
    signed_in: bool
    prices: dict[str, Price]
    created_at: datetime
    updated_at: datetime


class ProviderKind(msgspec.Struct):
    name: str
    label: str
    help: str
    credential: str
    default_base_url: str
    default_context_length: int
    options: list[Option]


class TrialResult(msgspec.Struct):
    text: str
    tokens: Tokens
    milliseconds: int


class SignIn(msgspec.Struct):
    user_code: str
    verification_url: str
    interval: Annotated[int | float, Meta(description="Seconds to wait between polls.")]
    expires_in: int
    state: Annotated[str, Meta(description="Goes back with each poll.")]


class SignInStatus(msgspec.Struct):
    status: Literal["pending", "signed_in"]


class _ProviderEndpoint(Endpoint):
    tag = "Providers"

    @property
    def provider(self) -> models.Provider:
        return actions.get_provider(self.kwargs["name"])


class Providers(_ProviderEndpoint):
    @operation("List providers", answer=Page[Provider], query=PageQuery)
    def get(self) -> Page[Any]:
        return self.page(actions.providers_of(self.actor), "name", show=actions.provider_json)

    @operation(
        "Create a provider", "The key is never shown again.", body=actions.NewProvider, answer=Provider, status=201
    )
    def post(self) -> Json:
        return actions.provider_json(actions.create_provider(self.body, actor=self.actor))


class OneProvider(_ProviderEndpoint):
    @operation("Get a provider", answer=Provider)
    def get(self) -> Json:
        return actions.provider_json(self.provider)

    @operation("Change a provider", "A new address needs the key again.", body=actions.ProviderChanges, answer=Provider)
    def patch(self) -> Json:
        return actions.provider_json(actions.update_provider(self.provider, self.body, actor=self.actor))

    @operation("Delete a provider", "409 while an agent or a default model uses it.")
    def delete(self) -> None:
        actions.delete_provider(self.provider, actor=self.actor)


class ProviderModels(_ProviderEndpoint):
    @operation("List a provider's models", "Asks the provider. 424 if that fails.", answer=Page[ListedModel])
    def get(self) -> Page[ListedModel]:
        return Page(actions.list_models(self.provider, actor=self.actor), None)


class TryModel(_ProviderEndpoint):
    @operation("Test a model", "Makes one short call. 424 if that fails.", body=actions.ModelTrial, answer=TrialResult)
    def post(self) -> Json:
        return actions.try_model(self.provider, self.body, actor=self.actor)


class StartSignIn(_ProviderEndpoint):
    @operation("Start a sign-in", "For a `chatgpt` provider. Enter `user_code` at `verification_url`.", answer=SignIn)
    def post(self) -> Json:
        return actions.start_sign_in(self.provider, actor=self.actor)


class PollSignIn(_ProviderEndpoint):
    @operation("Poll a sign-in", body=actions.SignInPoll, answer=SignInStatus)
    def post(self) -> Json:
        return actions.poll_sign_in(self.provider, self.body, actor=self.actor)


class ProviderKinds(_ProviderEndpoint):
    @operation("List provider kinds", "Each with the options that it declares.", answer=Page[ProviderKind])
    def get(self) -> Page[Json]:
        return Page([actions.kind_json(kind) for kind in KINDS.values()], None)


class DefaultModels(_ProviderEndpoint):
    @operation("Get the default models", "An agent with no profile of its own uses these.", answer=Profiles)
    def get(self) -> Profiles:
        return default_profiles()

    @operation("Change the default models", "Null removes a profile.", body=Profiles, answer=Profiles)
    def patch(self) -> Json:
        return actions.set_default_models(self.body, actor=self.actor)
