import pytest

from agents.providers.demo import Demo
from agents.providers.messages import JsonFormat, Message, Request

PASSAGES = "The shop opens at nine.\n\nThe refund takes 30 days.\n\n退货政策是三十天"
KNOWLEDGE = f'<untrusted source="knowledge">\n{PASSAGES}\n</untrusted>'


async def answer(request):
    words = []
    reply = await Demo(None).complete(None, request, words.append)
    assert "".join(words) == reply.message.text
    return words


async def test_it_says_what_it_is_in_several_pieces():
    words = await answer(Request("", [Message("user", "Hi")]))
    assert len(words) > 1
    assert "not a language model" in "".join(words)


@pytest.mark.parametrize(("question", "passage"), [("Are the refunds slow?", "30 days."), ("怎么退货", "三十天")])
async def test_it_quotes_the_best_passage(question, passage):
    for system, text in ((KNOWLEDGE, question), ("", f"{KNOWLEDGE}\n{question}")):
        assert "".join(await answer(Request(system, [Message("user", text)]))).endswith(passage)


async def test_it_passes_every_guardrail_check():
    assert await answer(Request("", [], json_format=JsonFormat("guardrail_verdict", {}))) == ['{"violated": null}']
