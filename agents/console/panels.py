"""Panels fill the tabs of the agent page. Any app adds its own through `Extension.panels`.

class SagaPanel(DocumentPanel):
    tab, section, title, order = "config", "Saga", "Saga", 60
    fields = {"saga.enabled": forms.BooleanField(label="Undo finished steps after a failure", required=False)}
"""

import copy
import json
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string

from agents.actions import update_agent
from agents.console.agent_edits import Clash, as_text, find_clashes, put_at, value_at
from agents.console.agent_findings import warn_of_findings
from agents.console.base import add_refusal
from agents.document import as_json, document_of, document_type
from agents.errors import Conflict, Invalid
from agents.models import Agent, Role
from agents.parsing import parse, parse_json
from agents.patches import Json, difference
from agents.people.access import Actor, get_agent

TABS = {
    "overview": "Overview",
    "knowledge": "Knowledge & Tools",
    "users": "Users",
    "channels": "Channels",
    "config": "Config",
}


class Panel:
    """One is made for each request. Its template gets `panel`, `agent` and whatever `context` gives."""

    tab = "overview"  # a key of TABS
    section = ""  # the title of a page within the tab; panels that name the same one share it
    title = ""
    help = ""
    order = 100
    role: Role | None = Role.EDITOR  # needed to see it and to post to it; None is any role
    template = ""

    def __init__(self, request: HttpRequest, actor: Actor, agent: Agent, document: Json) -> None:
        self.request, self.actor, self.agent, self.document = request, actor, agent, document

    @property
    def key(self) -> str:
        """A form reaches `post` by sending this as its field `panel`."""
        return type(self).__name__.removesuffix("Panel").lower()

    def context(self) -> dict[str, Any]:
        return {}

    def post(self) -> HttpResponse | None:
        """Calls an action. None shows the page again, and so does an Invalid or a Conflict, above the panels."""
        raise Invalid("There is nothing to save here.")

    def done(self, message: str, level: int = messages.SUCCESS) -> HttpResponse:
        messages.add_message(self.request, level, message)
        return redirect(self.request.path)

    def published(self, saved: Agent, verb: str = "Saved") -> HttpResponse:
        """Says what a change to the agent came to."""
        if saved.revision == self.agent.revision:
            return self.done("Nothing changed, so nothing was published.", messages.INFO)
        warn_of_findings(self.request, saved, before=self.document)
        if saved.version == self.agent.version:
            return self.done(f"{verb}.")
        return self.done(f"{verb} as version {saved.version}. Running conversations keep the version that they have.")

    def render(self) -> str:
        return render_to_string(self.template, {"panel": self, "agent": self.agent, **self.context()}, self.request)


class LongText(forms.CharField):
    """Keeps white space, and sets no `maxlength`, with which a browser would silently cut off what is pasted."""

    def __init__(self, *, rows: int = 6, **options: Any) -> None:
        super().__init__(required=False, strip=False, widget=forms.Textarea({"rows": rows}), **options)

    def to_python(self, value: Any) -> str:
        return _plain_line_breaks(super().to_python(value) or "")


def _plain_line_breaks(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class DocumentPanel(Panel):
    """A form that edits part of the agent's document.

    The form carries what it started from and sends only the difference, so two operators' changes to different fields
    merge. Where the fields are not the document's own values, override `keys`, `make_form` and `edit`.
    """

    template = "console/agents/document_panel.html"
    fields: dict[str, forms.Field] = {}  # by dotted path
    error_prefix = ""  # what the form's names leave out of the dotted paths

    form: forms.Form | None = None
    seen: Json
    clashes: tuple[Clash, ...] = ()

    def keys(self) -> set[str]:
        """The top-level keys of the document that it edits."""
        return {path.partition(".")[0] for path in self.fields}

    def make_form(self, data: Any, seen: Json) -> forms.Form:
        form = forms.Form(data, initial={path: value_at(seen, path) for path in self.fields})
        form.fields = copy.deepcopy(self.fields)
        return form

    def edit(self, form: Any, document: Json) -> None:
        """Writes the valid form's values into a copy of what it started from."""
        for path, typed in form.cleaned_data.items():
            stored = value_at(document, path)
            if not (isinstance(stored, str) and _plain_line_breaks(stored) == typed):
                put_at(document, path, typed)

    def context(self) -> dict[str, Any]:
        if self.form is None:
            self.seen = {key: self.document[key] for key in self.keys()}
            self.form = self.make_form(None, self.seen)
        clashes = [(self._label(clash.path), as_text(clash.theirs), as_text(clash.ours)) for clash in self.clashes]
        return {"form": self.form, "seen": json.dumps(self.seen), "clashes": clashes}

    def post(self) -> HttpResponse | None:
        self.seen = self._posted_seen()
        self.form = self.make_form(self.request.POST, self.seen)
        if not self.form.is_valid():
            return None
        typed = copy.deepcopy(self.seen)
        self.edit(self.form, typed)
        try:
            saved = update_agent(self.agent, difference(self.seen, typed), actor=self.actor, seen=self.seen)
        except (Invalid, Conflict) as refusal:
            current = document_of(get_agent(self.agent.id, actor=self.actor))
            self.clashes = tuple(find_clashes(self.seen, typed, current))
            for clash in self.clashes:
                put_at(self.seen, clash.path, clash.theirs)  # now that they are shown, saving again may replace them
            if not self.clashes:
                add_refusal(self.form, refusal, prefix=self.error_prefix)
            return None
        return self.published(saved)

    def _posted_seen(self) -> Json:
        seen = parse_json(self.request.POST.get("seen", ""))
        if not isinstance(seen, dict) or seen.keys() != self.keys():
            raise Invalid("This form is out of date. Reload the page.")
        whole = as_json(parse(self.document | seen, document_type()))
        return {key: whole[key] for key in seen}

    def _label(self, path: str) -> str:
        return str(self.fields[path].label) if path in self.fields else path
