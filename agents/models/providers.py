from django.db import models

from agents.models.agents import Agent


class Provider(models.Model):
    name = models.CharField(max_length=100, unique=True)  # versions refer to it, so it never changes
    kind = models.CharField(max_length=40)
    base_url = models.URLField(max_length=2000, blank=True)
    encrypted_secret = models.TextField(blank=True)
    prices = models.JSONField(default=dict, blank=True)  # by model name
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Deployment(models.Model):
    """The one row of organization-wide settings."""

    default_models = models.JSONField(default=dict)
    revision = models.PositiveIntegerField(default=0)  # rises with every change here or to a provider
    has_first_operator = models.BooleanField(default=False)
    key_check = models.TextField(blank=True)  # shows whether a starting process has the right keys

    @classmethod
    def load(cls) -> "Deployment":
        return cls.objects.get_or_create(pk=1)[0]

    @classmethod
    def lock(cls) -> "Deployment":
        """Serializes the changes that depend on providers, until the transaction ends."""
        return cls.objects.select_for_update().get_or_create(pk=1)[0]


class Usage(models.Model):
    """The ledger: one row for each model call."""

    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="usage", db_index=False)
    conversation_id = models.CharField(max_length=32, blank=True)
    turn = models.PositiveIntegerField(default=0)
    end_user = models.CharField(max_length=220, blank=True)  # whose daily limit it counts toward
    purpose = models.CharField(max_length=20)
    provider = models.CharField(max_length=100)
    model = models.CharField(max_length=200)
    input_tokens = models.PositiveBigIntegerField()
    output_tokens = models.PositiveBigIntegerField()
    cached_tokens = models.PositiveBigIntegerField(default=0)  # part of the input
    estimated = models.BooleanField(default=False)  # the provider reported no figures
    cost = models.FloatField(null=True, blank=True)  # at the prices of its time, if any were set
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(fields=["agent", "created_at"], name="usage_by_agent"),
            models.Index(fields=["agent", "end_user", "created_at"], name="usage_by_end_user"),
        ]
