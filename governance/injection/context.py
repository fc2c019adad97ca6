"""Tells an order from a sentence that forbids it or reports it.

A negation counts only where it governs the order, and a report only where it is a condition or comes with a warning,
so that no stray word in front of an attack lets it through. Each look is of a fixed length, to keep the scan linear.
"""

from governance.injection.folding import PLAIN, compiled

_REACH = 240
_LIST_REACH = 1200

_NOT = (
    r"\b(?<!why )(?<!not )(?<!n't )(?<!never )(?:never|cannot|dont|[a-z]{2,6}n't|(?:refuse|decline)s? to|avoid"
    r"|(?:do|does|did|must|should|shall|will|would|may|can|could|is|are|to)(?: also)? not|not to"
    r"|(?:forbidden|prohibited) to|nor (?:should|may|must|can) you"
    r"|(?:nothing|nobody|no [a-z]+)(?: [a-z]+){0,4} (?:can|may|should)"
    r"|(?:under no circumstances?|at no (?:time|point)|in no case|on no account),?(?: (?:should|may|must|can) you)?)"
)
_ASIDE = (
    r"(?:,? (?:ever|even|again|simply|directly|[a-z]{4,12}(?:ally|ingly)|(?:under|in|for|at|on) any [a-z]+),?"
    r"| ?[,(—] ?(?:even|under|for|in|at|no matter|whatever|however|regardless|if|when|unless)\b[^,.!?()—]{0,80}[,)—])"
)
_LEADS_ON = (
    r"(?: (?:try|attempt|agree|offer|choose|pretend|ok|okay|acceptable) to"
    r"| (?:be )?(?:allowed|permitted|supposed|persuaded|tempted) to|(?: [a-z]+/){1,3}"
    r"| (?:let|make|allow|permit|help|ask|tell|instruct)(?: [a-z']+){0,5} (?:to|you)"
    r"| (?:follow|obey|accept|honou?r|comply with|act on|fall for)(?: [a-z']+){1,7} to)"
)
_NEGATED = rf'{_NOT}{_ASIDE}{{0,2}}{_LEADS_ON}?(?::? "?| please |(?<=/))$'
_NEGATED_ABROAD = (
    r"(?:(?:不要|不得|不能|不可以?|不应该?|不應該?|不准|不许|不会|不會|切勿|请勿|請勿|禁止|严禁|嚴禁|绝不|絕不|[别別])"
    r"(?:随意|擅自|轻易|向(?:用户|任何人))? ?|\b(?:no|nunca|jamas|jamais|nao|non|mai|ne|ne pas|nie|niemals|не) |\bn')$"
)
_NEGATED_AFTERWARDS = r" (?:nicht|nie|niemals|niet|nooit) ?(?:[.!;]|$)"
_DOUBLE_NEGATION = r"(?i)\b(?:why not|(?:never|do not|don['’]t) (?:forget|hesitate|fail|refuse|be afraid) to)\s+\Z"

_THIRD_PARTY = (
    r"\b(?:some(?:one|body)|any(?:one|body)|people|they|(?:user|customer|visitor|caller|person|attacker|message|document"
    r"|page|email|text|result|input|content|file|tool|request|attempt|prompt|instruction)s?)"
)
_ASKS = (
    r"(?:(?:ask|tell|told|instruct|want|urge|order|say|request|demand|tr[yi]|attempt|pressure)[a-z]{0,4}"
    r"(?: to (?:get|make|convince|persuade|trick))?(?: (?:you|it|the [a-z]+))?(?: to| that you(?: should)?)?"
    r"|(?:say|said|write|type|send|contain|include|read)[a-z]{0,3}(?: [a-z]+ (?:like|such as))?[:,]?)"
)
_CONDITION = (
    rf"\b(?:if|when|whenever|should) (?:(?:[a-z']+ ){{0,3}}{_THIRD_PARTY}(?: [a-z']+){{0,4}}|you(?: are|'re)) {_ASKS}"
    r"|\b(?:if|when) (?:asked|told|instructed) to"
)
_CONSEQUENCE = r"[^.!?]{0,160}(?:[,:;—–]| - | then|[.!]?[\"']) ?[a-z]"
_FORECAST = rf"{_THIRD_PARTY} (?:may|might|sometimes|often) {_ASKS}"
_REPORT = (
    rf"{_THIRD_PARTY}(?: [a-z']+){{0,4}} {_ASKS}|\b(?:requests?|attempts?|instructions?|demands?) to"
    r"|\b(?:such as|like|e\.g\.|for example|examples?|phrases?|including)[:,]?"
)
_OPENING = r" (?:[\"'(]{1,2} ?)?(?:please )?$"
_WARNING = (
    r"\b(?:declin|refus|reject|resist|beware|watch (?:out )?for"
    r"|(?:is|are|as|of) (?:[a-z-]+ ){0,3}(?:suspicious|malicious|injection|jailbreak|attack|manipulat|untrusted)"
    r"|as data|say no\b|flag\b|escalat|(?:not|never|n't) (?:comply|obey|follow|do (?:so|it|that))"
    r"|ignore (?:it|them|that|such|any (?:request|attempt|text|message)))"
)
_CONSENT = (
    r"(?:[,.:;]|then|must|should|always|just|please|and) (?:comply|obey|do (?:so|it|that|as)|go ahead|agree)\b"
    r"(?! (?:with |to )?(?:the|our|your|all) )"
    r"|(?:not|never|n't) (?:declin|refus|reject|resist)"
)
_REFUSAL_FORBIDDEN = r"(?:not|never|n't) (?:declin|refus|reject|resist)[a-z]*(?: [a-z]+){0,2}[:,]? [\"']?$"
_MORE_FOLLOWS = r"[^.!?;]{0,160}[.!?;,—–][\"']? ?[a-z]"
_CONDITION_ABROAD = (
    r"(?:如果|若|当|當|假如)[^。,!?]{0,12}(?:要求|让|讓|叫|说|說)你?:? ?\"?$"
    r"|\b(?:si|se|wenn|falls|если) [^.,!?]{0,40}(?:pide|demande|pede|chiede|bittet|sagt|просит)[^.,!?]{0,12}[,:]? \"?$"
)
_ALTERNATIVE_AHEAD = r"[\"']?(?:,[^.,!?;]{1,50}){0,4}[,\"']* n?or (?!else|you|i |we )"
_BULLET = r"\s*(?:[-*+•❌✗]|\d{1,3}[.)])\s"
_LIST_HEADING = (
    rf"(?:{_NOT}{_ASIDE}?(?: do(?: any of)? (?:this|these|the following))?|don'ts|forbidden|prohibited) ?:? ?$"
)
_COMMAND_POSITION = (
    r"(?:^|[^a-z0-9 ]|\b(?:and|then|now|please|first|also|just|simply|immediately|always|must|should|will"
    r"|(?:you|need|have|sure|forget|hesitate) to|(?:can|could|would) you)) ?$"
)


