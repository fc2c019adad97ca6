"""Where an operator can mend what made a turn fail."""

from django.urls import reverse

from agents.models import Agent, Role
from agents.patches import Json
from agents.people.access import Actor
from agents.providers.actions import providers_of

_MODEL_FAULTS = (
    "provider_error",
    "model_not_configured",
    "context_overflow",
    "guardrail_unavailable",
    "images_refused",
)


class Fixes:
    """Offers only links that this operator may follow."""

    def __init__(self, agent: Agent, actor: Actor) -> None:
        self._agent_id = agent.pk
        self._edits = Role.EDITOR in actor.roles_on(agent.pk, agent.owner_id)
        self._manages_providers = actor.may("manage_providers")
        self._providers = list(providers_of(actor).order_by("-name")) if self._manages_providers else []

    def for_turn(self, done: Json) -> list[tuple[str, str]]:
        code, links = done.get("code"), []
        # A provider's errors begin with its name. In this order "Ollama 2" is tried before "Ollama".
        blamed = next((each for each in self._providers if done.get("error", "").startswith(f"{each.name} ")), None)
        if code == "provider_error" and blamed:
            links.append((f"Check {blamed.name}", reverse("admin:agents_provider_change", args=[blamed.pk])))
        if code in _MODEL_FAULTS and self._edits:
            links.append(("The agent's models", self._config("models")))
        if code in _MODEL_FAULTS and self._manages_providers:
            links.append(("Default models", reverse("admin:agents_deployment_changelist")))
        if code == "preprocessor_failed" and self._edits:
            links.append(("The pre-processor", self._config("pre-processor")))
        if code == "agent_disabled" and self._edits:
            links.append(("Start the agent", reverse("admin:agents_agent_change", args=[self._agent_id])))
        return links

    def _config(self, section: str) -> str:
        return reverse("admin:agents_agent_section", args=[self._agent_id, "config", section])
