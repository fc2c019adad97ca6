import html
import random
import re

import pytest

from channels_app.slack.markup import PART_BYTES, to_markdown, to_parts

LINK = re.compile(r"<(?:https?://|mailto:)[^<>|\s]*(?:\|([^<>\n]+))?>", re.IGNORECASE)
PIECES = [
    *("<!channel>", "<@U1>", "<!subteam^S1|@ops>", "[x](!channel)", "[x](@U1)", "[x](<!here>)", "![x](#C1)"),
    *("&lt;!here&gt;", "&#60;@U1&#62;", "\\<!everyone\\>", "[a><!here](https://a.example/>|<!here>)"),
    *("[<@U1>](https://a.example/?a=1&b=|)", "<https://a.example>", "https://a.example/a_(b)", "`<!here>`"),
    *("**", "*", "_", "~~", "`", "``", "```", "\n```\n", "\n\n", "\n", "\n> ", "\n- ", "\n# ", "\n    ", " ", "&", "<"),
    *("👩‍👩‍👧" * 90, "漢字" * 400, "a." * 700, "&" * 700, "some words " * 120),
]


def assert_valid(parts):
    for part in parts:
        assert part.strip()
        assert len(part.encode()) <= PART_BYTES
        assert "<" not in LINK.sub("", part)
        assert part.count("```") % 2 == 0
        assert not re.search("&(?!amp;|lt;|gt;)", part)


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("**bold _both_** and *italic* ~~gone~~ `a<b`", "*bold _both_* and _italic_ ~gone~ `a&lt;b`"),
        ("# Title\ntext\nmore", "*Title*\n\ntext\nmore"),
        ("**one\ntwo**", "*one*\n*two*"),
        ("这是**重点**啊", "这是\u200b*重点*\u200b啊"),
        ("- a\n  - b\n\n3. c\n4. d", "• a\n    • b\n\n3. c\n4. d"),
        ("> a\n> b\n\nc", "> a\n> b\nc"),
        (
            "[a **b**](https://e.example/?x=1&y=2)",
            "<https://e.example/?x=1&amp;y=2|a> *<https://e.example/?x=1&amp;y=2|b>*",
        ),
        ("See https://e.example/a_b.", "See <https://e.example/a_b>."),
        ("[x](!channel) <@U1>", "x (!channel) &lt;@U1&gt;"),
        ("```py\nif a < b:\n    go()", "```\nif a &lt; b:\n    go()\n```"),
        ("|a|bb|\n|-|-|\n|ccc|d|", "```\na   | bb\n--- | --\nccc | d\n```"),
        ("[1]: https://e.example", "[1]: <https://e.example>"),
        ("#", "#"),
    ],
)
def test_markdown_becomes_mrkdwn(markdown, mrkdwn):
    assert to_parts(markdown) == [mrkdwn]


@pytest.mark.parametrize(
    ("mrkdwn", "markdown"),
    [
        ("*bold* _it_ ~gone~ 2*3*4", "**bold** _it_ ~~gone~~ 2*3*4"),
        ("`*a*` ```<https://e.example|e.example> &amp;lt;```", "`*a*` ```e.example &lt;```"),
        ("<!here> <!subteam^S1|@ops> <!date^1^{date}|1 May> <#C1> <#C1|>", "@here @ops 1 May #C1 #C1"),
        ("<mailto:a@e.example|a@e.example> <https://e.example>", "a@e.example https://e.example"),
    ],
)
def test_mrkdwn_becomes_markdown(mrkdwn, markdown):
    assert to_markdown(mrkdwn) == markdown


@pytest.mark.parametrize("character", ["👩‍👩‍👧", "🇳🇿", "👍🏽", "e\u0301"])
def test_a_character_is_never_cut(character):
    parts = to_parts("x" + character * 1500)
    assert len(parts) > 1
    assert "".join(part.replace(character, "") for part in parts) == "x"


def test_a_long_reply_is_cut_between_paragraphs_and_keeps_its_styles():
    paragraph = ("word " * 400).strip()
    assert to_parts(f"{paragraph}\n\n{paragraph}") == [paragraph, paragraph]
    assert all(part[0] == part.rstrip()[-1] == "*" for part in to_parts(f"**{paragraph} {paragraph}**"))


@pytest.mark.parametrize("seed", range(10))
def test_any_text_gives_valid_parts_that_ping_nobody_and_lose_no_word(seed):
    chance = random.Random(seed)
    for _ in range(20):
        count = chance.randint(1, 40)
        markdown = "".join(f"{''.join(chance.choices(PIECES, k=2))} {chr(0xAC00 + n)} " for n in range(count))
        parts = to_parts(markdown)
        assert_valid(parts)
        shown = html.unescape("".join(parts))
        assert re.findall("[가-힣]", shown) == [chr(0xAC00 + n) for n in range(count)]
        assert [shown.count(each) for each in "漢👧"] == [markdown.count(each) for each in "漢👧"]
