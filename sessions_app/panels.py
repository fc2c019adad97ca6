"""This package's panels on the console's agent page."""

from typing import Any

from django import forms

from agents.console.panels import DocumentPanel, LongText
from agents.patches import Json
from governance.tool_policy import TOOLS as TOOL_POLICY
from sessions_app.tools.registry import TOOLS

_LISTS = {"allowed": "Also allow", "denied": "Also deny"}


class ToolsPanel(DocumentPanel):
    tab, title, order = "knowledge", "Tools", 50
    help = "The model is offered only the tools that you allow. A denial always wins, in running conversations too."
    template = "console/agents/tools.html"

    def keys(self) -> set[str]:
        return {"tools"}

    def make_form(self, data: Any, seen: Json) -> forms.Form:
        form = forms.Form(data)
        for name, label in _LISTS.items():
            entries = seen["tools"][name]
            form.fields[name] = forms.MultipleChoiceField(
                choices=[(tool, tool) for tool in TOOLS], required=False, initial=entries
            )
            form.fields[f"tools.{name}"] = LongText(
                label=label,
                rows=3,
                help_text="Names or patterns such as crm_*, one to a line.",
                initial="\n".join(entry for entry in entries if entry not in TOOLS),
            )
        return form

    def edit(self, form: forms.Form, document: Json) -> None:
        for name in _LISTS:
            stored, patterns = document["tools"][name], form.cleaned_data[f"tools.{name}"]
            wanted = [*form.cleaned_data[name], *filter(None, map(str.strip, patterns.split("\n")))]
            # What stays keeps its place, or a save that changes nothing would publish a version.
            kept = [entry for entry in stored if entry.strip() in wanted]
            document["tools"][name] = kept + [e for e in dict.fromkeys(wanted) if e not in map(str.strip, kept)]

    def context(self) -> dict[str, Any]:
        context, policy = super().context(), TOOL_POLICY.read(self.document)
        form = context["form"]
        tools = [
            {"spec": tool.spec, "offered": policy.permits(name), "denied": policy.denies(name)}
            for name, tool in sorted(TOOLS.items())
        ]
        return context | {"tools": tools, "patterns": [form[f"tools.{name}"] for name in _LISTS]}
