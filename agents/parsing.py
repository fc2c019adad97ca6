"""Turns what a caller sent into a typed object, or into a refusal that names the field."""

import re
from typing import Any, TypeVar

import msgspec

from agents.errors import Invalid

T = TypeVar("T")

MAX_NESTING = 32
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ERROR = re.compile(r"(?P<problem>.*?)(?: - at (?:`key` in )?`\$\.?(?P<path>.*)`)?", re.DOTALL)
_FIELD = re.compile(r"Object (?P<fault>contains unknown|missing required) field `(?P<name>.*)`", re.DOTALL)
_PLAIN_WORDS = [
    (r"Expected `str` of length >= 1", "Must not be empty"),
    (r"Expected `str` of length <= (\d+)", r"Must be at most \1 characters"),
    (r"Expected `(?:array|object)` of length <= (\d+)", r"Must have at most \1 entries"),
    (r"Expected `array` of length >= 1", "Must have at least one entry"),
    (r"Expected `(?:int|float)` >= (.*)", r"Must be at least \1"),
    (r"Expected `(?:int|float)` <= (.*)", r"Must be at most \1"),
    (r"Invalid enum value (.*)", r"\1 is not one of the choices"),
]


class Input(msgspec.Struct, forbid_unknown_fields=True):
    """Base of everything that callers send. A ValueError from `__post_init__` becomes that object's error."""


def parse_json(body: bytes | str) -> Any:
    try:
        return msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Invalid(f"The body is not valid JSON: {error}.", code="invalid_json") from None


def parse(data: Any, shape: type[T], *, strict: bool = True) -> T:
    """Without `strict`, text may stand for a number or a boolean, as it must in a query string."""
    check_storable(data)
    try:
        return msgspec.convert(data, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise _refusal(str(error)) from None


def check_storable(value: Any, path: str = "", depth: int = 0) -> None:
    """Refuses what PostgreSQL could not store, so that both databases accept the same input."""
    if isinstance(value, str):
        if UNSTORABLE.search(value):
            raise Invalid.field(path or "body", "Must not contain a NUL character or half of a surrogate pair.")
    elif depth > MAX_NESTING:
        raise Invalid.field(path.partition(".")[0], f"Must be nested at most {MAX_NESTING} levels deep.")
    elif isinstance(value, dict):
        for key, item in value.items():
            check_storable(key, path)
            check_storable(item, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(value, list):
        for item in value:
            check_storable(item, path, depth + 1)


def _refusal(error: str) -> Invalid:
    parts = _ERROR.fullmatch(error)
    assert parts
    problem, path = parts["problem"], (parts["path"] or "").replace("[...]", "")
    if named := _FIELD.fullmatch(problem):
        problem = "This field is required" if named["fault"] == "missing required" else "There is no such field"
        path = f"{path}.{named['name'][:100]}".lstrip(".")
    for pattern, plain in _PLAIN_WORDS:
        problem = re.sub(pattern, plain, problem)
    return Invalid.field(path or "body", f"{problem[:500].rstrip('.')}.")
