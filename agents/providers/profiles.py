"""Profiles: which model an agent uses for which kind of work."""

from functools import lru_cache
from typing import Annotated

import msgspec
from django.utils.module_loading import import_string
from msgspec import Meta

from agents.errors import Invalid
from agents.models import Deployment, Provider
from agents.parsing import Input
from agents.patches import Json
from agents.providers.client import Account, Client, Model, OptionValue
from agents.providers.kinds import KINDS, Option
from agents.providers.prices import Price
from agents.secrets import decrypt

DEFAULT_MAX_OUTPUT_TOKENS = 8192


class ModelChoice(Input):
    provider: Annotated[str, Meta(min_length=1, max_length=100)]
    model: Annotated[str, Meta(min_length=1, max_length=200)]
    context_length: Annotated[int, Meta(ge=512, le=100_000_000)] | None = None
    options: dict[str, OptionValue | None] = {}

    def __post_init__(self) -> None:
        self.options = {name: value for name, value in self.options.items() if value is not None}


class Profile(ModelChoice):
    # Left out of the JSON when there is none.
    fallback: ModelChoice | msgspec.UnsetType | None = msgspec.UNSET

    def __post_init__(self) -> None:
        super().__post_init__()
        self.fallback = self.fallback or msgspec.UNSET


class Profiles(Input, omit_defaults=True):
    primary: Profile | None = None
    light: Profile | None = None
    heavy: Profile | None = None
    vision_fallback: Profile | None = None
    transcription: Profile | None = None
    web_search: Profile | None = None
    web_fetch: Profile | None = None
    image_generate: Profile | None = None
    background_jobs: Profile | None = None


PROFILE_NAMES = Profiles.__struct_fields__
_PRIMARY_CAN_STAND_IN = {"light", "heavy", "background_jobs"}
_KINDS_THAT_TRANSCRIBE = ("openai-compatible", "openai-responses")


def choose_profile(name: str, own: Profiles, defaults: Profiles) -> Profile | None:
    names = (name, "primary") if name in _PRIMARY_CAN_STAND_IN else (name,)
    return next((profile for source in (own, defaults) for each in names if (profile := getattr(source, each))), None)


def default_profiles() -> Profiles:
    return msgspec.convert(Deployment.load().default_models, Profiles)


def resolve_model(choice: ModelChoice) -> Model | None:
    """None when its provider has been deleted."""
    provider = Provider.objects.filter(name=choice.provider).first()
    if provider is None:
        return None
    options = {name: value for name, value in choice.options.items() if value is not None}
    context_length = choice.context_length or KINDS[provider.kind].default_context_length
    default_cap = min(DEFAULT_MAX_OUTPUT_TOKENS, context_length // 4)
    return Model(
        provider=provider.name,
        name=choice.model,
        client=client_for(provider),
        context_length=context_length,
        max_output_tokens=int(options.get("max_output_tokens", default_cap)),
        options=options,
        price=msgspec.convert(provider.prices.get(choice.model), Price | None),
        fallback=resolve_model(choice.fallback) if isinstance(choice, Profile) and choice.fallback else None,
    )


def client_for(provider: Provider) -> Client:
    return _client(account_of(provider))


def account_of(provider: Provider) -> Account:
    return Account(provider.name, provider.kind, provider.base_url, decrypt(provider.encrypted_secret))


@lru_cache(maxsize=256)
def _client(account: Account) -> Client:
    client: Client = import_string(KINDS[account.kind].client)(account)
    return client


def choices_in(models: Json) -> dict[str, ModelChoice]:
    """Each profile and fallback, by its dotted path."""
    profiles = {name: msgspec.convert(profile, Profile) for name, profile in models.items()}
    fallbacks = {f"{name}.fallback": profile.fallback for name, profile in profiles.items() if profile.fallback}
    return {**profiles, **fallbacks}


def check_profiles(models: Json, path: str) -> None:
    for name, choice in choices_in(models).items():
        check_choice(choice, f"{path}.{name}.")
        unfit = Provider.objects.filter(name=choice.provider).exclude(kind__in=_KINDS_THAT_TRANSCRIBE)
        if name.startswith("transcription") and unfit.exists():
            raise Invalid.field(
                f"{path}.{name}.provider", f"Must be of the kind {' or '.join(_KINDS_THAT_TRANSCRIBE)}."
            )


def check_choice(choice: ModelChoice, prefix: str = "") -> None:
    provider = Provider.objects.filter(name=choice.provider).first()
    if provider is None:
        raise Invalid.field(f"{prefix}provider", f"There is no provider named {choice.provider!r}.")
    kind = KINDS[provider.kind]
    declared = {option.name: option for option in kind.options}
    for name, value in choice.options.items():
        if name not in declared:
            problem = f"A {kind.name} provider has no such option. It has: {', '.join(declared) or 'none'}."
            raise Invalid.field(f"{prefix}options.{name[:100]}", problem)
        if problem := _option_problem(declared[name], value):
            raise Invalid.field(f"{prefix}options.{name}", problem)
    cap = choice.options.get("max_output_tokens")
    if isinstance(cap, int) and cap > (choice.context_length or kind.default_context_length) * 3 // 4:
        raise Invalid.field(f"{prefix}options.max_output_tokens", "Must leave a quarter of the context for the input.")


def _option_problem(option: Option, value: OptionValue | None) -> str:
    if option.type == "choice":
        return "" if value in option.choices else f"Must be one of: {', '.join(option.choices)}."
    numbers = (int,) if option.type == "integer" else (int, float)
    if isinstance(value, bool) or not isinstance(value, numbers) or not option.minimum <= value <= option.maximum:
        noun = "a whole number" if option.type == "integer" else "a number"
        return f"Must be {noun} from {option.minimum:,g} to {option.maximum:,.0f}."
    return ""
