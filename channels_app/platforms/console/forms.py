"""Forms made from a platform's declaration, so that a new platform needs no console code."""

from collections.abc import Iterable
from typing import Any

from django import forms
from msgspec import inspect

from agents.document import as_json
from agents.patches import Json
from channels_app.platforms.connections import connection_json
from channels_app.platforms.models import Connection
from channels_app.platforms.registry import Credential, Platform, platforms

SENDERS = {"members": "Full members of the workspace", "approved": "People you approve", "anyone": "Anyone"}


def sender_choices(platform: Platform) -> list[tuple[str, str]]:
    return [choice for choice in SENDERS.items() if choice[0] != "members" or platform.default_senders == "members"]


class _Words(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return (super().to_python(value) or "").replace(",", " ").split()


def _setting_field(declared: inspect.Field) -> forms.Field:
    kind, words = declared.type, dict[str, Any]()
    if isinstance(kind, inspect.Metadata):
        words, kind = kind.extra_json_schema or {}, kind.type
    label, help_text = words.get("title", declared.name), words.get("description", "")
    options: dict[str, Any] = {"label": label, "help_text": help_text, "required": False}
    match kind:
        case inspect.BoolType():
            return forms.BooleanField(**options)
        case inspect.LiteralType(values=values):
            return forms.TypedChoiceField(
                choices=[(value, _choice_label(str(value))) for value in values],
                coerce={str(value): value for value in values}.get,
                **options,
            )
        case inspect.IntType():
            return forms.IntegerField(**options)
        case inspect.StrType():
            return forms.CharField(**options)
        case inspect.ListType(item_type=inspect.StrType()):
            return _Words(label=label, help_text=f"{help_text} Separate them with commas.", required=False)
    return forms.JSONField(widget=forms.Textarea({"rows": 3, "spellcheck": "false"}), **options)


def _choice_label(value: str) -> str:
    return "Direct messages" if value == "dms" else value.replace("_", " ").capitalize()


class ConnectionForm(forms.Form):
    """Its fields are named after the dotted paths of the action's input, so that a refusal finds its field."""

    use_required_attribute = False  # a browser cannot point at a field that is folded away

    name = forms.CharField(label="Connection name", help_text="Only operators see it.")
    credentials = forms.Field(required=False)  # never an input: it holds what is wrong with them as a whole
    base_url = forms.CharField(
        label="API address",
        required=False,
        help_text="Only for a proxy or a server of your own, which then receives the credentials.",
    )

    def __init__(self, data: Any, platform: Platform, initial: Json) -> None:
        defaults = as_json(platform.settings()) | initial.get("settings", {})
        super().__init__(data, initial=initial | {f"settings.{name}": value for name, value in defaults.items()})
        self.platform = platform
        for credential in platform.credentials:
            self._add_credential(credential)
        settings = inspect.type_info(platform.settings)
        assert isinstance(settings, inspect.StructType)
        for declared in settings.fields:
            self.fields[f"settings.{declared.encode_name}"] = _setting_field(declared)

    def _add_credential(self, credential: Credential) -> None:
        self.fields[f"credentials.{credential.name}"] = forms.CharField(
            label=credential.label,
            help_text=credential.help,
            required=credential.required,
            widget=forms.PasswordInput({"autocomplete": "new-password"}),
        )

    def _under(self, *prefixes: str) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(prefixes)]

    @property
    def credential_fields(self) -> list[forms.BoundField]:
        return self._under("credentials.", "remove.")

    @property
    def advanced_fields(self) -> list[forms.BoundField]:
        return [*self._under("settings."), self["base_url"]]

    @property
    def advanced_has_errors(self) -> bool:
        return any(field.errors for field in self.advanced_fields)

    def _nested(self, names: Iterable[str]) -> Json:
        wanted: Json = {}
        for name in names:
            group, _, key = name.partition(".")
            if key and group in ("credentials", "settings"):
                wanted.setdefault(group, {})[key] = self.cleaned_data[name]
            elif name in ("name", "base_url"):
                wanted[name] = self.cleaned_data[name]
        return wanted

    def wanted(self) -> Json:
        # A setting that is left empty takes its default.
        filled = (name for name in self.fields if self.cleaned_data[name] not in (None, ""))
        return {"platform": self.platform.name, "credentials": {}} | self._nested(filled)


class SetUpForm(ConnectionForm):
    """A connection, and the rule that gives it to an agent."""

    def __init__(self, data: Any, platform: Platform, initial: Json) -> None:
        super().__init__(data, platform, initial | {"senders": platform.default_senders})
        self.fields["senders"] = forms.ChoiceField(
            label="Who may talk", choices=sender_choices(platform), widget=forms.RadioSelect
        )
        self.fields["chat"] = _chat_field(platform.chat_help)

    def rule(self) -> Json:
        return {name: self.cleaned_data[name] for name in ("senders", "chat")}


class EditForm(ConnectionForm):
    def __init__(self, data: Any, connection: Connection) -> None:
        stored = connection_json(connection)
        self._set = stored["credentials_set"]
        super().__init__(data, platforms()[connection.platform], stored)
        self.fields["base_url"].help_text += " A new address needs all of them typed again."
        # The page carries what it first showed, so saving cannot undo someone else's change to another field.
        for field in (self["name"], *self.advanced_fields):
            field.field.show_hidden_initial = True

    def _add_credential(self, credential: Credential) -> None:
        super()._add_credential(credential)
        field, is_set = self.fields[f"credentials.{credential.name}"], credential.name in self._set
        field.required = False
        field.widget.attrs["placeholder"] = "Set. Leave empty to keep it" if is_set else "Not set"
        if is_set and not credential.required:
            label = f"Remove the {credential.label.lower()}"
            self.fields[f"remove.{credential.name}"] = forms.BooleanField(label=label, required=False)

    def changes(self) -> Json:
        changes = self._nested(self.changed_data)
        for name in self._set:
            if self.cleaned_data.get(f"remove.{name}"):
                changes.setdefault("credentials", {}).setdefault(name, None)
        return changes


def _chat_field(help_text: str) -> forms.CharField:
    return forms.CharField(
        label="Only in this chat",
        required=False,
        max_length=200,
        help_text=help_text,
        widget=forms.TextInput({"placeholder": "Every chat"}),
    )


class RuleForm(forms.Form):
    def __init__(self, data: Any, connections: Iterable[Connection]) -> None:
        super().__init__(data)
        used = {each.name: platforms()[each.platform] for each in connections}
        self.fields["connection"] = forms.ChoiceField(choices=[(name, f"{name} ({used[name].label})") for name in used])
        self.fields["senders"] = forms.ChoiceField(
            label="Who may talk", required=False, choices=[("", "The platform's default"), *SENDERS.items()]
        )
        helps = {f"{each.label}: {each.chat_help}" for each in used.values() if each.chat_help}
        self.fields["chat"] = _chat_field(" ".join(sorted(helps)))

    def rule(self) -> Json:
        return self.cleaned_data | {"senders": self.cleaned_data["senders"] or None}
