import re
from datetime import timedelta

import pytest
from django.utils import timezone

from governance.models import Quota
from sessions_app.tasks import tend_quotas
from tests.support.ledger import spend

QUOTA = "/api/agents/support/quota"


@pytest.fixture
def told(root):
    """Runs the job twice, and gives the marks of which the owner has been told."""
    root.call("PUT", QUOTA, {"limit_tokens": 1000, "period_days": 1})

    def told():
        tend_quotas()
        tend_quotas()
        return [int(re.search(r"(\d+)%", text)[1]) for text in root.column("/api/notifications", "text")][::-1]

    return told


@pytest.fixture
def a_day_passes(monkeypatch):
    now = timezone.now
    return lambda: monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(days=1))


def test_the_owner_is_told_once_at_each_mark(told):
    for tokens, marks in [(799, []), (1, [80]), (199, [80]), (1, [80, 100]), (500, [80, 100])]:
        spend("support", tokens)
        assert told() == marks


def test_the_owner_is_told_again_after_a_reset_and_in_a_new_period(root, told, a_day_passes):
    spend("support", 1000)
    assert told() == [100]
    root.post(f"{QUOTA}/reset")
    assert told() == [100]
    spend("support", 800)
    assert told() == [100, 80]
    a_day_passes()
    spend("support", 800)
    assert told() == [100, 80, 80]


def test_saving_the_same_quota_or_removing_it_tells_nothing(root, told):
    spend("support", 900)
    assert told() == [80]
    root.call("PUT", QUOTA, root.get(QUOTA))
    assert told() == [80]
    root.call("DELETE", QUOTA)
    spend("support", 900)
    assert told() == [80]


def test_a_period_that_has_ended_is_closed(root, told, a_day_passes):
    spend("support", 700)
    ended = Quota.objects.get()
    a_day_passes()
    assert root.get(QUOTA)["used_tokens"] == 0  # before the job has run
    assert told() == []
    assert Quota.objects.values_list("period_start", "used_tokens").get() == (ended.period_end, 0)


@pytest.mark.parametrize("wrong", [-5, 0, 10**9])
def test_corrupted_counters_are_set_from_the_ledger(told, wrong):
    spend("support", 100, 23)
    spend("support", 5000, purpose="embedding")
    Quota.objects.update(used_tokens=wrong, reserved_tokens=wrong)
    assert told() == []
    assert Quota.objects.values_list("used_tokens", "reserved_tokens").get() == (123, 0)
