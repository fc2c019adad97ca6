from django.db import models


class RateWindow(models.Model):
    """How often something has happened in its current window. See agents.process.rate_limits."""

    digest = models.CharField(primary_key=True, max_length=32)
    used = models.PositiveBigIntegerField()
    # By the database's clock.
    starts = models.FloatField()
    ends = models.FloatField()
