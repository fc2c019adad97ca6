"""DESIGN.md: design tokens in YAML front matter or `yaml` code blocks, then prose."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from agents.errors import Invalid

if TYPE_CHECKING:
    from coloraide import Color

DEFAULT_DESIGN = """\
---
name: Default
colors:
  primary: "#4f46e5"
  on-primary: "#ffffff"
  surface: "#ffffff"
  on-surface: "#1b1b22"
  error: "#c62828"
typography:
  body-md:
    fontFamily: system-ui
    fontSize: 16px
    lineHeight: 1.6
  headline-md:
    fontFamily: system-ui
    fontSize: 24px
    fontWeight: 600
rounded:
  sm: 6px
  md: 10px
  lg: 20px
spacing:
  sm: 8px
  md: 16px
  lg: 24px
components:
  button-primary:
    backgroundColor: "{colors.primary}"
    textColor: "{colors.on-primary}"
    rounded: "{rounded.md}"
---

## Overview

Calm, plain and easy to read. The content comes first, with room around it.

## Colors

Dark text on a white surface. Indigo marks the main action and links, and red marks only errors.

## Typography

The reader's system font. Headings differ from body text by size and weight, never by colour.

## Do's and Don'ts

- Do keep a contrast of at least 4.5:1 between text and its background.
- Do give each view one main action.
- Don't let colour alone carry a meaning.
"""

MAX_DEPTH = 8
_MAX_COLOR_CHARACTERS = 200
_SECTIONS = ("colors", "typography", "rounded", "spacing", "motion", "components")
_SECTION_HEAD = re.compile(rf"^(?:{'|'.join(_SECTIONS)}):", re.MULTILINE)
_STRAY_SECTION = re.compile(rf"^(?:{'|'.join(_SECTIONS)}): *\n +[\w-]+:", re.MULTILINE)
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,}) *(\w*)")
_REFERENCE = re.compile(r"\{([^{}\s]+)\}")
_HEX = re.compile(r"#(?:[0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})\b", re.IGNORECASE)
_LENGTH = re.compile(r"(-?(?:\d{1,6}(?:\.\d{1,12})?|\.\d{1,12})) ?(px|rem|em|pt|%)?", re.ASCII | re.IGNORECASE)
_LENGTH_TOKEN = re.compile(r"rounded\..+|typography\..+\.fontSize")
_MIX_PART = r"((?:[^,()%]|\([^()]*\))+?)(?: (\d+(?:\.\d+)?)%)?"
_MIX = re.compile(rf"color-mix\( ?in ([a-z-]+) ?, ?{_MIX_PART} ?, ?{_MIX_PART} ?\)")

Tokens = dict[str, str]  # dotted path -> value, with references followed


class _Token(NamedTuple):
    value: str | None  # None for a group of tokens
    line: int


def parse_design(text: str) -> Tokens:
    """The design's tokens, or Invalid naming the line and the fix."""
    return dict(_parse(text))


@lru_cache(maxsize=32)
def _parse(text: str) -> Tokens:
    found: dict[str, _Token] = {}
    for first_line, lines in _blocks(re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))):
        _Block(first_line, lines, found).read()
    tokens: Tokens = {}
    for path, token in found.items():
        if path in _SECTIONS and token.value:
            raise _refusal(token.line, f"{path} must hold indented `name: value` lines.")
        if "." in path and path.partition(".")[0] in _SECTIONS and (value := _resolve(path, found)) is not None:
            _check_value(path, value, token.line)
            tokens[path] = value
    return tokens


def parse_color(value: str) -> "Color":
    """Any CSS colour, or ValueError."""
    from coloraide import Color  # slow to import

    if len(value) > _MAX_COLOR_CHARACTERS:
        raise ValueError("too long for a colour")
    value = " ".join(value.lower().split())
    if mix := _MIX.fullmatch(value):
        space, first, first_share, second, second_share = mix.groups()
        share = float(second_share) if second_share else 100 - float(first_share or 50)
        total = float(first_share) + share if first_share else 100
        return Color(first.strip()).mix(second.strip(), share / (total or 1), space=space)
    return Color(value)


def parse_pixels(value: str) -> float | None:
    """A length in pixels, taking 1em, 1rem and 100% as 16."""
    length = _LENGTH.fullmatch(value)
    scales = {"px": 1, "rem": 16, "em": 16, "pt": 4 / 3, "%": 0.16}
    return float(length[1]) * scales[(length[2] or "px").lower()] if length else None


def _refusal(line: int, problem: str) -> Invalid:
    return Invalid.field("design", f"Line {line}: {problem}")


