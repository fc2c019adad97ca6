"""Markdown as Telegram's plain text with entities. Every length and offset is in UTF-16 units."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import NamedTuple

from telegramify_markdown import MessageEntity, RenderConfig, convert, split_entities, utf16_len

MAX_UNITS = 4096
MAX_ENTITIES = 100  # Telegram ignores the rest
WORD_JOINER = "\u2060"

# The converter drops HTML, `$`, `||` and the addresses of links in tables. So those marks pass through it disguised
# as code points that Unicode keeps for such private use.
_MARKS, _DISGUISES = "<$|[", "\ufdd0\ufdd1\ufdd2\ufdd3"
_HIDE, _REVEAL = str.maketrans(_MARKS, _DISGUISES), str.maketrans(_DISGUISES, _MARKS)
_AT_RISK = r"\\.|\$|<(?!https?://[^\s<>]+>)"
_AT_RISK_IN_TEXT, _AT_RISK_IN_TABLE = re.compile(rf"{_AT_RISK}|\|{{2,}}"), re.compile(rf"{_AT_RISK}|\[")

_WEB_LINK = re.compile(r"https?://([\w-]+\.)+[\w-]+(:\d{1,5})?([/?#]\S*)?", re.IGNORECASE)
_ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)
_MENTION = re.compile(r"(?<![A-Za-z0-9_])@(?=[A-Za-z0-9_]{2})")

_STYLE = RenderConfig.isolated()
for _level in range(1, 5):
    setattr(_STYLE.markdown_symbol, f"heading_level_{_level}", "")  # by default, an emoji


class Part(NamedTuple):
    text: str
    entities: list[MessageEntity]


def render(markdown: str) -> list[Part]:
    text, entities = convert("\n".join(map(_disguise, markdown.split("\n"))), latex_escape=False, config=_STYLE)
    if not text.strip():
        text, entities = markdown, []
    return _fit(_with_safe_links(Part(text.translate(_REVEAL), entities)))


def _disguise(line: str) -> str:
    at_risk = _AT_RISK_IN_TABLE if line.lstrip().startswith("|") else _AT_RISK_IN_TEXT
    return at_risk.sub(lambda mark: mark[0] if mark[0][0] == "\\" else mark[0].translate(_HIDE), line)


def _with_safe_links(part: Part) -> Part:
    """A tg:// link can ping, and Telegram refuses a whole message for one odd address. Those are written out."""
    offsets, kept, written_out = _offsets(part.text), [], {}
    for entity in part.entities:
        url = (entity.url or "").translate(_REVEAL)
        if entity.type not in ("text_link", "custom_emoji"):
            kept.append(entity)
        elif _WEB_LINK.fullmatch(url):
            kept.append(entity.copy_with(url=url))
        elif url and not url.lower().startswith("tg:"):
            start, end = (bisect_left(offsets, at) for at in (entity.offset, entity.offset + entity.length))
            if part.text[start:end] != (address := url.removeprefix("mailto:")):
                written_out[end - 1] = f"{part.text[end - 1]} ({address})"
    return _replace(Part(part.text, kept), written_out)


def _without_mentions(part: Part) -> Part:
    """Telegram finds none inside code, which must stay fit to copy."""
    offsets = _offsets(part.text)
    code = [range(each.offset, each.offset + each.length) for each in part.entities if each.type in ("code", "pre")]
    addresses = [range(*found.span()) for found in _ADDRESS.finditer(part.text)]
    silenced = {
        at: "%40" if any(at in address for address in addresses) else f"@{WORD_JOINER}"
        for at in (found.start() for found in _MENTION.finditer(part.text))
        if not any(offsets[at] in span for span in code)
    }
    return _replace(part, silenced)


def _fit(part: Part) -> list[Part]:
    """Mentions are looked for last, since a cut can make one out of an email address."""
    entities = list({(each.type, each.offset, each.length): each for each in part.entities}.values())
    length = utf16_len(part.text)
    if length <= MAX_UNITS and len(entities) <= MAX_ENTITIES:
        silent = _without_mentions(Part(part.text, entities))
        if utf16_len(silent.text) <= MAX_UNITS:
            return [silent] if silent.text.strip() else []
    limit = MAX_UNITS - 96 if length > MAX_UNITS else length * 2 // 3
    return [fitted for piece in split_entities(part.text, entities, limit) for fitted in _fit(Part(*piece))]


def _offsets(text: str) -> list[int]:
    """Of each character, and of the end."""
    return [0, *accumulate(2 if letter > "\uffff" else 1 for letter in text)]


def _replace(part: Part, changes: dict[int, str]) -> Part:
    """Swaps single characters, by index, and keeps each entity on its words."""
    if not changes:
        return part
    pieces = [changes.get(index, letter) for index, letter in enumerate(part.text)]
    before, after = _offsets(part.text), [0, *accumulate(map(utf16_len, pieces))]

    def moved(entity: MessageEntity) -> MessageEntity:
        start, end = (after[bisect_right(before, at) - 1] for at in (entity.offset, entity.offset + entity.length))
        return entity.copy_with(offset=start, length=end - start)

    return Part("".join(pieces), [moved(entity) for entity in part.entities])
