import json
import random
import re

import pytest
from coloraide import Color

from agents.design import DEFAULT_DESIGN
from channels_app.web.theme import theme_css


def schemes(**sections):
    css = theme_css(f"---\n{json.dumps(sections)}\n---\n")
    return [dict(re.findall(r"--chat-([\w-]+):([^;}]+)", half)) for half in css.split("@media")]


def test_tokens_become_properties():
    light, dark = schemes(
        colors={"brand": "teal", "primary": "{colors.brand}", "primary-dark": "#7fd", "surface": "#fdf6e3"},
        typography={"body-md": {"fontFamily": "'Public Sans', serif", "fontSize": "18px", "lineHeight": "27px"}},
        rounded={"md": "0.25rem"},
    )
    assert (light["primary"], light["surface"], dark["primary"], dark["scheme"]) == (
        "#008080",
        "#fdf6e3",
        "#77ffdd",
        "dark",
    )
    assert light["font"].startswith('"Public Sans",serif')
    assert (light["font-size"], light["line-height"], light["radius"]) == ("1.125rem", "1.5", "4.0px")


def test_prose_alone_gives_the_default_look():
    assert theme_css("Keep it plain.") == theme_css(DEFAULT_DESIGN)


def test_text_is_readable_whatever_the_colours():
    chance = random.Random(1)
    odd = [
        "transparent",
        "white",
        "black",
        "#777",
        "#ff08",
        "oklch(70% 0.4 none)",
        "lab(1e300 1e300 0)",
        "hsl(0 0% 999%)",
    ]
    for _ in range(40):
        names = ("primary", "on-primary", "surface", "on-surface", "error")
        colors = {name: chance.choice([chance.choice(odd), f"#{chance.getrandbits(24):06x}"]) for name in names}
        for scheme in schemes(colors=colors):
            pairs = [
                (text, back) for text in ("text", "muted", "accent", "error") for back in ("surface", "panel", "raised")
            ]
            for text, back in [("on-primary", "primary"), *pairs]:
                assert Color(scheme[text]).contrast(scheme[back]) >= 4.5, (colors, text, back)


@pytest.mark.parametrize(
    "value",
    [
        "x;}body{background:url(//a.test) }",
        "</style><script>",
        'a" url(//a.test) "',
        "\\75rl(x)",
        "a\n@import 'x'",
        "/*",
    ],
)
def test_no_value_gets_into_the_style_sheet(value):
    body = {"fontFamily": value, "lineHeight": value}
    light, _ = schemes(typography={"body-md": body}, spacing={"md": value}, colors={"primary": "teal"})
    assert light["primary"] == "#008080"  # so the design was used
    assert (light["font"], light["line-height"], light["space"]) == ("system-ui,sans-serif", "1.6", "16.0px")
