"""The ways of setting Retinue up that the benchmark can measure. `--also NAME` adds one to a run."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support.api import Api


@dataclass(frozen=True)
class Variant:
    agent: dict = field(default_factory=dict)  # patched onto the default agent, after `set_up`
    set_up: Callable[[Api, str], object] = lambda api, agent_id: None  # further REST calls, once the agent exists
    variables: dict = field(default_factory=dict)  # of the server's environment
    provider_kind: str = "openai-compatible"
    through_openai_endpoint: bool = False
    cluster: bool = False


DEFAULT = Variant()
THREE_RULES = ["Never offer discounts.", "Never promise a delivery date.", "Never name a competitor."]
VARIANTS = {
    "pure-defaults": Variant(agent={"guardrails": {"stay_on_topic": True}}),
    "three-rules": Variant(agent={"guardrails": {"stay_on_topic": True, "rules": THREE_RULES}}),
    "cluster": Variant(cluster=True),
    "openai-endpoint": Variant(through_openai_endpoint=True),
    "openai-responses": Variant(provider_kind="openai-responses"),
    "anthropic": Variant(provider_kind="anthropic"),
    "google": Variant(provider_kind="google"),
}
