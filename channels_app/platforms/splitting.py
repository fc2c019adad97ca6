"""Cuts styled text into messages. Each is written on its own, so no markup is ever left open."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import accumulate

from msgspec.structs import replace

from channels_app.platforms.spans import Span

_BREAKS = ("\n\n", "\n", "。", ". ", " ")  # the best first
_JOINER = "\u200d"
_LONGEST_CLUSTER = 32


def split(
    spans: list[Span], write: Callable[[list[Span]], str], *, limit: int, size: Callable[[str], int]
) -> list[str]:
    """`write` gives a platform's markup, and `size` measures that in the unit of its limit."""
    text = "".join(span.text for span in spans)
    starts = [0, *accumulate(len(span.text) for span in spans)]

    def written(start: int, end: int) -> str:
        touched = range(bisect_right(starts, start) - 1, bisect_left(starts, end))
        return write([replace(spans[i], text=text[max(start, starts[i]) : min(end, starts[i + 1])]) for i in touched])

    def end_of_part(start: int) -> int:
        def too_long(end: int) -> bool:
            return size(written(start, end)) > limit

        end = min(len(text), start + limit)
        if end == len(text) and not too_long(end):
            return end
        while True:  # nearly always once, but markup can make a shorter text the larger one
            end = _break_before(text, start, start + max(1, bisect_left(range(start + 1, end + 1), True, key=too_long)))
            if end == start + 1 or not too_long(end):
                return end
            end -= 1

    parts, start = [], 0
    while start < len(text):
        end = end_of_part(start)
        if text[start:end].strip():
            parts.append(written(start, end))
        start = end
    return parts


def _break_before(text: str, start: int, end: int) -> int:
    for mark in _BREAKS:
        if (found := text.rfind(mark, (start + end) // 2, end)) >= 0:
            return found + len(mark)
    nearby = range(end, max(start, end - _LONGEST_CLUSTER), -1)
    return next((cut for cut in nearby if not _inside_a_character(text, start, cut)), end)


def _inside_a_character(text: str, start: int, cut: int) -> bool:
    """Accents, skin tones, joined emoji and flags are several code points each."""
    after = text[cut : cut + 1] or " "
    if _JOINER in (text[cut - 1], after) or unicodedata.category(after)[0] == "M" or "🏻" <= after <= "🏿":
        return True
    flag_start = cut
    while flag_start > start and "🇦" <= text[flag_start - 1] <= "🇿":
        flag_start -= 1
    return (cut - flag_start) % 2 == 1
