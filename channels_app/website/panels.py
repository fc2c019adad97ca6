"""The share link and the widget, on the agent page's Channels tab."""

from datetime import datetime
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse

from agents.console.panels import DocumentPanel, Panel
from agents.errors import Invalid
from agents.patches import Json
from channels_app.models import WebsiteKeys
from channels_app.website import keys
from channels_app.website.refused_origins import allow_origin, refused_origins
from channels_app.website.settings import addresses_of
from governance.quota.actions import quota_status, set_quota

SUGGESTED_QUOTA = {"limit_tokens": 5_000_000, "period_days": 30}


class _WebsitePanel(Panel):
    tab = "channels"

    def context(self) -> dict[str, Any]:
        base_url = settings.PUBLIC_URL or self.request.build_absolute_uri("/")[:-1]
        return {"website": self.document["website"] | addresses_of(self.agent, base_url)}


class PublicQuotaPanel(_WebsitePanel):
    """Shown for as long as strangers can spend tokens without a limit."""

    order, template = 1, "console/website/quota.html"

    def context(self) -> dict[str, Any]:
        website = self.document["website"]
        has_visitors = website["access"] == "anyone" or website["allowed_origins"]
        return {"suggested": SUGGESTED_QUOTA if has_visitors and not quota_status(self.agent) else None}

    def post(self) -> HttpResponse:
        try:
            tokens = forms.IntegerField(min_value=1).clean(self.request.POST.get("limit_tokens"))
        except forms.ValidationError:
            raise Invalid("The quota must be a whole number of tokens, above 0.") from None
        if quota_status(self.agent):
            return self.done("Someone has set a quota meanwhile, and it stays as it is.", messages.INFO)
        set_quota(self.agent, SUGGESTED_QUOTA | {"limit_tokens": tokens}, actor=self.actor)
        return self.done("The quota is set. You can change it on the Config tab.")


class ShareLinkPanel(_WebsitePanel):
    order, role, template = 2, None, "console/website/share_link.html"


class RefusedOriginsPanel(_WebsitePanel):
    order, template = 3, "console/website/refused.html"

    def context(self) -> dict[str, Any]:
        return {"refused": refused_origins(self.agent)}

    def post(self) -> HttpResponse:
        origin = self.request.POST.get("origin", "")
        allow_origin(self.agent, {"origin": origin}, actor=self.actor)
        return self.done(f"Visitors can now chat on {origin}.")


class _Lines(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return str(super().clean(value)).split()


class WebsitePanel(DocumentPanel):
    tab, title, order = "channels", "Who can chat", 4
    template = "console/website/settings.html"
    fields = {
        "website.access": forms.ChoiceField(
            label="Access",
            widget=forms.RadioSelect,
            choices=[
                ("restricted", "Restricted: its users and operators, and visitors on the allowed origins"),
                ("anyone", "Anyone: the share link needs no sign-in"),
            ],
        ),
        "website.widget_enabled": forms.BooleanField(label="Switch the widget on", required=False),
        "website.allowed_origins": _Lines(
            label="Allowed origins",
            required=False,
            widget=forms.Textarea({"rows": 3, "spellcheck": "false", "placeholder": "https://www.example.com"}),
            help_text="The sites that may show the widget or frame the share link, one a line. https://example.com is"
            " that origin alone; example.com covers its subdomains too; localhost covers any port. An empty list"
            " means no site while access is restricted, and any site while it is open to anyone.",
        ),
        "website.visitor_daily_limit": forms.IntegerField(
            label="Messages a day for a visitor",
            min_value=0,
            help_text="Counted by browser and by network address. Signed-in users are not held to it. 0 is no limit.",
        ),
        "website.session_message_cap": forms.IntegerField(
            label="Messages in a conversation", min_value=0, help_text="For everyone but operators. 0 is no limit."
        ),
    }


class WidgetPanel(_WebsitePanel):
    order, template = 5, "console/website/widget.html"

    def context(self) -> dict[str, Any]:
        context = super().context()
        website: Json = context["website"]
        hidden = website["publishable_key"].removeprefix("pk_live_")
        return context | {"hidden": hidden, "embed": website["embed_code"].split(hidden)}

    def post(self) -> HttpResponse:
        keys.rotate_publishable_key(self.agent, actor=self.actor)
        return self.done("The old key has stopped working. Put the new embed code on your site.")


class SigningSecretPanel(_WebsitePanel):
    order, template = 6, "console/website/signing_secret.html"

    secret = ""

    def context(self) -> dict[str, Any]:
        made_at, is_owner = self._made_at(), self.actor.owns(self.agent.owner_id)
        return {"secret": self.secret, "made_at": made_at, "replaces": str(made_at or ""), "is_owner": is_owner}

    def _made_at(self) -> datetime | None:
        return WebsiteKeys.objects.get(agent=self.agent).signing_secret_made_at

    def post(self) -> HttpResponse | None:
        # Reloading the page that shows a secret posts its form again.
        if self.request.POST.get("replaces", "") != str(self._made_at() or ""):
            return self.done("The signing secret has changed since that page was loaded, and stays.", messages.INFO)
        if "remove" in self.request.POST:
            keys.remove_signing_secret(self.agent, actor=self.actor)
            return self.done("The signing secret is removed.")
        self.secret = keys.rotate_signing_secret(self.agent, actor=self.actor)
        return None  # a redirect would have to store it
