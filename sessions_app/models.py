from django.db import models

from agents.models import Agent, Person


class Handoff(models.TextChoices):
    WAITING = "waiting", "Waiting for a person"
    TAKEN = "taken", "With a person"
    # The agent answers again in these two.
    MISSED = "missed", "Nobody came"
    CONTACT_LEFT = "contact_left", "Left an email address"


AGENT_IS_SILENT = (Handoff.WAITING, Handoff.TAKEN)
IN_INBOX = models.Q(handoff_since__isnull=False)


class Conversation(models.Model):
    id = models.CharField(primary_key=True, max_length=32)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="conversations", db_index=False)
    version = models.PositiveIntegerField()
    channel = models.CharField(max_length=20)  # web, api or openai
    started_by = models.ForeignKey(Person, models.SET_NULL, null=True, related_name="conversations")
    end_user_id = models.CharField(max_length=200, blank=True)  # a name inside this agent alone
    # Who is talking: operator:ID, member:ID, visitor:ID or named:END_USER_ID. Empty when a caller named nobody.
    participant = models.CharField(max_length=220, blank=True)
    variables = models.JSONField(default=dict)
    overrides = models.JSONField(null=True, blank=True)  # what the pre-processor did to the prompt and the tools
    title = models.CharField(max_length=100, blank=True)  # the start of the first message
    status = models.CharField(max_length=20, blank=True)  # how the last finished turn ended
    thumbs_down = models.BooleanField(db_default=False)  # whether any reply has one now
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    handoff = models.CharField(max_length=20, choices=Handoff, blank=True, db_default="")
    handoff_since = models.DateTimeField(null=True, blank=True)

    # A turn's number is the `seq` of the message that it answers.
    last_seq = models.PositiveIntegerField(default=0)
    answered_turn = models.PositiveIntegerField(default=0)
    compacted_turn = models.PositiveIntegerField(default=0)  # a summary stands for the turns up to this one
    message_count = models.PositiveIntegerField(db_default=0)
    unanswered = models.PositiveIntegerField(default=0)
    cancel_requested = models.BooleanField(default=False)

    lease_epoch = models.PositiveIntegerField(default=0)
    lease_expires = models.FloatField(null=True, blank=True)  # by the database's clock; null while idle
    crashes = models.PositiveIntegerField(default=0)  # of the running turn
    reserved_tokens = models.PositiveBigIntegerField(db_default=0)  # of the agent's quota, for as long as the lease

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["agent", "created_at"], name="conversation_by_agent"),
            models.Index(fields=["agent", "participant", "created_at"], name="conversation_by_participant"),
            models.Index(fields=["handoff_since"], name="conversation_in_inbox", condition=IN_INBOX),
            models.Index(
                fields=["lease_expires"], name="conversation_leased", condition=models.Q(lease_expires__isnull=False)
            ),
        ]

    def __str__(self) -> str:
        return self.title or "New conversation"


class Event(models.Model):
    """One entry of a conversation's append-only log. `sessions_app.events` describes the types."""

    pk = models.CompositePrimaryKey("conversation_id", "seq")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveIntegerField()
    turn = models.PositiveIntegerField()
    data = models.JSONField()  # its `type` and that type's fields
    idempotency_key = models.CharField(max_length=200, null=True, blank=True)  # noqa: DJ001 (null is not indexed)
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["seq"]
        constraints = [
            models.UniqueConstraint(
                fields=["conversation", "idempotency_key"],
                name="one_message_per_key",
                condition=models.Q(idempotency_key__isnull=False),
            )
        ]


class Attachment(models.Model):
    """A file. It is in the database so that every process, and every backup, has it."""

    id = models.CharField(primary_key=True, max_length=32)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="attachments", db_index=False)
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="attachments")
    uploader = models.CharField(max_length=220)  # who alone may send it
    participant = models.CharField(max_length=220)  # whose it is: the uploader, or the end user of an API caller
    sent = models.BooleanField(default=False)
    name = models.CharField(max_length=200)
    media_type = models.CharField(max_length=100)
    size = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    truncated = models.BooleanField(default=False)  # the file goes on after `text`
    # Last, because SQLite reads through a row to reach a column.
    text = models.TextField(blank=True)  # of an image, its description
    data = models.BinaryField()

    class Meta:
        indexes = [
            models.Index(fields=["agent", "participant", "created_at"], name="attachment_by_participant"),
            models.Index(fields=["created_at"], name="attachment_unsent", condition=models.Q(sent=False)),
        ]
