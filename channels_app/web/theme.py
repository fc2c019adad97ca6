"""An agent's design tokens as the chat's CSS custom properties.

No token's text is copied into CSS: colours and lengths are parsed and written anew, and font names are plain words.
"""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from agents.design import DEFAULT_DESIGN, Tokens, parse_color, parse_design, parse_pixels
from agents.errors import Invalid

if TYPE_CHECKING:
    from coloraide import Color

READABLE = 4.5  # WCAG AA, for text
_DARK_SURFACE = "#17171c"
_FONT_NAME = re.compile(r"\w[\w .-]{0,63}")
_GENERIC_FONT = re.compile(r"(ui-)?(serif|sans-serif|monospace)|ui-rounded|system-ui|cursive")
_BODY = ("body-md", "body", "body-lg", "body-sm")
_HEADING = ("headline-md", "headline-lg", "h1", "h2", "heading")


@lru_cache(maxsize=64)
def theme_css(design: str) -> str:
    tokens = _tokens(design)
    light, dark = _shapes(tokens) | _palette(tokens, dark=False), _palette(tokens, dark=True)
    return f"{_rule(light)}@media (prefers-color-scheme:dark){{{_rule(dark)}}}"


@lru_cache(maxsize=64)
def launcher_colors(design: str) -> dict[str, dict[str, str]]:
    palettes = {scheme: _palette(_tokens(design), dark=scheme == "dark") for scheme in ("light", "dark")}
    return {scheme: {"background": each["primary"], "text": each["on-primary"]} for scheme, each in palettes.items()}


def _tokens(design: str) -> Tokens:
    try:
        return parse_design(design)
    except Invalid:
        return {}  # published before a rule that it breaks


def _rule(properties: dict[str, str]) -> str:
    return f":root,:host{{{';'.join(f'--chat-{name}:{value}' for name, value in properties.items())}}}"


def _first(tokens: Tokens, *paths: str) -> str:
    return next((tokens[path] for path in paths if tokens.get(path)), "")


def _shapes(tokens: Tokens) -> dict[str, str]:
    def font(levels: tuple[str, ...], name: str) -> str:
        return _first(tokens, *(f"typography.{level}.{name}" for level in levels))

    size = _within(parse_pixels(font(_BODY, "fontSize")), 13, 22, default=16)
    height = parse_pixels(font(_BODY, "lineHeight"))
    if height and height > 4:  # a length, not a multiplier
        height /= size
    small = _within(parse_pixels(_first(tokens, "rounded.md", "rounded.DEFAULT", "rounded.sm")), 0, 16, default=10)
    large = _within(parse_pixels(_first(tokens, "rounded.lg")), 0, 28, default=small * 2)
    return {
        "font": _font_stack(font(_BODY, "fontFamily")),
        "heading-font": _font_stack(font(_HEADING, "fontFamily") or font(_BODY, "fontFamily")),
        "font-size": f"{size / 16:.4g}rem",
        "line-height": f"{_within(height, 1.2, 2, default=1.6):.3g}",
        "radius": f"{small:.1f}px",
        "radius-large": f"{large:.1f}px",
        "space": f"{_within(parse_pixels(_first(tokens, 'spacing.md', 'spacing.base')), 10, 24, default=16):.1f}px",
    }


def _within(value: float | None, low: float, high: float, *, default: float) -> float:
    return default if value is None else min(max(value, low), high)


def _font_stack(families: str) -> str:
    names = [name for part in families.split(",")[:8] if _FONT_NAME.fullmatch(name := part.strip(" '\""))]
    written = [name if _GENERIC_FONT.fullmatch(name) else f'"{name}"' for name in names]
    return ",".join(dict.fromkeys([*written, "system-ui", "sans-serif"]))


def _palette(tokens: Tokens, *, dark: bool) -> dict[str, str]:
    defaults = parse_design(DEFAULT_DESIGN)

    def given(*names: str) -> str:
        paths = [f"colors.{name}{shade}" for name in names for shade in ("", ".DEFAULT", ".500")]
        return _first(tokens, *([f"{path}-dark" for path in paths] if dark else []), *paths) or defaults[paths[0]]

    surface = _opaque(given("surface", "background"), over="white")
    if dark and not _is_dark(surface):
        surface = parse_color(_DARK_SURFACE)
    ink, paper = ("white", "black") if _is_dark(surface) else ("black", "white")
    surface = _readable(surface, on=parse_color(ink), contrast=9)  # a middle grey leaves no room for shades
    panel, raised = (_opaque(surface.mix(ink, share, space="srgb"), over=paper) for share in (0.035, 0.08))

    def text(color: "str | Color", contrast: float = READABLE) -> "Color":
        # `raised` is the background nearest to the text, so what reads on it reads on the others.
        return _readable(_opaque(color, over=surface), on=raised, contrast=contrast)

    body = _opaque(given("on-surface", "on-background", "text"), over=surface)
    if body.contrast(raised) < READABLE:
        body = text(surface.mix(ink, 0.92, space="srgb"))
    primary = _opaque(given("primary"), over=surface)
    if primary.contrast(surface) < 1.5:
        primary = text(primary, 3)
    on_primary = _opaque(given("on-primary"), over=primary)
    if on_primary.contrast(primary) < READABLE:
        on_primary = parse_color("white" if _is_dark(primary) else "black")
    colors = {
        "surface": surface,
        "panel": panel,
        "raised": raised,
        "border": surface.mix(ink, 0.14, space="srgb"),
        "text": body,
        "muted": text(body.mix(surface, 0.38, space="srgb")),
        "primary": primary,
        "on-primary": on_primary,
        "accent": text(primary),
        "error": text(given("error")),
    }
    scheme = "dark" if ink == "white" else "light"
    return {"scheme": scheme} | {name: color.to_string(hex=True) for name, color in colors.items()}


def _is_dark(color: "Color") -> bool:
    return color.contrast("white") > color.contrast("black")


def _opaque(color: "str | Color", *, over: "str | Color") -> "Color":
    """The colour as a screen shows it, so that contrast is judged on what is written out."""
    try:
        srgb = (parse_color(color) if isinstance(color, str) else color).convert("srgb").normalize(nans=False).clip()
        return parse_color(srgb.layer([srgb, over], space="srgb").to_string(hex=True, alpha=False, fit="clip"))
    except (ValueError, ArithmeticError):  # far outside every gamut
        return parse_color("gray")


def _readable(color: "Color", *, on: "Color", contrast: float) -> "Color":
    """The nearest lighter or darker shade that has this contrast."""
    end = "white" if _is_dark(on) else "black"
    shades = (_opaque(color.mix(end, step / 20, space="srgb"), over=on) for step in range(20))
    return next((shade for shade in shades if shade.contrast(on) >= contrast), parse_color(end))
