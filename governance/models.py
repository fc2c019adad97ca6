from django.db import models

from agents.models import Agent


class Quota(models.Model):
    """The ledger is the truth. The counters here save each turn from adding it up."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="quota")
    # Null once removed. The row stays, because running turns still hold reservations on it.
    limit_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    user_daily_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    period_days = models.PositiveIntegerField()
    starts_at = models.DateTimeField()

    period_start = models.DateTimeField()
    period_end = models.DateTimeField()
    used_tokens = models.BigIntegerField(default=0)
    reserved_tokens = models.BigIntegerField(default=0)
    notified_percent = models.PositiveSmallIntegerField(default=0)  # the highest that the owner was told this period


class DeclinedExchange(models.Model):
    """Recognizes a declined message when a caller who keeps the history sends it again as part of that."""

    pk = models.CompositePrimaryKey("agent_id", "digest")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=64)  # of the message and the words that declined it


class TransparencySettings(models.Model):
    """The deployment's one row. There is none until an administrator changes something."""

    default_level = models.CharField(max_length=10)
    organization = models.CharField(max_length=200, blank=True)
    contact = models.CharField(max_length=300, blank=True)
