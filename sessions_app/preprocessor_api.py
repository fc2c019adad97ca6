"""Test Execution over REST. The script itself is saved as the agent's `preprocessor`."""

from django.urls import path

from agents.api.base import AgentEndpoint, operation
from sessions_app.preprocessor_trial import ScriptTrial, ScriptTrialResult, try_script


class TryScript(AgentEndpoint):
    @operation(
        "Test a pre-processor",
        "Runs a script on sample input, with the agent's prompt and tools. A script that fails gives 200 and `error`.",
        body=ScriptTrial,
        answer=ScriptTrialResult,
    )
    def post(self) -> ScriptTrialResult:
        return try_script(self.agent, self.body, actor=self.actor)


urlpatterns = [path("api/agents/<str:agent>/preprocessor/test", TryScript.as_view())]
