"""Two texts side by side, with the lines and words that differ marked."""

import re
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

_CONTEXT_LINES = 3
_MAX_WORD_PAIRS = 250_000  # matching is quadratic, so past this a changed stretch is marked whole
_WORD = re.compile(r"[A-Za-z0-9À-ӿ]+|\s+|.", re.DOTALL)

Line = list[tuple[str, bool]]  # stretches of text, and whether each is marked


class Row(NamedTuple):
    left: Line | None
    right: Line | None
    changed: bool = False


def side_by_side(before: str, after: str) -> list[list[Row]]:
    """Groups of rows: each holds changed lines and a few around them."""
    left, right = (text.split("\n") if text else [] for text in (before, after))
    groups = []
    for group in SequenceMatcher(None, left, right).get_grouped_opcodes(_CONTEXT_LINES):
        pairs = [pair for _, a, b, c, d in group for pair in zip_longest(left[a:b], right[c:d])]
        groups.append([_row(old, new) for old, new in pairs])
    return groups


def _row(old: str | None, new: str | None) -> Row:
    if old is None or new is None or old == new:
        left, right = (None if text is None else [(text, False)] for text in (old, new))
        return Row(left, right, changed=old != new)
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    stretches = _match_words(old_words, new_words)
    return Row(
        [("".join(words), marked) for words, _, marked in stretches if words],
        [("".join(words), marked) for _, words, marked in stretches if words],
        changed=True,
    )


def _match_words(old: list[str], new: list[str]) -> list[tuple[list[str], list[str], bool]]:
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    left, right = old[start : len(old) - end], new[start : len(new) - end]
    middle = [(left, right, True)]
    if len(left) * len(right) <= _MAX_WORD_PAIRS:
        steps = SequenceMatcher(None, left, right).get_opcodes()
        middle = [(left[a:b], right[c:d], step != "equal") for step, a, b, c, d in steps]
    head, tail = old[:start], old[len(old) - end :]
    return [(head, head, False), *middle, (tail, tail, False)]


def _shared_start(old: list[str], new: list[str]) -> int:
    return next((index for index, (a, b) in enumerate(zip_longest(old, new)) if a != b), len(old))
