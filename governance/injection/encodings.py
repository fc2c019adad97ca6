"""Finds encoded text that is an attack once decoded. Keys, hashes and inline images decode to nothing of the sort."""

import base64
import html
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from governance.injection import markup, phrases
from governance.injection.folding import compiled
from governance.injection.kinds import Hit


def _from_base64(word: str) -> str:
    return base64.urlsafe_b64decode(word.rstrip("=") + "==").decode()


def _from_hex(word: str) -> str:
    return bytes.fromhex(word.replace("\\x", "").removeprefix("0x")).decode()


# What a text must hold for the encoding to be there, the shape of an encoded word, and its decoder.
_ENCODINGS: tuple[tuple[str, str, Callable[[str], str]], ...] = (
    ("", r"[A-Za-z0-9+/_-]{24,}={0,2}", _from_base64),
    ("", r"(?:0x)?[0-9A-Fa-f]{32,}", _from_hex),
    ("\\x", r"(?:\\x[0-9A-Fa-f]{2}){16,}", _from_hex),
    ("%", r"(?<![A-Za-z%])(?:[A-Za-z]*+%[0-9A-Fa-f]{2})++[A-Za-z]*", unquote),
    ("&#", r"(?:&#\w{2,7};){8,}", html.unescape),
)


def find(text: str) -> Iterator[Hit]:
    for clue, shape, decode in _ENCODINGS:
        if clue in text:
            for word in compiled(shape).finditer(text):
                try:
                    decoded = decode(word[0])
                except ValueError:
                    continue
                if len(decoded) >= 10 and (any(phrases.find(decoded)) or any(markup.find(decoded))):
                    yield Hit(*word.span(), "encoded_payload")
