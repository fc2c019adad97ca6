"""Hand-written SQL for the turn path, where the ORM would cost more than the rest of the turn.

Statements run on Django's connection, inside its transactions, and are the same on SQLite and PostgreSQL but for
the fragments here.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from django.conf import settings
from django.db import connection

Row = tuple[Any, ...]

# Seconds since 1970 by the database's clock, the only one that all processes share.
CLOCK = "extract(epoch FROM clock_timestamp())" if settings.CLUSTER else "((julianday('now') - 2440587.5) * 86400.0)"
JOIN_TEXT = "string_agg" if settings.CLUSTER else "group_concat"

_ESCAPES = re.compile(r"\\(?:\\|u0000)")


def json(value: Any) -> str:
    """PostgreSQL cannot store NUL in JSON, and a model or a tool may write one."""
    encoded = msgspec.json.encode(value).decode()
    if "\\u0000" not in encoded:
        return encoded
    return _ESCAPES.sub(lambda escape: "\ufffd" if escape[0] == "\\u0000" else escape[0], encoded)


def lock(table: str, *, skip_locked: bool = False) -> str:
    """Ends a SELECT whose rows will be changed. SQLite's immediate transactions already exclude other writers."""
    return f" FOR NO KEY UPDATE OF {table}{' SKIP LOCKED' * skip_locked}" if settings.CLUSTER else ""


def timestamp(moment: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)


def placeholders(values: Sequence[object]) -> str:
    return ", ".join(["%s"] * len(values))


def rows(statement: str, *parameters: Any) -> list[Row]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


def one(statement: str, *parameters: Any) -> Row | None:
    return next(iter(rows(statement, *parameters)), None)


def insert(table: str, columns: str, values: Sequence[Row], *, unless_there: bool = False) -> None:
    tuples = ", ".join([f"({placeholders(values[0])})"] * len(values))
    ending = " ON CONFLICT DO NOTHING" if unless_there else ""
    rows(f"INSERT INTO {table} ({columns}) VALUES {tuples}{ending}", *(value for row in values for value in row))
