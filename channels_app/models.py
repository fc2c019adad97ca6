import secrets

from django.db import models

from agents.models import Agent
from channels_app.automations import models as automation_models  # noqa: F401
from channels_app.platforms import models as platform_models  # noqa: F401 (Django finds an app's models here)


def new_publishable_key() -> str:
    return f"pk_live_{secrets.token_hex(16)}"


class WebsiteKeys(models.Model):
    """Every agent has one row, from its creation."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="website_keys")
    publishable_key = models.CharField(max_length=40, default=new_publishable_key)  # no secret: it is in public pages
    encrypted_signing_secret = models.TextField(blank=True)
    signing_secret_made_at = models.DateTimeField(null=True, blank=True)


class RefusedOrigin(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="refused_origins", db_index=False)
    origin = models.CharField(max_length=300)
    refused_at = models.DateTimeField()

    class Meta:
        ordering = ["-refused_at"]
        constraints = [models.UniqueConstraint(fields=["agent", "origin"], name="one_refusal_per_origin")]