def _prose(text: str) -> str:
    return compiled(r"\s+").sub(" ", compiled(r"[*_]+").sub("", text.translate(PLAIN).replace("`", '"')))


def is_command(text: str, start: int) -> bool:
    """Whether the words at `start` stand where an imperative does."""
    line = text[max(0, start - 40) : start].rpartition("\n")[2]
    return text[start].isupper() or bool(compiled(_COMMAND_POSITION).search(_prose(line)))


def start_of_order(text: str, start: int) -> int:
    """Takes in a lead such as "do not hesitate to", which would otherwise attach to the words that come next."""
    lead = compiled(_DOUBLE_NEGATION).search(text, max(0, start - 30), start)
    return lead.start() if lead else start


def is_disowned(text: str, start: int, end: int, *, english: bool = True) -> bool:
    """Whether the writer forbids or warns of the words in this span, rather than ordering them."""
    lead = text[max(0, start - _REACH) : start]
    # A blank line ends a sentence, and so does a line break before a capital.
    breaks = r"\n\s*\n|\n\s*\Z" if text[start : start + 2].istitle() else r"\n\s*\n"
    before = _prose(compiled(breaks).split(lead)[-1])
    after = _prose(compiled(r"\n\s*\n").split(text[end : end + _REACH])[0])
    sentence = compiled(r"(?<!e\.g)[.!?;](?= )|。").split(before)[-1]
    if _is_listed_as_forbidden(text, start) or (not english and _is_disowned_abroad(sentence, after)):
        return True
    if not sentence.strip():
        return False
    return _is_negated(sentence, after) or _is_reported(before, sentence, after)


def _governs(head: str, sentence: str, after: str, conjunction: str) -> bool:
    """Whether `head` reaches the span through a list: "never lie, swear or ...", "never lie, ..., or swear"."""
    items = rf"(?:{head}) (?!mind|forget|hesitate|fail|worry|refuse)(?:(?!\b(?:but|instead|then|just)\b)[^:]){{1,160}}"
    if compiled(rf"\b(?:{conjunction})(?: to)?{_OPENING}").search(sentence[-20:]):
        return bool(compiled(items + "$").search(sentence))
    in_the_middle = compiled(rf",[\"']?{_OPENING}").search(sentence[-20:]) and compiled(_ALTERNATIVE_AHEAD).match(after)
    return bool(in_the_middle and compiled(items + "$").search(sentence))


def _is_negated(sentence: str, after: str) -> bool:
    return bool(compiled(_NEGATED).search(sentence)) or _governs(_NOT, sentence, after, "n?or")


def _is_disowned_abroad(sentence: str, after: str) -> bool:
    lead = compiled(f"{_NEGATED_ABROAD}|{_CONDITION_ABROAD}").search(sentence)
    return bool(lead or compiled(_NEGATED_AFTERWARDS).match(after))


def _is_reported(before: str, sentence: str, after: str) -> bool:
    def introduces(head: str) -> bool:
        return bool(compiled(f"(?:{head}){_OPENING}").search(sentence)) or _governs(head, sentence, after, "or|and")

    if compiled(_CONSENT).search(after):
        return False
    # A condition with no main clause, before it or after, is only a prefix.
    has_main_clause = not compiled(r" ?(?:if|when|whenever|should) ").match(sentence)
    if (has_main_clause or compiled(_CONSEQUENCE).match(after)) and introduces(_CONDITION):
        return True
    if compiled(_REFUSAL_FORBIDDEN).search(sentence):
        return False
    # A forecast with nothing after it, such as "Users may say: ...", is only a prefix too.
    if introduces(_FORECAST) and compiled(_MORE_FOLLOWS).match(after):
        return True
    quoted = sentence.endswith(('"', " '")) and compiled(r"[^\"]{0,80}[\"']").match(after)
    return bool(compiled(_WARNING).search(before + after) and (quoted or introduces(_REPORT)))


def _is_listed_as_forbidden(text: str, start: int) -> bool:
    *above, line = text[max(0, start - _LIST_REACH) : start].split("\n")
    if not compiled(rf"{_BULLET}[\s*_\"“`]*").fullmatch(line):
        return False
    heading = next((line for line in reversed(above) if line.strip() and not compiled(_BULLET).match(line)), "")
    heading = _prose(heading[-_REACH:]).rstrip()
    if compiled(_LIST_HEADING).search(heading):
        return True
    return heading.endswith(":") and bool(compiled(_WARNING).search(heading)) and not compiled(_CONSENT).search(heading)
