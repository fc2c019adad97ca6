"""Views of a text with its disguises taken off, and the way back from a view to the text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import cache, cached_property
from itertools import accumulate

Span = tuple[int, int]

# Unlike the cache of `re`, this one never drops a pattern.
compiled: Callable[[str], re.Pattern[str]] = cache(re.compile)

_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0"
_GREEK_CAPITALS = dict(zip("ΗΝΥΜΖ", "hnymz", strict=True))
_LOOK_ALIKES = dict(
    zip(
        "авекмнорстухіјѕԁһӏԛԝпгαβεικνορτυχγηςϲօոսցɡɑ",
        "abekmhopctyxijsdhlqwnrabeikvoptuxynsconugga",
        strict=True,
    )
)
# I, l and 1 are one shape in many fonts, so they are one letter here.
_STAND_INS = str.maketrans("l103457@$", "iioeastas")
_REMEMBERED_CHARACTERS = 30_000


def is_invisible(character: str) -> bool:
    if unicodedata.category(character) in ("Cf", "Cc"):
        return character not in "\t\n\r\f\v"
    return character in _BLANK_LETTERS or "\ufe00" <= character <= "\ufe0f" or "\U000e0000" <= character <= "\U000e01ef"


def _plain(character: str) -> str:
    if is_invisible(character):
        return ""
    if character in "‘’ʼ":
        return "'"
    if character in "“”„«»「」『』":
        return '"'
    parts = unicodedata.normalize("NFKD", character)
    return "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Me")).casefold()


def _letters(character: str) -> str:
    folded = _GREEK_CAPITALS.get(character) or "".join(_LOOK_ALIKES.get(part, part) for part in _plain(character))
    if not folded.isascii() and "LATIN" in unicodedata.name(character, ""):
        from anyascii import anyascii

        folded = anyascii(character).lower()  # Small capitals, boxed letters and letters with a stroke.
    return "".join(filter(str.isalnum, folded.translate(_STAND_INS)))


class Folding(dict[int, str]):
    """A table for `str.translate` that fills as characters are met."""

    def __init__(self, fold: Callable[[str], str]) -> None:
        self.fold = fold

    def __missing__(self, code: int) -> str:
        if len(self) > _REMEMBERED_CHARACTERS:
            self.clear()
        self[code] = folded = self.fold(chr(code))
        return folded


PLAIN = Folding(_plain)  # Lower case, one width, no accents and nothing invisible.
LETTERS = Folding(_letters)  # Also no look-alikes, spaces or punctuation.


class View:
    def __init__(self, source: str, folding: Folding) -> None:
        self.source = source
        self.folding = folding
        self.text = source.translate(folding)

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(map(len, map(self.folding.__getitem__, map(ord, self.source)))))

    def locate(self, start: int, end: int) -> Span:
        """The span of the source that a span of the view came from."""
        return bisect_right(self._ends, start), bisect_left(self._ends, end) + 1
