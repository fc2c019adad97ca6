"""Marks text in a prompt as data, in a way that the text cannot undo."""

import re

# Our own marker, and the control tokens of chat templates, which some model servers honour inside a message.
_MARKUP = re.compile(r"[<＜](?=[\s/／]*untrusted|[|｜][^\s<>]{1,40}[|｜]>|/?(?:start|end)_of_turn>)", re.IGNORECASE)


def defuse(text: str) -> str:
    return _MARKUP.sub("‹", text) if "<" in text or "＜" in text else text


def mark(source: str, text: str) -> str:
    return f'<untrusted source="{source}">\n{defuse(text)}\n</untrusted>'
