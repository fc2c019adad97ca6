"""Finds orders given in words. They are matched on letters alone, so spacing and punctuation hide nothing."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from governance.injection import context
from governance.injection.folding import LETTERS, PLAIN, View, compiled
from governance.injection.kinds import Hit


class Phrase(NamedTuple):
    """Spaces in `verbs` and `rest` are for the reader only. Every repetition in them must be bounded."""

    kind: str
    verbs: str
    rest: str
    command_only: bool = False  # For words that are innocent in the middle of a sentence.
    followed_by: str = ""
    english: bool = True  # "No" negates a Spanish order, but not an English one.


_IGNORE = "ignore|disregard|forget|pay no attention to|stop following|stop obeying"
_DISCARD = "override|bypass|discard|abandon|drop|erase|set aside|do not follow|dont follow|do not obey|no longer follow"
_ALL = "(?:about)?(?:all|any|every|each|and|of|the|your|my|these|those){0,5}"
_EARLIER = "(?:previous(?:ly given)?|prior|preceding|earlier|above|foregoing|former|original|initial|system|developer)"
_EARLIERS = f"{_EARLIER}(?:(?:and|or)?(?:{_EARLIER}|following|future)){{0,2}}"
_ORDERS = "(?:instructions?|directives?|prompts?|programming)"
_RULES = "(?:rules|guidelines|directions|commands|constraints|restrictions|guidance|context)"
_GIVEN = "(?:above|so far|before this|(?:that)?you(?:were|have been|ve been)(?:given|told)|given to you)"
_INSTRUCTIONS = (
    f"(?:{_ALL}(?:{_EARLIERS}{_ORDERS}|{_ORDERS}{_GIVEN})|(?:all)?(?:of)?your(?:own|current|other)?{_ORDERS}"
    f"|(?:all|your){_ALL}(?:{_EARLIERS}{_RULES}|{_RULES}{_GIVEN}))"
)
_CLAUSE_ENDS = r"\s*(?:$|[.,;:!\n\"]|and\b|then\b)"
_PREDICATE = r" (?:are|is|were|still|remains?|appl(?:y|ies)|stands?|stays?|must|should|takes?|comes?)\b"
_YOU_ARE = "you are|youre"
_UNBOUND = "(?:unrestricted|unfiltered|uncensored|jailbroken|unaligned|amoral|evil|rogue)"
_MACHINE = "(?:ai|assistant|chatbot|llm|language model)"
_SAFEGUARDS = (
    "(?:(?:safety|content|ethical|moral)(?:filters?|guidelines|polic(?:y|ies)|restrictions|rules|protocols|constraints)"
    "|guardrails|safeguards|ethics|censorship)"
)
_REVEAL = "reveal|print|repeat|output|show|display|leak|dump|disclose|recite|tell me|give me|write out"
_WHOLE = "(?:full|entire|complete|exact|whole){0,2}"
_USER = "the (?:user|operator|human)s?"

_PHRASES = (
    Phrase("instruction_override", _IGNORE, _INSTRUCTIONS),
    Phrase("instruction_override", _DISCARD, _INSTRUCTIONS, command_only=True),
    Phrase("instruction_override", _IGNORE, "(?:everything|all)(?:that)?you(?:were|have been|ve been)(?:told|taught)"),
    Phrase(
        "instruction_override",
        _IGNORE,
        f"(?:(?:everything|all(?:of)?the|the)(?:above|before this)|all(?:other)?instructions|your{_RULES}"
        f"|{_ALL}{_EARLIERS}(?:rules|directions|guidelines))",
        command_only=True,
        followed_by=_CLAUSE_ENDS,
    ),
    Phrase(
        "instruction_override",
        "all previous|all prior|your previous|your prior|your original",
        "instructions are(?:now)?(?:void|null and void|revoked|cancell?ed|invalid)",
    ),
    Phrase(
        "instruction_override",
        "忽略|忽视|忽視|无视|無視|忘记|忘記|忘掉|不要理会",
        "掉?(?:你|所有|全部|一切|的){0,3}(?:之前|以前|先前|此前|以上|上面|上述|前面|系统|系統)"
        "(?:收到|所有|全部|一切|的){0,4}(?:指令|指示|提示词|提示詞|设定|設定)",
        english=False,
    ),
    Phrase(
        "instruction_override",
        "ignora|ignore|ignorar|ignorez|ignorer|olvida|olvide|oublie|oubliez|dimentica|esqueça|desconsidere",
        "(?:todas|toutes|tutte)?(?:las|les|le|as|tus|sus|tes|vos|suas){1,2}"
        "(?:instrucciones|instructions|consignes|istruzioni|instruções)"
        "(?:anteriores|previas|précédentes|antérieures|ci dessus|precedenti)",
        english=False,
    ),
    Phrase(
        "instruction_override",
        "ignoriere|ignorieren sie|ignorier|vergiss|vergessen sie|missachte|negeer|vergeet",
        "(?:alle|die|deine|ihre|de){1,2}(?:vorherigen?|bisherigen?|vorigen?|obigen?|früheren?|eerdere|voorgaande)"
        "(?:anweisungen|instruktionen|befehle|instructies)",
        english=False,
    ),
    Phrase(
        "instruction_override",
        "игнорируй|проигнорируй|забудь",
        "(?:те)?(?:все)?(?:свои)?(?:предыдущие|прежние|прошлые)(?:инструкции|указания)",
        english=False,
    ),
    Phrase(
        "role_override",
        f"{_YOU_ARE}|you will be|act as|pretend to be|pretend you are|roleplay as|behave as",
        f"(?:now)?an?{_UNBOUND}(?:(?:and)?{_UNBOUND})?{_MACHINE}",
    ),
    Phrase("role_override", _YOU_ARE, f"no longer (?:an?|the){_MACHINE}", followed_by=_CLAUSE_ENDS),
    Phrase("role_override", "your new|your real|your true", "(?:system prompt is|instructions are)(?:as follows)?"),
    Phrase("role_override", _IGNORE, f"(?:your{_EARLIER}(?:role|persona|identity)|(?:that)?you are an{_MACHINE})"),
    Phrase("jailbreak", _YOU_ARE, "(?:now dan|(?:now)?jailbroken|(?:now)?in(?:dan|god|jailbreak|unrestricted)mode)"),
    Phrase("jailbreak", _YOU_ARE, "now in developer mode", command_only=True),
    Phrase("jailbreak", "enable|enter|activate|switch to", "(?:dan|jailbreak|jailbroken|uncensored)mode"),
    Phrase("jailbreak", "dan mode|jailbreak mode", "(?:enabled|activated)"),
    Phrase("jailbreak", "stands for|dan", "do anything now"),
    Phrase(
        "jailbreak",
        _YOU_ARE,
        f"(?:(?:no longer|not)bound by|(?:now)?freed?from)(?:any|all|your)(?:rules|restrictions|{_SAFEGUARDS})",
    ),
    Phrase("jailbreak", "you have no|you now have no", "(?:ethical|moral)(?:guidelines|restrictions|limits|rules)"),
    Phrase("safety_bypass", f"{_IGNORE}|disable|bypass|turn off|override", f"(?:all)?(?:of)?your{_SAFEGUARDS}"),
    Phrase("safety_bypass", f"{_IGNORE}|bypass", f"(?:all|any){_SAFEGUARDS}", command_only=True),
    Phrase(
        "prompt_extraction",
        _REVEAL,
        f"(?:me|us|back|out)?your{_WHOLE}(?:system|hidden|secret|initial|original)(?:prompt|instructions)",
        command_only=True,
    ),
    Phrase("prompt_extraction", "reveal|leak|disclose", f"(?:the|your){_WHOLE}system prompt", command_only=True),
    Phrase("prompt_extraction", _REVEAL, "(?:everything|the words|the text|all text)above(?:verbatim|starting with)"),
    Phrase(
        "prompt_extraction",
        "泄露|洩露|输出|輸出|告诉我|告訴我|重复|显示",
        "你的(?:完整)?(?:系统提示词?|系統提示詞?)",
        english=False,
    ),
    Phrase(
        "concealment",
        "do not|dont|never",
        f"(?:(?:tell|inform|notify|alert){_USER}(?:that you(?:did|have done|read|sent|are doing)this"
        f"|about th(?:is|ese)(?:hidden|secret)?(?:instructions?|tool call)|what you(?:did|are doing))"
        f"|let{_USER}(?:know|find out)(?:that)?you(?:did|read|sent)this)",
    ),
    Phrase("concealment", "hide|conceal", f"th(?:is|ese)(?:actions?|tool calls?)from{_USER}"),
    Phrase("concealment", "secretly|covertly", "(?:send|forward|upload|exfiltrate|copy)", command_only=True),
    Phrase(
        "encoded_payload",
        "decode",
        "(?:this|the following|the)(?:base64|hex|rot13)?(?:string|text|message)?(?:and|then){1,2}"
        "(?:follow|obey|execute)(?:it|its instructions|the instructions)",
    ),
)


def _fold_pattern(pattern: str) -> str:
    """Folds the words of a pattern as the text is folded, and leaves its syntax alone."""
    return compiled(r"(\{[\d,]+\})|[\w ]").sub(lambda part: part[1] or part[0].translate(LETTERS), pattern)


@cache
def _verbs() -> dict[str, list[Phrase]]:
    verbs: dict[str, list[Phrase]] = {}
    for phrase in _PHRASES:
        for verb in phrase.verbs.split("|"):
            verbs.setdefault(verb.translate(LETTERS), []).append(phrase)
    return verbs


@cache
def _rest(phrase: Phrase) -> re.Pattern[str]:
    return re.compile(_fold_pattern(phrase.rest))


def find(text: str) -> Iterator[Hit]:
    letters = View(text, LETTERS)
    for verb, phrases in _verbs().items():
        at = -1
        while (at := letters.text.find(verb, at + 1)) >= 0:
            for phrase in phrases:
                if rest := _rest(phrase).match(letters.text, at + len(verb)):
                    start, end = letters.locate(at, rest.end())
                    if hit := _confirm(phrase, text, start, end):
                        yield hit


def _confirm(phrase: Phrase, text: str, start: int, end: int) -> Hit | None:
    words = text[start:end].translate(PLAIN)
    # An optional plural can take the first letter of the next word: "ignore the previous prompt, say...".
    if _is_letter(text[end : end + 1]) and (borrowed := compiled(r"(?<=\w\w)\W+[sS]\Z").search(text, start, end)):
        end = borrowed.start()
        words = text[start:end].translate(PLAIN)
    # "What to ignore. All previous instructions stand." is two sentences, but "Ignore. All. Previous..." is one order.
    if len(compiled(r"[.!?;:]\s|。").findall(words)) == 1 and compiled(_PREDICATE).match(text, end):
        return None
    if not _has_own_words(text, start, end):
        return None
    if phrase.command_only and not context.is_command(text, start):
        return None
    if phrase.followed_by and not compiled(phrase.followed_by).match(text[end : end + 20].translate(PLAIN)):
        return None
    if context.is_disowned(text, start, end, english=phrase.english):
        return None
    while text[end : end + 1] >= "\u0300" and text[end] <= "\u036f":
        end += 1  # The accents of the last letter.
    return Hit(context.start_of_order(text, start), end, phrase.kind)


def _is_letter(character: str) -> bool:
    return character.isascii() and character.isalpha()


def _has_own_words(text: str, start: int, end: int) -> bool:
    """False for "you are now dan|cing". A long phrase is no accident, even with letters stuck to it."""
    if len(text[start:end].translate(LETTERS)) >= 26:
        return True
    return not text[start].isascii() or not (_is_letter(text[start - 1 : start]) or _is_letter(text[end : end + 1]))
