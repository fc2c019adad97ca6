"""The ways in which a turn ends without an answer."""

from agents.patches import Json
from sessions_app.events import Status

_GENERAL_NOTICE = "Sorry, something went wrong and I could not answer. Please try again."
_NOTICES = {
    "agent_disabled": "This agent has been stopped.",
    "context_overflow": "That is more than I can read at once. Please send something shorter.",
    "guardrail_unavailable": "I could not run my safety checks, so I cannot answer now. Please try again.",
    "model_not_configured": "This agent is not set up to answer yet.",
    "step_limit": "This took too many steps, so I stopped. Please try a smaller request.",
    "tool_outcome_unknown": "I cannot tell whether the last action went through. A person has been asked to check.",
}


class TurnEnded(Exception):
    """`error` is the cause, for operators. `text` is what the agent says instead of an answer."""

    def __init__(
        self, code: str, error: str = "", *, status: Status = "failed", text: str = "", quota: Json | None = None
    ) -> None:
        super().__init__(error)
        self.code, self.error, self.status, self.text, self.quota = code, error, status, text, quota

    @property
    def notice(self) -> str:
        return _NOTICES.get(self.code, _GENERAL_NOTICE) if self.status == "failed" else ""
