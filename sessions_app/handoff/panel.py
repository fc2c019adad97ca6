"""The agent page's panel for the `handoff` section."""

from typing import Any

from django import forms

from agents.console.panels import DocumentPanel
from governance.tool_policy import TOOLS as TOOL_POLICY


class HandoffPanel(DocumentPanel):
    tab, section, title, order = "config", "Handoff", "Human handoff", 48
    help = "While someone waits for a person or talks with one, the agent keeps silent."
    template = "console/inbox/panel.html"
    fields = {
        "handoff.wait_seconds": forms.IntegerField(
            label="Seconds to wait for a person",
            help_text="If nobody has come by then, the agent resumes and they can leave an email address."
            " From 1 second to 7 days. A change acts at once.",
        )
    }

    def context(self) -> dict[str, Any]:
        return super().context() | {"may_escalate": TOOL_POLICY.read(self.document).permits("escalate")}