def _blocks(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each block of tokens, with the number of its first line."""
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if lines[start].strip() == "---":
        end = next((index for index in range(start + 1, len(lines)) if lines[index].rstrip() in ("---", "...")), None)
        if end is None:
            raise _refusal(start + 1, "the front matter is never closed. Add a line of only --- after the tokens.")
        yield start + 2, lines[start + 1 : end]
        start = end + 1
    rest = enumerate(lines[start:], start + 1)
    for number, line in rest:
        if fence := _FENCE.match(line):
            code = []
            for _, inner in rest:
                if inner.strip().startswith(fence[1]):
                    break
                code.append(inner)
            if fence[2].lower() in ("yaml", "yml") and _SECTION_HEAD.search("\n".join(code)):
                yield number + 1, code
        elif _STRAY_SECTION.match("\n".join(lines[number - 1 : number + 1])):
            raise _refusal(number, "these tokens would be ignored. Put them at the very top, between two --- lines.")


class _Block:
    """Reads YAML's events, not its objects: nothing is constructed, every value is text and each keeps its line."""

    def __init__(self, first_line: int, lines: list[str], found: dict[str, _Token]) -> None:
        self._first_line, self._lines, self._found = first_line, lines, found

    def read(self) -> None:
        import yaml

        for number, text in enumerate(self._lines, self._first_line):
            if re.match(r" *[^\S ]\s*[^\s#]", text):
                raise _refusal(number, "it is indented with a tab or a special space. Use ordinary spaces.")
        source = "\n".join(line.rstrip() for line in self._lines)
        self._events = yaml.parse(source, yaml.BaseLoader)
        try:
            for event in self._events:
                if isinstance(event, yaml.MappingStartEvent):
                    self._read_group("", 1)
                elif isinstance(event, yaml.NodeEvent):
                    raise _refusal(self._line(event), "tokens must be `name: value` lines. Prose goes after them.")
        except yaml.MarkedYAMLError as error:
            line = self._first_line + (error.problem_mark.line if error.problem_mark else 0)
            begun = f", begun on line {self._first_line + error.context_mark.line}" if error.context_mark else ""
            fix = "Line up the indentation with spaces, not tabs, and put quotes around text that has : or # in it."
            raise _refusal(line, f"this is not valid YAML ({error.problem}{begun}). {fix}") from None
        except yaml.reader.ReaderError as error:
            line = self._first_line + source.count("\n", 0, error.position)
            raise _refusal(line, "it has a control character. Remove it.") from None
        except (ValueError, OverflowError):
            raise _refusal(self._first_line, "a \\U escape in these tokens is no character. Remove it.") from None

    def _line(self, event: Any) -> int:
        return self._first_line + min(int(event.start_mark.line), len(self._lines) - 1)

    def _read_group(self, prefix: str, depth: int) -> None:
        import yaml

        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            line = self._line(key)
            if not isinstance(key, yaml.ScalarEvent):
                raise _refusal(line, "a token's name must be plain text.")
            path = f"{prefix}.{key.value}" if prefix else key.value.lower()
            if earlier := self._found.get(path):
                raise _refusal(line, f"{path[:80]} is already defined on line {earlier.line}. Keep one of them.")
            self._found[path] = _Token(None, line)
            self._found[path] = _Token(self._read_value(next(self._events), path, line, depth), line)

    def _read_value(self, event: Any, path: str, line: int, depth: int) -> str | None:
        import yaml

        source = self._lines[line - self._first_line]
        if isinstance(event, yaml.AliasEvent):
            raise _refusal(line, 'YAML aliases are not allowed. Use a reference, such as "{colors.primary}".')
        if isinstance(event, yaml.ScalarEvent):
            if not event.value and (color := _HEX.search(source)):
                raise _refusal(line, f'YAML takes an unquoted # for a comment. Write {path[:80]} as "{color[0]}".')
            return str(event.value).strip()
        if depth >= MAX_DEPTH:
            raise _refusal(line, f"tokens may be nested at most {MAX_DEPTH} levels deep. Flatten them.")
        if isinstance(event, yaml.MappingStartEvent):
            if event.flow_style and (bare := re.search(r": +(\{[\w.-]+\})", source)):
                raise _refusal(line, f'a reference needs quotes. Write "{bare[1][:80]}".')
            self._read_group(path, depth + 1)
            return None
        items: list[str | None] = []  # a list, such as one of fonts
        while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
            items.append(self._read_value(item, f"{path}.{len(items)}", line, depth + 1))
        return ", ".join(item or "…" for item in items)


def _resolve(path: str, found: dict[str, _Token]) -> str | None:
    value, line = found[path]
    chain = [path]
    while value and (references := _REFERENCE.findall(value)):
        if missing := next((name for name in references if name not in found), None):
            raise _refusal(line, f"{{{missing[:80]}}} names no token. Define it, or correct the name.")
        if not _REFERENCE.fullmatch(value):
            break  # several in one value, as in a component's padding
        if references[0] in chain:
            circle = " → ".join(name[:80] for name in [*chain, references[0]])
            raise _refusal(line, f"these references go in a circle: {circle}. Give one of them a value.")
        if len(chain) > MAX_DEPTH:
            raise _refusal(line, f"a reference may pass through at most {MAX_DEPTH} tokens. Name the last directly.")
        chain.append(references[0])
        value = found[references[0]].value
        if value is None and not path.startswith(("components.", "typography.")):
            raise _refusal(line, f"{{{references[0][:80]}}} is a group. Name one token in it.")
    return value


def _check_value(path: str, value: str, line: int) -> None:
    if path.startswith("colors.") and not _HEX.fullmatch(value):
        try:
            parse_color(value)
        except (ValueError, ArithmeticError):
            fix = 'Write one such as "#4f46e5", teal or rgb(79 70 229).'
            raise _refusal(line, f"{path[:80]} is {value[:40]!r}, which is not a colour. {fix}") from None
    elif _LENGTH_TOKEN.fullmatch(path) and parse_pixels(value) is None:
        raise _refusal(line, f"{path[:80]} is {value[:40]!r}, which is not a length. Write one such as 12px or 1rem.")
