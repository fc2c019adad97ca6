"""Keeps the reasoning that some models write between tags out of the visible reply."""

import re

_TAGS = ("<think>", "<thinking>", "<thought>")
# After a backtick it is the model writing about the tag.
_OPENING = re.compile(f"(?<!`)(?:{'|'.join(_TAGS)})", re.IGNORECASE)
_LONGEST = max(map(len, _TAGS))


class ThinkFilter:
    """Gives the same words however the text is cut into chunks."""

    def __init__(self) -> None:
        self._held = ""  # may be the start of a tag
        self._closing = ""  # the tag that ends the block that we are in
        self._last = ""  # the last character shown
        self._block: list[str] = []  # one that opened after visible words, and may be the model writing about the tag
        self._has_spoken = False
        self._trimming = False  # blank lines after an opening block are not part of the reply

    def feed(self, chunk: str) -> str:
        if self._held or self._closing or self._trimming or "<" in chunk:
            return self._scan(self._held + chunk)
        return self._show(chunk)

    def finish(self) -> str:
        """What looked like a tag, and was not. Reasoning that began the reply and never closed stays hidden."""
        return "" if self._closing and not self._has_spoken else "".join(self._block) + self._held

    def _scan(self, text: str) -> str:
        shown = ""
        while True:
            if self._closing:
                closed = re.search(self._closing, text, re.IGNORECASE)
                if not closed:
                    self._held = text[-len(self._closing) :]
                    self._block.append(text[: -len(self._closing)])
                    return shown
                text, self._closing, self._block, self._trimming = text[closed.end() :], "", [], not self._last
            lead = len(self._last)
            opening = _OPENING.search(self._last + text, lead)
            end = opening.start() - lead if opening else _start_of_partial_tag(text)
            shown += self._show(text[:end])
            if not opening:
                self._held = text[end:]
                return shown
            text, self._closing = text[opening.end() - lead :], f"</{opening[0][1:]}"
            self._block = [opening[0]]

    def _show(self, text: str) -> str:
        if self._trimming:
            text = text.lstrip()
            self._trimming = not text
        self._last = text[-1:] or self._last
        self._has_spoken = self._has_spoken or bool(text.strip())
        return text


def _start_of_partial_tag(text: str) -> int:
    start = text.rfind("<", -_LONGEST)
    return start if start >= 0 and any(tag.startswith(text[start:].lower()) for tag in _TAGS) else len(text)
