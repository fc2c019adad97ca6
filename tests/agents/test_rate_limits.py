import pytest
from django.db.models import F

from agents.errors import TooMany
from agents.models import RateWindow
from agents.process.rate_limits import Rate, clear_ended_windows, network_of, take, take_all

pytestmark = pytest.mark.django_db


def let_pass(seconds):
    RateWindow.objects.update(starts=F("starts") - seconds, ends=F("ends") - seconds)


def test_a_key_is_refused_past_its_limit_until_its_window_ends():
    for _ in range(2):
        for _ in range(3):
            take("a", limit=3, seconds=3600)
        let_pass(3000)
        with pytest.raises(TooMany, match="Try again in 10 minutes") as refused:
            take("a", limit=3, seconds=3600)
        assert 540 < refused.value.as_json()["error"]["retry_after"] <= 600
        take("b", limit=3, seconds=3600)
        let_pass(601)


def test_of_several_limits_the_longest_wait_is_told():
    rates = Rate("minute", 1, 60), Rate("day", 1, 86400, "Enough for today."), Rate("week", 9, 604800)
    take_all(*rates)
    with pytest.raises(TooMany, match=r"Enough for today\. Try again in 24 hours"):
        take_all(*rates)


def test_no_key_is_stored_and_ended_windows_are_cleared():
    take("192.0.2.7", limit=1, seconds=10)
    take("192.0.2.8", limit=1, seconds=1000)
    assert "192.0" not in str(list(RateWindow.objects.values()))
    let_pass(100)
    clear_ended_windows()
    assert RateWindow.objects.count() == 1


def test_an_ipv6_client_is_counted_by_its_network():
    assert network_of("2001:db8::1") == network_of("2001:DB8:0:0:ffff::2") != network_of("2001:db8:0:1::1")
    assert network_of("::ffff:192.0.2.7") == network_of("192.0.2.7") != network_of("::ffff:192.0.2.8")
