"""Draws Retinue against Agno as an SVG picture: a pair of bars for each measure."""

from html import escape

from tests.bench.report import amount

WIDTH, TOP, ROW = 760, 76, 52
MARGIN, BARS_LEFT, LONGEST_BAR = 20, 230, 330
COLOURS = {"retinue": "#2563eb", "agno": "#a8b0bd"}


def _text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'


def _bar(x, y, length, side):
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="16" rx="2" fill="{COLOURS[side]}"/>'


def draw(rows, caption):
    rows = [row for row in rows if row["ratio"] is not None]
    height = TOP + ROW * len(rows) + 28
    title, muted = "Retinue against Agno AgentOS", 'fill="#57606a" font-size="12"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
        ' role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>",
        # Its own background keeps it readable on a dark page.
        f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        _text(MARGIN, 32, title, 'font-size="17" font-weight="600"'),
        _text(MARGIN, 52, "Shorter is better. Each pair has its own scale.", muted),
    ]
    for x, side in ((WIDTH - 180, "retinue"), (WIDTH - 80, "agno")):
        parts += [_bar(x, 19, 16, side), _text(x + 22, 32, side.title())]
    for number, row in enumerate(rows):
        top = TOP + ROW * number
        parts.append(_text(MARGIN, top + 22, row["measure"]))
        for y, side in ((top, "retinue"), (top + 19, "agno")):
            length = LONGEST_BAR * row[side] / max(row["retinue"], row["agno"])
            parts += [
                _bar(BARS_LEFT, y, length, side),
                _text(BARS_LEFT + length + 6, y + 13, amount(row[side], row["unit"])),
            ]
        parts.append(_text(WIDTH - MARGIN, top + 22, f"{row['ratio']:.2f}×", 'text-anchor="end" font-weight="600"'))
    return "\n".join([*parts, _text(MARGIN, height - 16, caption, muted), "</svg>\n"])
