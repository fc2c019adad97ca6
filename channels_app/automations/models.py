from django.db import models

from agents.models import Agent, Person
from channels_app.platforms.models import Connection, Delivery


class Automation(models.Model):
    """What outlasts its revisions. `name` and `agent` are those of the newest."""

    name = models.CharField(max_length=100)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="automations")
    enabled = models.BooleanField(default=True)
    revision = models.PositiveIntegerField(default=0)
    webhook_key = models.CharField(max_length=64, unique=True)
    encrypted_secret = models.TextField()
    secret_made_at = models.DateTimeField()
    pinged_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name

    def current(self) -> "AutomationRevision":
        return self.revisions.select_related("agent", "connection").get(number=self.revision)


class AutomationRevision(models.Model):
    """One definition. It is never changed."""

    automation = models.ForeignKey(Automation, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    name = models.CharField(max_length=100)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    connection = models.ForeignKey(Connection, models.SET_NULL, null=True, related_name="+")
    channel = models.CharField(max_length=40)
    instructions = models.TextField()
    filters = models.JSONField()
    author = models.CharField(max_length=254)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["automation", "number"], name="one_revision_per_number")]


class AutomationRun(models.Model):
    class Trigger(models.TextChoices):
        WEBHOOK = "webhook"
        RERUN = "rerun", "Re-run"
        PREVIEW = "preview"

    class State(models.TextChoices):
        QUEUED = "queued"
        GENERATING = "generating"
        POSTING = "posting"  # from here on, the delivery says how it stands
        POSTED = "posted"
        PREVIEWED = "previewed"
        FILTERED = "filtered"
        FAILED = "failed"
        UNKNOWN = "unknown"

    automation = models.ForeignKey(Automation, models.CASCADE, related_name="runs")
    revision = models.ForeignKey(AutomationRevision, models.CASCADE, related_name="runs")
    trigger = models.CharField(max_length=10, choices=Trigger)
    rerun_of = models.PositiveBigIntegerField(null=True, blank=True)
    started_by = models.ForeignKey(Person, models.SET_NULL, null=True, blank=True, related_name="+")
    delivery_id = models.CharField(max_length=200, blank=True)  # the sender's
    event = models.CharField(max_length=100, blank=True)
    state = models.CharField(max_length=20, choices=State, db_index=True)
    mismatch = models.TextField(blank=True)  # the filter that it did not pass. It quotes no payload
    code = models.CharField(max_length=60, blank=True)
    error = models.TextField(blank=True)
    conversation_id = models.CharField(max_length=32, blank=True, db_index=True)
    post = models.ForeignKey(Delivery, models.SET_NULL, null=True, blank=True, related_name="+")
    payload_cut = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    # Last, because SQLite reads through a row to reach a column.
    body = models.TextField(blank=True)
    payload = models.TextField()  # JSON as text, which keeps the order of its keys

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["automation", "delivery_id"], name="one_run_per_delivery", condition=~models.Q(delivery_id="")
            )
        ]
