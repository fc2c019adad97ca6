"""Slack's mrkdwn, in and out."""

import html
import re
from itertools import groupby
from operator import attrgetter

from channels_app.platforms.spans import Span, spans_of
from channels_app.platforms.splitting import split

PART_BYTES = 3000  # a section holds 3,000 characters. Counting bytes is safe however Slack counts those

_GAP = "\u200b"  # has no width. Mrkdwn has no escape for its own marks
_MARKS = (("bold", "*"), ("italic", "_"), ("struck", "~"))
_CONTROL = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)
_EMPHASIS = re.compile(r"(?<![^\s(_])([*~])(?=[^\s*~])([^*~\n]*[^\s*~])\1(?![^\s.,;:!?)_])")


def to_parts(markdown: str) -> list[str]:
    return split(spans_of(markdown), _write, limit=PART_BYTES, size=lambda part: len(part.encode()))


def _write(spans: list[Span]) -> str:
    written = []
    for (block, quoted), group in groupby(spans, attrgetter("block", "quoted")):
        if block:
            code = _escape("".join(span.text for span in group)).strip("\n")
            written.append(f"```\n{_without_fences(code)}\n```" if code.strip() else "")
        else:
            text = _without_fences(_emphasized(list(group), _MARKS)).strip("\n")
            text = "\n".join(f"> {line}" for line in text.split("\n")) if quoted and text else text
            written.append(text)
    return "\n".join(filter(None, written))


def _emphasized(spans: list[Span], marks: tuple[tuple[str, str], ...]) -> str:
    if not marks:
        return "".join(_linked(list(group), link) for link, group in groupby(spans, attrgetter("link")))
    (style, mark), written = marks[0], ""
    for styled, group in groupby(spans, attrgetter(style)):
        text = _emphasized(list(group), marks[1:])
        text = _wrap(text, mark, mark) if styled else text
        # Slack sees a mark only at the edge of a word.
        edge = written[-1:] + text[:1]
        written += _GAP + text if len(edge) == 2 and mark in edge and edge.strip(mark).isalnum() else text
    return written


def _linked(spans: list[Span], link: str) -> str:
    if not link:
        return "".join(
            _wrap(_escape(s.text), "`", "`") if s.code and "`" not in s.text else _escape(s.text) for s in spans
        )
    label, address = _escape("".join(span.text for span in spans)), _escape(link.replace("|", "%7C"))
    return f"<{address}>" if label == address else _wrap(label, f"<{address}|", ">")


def _wrap(text: str, before: str, after: str) -> str:
    """A mark holds for one line, and must touch its words."""
    return re.sub(r"\S(?:[^\n]*\S)?", lambda words: f"{before}{words[0]}{after}", text)


def _escape(text: str) -> str:
    """Every mention starts with `<`, so after this the only control sequences are the links that we write."""
    return html.escape(text, quote=False)


def _without_fences(text: str) -> str:
    return re.sub(r"``(?=`)", f"``{_GAP}", text)


def to_markdown(mrkdwn: str) -> str:
    """A person stays `@U…` here, since asking for their name would hold up the acknowledgement."""
    pieces = _CODE.split(mrkdwn.replace("\0", ""))
    for position, piece in enumerate(pieces):
        in_code = position % 2
        piece = piece if in_code else _EMPHASIS.sub(r"\1\1\2\1\1", piece)
        pieces[position] = _CONTROL.sub(_as_typed if in_code else _readable, piece)
    return "".join(pieces).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _readable(control: re.Match[str]) -> str:
    target, label = control.groups()
    if target[0] in "@#!" or not label or label in (target, target.partition(":")[2].lstrip("/")):
        return _as_typed(control)
    return f"[{label}]({target})"


def _as_typed(control: re.Match[str]) -> str:
    target, label = control.groups()
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":
        return label if label and "^" in target else f"@{target[1:]}"
    return label or target
