from django.db import models

from agents.models.people import Person


class Agent(models.Model):
    """An agent's identity and status. Its behaviour is in its versions."""

    id = models.CharField(primary_key=True, max_length=64)
    slug = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    avatar_url = models.URLField(max_length=2000, blank=True)
    owner = models.ForeignKey(Person, models.PROTECT, related_name="owned_agents")
    enabled = models.BooleanField(default=True)
    min_replicas = models.PositiveIntegerField(default=1)
    max_replicas = models.PositiveIntegerField(default=25)
    settings = models.JSONField(default=dict)  # the sections that are not versioned
    version = models.PositiveIntegerField(default=0)  # the newest
    revision = models.PositiveIntegerField(default=0)  # rises with every change, so that caches can tell
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class AgentVersion(models.Model):
    """Never changed once written."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    behaviour = models.JSONField()
    changed = models.JSONField(default=list)  # dotted paths that differ from the version before
    restored_from = models.PositiveIntegerField(null=True, blank=True)
    author = models.EmailField()
    via = models.CharField(max_length=20)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="one_version_per_number")]


class Handle(models.Model):
    """An id, a slug or a former slug. With no agent it is a tombstone: old links must never reach a stranger."""

    name = models.CharField(primary_key=True, max_length=64)
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, related_name="handles")


class Role(models.TextChoices):
    EDITOR = "editor", "Editor"
    INBOX = "inbox", "Inbox"
    TRANSCRIPT_READER = "transcript_reader", "Transcript reader"


class RoleGrant(models.Model):
    person = models.ForeignKey(Person, models.CASCADE, related_name="grants", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="grants")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["person", "agent", "role"], name="one_grant_per_role")]
