"""All that a turn needs of its agent, parsed once for each version and cached."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import msgspec

from agents.document import Behaviour, get_version
from agents.models import Agent
from agents.patches import Json
from agents.providers.client import Model
from agents.providers.estimates import BYTES_PER_TOKEN
from agents.providers.profiles import Profiles, choose_profile, default_profiles, resolve_model
from governance.guardrails.judge import Judge, Stage, build_judges
from governance.guardrails.settings import GUARDRAILS, Guardrails
from governance.injection.scan import strip
from governance.models import Quota
from governance.preprocessor.settings import PREPROCESSOR, Preprocessor
from governance.tool_policy import TOOLS as TOOL_POLICY
from governance.transparency.disclosure import Disclosure, disclosure_of
from sessions_app.tools.registry import TOOLS, Tool
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.prompt import Prompt, build_prompt

TURNS_PER_REPLICA = 40
MAX_REPLY_CHECKS = 8
TEMPLATE_TOKENS = 600  # what a provider adds to a request by itself, such as its instructions for calling tools


@dataclass(frozen=True)
class Setup:
    enabled: bool
    capacity: int
    prompt: Prompt
    tools: dict[str, Tool]
    models: dict[str, Model | str]  # by profile: the model, or why there is none
    guardrails: Guardrails
    judges: dict[Stage, Judge]
    preprocessor: Preprocessor | None
    disclosure: Disclosure
    metered: bool
    limits_users: bool
    revisions: tuple[int, int] = (0, 0)

    def model(self, profile: str) -> Model:
        model = self.models[profile]
        if isinstance(model, str):
            raise TurnEnded("model_not_configured", model)
        return model

    @property
    def may_decline(self) -> bool:
        return bool(self.judges or self.preprocessor)

    # Upper bounds for the quota. No tokenizer makes more than one token of a byte.

    @cached_property
    def prefix_bytes(self) -> int:
        return len(self.prompt.system().encode()) + len(
            msgspec.json.encode([tool.spec for tool in self.tools.values()])
        )

    def turn_bound(self, log_bytes: int) -> int:
        """For the message check, one call of the agent's model, and that reply's checks."""
        model = self.models["primary"]
        cap = model.max_output_tokens if isinstance(model, Model) else 0
        bound = self.prefix_bytes + log_bytes + TEMPLATE_TOKENS + cap
        if judge := self.judges.get("message"):
            bound += judge.bound(log_bytes, 0) + TEMPLATE_TOKENS
        return bound + self.reply_checks_bound(log_bytes, cap)

    def reply_checks_bound(self, context_bytes: int, output_cap: int) -> int:
        judge = self.judges.get("reply")
        if judge is None:
            return 0
        # The checked text doubles each time, so all checks together read the reply at most three times.
        return MAX_REPLY_CHECKS * judge.bound(0, context_bytes) + BYTES_PER_TOKEN * 3 * output_cap


@lru_cache(maxsize=512)
def load_setup(agent_id: str, version: int, revisions: tuple[int, int]) -> Setup:
    """`revisions` are the agent's and the deployment's. They key the cache, so any change acts at once."""
    agent = Agent.objects.get(pk=agent_id)
    return replace(build_setup(agent, get_version(agent, version).behaviour), revisions=revisions)


def build_setup(agent: Agent, stored: Json) -> Setup:
    """`stored` is a version's behaviour, or one that has not been published."""
    behaviour, guardrails = msgspec.convert(stored, Behaviour), GUARDRAILS.read(stored)
    policy, newest_policy = TOOL_POLICY.read(stored), TOOL_POLICY.read(get_version(agent).behaviour)
    defaults = default_profiles()
    models = {profile: _model(profile, behaviour.models, defaults) for profile in ("primary", "light")}
    if choose_profile("vision_fallback", behaviour.models, defaults):
        models["vision_fallback"] = _model("vision_fallback", behaviour.models, defaults)
    prompt = build_prompt(agent.name, behaviour, guardrails.rules)
    quota = Quota.objects.filter(pk=agent.pk, limit_tokens__isnull=False).first()
    return Setup(
        enabled=agent.enabled,
        capacity=agent.max_replicas * TURNS_PER_REPLICA,
        prompt=prompt,
        tools={
            name: _scanned(tool)
            for name, tool in TOOLS.items()
            if policy.permits(name) and not newest_policy.denies(name)
        },
        models=models,
        guardrails=guardrails,
        judges=build_judges(guardrails, prompt.job, light if isinstance(light := models["light"], Model) else None),
        preprocessor=PREPROCESSOR.read(stored),
        disclosure=disclosure_of(stored),
        metered=quota is not None,
        limits_users=bool(quota and quota.user_daily_tokens),
    )


def _model(profile: str, own: Profiles, defaults: Profiles) -> Model | str:
    choice = choose_profile(profile, own, defaults)
    if choice is None:
        return f"No {profile} model is set for this version of the agent, and the deployment has no default."
    return resolve_model(choice) or f"The provider {choice.provider!r} of the {profile} model has been deleted."


def _scanned(tool: Tool) -> Tool:
    return replace(tool, spec=msgspec.structs.replace(tool.spec, description=strip(tool.spec.description)))
