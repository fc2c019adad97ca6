import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from governance.quota.periods import day_at, period_at

# Clocks that change by an hour, by half an hour, at midnight, and by a whole day.
ZONES = ["UTC", "Europe/Oslo", "Australia/Lord_Howe", "America/Havana", "America/Sao_Paulo", "Pacific/Apia"]
TICK = timedelta(microseconds=1)


def any_moment(dice):
    moment = datetime(2000, 1, 1, tzinfo=UTC) + dice.randrange(200 * 365 * 86400 * 10**6) * TICK
    return moment.astimezone(ZoneInfo(dice.choice(ZONES)))


def test_periods_of_one_length_cover_all_time_with_no_gap_or_overlap():
    dice = random.Random(3)
    for _ in range(3000):
        start, moment, days = any_moment(dice), any_moment(dice), dice.choice([1, 7, 30, dice.randint(1, 3660)])
        period = period_at(moment, start, days)
        assert period.start <= moment < period.end
        assert period.end.timestamp() - period.start.timestamp() == pytest.approx(days * 86400, abs=0.001)
        assert period_at(period.start, start, days) == period_at(period.end - TICK, start, days) == period
        assert period_at(period.end, start, days).start == period.end
        assert period_at(period.start - TICK, start, days).end == period.start
        assert period_at(start, start, days).start == start.astimezone(UTC)


@pytest.mark.parametrize("zone", ZONES)
def test_days_follow_the_calendar_through_clock_changes(settings, zone):
    settings.TIME_ZONE, local, dice = zone, ZoneInfo(zone), random.Random(4)
    day, lengths = day_at(datetime(2011, 1, 1, tzinfo=UTC)), set()
    for _ in range(800):
        inside = [day.start, day.start + (day.end - day.start) * dice.random(), day.end - TICK]
        assert {day_at(moment) for moment in inside} == {day}
        assert len({moment.astimezone(local).date() for moment in inside}) == 1
        following = day_at(day.end)
        assert following.start == day.end < following.end
        lengths.add(day.end - day.start)
        day = following
    assert (len(lengths) == 1) == (zone == "UTC")
