"""Trying guardrails and reading the prompt over REST. The rules are saved as the agent's `guardrails`."""

from django.urls import path
from msgspec import UNSET

from agents.api.agents import VersionQuery
from agents.api.base import AgentEndpoint, operation
from sessions_app.guardrail_trial import GuardrailTrial, GuardrailVerdict, try_guardrails
from sessions_app.prompt_view import PromptView, view_prompt


class TryGuardrails(AgentEndpoint):
    @operation(
        "Test guardrails",
        "Asks the agent's judge about a message or a reply, and saves nothing. A judge that fails gives 200.",
        body=GuardrailTrial,
        answer=GuardrailVerdict,
    )
    def post(self) -> GuardrailVerdict:
        return try_guardrails(self.agent, self.body, actor=self.actor)


class AgentPrompt(AgentEndpoint):
    @operation("Get the prompt", "What the agent's model and its judges are sent.", PromptView, query=VersionQuery)
    def get(self) -> PromptView:
        return view_prompt(self.agent, None if self.query.version is UNSET else self.query.version, actor=self.actor)


urlpatterns = [
    path("api/agents/<str:agent>/guardrails/test", TryGuardrails.as_view()),
    path("api/agents/<str:agent>/prompt", AgentPrompt.as_view()),
]
