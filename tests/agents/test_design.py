import random
from contextlib import suppress

import pytest

from agents.design import DEFAULT_DESIGN, parse_color, parse_design
from agents.errors import Invalid

PLAIN = '---\nname: Acme\ncolors:\n  primary: "#112233"\n---\n\n## Colors\n\n---\n\nInk: dark.\n'


def test_references_are_followed():
    assert parse_design(DEFAULT_DESIGN)["components.button-primary.backgroundColor"] == "#4f46e5"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "\n  \n" + PLAIN,
        PLAIN.replace("\n", " \t\n"),
        PLAIN.replace("name: Acme", "updated: 2026-13-45\nowners: [a, {b: c}]\nlogo:\n  dark: !file '{x}'"),
        PLAIN.replace('"#112233"', "'#112233'  # was #fff"),
        PLAIN.replace("colors:", "Colors:"),
        '# Acme\n\n```yaml\ncolors:\n  primary: "#112233"\n```\n\n```yaml\nnot: [tokens\n```\n',
    ],
)
def test_files_as_people_save_them_give_the_same_tokens(text):
    assert parse_design(text) == {"colors.primary": "#112233"}


@pytest.mark.parametrize("text", ["", "Warm and plain.", "---\n---", "# Look\n\n---\n\ncolors: warm ones"])
def test_prose_alone_is_a_design(text):
    assert parse_design(text) == {}


@pytest.mark.parametrize(
    "value", ["Red", "rgba(255, 0, 0, 1)", "hsl(0 100% 50%)", "color-mix(in srgb, rgb(255, 0, 0) 100%, blue)"]
)
def test_any_css_colour_is_read(value):
    tokens = parse_design(f"---\ncolors:\n  primary: {value}\n---")
    assert parse_color(tokens["colors.primary"]).convert("srgb").to_string(hex=True) == "#ff0000"


@pytest.mark.parametrize(
    ("tokens", "line", "advice"),
    [
        ("colors:\n  primary: #112233", 3, 'colors.primary as "#112233"'),
        ("colors:\n\tprimary: red", 3, "tab"),
        ("colors:\n\u00a0\u00a0primary: red", 3, "ordinary spaces"),
        ("colors:\n  primary: blurple", 3, "not a colour"),
        ("colors:\n  primary: url(//a.test)", 3, "not a colour"),
        ("colors: red", 2, "indented"),
        ("rounded:\n  md: round", 3, "not a length"),
        ('colors:\n  a: "{colors.b}"', 3, "{colors.b} names no token"),
        ("colors:\n  a: red\n  b: {colors.a}", 4, 'Write "{colors.a}"'),
        ('colors:\n  a: "{colors.b}"\n  b: "{colors.a}"', 3, "colors.a → colors.b → colors.a"),
        ('colors:\n  a: "{colors}"', 3, "is a group"),
        ("colors:\n  a: red\n  a: blue", 4, "already defined on line 3"),
        ("a: &a [x, x]\nb: [*a, *a]", 3, "aliases"),
        pytest.param("a: " + "[" * 19_000, 2, "8 levels", id="deep"),
        ("name: Acme: the look", 2, "quotes"),
        ("name: a\x07", 2, "control character"),
        ("- a list", 2, "name: value"),
    ],
)
def test_a_refusal_names_the_line_and_the_fix(tokens, line, advice):
    with pytest.raises(Invalid) as refusal:
        parse_design(f"---\n{tokens}\n---\n")
    assert refusal.value.fields["design"].startswith(f"Line {line}: ")
    assert advice in refusal.value.fields["design"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [("\n---\nname: Acme\n", "Line 2: .* never closed"), ("# Acme\n" + PLAIN, "Line 4: .* very top")],
)
def test_tokens_are_never_silently_taken_for_prose(text, advice):
    with pytest.raises(Invalid, match=advice):
        parse_design(text)


def test_damaged_files_are_read_or_refused_and_never_crash():
    chance = random.Random(1)
    pieces = [*"{}[]:#&*!|>'\"\t\n-?%\\\x85\u2028", "---\n", "--- a\n", "```yaml\n", '"\\UFFFFFFFF"', ""]
    read = 0
    for _ in range(400):
        text = DEFAULT_DESIGN[:620]
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 3) :]
        with suppress(Invalid):
            read += all(isinstance(value, str) for value in parse_design(text).values())
    assert 0 < read < 400
