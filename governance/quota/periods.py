"""The spans of time over which tokens are counted."""

from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from django.utils import dateformat, timezone


class Period(NamedTuple):
    start: datetime
    end: datetime  # the first moment that is not in it


def period_at(moment: datetime, starts_at: datetime, days: int) -> Period:
    """Periods run on from `starts_at` in both directions, so a start in the future leaves no gap without a limit."""
    length, origin = timedelta(days=days), starts_at.astimezone(UTC)
    start = origin + (moment - origin) // length * length
    return Period(start, start + length)


def day_at(moment: datetime) -> Period:
    """The calendar day in the deployment's time zone, which is not always 24 hours long."""
    zone = timezone.get_default_timezone()
    today = moment.astimezone(zone).date()
    start, end = (datetime.combine(day, time(), zone).astimezone(UTC) for day in (today, today + timedelta(days=1)))
    return Period(start, end)


def in_words(moment: datetime) -> str:
    return dateformat.format(timezone.localtime(moment), "j F Y, H:i T")
