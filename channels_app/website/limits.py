"""How much the website's users may do. docs/website.md states these numbers."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.conf import settings

from agents.errors import TooMany
from agents.people.access import EndUser
from agents.process.rate_limits import Rate, take_all, too_many
from channels_app.website.settings import Website

DAY = 86_400
SOCKETS_AT_ONCE = 500
SOCKETS_A_MINUTE = 600
FRAMES_A_MINUTE = 600  # for each socket


class Pace(NamedTuple):
    """Visitors are counted by address, since anyone can be a new visitor. Others are counted one by one."""

    what: str
    per_address: int
    per_person: int
    seconds: int

    def of_address(self, network: str) -> Rate:
        return Rate(f"{self.what} {network}", scaled(self.per_address), self.seconds, f"Too many {self.what}.")

    def of(self, user: EndUser, network: str) -> Rate:
        if user.kind == "visitor":
            return self.of_address(network)
        key = f"{self.what} {user.agent_id} {user.participant}"
        return Rate(key, scaled(self.per_person), self.seconds, f"Too many {self.what}.")


MESSAGES = Pace("messages", 300, 60, 60)
CONVERSATIONS = Pace("new conversations", 300, 60, 600)
ERASURES = Pace("erasures", 60, 10, 600)
EXPORTS = Pace("exports", 60, 60, 600)


def scaled(limit: int) -> int:
    return math.ceil(limit * settings.CHAT_RATE_SCALE)


def admit_message(user: EndUser, network: str, website: Website, *, earlier: int) -> None:
    """One statement, in the admitting transaction, so a message that is refused counts for nothing."""
    if 0 < website.session_message_cap <= earlier:
        raise TooMany(
            f"This conversation has reached its limit of {_messages(website.session_message_cap)}. Start a new one.",
            code="conversation_limit",
        )
    rates = [MESSAGES.of(user, network)]
    if not earlier:
        rates.append(CONVERSATIONS.of(user, network))
    if user.kind == "visitor" and (limit := website.visitor_daily_limit):
        problem = f"You have reached the limit of {_messages(limit)} a day."
        rates += [Rate(f"day {user.agent_id} {who}", limit, DAY, problem, "daily_limit") for who in (user.id, network)]
    take_all(*rates)


class SocketCounts:
    """By address. They are kept in the process, so that opening a socket writes nothing, also in a flood."""

    def __init__(self) -> None:
        self._open: Counter[str] = Counter()
        self._opened: Counter[str] = Counter()  # in this minute
        self._minute_ends = 0.0

    @contextmanager
    def hold(self, network: str) -> Iterator[None]:
        if (now := time.monotonic()) > self._minute_ends:
            self._minute_ends, self._opened = now + 60, Counter()
        if self._opened[network] >= scaled(SOCKETS_A_MINUTE):
            raise too_many("Too many connections.", code="rate_limited", seconds=self._minute_ends - now)
        if self._open[network] >= scaled(SOCKETS_AT_ONCE):
            raise too_many("Too many chats are open from your network.", code="too_many_sockets", seconds=30)
        self._opened[network] += 1
        self._open[network] += 1
        try:
            yield
        finally:
            self._open[network] -= 1
            if not self._open[network]:
                del self._open[network]


socket_counts = SocketCounts()


def _messages(count: int) -> str:
    return f"{count:,} message{'s' * (count > 1)}"
