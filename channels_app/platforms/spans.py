"""Markdown as a flat list of styled text, which can be cut anywhere and written in any platform's dialect."""

import re
from collections.abc import Iterator

import msgspec
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec.structs import replace

MAX_LINK_LENGTH = 500  # a longer address is shown as text, so that any one span's markup fits in a message
MAX_COLUMN_WIDTH = 40  # a wider cell is kept whole, but the others are not padded to match it

# Without references, a definition that nothing uses stays in the text.
_parser = MarkdownIt("js-default").disable("reference")
_LINKABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_BARE_ADDRESS = re.compile(r"(https?://(?:[\w\-.~:/?#@!$&+,;=%]|\([\w\-.%]*\))*(?:[\w/=#-]|\([\w\-.%]*\)))", re.ASCII)
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}", re.ASCII)
_STYLES = {"strong": "bold", "em": "italic", "s": "struck", "heading": "bold", "blockquote": "quoted"}


class Span(msgspec.Struct, frozen=True):
    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    block: bool = False  # of code, or a table
    quoted: bool = False
    link: str = ""  # only ever http, https or mailto


def spans_of(markdown: str) -> list[Span]:
    spans = [span for span in _blocks(SyntaxTreeNode(_parser.parse(markdown)), Span(""), "\n\n", "") if span.text]
    return spans if any(span.text.strip() for span in spans) else [Span(markdown)]


def _blocks(parent: SyntaxTreeNode, style: Span, gap: str, indent: str) -> Iterator[Span]:
    for position, node in enumerate(parent.children):
        if position:
            yield replace(style, text=gap)
        yield from _block(node, _styled(style, node), indent)


def _block(node: SyntaxTreeNode, style: Span, indent: str) -> Iterator[Span]:
    match node.type:
        case "fence" | "code_block":
            # The first word after a fence names a language. More than that is text that the writer meant to show.
            heading = "" if _LANGUAGE.fullmatch(info := node.info.strip()) else f"{info}\n"
            yield Span(heading + node.content.removesuffix("\n"), block=True)
        case "table":
            yield Span(_table(node), block=True)
        case "hr":
            yield replace(style, text="———")
        case "bullet_list" | "ordered_list":
            for position, item in enumerate(node.children):
                marker = f"{int(node.attrs.get('start', 1)) + position}." if node.type == "ordered_list" else "•"
                yield replace(style, text=f"{chr(10) * bool(position)}{indent}{marker} ")
                yield from _blocks(item, style, "\n", indent + "    ")
        case "blockquote":
            yield from _blocks(node, style, "\n\n", indent)
        case _:
            yield from _inline(node, style)


def _inline(parent: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    for node in parent.children:
        if node.type in ("link", "image"):
            yield from _link(node, style)
        elif node.type in ("softbreak", "hardbreak"):
            yield replace(style, text="\n")
        elif node.type == "code_inline":
            yield replace(style, text=node.content, code=True)
        elif node.children:
            yield from _inline(node, _styled(style, node))
        elif node.token:
            for position, text in enumerate(_BARE_ADDRESS.split(node.content)):
                bare = text if position % 2 and len(text) <= MAX_LINK_LENGTH else ""
                yield replace(style, text=text, link=style.link or bare)


def _link(node: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    if _LINKABLE.match(address) and len(address) <= MAX_LINK_LENGTH:
        label = list(_inline(node, replace(style, link=address)))
        yield from label if any(span.text.strip() for span in label) else [replace(style, text=address, link=address)]
    else:
        yield from _inline(node, style)
        yield replace(style, text=f" ({address})" if address else "")


def _styled(style: Span, node: SyntaxTreeNode) -> Span:
    return replace(style, **{_STYLES[node.type]: True}) if node.type in _STYLES else style


def _table(table: SyntaxTreeNode) -> str:
    rows = [[_plain(cell) for cell in row.children] for section in table.children for row in section.children]
    widths = [min(MAX_COLUMN_WIDTH, max(map(len, column))) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _plain(cell: SyntaxTreeNode) -> str:
    spans = _inline(cell, Span(""))
    return "".join(f"{s.text} ({s.link})" if s.text and s.link not in ("", s.text) else s.text for s in spans)
