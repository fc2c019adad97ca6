from django.db import models

from agents.models import Agent, Member
from agents.process.queue import Queued
from sessions_app.models import Conversation

# Of a delivery. SQLite uses the partial index only for this very condition, and not for an IN.
IS_UNDELIVERED = models.Q(state="failed") | models.Q(state="unknown")


class Connection(Queued):
    """One chat application. As queued work it is listening, which is open for as long as it should go on."""

    name = models.CharField(max_length=100, unique=True)
    platform = models.CharField(max_length=40)
    encrypted_credentials = models.TextField()
    base_url = models.URLField(max_length=2000, blank=True)
    settings = models.JSONField(default=dict)
    enabled = models.BooleanField(default=True)
    webhook_key = models.CharField(max_length=64, unique=True)
    revision = models.PositiveIntegerField(default=0)
    identity = models.JSONField(default=dict)
    cursor = models.CharField(max_length=200, blank=True)
    failures = models.PositiveIntegerField(default=0)  # in a row; 0 is healthy
    last_error = models.TextField(blank=True)
    last_error_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta(Queued.Meta):
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class RoutingRule(models.Model):
    connection = models.ForeignKey(Connection, models.PROTECT, related_name="rules", db_index=False)
    chat = models.CharField(max_length=200, blank=True)  # empty is every chat
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="routing_rules")
    enabled = models.BooleanField(default=True)
    senders = models.CharField(max_length=20)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["connection", "chat"], name="one_enabled_rule_per_chat", condition=models.Q(enabled=True)
            )
        ]

    def __str__(self) -> str:
        return f"{self.connection.name}: {self.chat or 'every chat'}"


class Sender(models.Model):
    """A person, or a bot, as one connection knows them."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="senders", db_index=False)
    external_id = models.CharField(max_length=200)
    name = models.CharField(max_length=200, blank=True)
    standing = models.CharField(max_length=20)
    verified_email = models.EmailField(blank=True)
    checked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "external_id"], name="one_sender_per_id")]

    def __str__(self) -> str:
        return self.name or self.external_id


class Approval(models.Model):
    """What one agent's operators decided about a sender."""

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        LINKED = "linked"  # let in for as long as their account is
        BLOCKED = "blocked"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="approvals", db_index=False)
    sender = models.ForeignKey(Sender, models.CASCADE, related_name="approvals")
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    member = models.ForeignKey(Member, models.CASCADE, null=True, blank=True, related_name="+")  # linked by a code
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["agent", "sender"], name="one_approval_per_sender")]


class LinkCode(models.Model):
    digest = models.CharField(primary_key=True, max_length=64)
    member = models.OneToOneField(Member, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()


class Thread(models.Model):
    """Ties a conversation to the place where it is held."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True, related_name="thread")
    connection = models.ForeignKey(Connection, models.CASCADE, related_name="threads")
    lane = models.CharField(max_length=400)
    place = models.JSONField()
    current = models.BooleanField(default=True)  # false once the place has started afresh
    callers = models.JSONField(default=list)  # the senders whose follow-ups need no mention
    last_message = models.CharField(max_length=200, blank=True)
    bot_streak = models.PositiveIntegerField(default=0)
    participants = models.JSONField(null=True, blank=True)  # senders' ids; null when they cannot be known
    participants_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["lane"], name="one_current_thread", condition=models.Q(current=True))
        ]


class Inbound(Queued):
    """The inbox. Once handled, a row keeps no words: it stays only so that a repeat is recognized."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="inbound", db_index=False)
    key = models.CharField(max_length=400)
    message = models.JSONField(null=True)
    outcome = models.CharField(max_length=40, blank=True)  # admitted, failed, or why it got no turn
    error = models.TextField(blank=True)
    failures = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(db_index=True)

    class Meta(Queued.Meta):
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["connection", "key"], name="one_inbound_per_message")]


class Delivery(Queued):
    """The outbox. A turn's delivery is stored with its message, and takes its text from the stored reply."""

    class State(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"
        UNKNOWN = "unknown"

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="deliveries")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="deliveries")
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, blank=True, related_name="deliveries")
    turn = models.PositiveIntegerField(default=0)  # 0 when the text is not a reply of the agent's
    place = models.JSONField()
    text = models.TextField(blank=True)
    key = models.CharField(max_length=32)
    state = models.CharField(max_length=20, choices=State, default=State.PENDING)
    parts_sent = models.PositiveIntegerField(default=0)
    sending = models.CharField(max_length=10, blank=True)  # draft or part: marked before a send, until its outcome
    draft_id = models.CharField(max_length=200, blank=True)  # the message that shows the reply as it grows
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta(Queued.Meta):
        ordering = ["-id"]
        verbose_name_plural = "deliveries"
        indexes = [
            *Queued.Meta.indexes,
            models.Index(fields=["state", "agent"], name="delivery_undelivered", condition=IS_UNDELIVERED),
        ]
