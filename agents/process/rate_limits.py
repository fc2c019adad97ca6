"""Rate limits that all processes share. A window opens at a key's first use, and lasts a fixed time."""

import hashlib
import ipaddress
import math
from functools import cache
from typing import NamedTuple

from django.conf import settings

from agents.errors import TooMany
from agents.process import sql

_STILL_OPEN = "w.ends > excluded.starts"
_COUNT = (
    f"ON CONFLICT (digest) DO UPDATE SET used = CASE WHEN {_STILL_OPEN} THEN w.used + 1 ELSE 1 END,"
    f" starts = CASE WHEN {_STILL_OPEN} THEN w.starts ELSE excluded.starts END,"
    f" ends = CASE WHEN {_STILL_OPEN} THEN w.ends ELSE excluded.ends END"
    f" RETURNING digest, used, ends - {sql.CLOCK}"
)


class Rate(NamedTuple):
    key: str
    limit: int
    seconds: float
    problem: str = "Too many attempts."
    code: str = "rate_limited"


def take(key: str, *, limit: int, seconds: float) -> None:
    """Counts one use, and raises TooMany past the limit. A transaction that is rolled back gives the use back."""
    take_all(Rate(key, limit, seconds))


def within(key: str, *, limit: int, seconds: float) -> bool:
    """Counts one use, and says whether it was within the limit."""
    try:
        take(key, limit=limit, seconds=seconds)
    except TooMany:
        return False
    return True


def take_all(*rates: Rate) -> None:
    """Counts one use of each, in one statement. The refusal is that of the longest wait."""
    # In order, so that two transactions never wait for each other's rows.
    by_digest = dict(sorted((_digest(rate.key), rate) for rate in rates))
    windows = ", ".join([f"(%s, 1, {sql.CLOCK}, {sql.CLOCK} + %s)"] * len(by_digest))
    counted = sql.rows(
        f"INSERT INTO agents_ratewindow AS w (digest, used, starts, ends) VALUES {windows} {_COUNT}",
        *(value for digest, rate in by_digest.items() for value in (digest, rate.seconds)),
    )
    if passed := [(left, by_digest[digest]) for digest, used, left in counted if used > by_digest[digest].limit]:
        left, rate = max(passed)
        raise too_many(rate.problem, code=rate.code, seconds=left)


def give_back(*rates: Rate) -> None:
    """Undoes one use of each."""
    for digest in sorted(_digest(rate.key) for rate in rates):
        sql.rows("UPDATE agents_ratewindow SET used = used - 1 WHERE digest = %s AND used > 0", digest)


def too_many(problem: str, *, code: str, seconds: float) -> TooMany:
    wait = max(1, math.ceil(seconds))
    size, unit = (3600, "hour") if wait > 5400 else (60, "minute") if wait > 90 else (1, "second")
    count = math.ceil(wait / size)
    return TooMany(f"{problem} Try again in {count} {unit}{'s' * (count > 1)}.", code=code, retry_after=wait)


def network_of(address: str) -> str:
    """What to count a client by. With IPv6, one subscriber holds a whole /64."""
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


def clear_ended_windows() -> None:
    # One that has only just ended may be about to open again, in a transaction that this would have to wait for.
    sql.rows(f"DELETE FROM agents_ratewindow WHERE ends < {sql.CLOCK} - 60")


def _digest(key: str) -> str:
    """Keyed, because there are few enough addresses to try them all."""
    return hashlib.blake2b(key.encode(errors="replace"), key=_secret(), digest_size=16).hexdigest()


@cache
def _secret() -> bytes:
    return hashlib.sha256(f"rate limits {settings.SECRET_KEY}".encode()).digest()
