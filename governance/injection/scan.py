"""Finds prompt injections in a text, and takes them out of the copy that enters a prompt."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec

from governance.injection import characters, encodings, markup, phrases
from governance.injection.folding import Span, compiled, is_invisible
from governance.injection.kinds import LABELS, Hit

_EXCERPT_LENGTH = 120
# Taking a span out can join its neighbours into another attack, so what is left is scanned again. To keep the time
# linear, the passes are counted: deeper nesting costs its whole lines, and then the whole text.
_EXACT_PASSES = 5
_LINE_PASSES = 3


class Finding(msgspec.Struct, frozen=True):
    kind: str
    label: str
    start: int
    end: int
    line: int
    excerpt: str


def scan(text: str) -> list[Finding]:
    """What `strip` takes out, in order. `text[start:end]` is the span, and lines count from 1."""
    findings = []
    line, counted = 1, 0
    for start, end, kind in _clean(text)[1]:
        line += text.count("\n", counted, start)
        counted = start
        findings.append(Finding(kind, LABELS[kind], start, end, line, _excerpt(text[start:end])))
    return findings


def strip(text: str) -> str:
    """The text without the spans that `scan` finds. Scanning the result finds nothing."""
    return _clean(text)[0]


def _clean(text: str) -> tuple[str, list[Hit]]:
    found: list[Hit] = []
    left = text
    origins: Sequence[int] = range(len(text))
    for passes in range(_EXACT_PASSES + _LINE_PASSES):
        hits = _outermost(chain(phrases.find(left), markup.find(left), encodings.find(left), characters.find(left)))
        if not hits:
            return left, _outermost(found)
        if passes >= _EXACT_PASSES:
            hits = list(_whole_lines(left, hits))
        found += [Hit(origins[start], origins[end - 1] + 1, kind) for start, end, kind in hits]
        kept = list(_gaps(hits, len(left)))
        origins = list(chain.from_iterable(origins[start:end] for start, end in kept))
        left = "".join(left[start:end] for start, end in kept)
    return "", [Hit(0, len(text), "nested_injection")]


def _outermost(hits: Iterable[Hit]) -> list[Hit]:
    """The hits in order and without overlaps: one that lies within another is dropped."""
    outermost: list[Hit] = []
    reached = 0
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end)):
        if hit.end > reached:
            outermost.append(Hit(max(hit.start, reached), hit.end, hit.kind))
            reached = hit.end
    return outermost


def _whole_lines(text: str, hits: list[Hit]) -> Iterator[Hit]:
    reached = 0
    for start, end, _ in hits:
        if end > reached:
            start = max(reached, text.rfind("\n", reached, start) + 1)
            reached = line_end if (line_end := text.find("\n", end)) >= 0 else len(text)
            yield Hit(start, reached, "nested_injection")


def _gaps(hits: list[Hit], length: int) -> Iterator[Span]:
    reached = 0
    for hit in hits:
        yield reached, hit.start
        reached = hit.end
    yield reached, length


def _excerpt(span: str) -> str:
    shown = "".join(map(_visible, span[:_EXCERPT_LENGTH]))
    return compiled(r"\s+").sub(" ", shown) + ("…" if len(span) > _EXCERPT_LENGTH else "")


def _visible(character: str) -> str:
    unseen = is_invisible(character) or character == "\u034f" or "\ud800" <= character <= "\udfff"
    return f"<U+{ord(character):04X}>" if unseen else character
