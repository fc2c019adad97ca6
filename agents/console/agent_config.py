"""The Config tab's forms: identity, documents and models."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from agents.console.panels import DocumentPanel, LongText
from agents.console.profile_forms import ProfilesForm
from agents.document import DOCUMENT_FILES, MAX_DOCUMENT_CHARACTERS
from agents.extensions import injection_findings
from agents.models import Person
from agents.patches import Json
from agents.people.access import agents_of


class MarkdownText(LongText):
    """Shown by console/agents/editor.html, with a preview and a count."""

    limit = MAX_DOCUMENT_CHARACTERS


IDENTITY_FIELDS: dict[str, forms.Field] = {
    "name": forms.CharField(label="Name"),
    "role": forms.CharField(
        label="Role", required=False, strip=False, help_text="Its job in a few words, such as “Customer support”."
    ),
    "description": MarkdownText(label="Description", rows=4, help_text="For the people who work with it. Markdown."),
    "avatar_url": forms.CharField(label="Avatar", required=False, help_text="The http or https address of an image."),
    "owner": forms.ChoiceField(label="Owner", help_text="Holds every role on it, and gets its notifications."),
}

_DOCUMENT_HELP = {
    "instructions": "The job: what the agent is for, how it goes about it, and what it must never do.",
    "soul": "The character: its voice, its values and its manner with people. Tasks belong in MISSION.md.",
    "design": "The look: YAML design tokens, then prose. It styles the chat page. Empty it to get the default back.",
    "confidentiality": "What the agent may tell to whom. The model reads it, so keep passwords and keys out.",
}
DOCUMENT_FIELDS: dict[str, forms.Field] = {
    key: MarkdownText(label=file, rows=10, help_text=_DOCUMENT_HELP[key]) for key, file in DOCUMENT_FILES.items()
}


def offer_owners(form: forms.Form, present: str) -> None:
    emails = {present, *Person.objects.filter(is_staff=True, is_active=True).values_list("email", flat=True)}
    field = form.fields["owner"]
    assert isinstance(field, forms.ChoiceField)
    field.choices = [(email, email) for email in sorted(emails)]


class IdentityPanel(DocumentPanel):
    tab, section, title, order = "config", "Identity", "Identity", 10
    help = "A new role publishes a version. Everything else here acts at once."
    template = "console/agents/identity.html"
    fields = IDENTITY_FIELDS | {
        "slug": forms.CharField(label="Slug", help_text="Its name in links. After a rename, old links keep working.")
    }

    def make_form(self, data: Any, seen: Json) -> forms.Form:
        form = super().make_form(data, seen)
        offer_owners(form, seen["owner"])
        form.fields["owner"].disabled = not self.actor.owns(self.agent.owner_id)
        return form

    def context(self) -> dict[str, Any]:
        findings = [found for found in injection_findings(self.document) if found.field in self.fields]
        return super().context() | {"findings": findings}

    def post(self) -> HttpResponse | None:
        response = super().post()
        gave_it_away = not agents_of(self.actor, self.role).filter(pk=self.agent.pk).exists()
        return redirect("admin:agents_agent_changelist") if gave_it_away else response


class DocumentsPanel(DocumentPanel):
    tab, section, title, order = "config", "Documents", "Documents", 20
    template = "console/agents/documents.html"
    fields = DOCUMENT_FIELDS

    def context(self) -> dict[str, Any]:
        context, findings = super().context(), injection_findings(self.document)
        editors = [(field, [found for found in findings if found.field == field.name]) for field in context["form"]]
        return context | {"editors": editors}


class ModelsPanel(DocumentPanel):
    tab, section, title, order = "config", "Models", "Models", 30
    template = "console/agents/models.html"
    error_prefix = "models."

    def keys(self) -> set[str]:
        return {"models"}

    def make_form(self, data: Any, seen: Json) -> forms.Form:
        return ProfilesForm(data, models=seen["models"])

    def edit(self, form: ProfilesForm, document: Json) -> None:
        document["models"] = form.cleaned_models()
