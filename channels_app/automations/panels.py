from typing import Any

from agents.console.panels import Panel


class AutomationsPanel(Panel):
    tab, title, order = "channels", "Automations", 90
    template = "console/automations/panel.html"

    def context(self) -> dict[str, Any]:
        return {"automations": self.agent.automations.all()}
