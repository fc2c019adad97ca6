import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("agents", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("version", models.PositiveIntegerField()),
                ("channel", models.CharField(max_length=20)),
                ("end_user_id", models.CharField(blank=True, max_length=200)),
                ("participant", models.CharField(blank=True, max_length=220)),
                ("variables", models.JSONField(default=dict)),
                ("overrides", models.JSONField(blank=True, null=True)),
                ("title", models.CharField(blank=True, max_length=100)),
                ("status", models.CharField(blank=True, max_length=20)),
                ("thumbs_down", models.BooleanField(db_default=False)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                (
                    "handoff",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("waiting", "Waiting for a person"),
                            ("taken", "With a person"),
                            ("missed", "Nobody came"),
                            ("contact_left", "Left an email address"),
                        ],
                        db_default="",
                        max_length=20,
                    ),
                ),
                ("handoff_since", models.DateTimeField(blank=True, null=True)),
                ("last_seq", models.PositiveIntegerField(default=0)),
                ("answered_turn", models.PositiveIntegerField(default=0)),
                ("compacted_turn", models.PositiveIntegerField(default=0)),
                ("message_count", models.PositiveIntegerField(db_default=0)),
                ("unanswered", models.PositiveIntegerField(default=0)),
                ("cancel_requested", models.BooleanField(default=False)),
                ("lease_epoch", models.PositiveIntegerField(default=0)),
                ("lease_expires", models.FloatField(blank=True, null=True)),
                ("crashes", models.PositiveIntegerField(default=0)),
                ("reserved_tokens", models.PositiveBigIntegerField(db_default=0)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conversations",
                        to="agents.agent",
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="conversations",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("uploader", models.CharField(max_length=220)),
                ("participant", models.CharField(max_length=220)),
                ("sent", models.BooleanField(default=False)),
                ("name", models.CharField(max_length=200)),
                ("media_type", models.CharField(max_length=100)),
                ("size", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("truncated", models.BooleanField(default=False)),
                ("text", models.TextField(blank=True)),
                ("data", models.BinaryField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="agents.agent",
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="attachments",
                        to="sessions_app.conversation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "conversation_id", "seq", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.PositiveIntegerField()),
                ("turn", models.PositiveIntegerField()),
                ("data", models.JSONField()),
                ("idempotency_key", models.CharField(blank=True, max_length=200, null=True)),
                ("created_at", models.DateTimeField()),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="sessions_app.conversation",
                    ),
                ),
            ],
            options={
                "ordering": ["seq"],
            },
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["agent", "created_at"], name="conversation_by_agent"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["agent", "participant", "created_at"], name="conversation_by_participant"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("handoff_since__isnull", False)),
                fields=["handoff_since"],
                name="conversation_in_inbox",
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("lease_expires__isnull", False)),
                fields=["lease_expires"],
                name="conversation_leased",
            ),
        ),
        migrations.AddIndex(
            model_name="attachment",
            index=models.Index(fields=["agent", "participant", "created_at"], name="attachment_by_participant"),
        ),
        migrations.AddIndex(
            model_name="attachment",
            index=models.Index(condition=models.Q(("sent", False)), fields=["created_at"], name="attachment_unsent"),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("conversation", "idempotency_key"),
                name="one_message_per_key",
            ),
        ),
    ]
