"""All that a turn needs of its agent, parsed once for each version and cached."""

from dataclasses import dataclass
from functools import lru_cache

import msgspec

from agents.document import Behaviour, get_version
from agents.models import Agent
from agents.providers.client import Model
from agents.providers.profiles import Profiles, choose_profile, default_profiles, resolve_model
from governance.tool_policy import TOOLS as TOOL_POLICY
from sessions_app.tools.registry import TOOLS, Tool
from sessions_app.turn.outcomes import TurnEnded
from sessions_app.turn.prompt import Prompt, build_prompt

TURNS_PER_REPLICA = 40


@dataclass(frozen=True)
class Setup:
    enabled: bool
    capacity: int
    prompt: Prompt
    tools: dict[str, Tool]
    models: dict[str, Model | str]  # by profile: the model, or why there is none

    def model(self, profile: str) -> Model:
        model = self.models[profile]
        if isinstance(model, str):
            raise TurnEnded("model_not_configured", model)
        return model


@lru_cache(maxsize=512)
def load_setup(agent_id: str, version: int, revisions: tuple[int, int]) -> Setup:
    """`revisions` are the agent's and the deployment's. They only key the cache, so any change acts at once."""
    agent = Agent.objects.get(pk=agent_id)
    stored, newest = get_version(agent, version).behaviour, get_version(agent).behaviour
    behaviour = msgspec.convert(stored, Behaviour)
    policy, newest_policy = TOOL_POLICY.read(stored), TOOL_POLICY.read(newest)
    defaults = default_profiles()
    return Setup(
        enabled=agent.enabled,
        capacity=agent.max_replicas * TURNS_PER_REPLICA,
        prompt=build_prompt(agent.name, behaviour),
        tools={name: tool for name, tool in TOOLS.items() if policy.permits(name) and not newest_policy.denies(name)},
        models={profile: _model(profile, behaviour.models, defaults) for profile in ("primary", "light")},
    )


def _model(profile: str, own: Profiles, defaults: Profiles) -> Model | str:
    choice = choose_profile(profile, own, defaults)
    if choice is None:
        return f"No {profile} model is set for this version of the agent, and the deployment has no default."
    return resolve_model(choice) or f"The provider {choice.provider!r} of the {profile} model has been deleted."
