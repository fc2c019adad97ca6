"""Limits on guessing. They count what was typed, so they say nothing about which accounts exist."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.http import HttpRequest

from agents.process.rate_limits import Rate, give_back, network_of, take_all

WINDOW_SECONDS = 300


def network(request: HttpRequest) -> str:
    return network_of(request.META.get("REMOTE_ADDR", ""))


@contextmanager
def guessing(*rates: Rate) -> Iterator[None]:
    """Counts a guess before it is checked, or many could be made at once. One that raises nothing is given back."""
    with transaction.atomic():  # a refused guess counts for nothing, so it cannot use up the other limits
        take_all(*rates)
    yield
    give_back(*rates)


def password_rates(request: HttpRequest, account: str, *, known_browser: str = "") -> list[Rate]:
    """A browser that has signed in to the account before has a count of its own, which no stranger can use up."""
    if known_browser:
        return [Rate(f"password {account} in {known_browser}", 10, WINDOW_SECONDS)]
    return [
        Rate(f"password {account} from {network(request)}", 10, WINDOW_SECONDS),
        Rate(f"password {account}", 30, WINDOW_SECONDS),
        Rate(f"passwords from {network(request)}", 100, WINDOW_SECONDS),
    ]
