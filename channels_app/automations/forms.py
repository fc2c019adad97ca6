"""The console's forms for an automation and for its preview."""

import json
from typing import Any

import msgspec
from django import forms

from agents.console.panels import LongText
from agents.models import Role
from agents.patches import Json
from agents.people.access import Actor, agents_of
from channels_app.automations.filters import PRESETS
from channels_app.platforms.models import Connection

_RELEASE_INSTRUCTIONS = (
    "Announce this release to the team. Start with the repository and the version, list the most important changes "
    "in at most five bullets, and end with the link to the release."
)
_SAMPLE_RELEASE = {
    "action": "published",
    "release": {
        "tag_name": "v1.4.0",
        "draft": False,
        "prerelease": False,
        "html_url": "https://github.example/acme/widgets/releases/tag/v1.4.0",
        "body": "- Export to CSV\n- Search is faster\n- Fixed a crash on empty files",
    },
    "repository": {"full_name": "acme/widgets"},
    "sender": {"login": "release-bot"},
}


class JsonObject(forms.CharField):
    def to_python(self, value: Any) -> Any:
        try:
            return msgspec.json.decode(super().to_python(value) or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise forms.ValidationError(f"Must be one JSON object: {error}.") from None


class AutomationForm(forms.Form):
    name = forms.CharField()
    agent = forms.ChoiceField()
    channel = forms.CharField(
        label="Slack channel id",
        widget=forms.TextInput({"placeholder": "C0123ABCD"}),
        help_text="It is at the foot of the channel's details in Slack. A routing rule must bind it to the agent.",
    )
    connection = forms.ChoiceField(label="Slack connection", required=False)
    instructions = LongText(
        label="Trusted instructions",
        initial=_RELEASE_INSTRUCTIONS,
        help_text="The one task. The payload comes after it as data, and cannot change it.",
    )
    preset = forms.ChoiceField(
        label="Post for",
        widget=forms.RadioSelect,
        initial="release_published",
        choices=[
            ("release_published", "A GitHub release that is published: once, and never for a draft"),
            ("all", "Every delivery"),
            ("custom", "Deliveries that match my own filters"),
        ],
    )
    events = forms.CharField(required=False, help_text="Separated by commas. Empty lets every event through.")
    field_filters = JsonObject(
        label="Fields",
        required=False,
        widget=forms.Textarea({"rows": 5, "class": "rt-mono"}),
        help_text='Dotted paths, each with its value or a list of values: {"release.prerelease": false}',
    )

    def __init__(self, data: Any, actor: Actor, initial: Json) -> None:
        super().__init__(data, initial=initial | _filter_fields(initial.get("filters")))
        agents = agents_of(actor, Role.EDITOR).order_by("name")
        slack = Connection.objects.filter(platform="slack", rules__agent__in=agents).distinct()
        choices: Any = self.fields
        choices["agent"].choices = list(agents.values_list("id", "name"))
        choices["connection"].choices = [("", "The one that binds the channel"), *slack.values_list("name", "name")]
        if len(choices["connection"].choices) < 3:
            del self.fields["connection"]

    def definition(self) -> Json:
        typed = self.cleaned_data
        events = [event.strip() for event in typed["events"].split(",") if event.strip()]
        filters = {"all": {}, "custom": {"events": events, "fields": typed["field_filters"]}}
        plain = {name: typed[name] for name in ("name", "agent", "channel", "instructions")}
        chosen = filters.get(typed["preset"], typed["preset"])
        return plain | {"connection": typed.get("connection") or None, "filters": chosen}


def _filter_fields(filters: Json | None) -> Json:
    release = msgspec.to_builtins(PRESETS["release_published"], order="sorted")
    filters = filters or release
    is_release = json.dumps(filters, sort_keys=True) == json.dumps(release)
    return {
        "preset": "release_published" if is_release else "custom" if any(filters.values()) else "all",
        "events": ", ".join(filters["events"]),
        "field_filters": json.dumps(filters["fields"], indent=2, ensure_ascii=False),
    }


class SampleForm(forms.Form):
    event = forms.CharField(required=False, initial="release", help_text="As in the X-GitHub-Event header.")
    payload = JsonObject(
        label="Sample JSON",
        required=False,
        initial=json.dumps(_SAMPLE_RELEASE, indent=2),
        widget=forms.Textarea({"rows": 16, "class": "rt-mono", "spellcheck": "false"}),
    )
