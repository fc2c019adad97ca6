import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import channels_app.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("agents", "0001_initial"),
        ("sessions_app", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="WebsiteKeys",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="website_keys",
                        serialize=False,
                        to="agents.agent",
                    ),
                ),
                ("publishable_key", models.CharField(default=channels_app.models.new_publishable_key, max_length=40)),
                ("encrypted_signing_secret", models.TextField(blank=True)),
                ("signing_secret_made_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Automation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("enabled", models.BooleanField(default=True)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("webhook_key", models.CharField(max_length=64, unique=True)),
                ("encrypted_secret", models.TextField()),
                ("secret_made_at", models.DateTimeField()),
                ("pinged_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="automations", to="agents.agent"
                    ),
                ),
            ],
            options={
                "ordering": ["name", "id"],
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("lane", models.CharField(max_length=400)),
                ("due", models.FloatField(blank=True, default=0, null=True)),
                ("held", models.BooleanField(default=False)),
                ("epoch", models.PositiveIntegerField(default=0)),
                ("crashes", models.PositiveIntegerField(default=0)),
                ("name", models.CharField(max_length=100, unique=True)),
                ("platform", models.CharField(max_length=40)),
                ("encrypted_credentials", models.TextField()),
                ("base_url", models.URLField(blank=True, max_length=2000)),
                ("settings", models.JSONField(default=dict)),
                ("enabled", models.BooleanField(default=True)),
                ("webhook_key", models.CharField(max_length=64, unique=True)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("identity", models.JSONField(default=dict)),
                ("cursor", models.CharField(blank=True, max_length=200)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("last_error", models.TextField(blank=True)),
                ("last_error_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
                "indexes": [
                    models.Index(
                        condition=models.Q(("due__isnull", False)), fields=["lane", "id"], name="connection_open"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="AutomationRevision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("name", models.CharField(max_length=100)),
                ("channel", models.CharField(max_length=40)),
                ("instructions", models.TextField()),
                ("filters", models.JSONField()),
                ("author", models.CharField(max_length=254)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents.agent"),
                ),
                (
                    "automation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="channels_app.automation",
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="channels_app.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("lane", models.CharField(max_length=400)),
                ("due", models.FloatField(blank=True, default=0, null=True)),
                ("held", models.BooleanField(default=False)),
                ("epoch", models.PositiveIntegerField(default=0)),
                ("crashes", models.PositiveIntegerField(default=0)),
                ("turn", models.PositiveIntegerField(default=0)),
                ("place", models.JSONField()),
                ("text", models.TextField(blank=True)),
                ("key", models.CharField(max_length=32)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                        ],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("parts_sent", models.PositiveIntegerField(default=0)),
                ("sending", models.CharField(blank=True, max_length=10)),
                ("draft_id", models.CharField(blank=True, max_length=200)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="agents.agent"
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="channels_app.connection",
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="sessions_app.conversation",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "ordering": ["-id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="AutomationRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "trigger",
                    models.CharField(
                        choices=[("webhook", "Webhook"), ("rerun", "Re-run"), ("preview", "Preview")], max_length=10
                    ),
                ),
                ("rerun_of", models.PositiveBigIntegerField(blank=True, null=True)),
                ("delivery_id", models.CharField(blank=True, max_length=200)),
                ("event", models.CharField(blank=True, max_length=100)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("generating", "Generating"),
                            ("posting", "Posting"),
                            ("posted", "Posted"),
                            ("previewed", "Previewed"),
                            ("filtered", "Filtered"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                        ],
                        db_index=True,
                        max_length=20,
                    ),
                ),
                ("mismatch", models.TextField(blank=True)),
                ("code", models.CharField(blank=True, max_length=60)),
                ("error", models.TextField(blank=True)),
                ("conversation_id", models.CharField(blank=True, db_index=True, max_length=32)),
                ("payload_cut", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("body", models.TextField(blank=True)),
                ("payload", models.TextField()),
                (
                    "automation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="channels_app.automation"
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="channels_app.automationrevision",
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "post",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="channels_app.delivery",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Inbound",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("lane", models.CharField(max_length=400)),
                ("due", models.FloatField(blank=True, default=0, null=True)),
                ("held", models.BooleanField(default=False)),
                ("epoch", models.PositiveIntegerField(default=0)),
                ("crashes", models.PositiveIntegerField(default=0)),
                ("key", models.CharField(max_length=400)),
                ("message", models.JSONField(null=True)),
                ("outcome", models.CharField(blank=True, max_length=40)),
                ("error", models.TextField(blank=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(db_index=True)),
                (
                    "connection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="inbound",
                        to="channels_app.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LinkCode",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField()),
                (
                    "member",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents.member"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RefusedOrigin",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("origin", models.CharField(max_length=300)),
                ("refused_at", models.DateTimeField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refused_origins",
                        to="agents.agent",
                    ),
                ),
            ],
            options={
                "ordering": ["-refused_at"],
            },
        ),
        migrations.CreateModel(
            name="RoutingRule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("chat", models.CharField(blank=True, max_length=200)),
                ("enabled", models.BooleanField(default=True)),
                ("senders", models.CharField(max_length=20)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="routing_rules", to="agents.agent"
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rules",
                        to="channels_app.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Sender",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("external_id", models.CharField(max_length=200)),
                ("name", models.CharField(blank=True, max_length=200)),
                ("standing", models.CharField(max_length=20)),
                ("verified_email", models.EmailField(blank=True, max_length=254)),
                ("checked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "connection",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="senders",
                        to="channels_app.connection",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("linked", "Linked"),
                            ("blocked", "Blocked"),
                        ],
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="approvals",
                        to="agents.agent",
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="agents.member",
                    ),
                ),
                (
                    "sender",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="approvals", to="channels_app.sender"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="thread",
                        serialize=False,
                        to="sessions_app.conversation",
                    ),
                ),
                ("lane", models.CharField(max_length=400)),
                ("place", models.JSONField()),
                ("current", models.BooleanField(default=True)),
                ("callers", models.JSONField(default=list)),
                ("last_message", models.CharField(blank=True, max_length=200)),
                ("bot_streak", models.PositiveIntegerField(default=0)),
                ("participants", models.JSONField(blank=True, null=True)),
                ("participants_at", models.DateTimeField(blank=True, null=True)),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="threads",
                        to="channels_app.connection",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="automationrevision",
            constraint=models.UniqueConstraint(fields=("automation", "number"), name="one_revision_per_number"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(condition=models.Q(("due__isnull", False)), fields=["lane", "id"], name="delivery_open"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("state", "failed"), ("state", "unknown"), _connector="OR"),
                fields=["state", "agent"],
                name="delivery_undelivered",
            ),
        ),
        migrations.AddConstraint(
            model_name="automationrun",
            constraint=models.UniqueConstraint(
                condition=models.Q(("delivery_id", ""), _negated=True),
                fields=("automation", "delivery_id"),
                name="one_run_per_delivery",
            ),
        ),
        migrations.AddIndex(
            model_name="inbound",
            index=models.Index(condition=models.Q(("due__isnull", False)), fields=["lane", "id"], name="inbound_open"),
        ),
        migrations.AddConstraint(
            model_name="inbound",
            constraint=models.UniqueConstraint(fields=("connection", "key"), name="one_inbound_per_message"),
        ),
        migrations.AddConstraint(
            model_name="refusedorigin",
            constraint=models.UniqueConstraint(fields=("agent", "origin"), name="one_refusal_per_origin"),
        ),
        migrations.AddConstraint(
            model_name="routingrule",
            constraint=models.UniqueConstraint(
                condition=models.Q(("enabled", True)), fields=("connection", "chat"), name="one_enabled_rule_per_chat"
            ),
        ),
        migrations.AddConstraint(
            model_name="sender",
            constraint=models.UniqueConstraint(fields=("connection", "external_id"), name="one_sender_per_id"),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.UniqueConstraint(fields=("agent", "sender"), name="one_approval_per_sender"),
        ),
        migrations.AddConstraint(
            model_name="thread",
            constraint=models.UniqueConstraint(
                condition=models.Q(("current", True)), fields=("lane",), name="one_current_thread"
            ),
        ),
    ]
