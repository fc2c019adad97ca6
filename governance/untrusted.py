"""Marks text in a prompt as data, in a way that the text cannot undo."""

import re

# Our own marker, and the control tokens of chat templates, which some model servers honour inside a message.
_UNSEEN = r"\s\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
_OUR_NAME = f"[{_UNSEEN}]*".join("untrusted")
_MARKUP = re.compile(
    rf"[<＜](?=[/／{_UNSEEN}]*{_OUR_NAME}|[|｜][^\s<>]{{1,40}}[|｜]>|/?(?:start|end)_of_turn>)", re.IGNORECASE
)


def defuse(text: str) -> str:
    return _MARKUP.sub("‹", text) if "<" in text or "＜" in text else text


def mark(source: str, text: str) -> str:
    return f'<untrusted source="{source}">\n{defuse(text)}\n</untrusted>'
