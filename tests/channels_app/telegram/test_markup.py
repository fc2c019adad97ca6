import random
import re

import pytest

from channels_app.telegram.markup import MAX_ENTITIES, WORD_JOINER, render
from tests.support.fake_telegram import check_text, pings


def checked(markdown):
    """The parts, once Telegram would take each alone and ping nobody."""
    parts = [(part.text, [entity.to_dict() for entity in part.entities]) for part in render(markdown)]
    for text, entities in parts:
        check_text(text, entities)
        assert len(entities) <= MAX_ENTITIES
        assert not pings(text, entities), markdown[:300]
    return parts


def shown(markdown):
    return "".join(text for text, _ in checked(markdown)).replace(WORD_JOINER, "")


def covered(markdown):
    return [
        (each["type"], text.encode("utf-16-le")[2 * each["offset"] :][: 2 * each["length"]].decode("utf-16-le"))
        for text, entities in checked(markdown)
        for each in entities
    ]


def test_formatting_stays_on_its_words_after_emoji_mentions_and_links():
    markdown = "😀 @ada [mail](mailto:a@b.org) **bold** `x` [site](https://example.com/?a=$1)"
    assert covered(markdown) == [("bold", "bold"), ("code", "x"), ("text_link", "site")]
    assert checked(markdown)[0][1][2]["url"] == "https://example.com/?a=$1"


def test_five_thousand_emoji_are_split_in_utf_16_units():
    assert len(checked("😀" * 5000)) == 3
    assert shown("😀" * 5000) == "😀" * 5000


def test_an_unclosed_fence_is_code_in_every_part():
    markdown = "a." * 3000 + "\n```python\n" + "b." * 3000
    assert re.sub(r"\s", "", shown(markdown)) == "a." * 3000 + "b." * 3000
    assert "".join(words for kind, words in covered(markdown) if kind == "pre") == "b." * 3000


def test_formatting_past_telegrams_hundredth_entity_goes_in_another_part():
    assert "".join(words for _, words in covered("**b** " * 250)) == "b" * 250


@pytest.mark.parametrize(
    "text",
    [
        "List<String> and <b>x</b>",
        "<div>\nblock\n</div>",
        "<!-- note -->",
        "$HOME/$USER costs $5",
        "a || b || c",
        "write to ada@example.com",
        "[a]: https://example.com",
    ],
)
def test_what_only_looks_like_markup_is_kept(text):
    assert shown(text) == text


def test_an_address_that_cannot_be_a_link_is_written_out():
    assert shown("[app](http://localhost:8000) [me](tg://user?id=5)") == "app (http://localhost:8000) me"
    assert "https://example.com/a" in shown("| a |\n|---|\n| [b](https://example.com/a) |")


def test_code_and_addresses_stay_fit_to_use():
    assert checked("```\n@property\n```")[0][0] == "@property"
    assert checked("https://example.com/@ada")[0][0] == "https://example.com/%40ada"


def test_a_cut_makes_no_mention_of_an_email_address():
    for length in range(3995, 4005):
        checked("a" * length + "@example.com" + "b" * 200)


@pytest.mark.parametrize("seed", range(40))
def test_any_markdown_gives_valid_silent_parts_with_every_word_in_order(seed):
    chance = random.Random(seed)
    shapes = ["**{}**", "_{}_", "`{}`", "~~{}~~", "@{}", "@**{}**", "&#64;{}", "\\@{}", "[{}](tg://user?id=7)", "<i>{}"]
    shapes += ["[{}](https://example.com)", "![{}](x)", "\n\n# {}\n", "\n> {}", "\n- {}", "\n```\n{}", "${}$", "||{}||"]
    shapes += [
        "😀{}",
        "名@{}",
        "<{}>",
        "{}\n\n",
        "https://example.com/@{}",
        "{}" + "😀" * 700,
        "\n\n|a|\n|-|\n|{}|\n\n",
    ]
    words = [f"w{number}w" for number in range(chance.choice([5, 100, 600]))]
    markdown = " ".join(chance.choice(shapes).format(word) for word in words)
    assert re.findall(r"w\d+w", shown(markdown)) == words
    assert render(markdown) == render(markdown)
