"""The agent page's panel of recent conversations."""

from typing import Any

from agents.console.panels import Panel
from sessions_app.console.listing import listed_conversations, summary_of

_SHOWN = 5


class RecentConversationsPanel(Panel):
    title, order, role = "Recent conversations", 50, None
    template = "console/conversations/recent.html"

    def context(self) -> dict[str, Any]:
        recent = listed_conversations(self.actor).filter(agent=self.agent)[:_SHOWN]
        return {"rows": [summary_of(conversation) for conversation in recent]}
