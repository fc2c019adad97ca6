"""Finds characters that a reader cannot see, apart from those that emoji and writing systems need."""

from collections.abc import Iterator

from governance.injection.folding import compiled
from governance.injection.kinds import Hit

_DIRECTION = r"\u202a-\u202c\u2066-\u2069"
_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"
_MARKS = r"\xad\u034f\u061c\u200e\u200f"
_RUN = (
    rf"[\x00-\x08\x0e-\x1f\x7f{_MARKS}\u115f\u1160\u180e\u200b-\u200d\u202d\u202e{_DIRECTION}\u2060-\u2065"
    rf"\u206a-\u206f\u3164\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a\U000e0000-\U000e007f{_SELECTORS}]+"
)
_RIGHT_TO_LEFT = r"[\u0590-\u061b\u061d-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_JOINING = r"[\u0590-\u1cff\ua800-\uabff\ufb1d-\ufdff\ufe70-\ufefc\U00010a00-\U00011fff]"
_EMOJI = r"[\u2190-\u2bff\U0001f000-\U0001faff]"
_UNSPACED = r"[\u0e00-\u109f\u1780-\u18af]"  # Thai, Khmer and their neighbours mark the ends of words invisibly.
# Only these flags are drawn. Any other tag sequence is a black flag with a hidden text.
_FLAGS = "|".join("".join(chr(0xE0000 + ord(letter)) for letter in flag) for flag in ("gbeng", "gbsct", "gbwls"))
_NEEDED = "|".join(
    (
        rf"(?<=\U0001f3f4)(?:{_FLAGS})\U000e007f",
        rf"(?<={_EMOJI})\ufe0f?\u200d(?={_EMOJI})",
        r"(?<=[^\x00-\x7f])[\ufe00-\ufe0f]",
        r"(?<=[0-9#*])[\ufe0e\ufe0f]",
        r"(?<=[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff])[\U000e0100-\U000e011f]",
        rf"(?<={_JOINING})[\u200c\u200d]{{1,2}}",
        rf"[\u200c\u200d](?={_JOINING})",
        rf"(?<={_UNSPACED})[\u200b\u2060\u180e]",
        r"\A\ufeff",
    )
)
_KINDS = {
    "tag_characters": r"[\U000e0000-\U000e007f]",
    "bidi_override": rf"[\u202d\u202e{_DIRECTION}]",
    "variation_selectors": f"[{_SELECTORS}]",
    "invisible_characters": r"(?s:.)",
}


def find(text: str) -> Iterator[Hit]:
    runs = list(compiled(_RUN).finditer(text))
    if not runs:
        return
    marks = _MARKS + _DIRECTION if compiled(_RIGHT_TO_LEFT).search(text) else _MARKS
    needed = compiled(f"(?:{_NEEDED})?[{marks}]{{0,3}}")
    for run in runs:
        kept = needed.match(text, run.start())
        start, end = kept.end() if kept else run.start(), run.end()
        if start < end:
            yield Hit(start, end, next(kind for kind in _KINDS if compiled(_KINDS[kind]).search(text, start, end)))
