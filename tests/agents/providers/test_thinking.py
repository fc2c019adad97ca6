import random
import re
from itertools import pairwise

import pytest

from agents.providers.thinking import ThinkFilter

PIECES = ["<think>", "</think>", "<thinking>", "</thinking>", "<", "<thi", "</", "nk>", "Hi", " ", "\n", "`", "退", ">"]


def shown(chunks):
    words = ThinkFilter()
    return "".join(map(words.feed, chunks)) + words.finish()


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("<think>secret</think>\n\nHi", "Hi"),
        ("One <thought>secret</thought> two", "One  two"),
        ("\n<think>never closed", "\n"),
        ("<THINK>secret</Think>Hi", "Hi"),
        ("Wrap it in a <think> tag, then answer.", "Wrap it in a <think> tag, then answer."),
        ("1 < 2 and <b>bold</b> <thi", "1 < 2 and <b>bold</b> <thi"),
        ("Some models write `<think>` first.", "Some models write `<think>` first."),
        ("    indented", "    indented"),
    ],
)
def test_only_the_reasoning_is_removed(text, visible):
    assert shown([text]) == shown(text) == visible


def test_where_the_chunks_are_cut_makes_no_difference():
    dice = random.Random(1)
    for _ in range(3000):
        text = "".join(dice.choices(PIECES, k=dice.randint(1, 12)))
        cuts = [0, *sorted(dice.choices(range(len(text) + 1), k=dice.randint(0, 8))), len(text)]
        visible = shown(text[start:end] for start, end in pairwise(cuts))
        assert visible == shown([text]), text
        closed = re.sub(r"(?s)<(think|thinking)>.*?</\1>", "", text)
        if "`" not in text and not re.search("<think(ing)?>", closed):
            assert visible.lstrip() == closed.lstrip(), text
