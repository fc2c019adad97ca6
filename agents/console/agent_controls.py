"""The actions at the head of the agent page. They are panels that belong to no tab."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from agents.actions import delete_agent, references_to, start_agent, stop_agent
from agents.console.panels import DocumentPanel, Panel


class StatusPanel(Panel):
    template = "console/agents/status.html"

    def post(self) -> HttpResponse:
        if "start" in self.request.POST:
            start_agent(self.agent, actor=self.actor)
            return self.done(f"{self.agent.name} is running.")
        stop_agent(self.agent, actor=self.actor)
        return self.done(f"{self.agent.name} is stopped. It takes no new work, and you can still edit it.")


class ScalePanel(DocumentPanel):
    template = "console/agents/scale.html"
    fields = {
        "min_replicas": forms.IntegerField(label="Minimum replicas"),
        "max_replicas": forms.IntegerField(label="Maximum replicas"),
    }


class DeletePanel(Panel):
    template = "console/agents/delete.html"

    def context(self) -> dict[str, Any]:
        if not self.actor.owns(self.agent.owner_id):
            return {}
        return {"may_delete": True, "references": references_to(self.agent)}

    def post(self) -> HttpResponse:
        delete_agent(self.agent, actor=self.actor)
        messages.success(self.request, f"{self.agent.name} is deleted.")
        return redirect("admin:agents_agent_changelist")
