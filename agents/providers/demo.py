"""A stand-in for a model, so that people can look around before they have a key."""

import asyncio
import re
from collections import Counter

from agents.providers.client import Account, ListedModel, Model, OnText, ignore
from agents.providers.messages import Message, Reply, Request

_NOTICE = (
    "This is Retinue's demo provider, not a language model. To get real answers, add a provider under "
    "**Providers** in the console, and choose one of its models for this agent."
)
_KNOWLEDGE = re.compile(r'<untrusted source="knowledge">\n(.*?)\n</untrusted>', re.DOTALL)
# Chinese and Japanese have no spaces, so each pair of characters counts as a word.
_WORD = re.compile(r"(?=([\u3040-\u9fff]{2}))|([^\W\u3040-\u9fff]+)")
_MAX_QUOTE = 1500
_PIECES = 6
_GAP_SECONDS = 0.02


class Demo:
    def __init__(self, account: Account) -> None:
        pass

    async def complete(self, model: Model, request: Request, on_text: OnText, on_written: OnText = ignore) -> Reply:
        if request.json_format:
            text = '{"violated": null}' if request.json_format.name == "guardrail_verdict" else "{}"
            on_text(text)
        else:
            text = _answer(request)
            size = -(-len(text) // _PIECES)
            for start in range(0, len(text), size):
                await asyncio.sleep(_GAP_SECONDS if start else 0)
                on_text(text[start : start + size])
        return Reply(Message("assistant", text), tokens=None)

    async def list_models(self) -> list[ListedModel]:
        return [ListedModel("demo")]


def _answer(request: Request) -> str:
    passage = _best_passage(request)
    if not passage:
        return _NOTICE
    quote = "\n".join(f"> {line}" for line in passage[:_MAX_QUOTE].splitlines())
    return f"{_NOTICE}\n\nThe reference passage that best matches your message:\n\n{quote}"


def _best_passage(request: Request) -> str:
    texts = [request.system, *(message.text for message in request.messages)]
    blocks = [block for text in texts for block in _KNOWLEDGE.findall(text)]
    passages = {text.strip(): _words(text) for block in blocks for text in re.split(r"\n\s*\n", block) if text.strip()}
    asked = (
        _KNOWLEDGE.sub("", message.text).strip() for message in reversed(request.messages) if message.role == "user"
    )
    question = _words(next(filter(None, asked), ""))
    # A word that few passages have says more than one that all have.
    spread = Counter(word for words in passages.values() for word in words & question)
    return max(passages, key=lambda text: sum(1 / spread[word] for word in passages[text] & question), default="")


def _words(text: str) -> set[str]:
    return {pair or word.removesuffix("s") for pair, word in _WORD.findall(text.casefold())}
