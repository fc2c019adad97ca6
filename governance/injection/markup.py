"""Finds attacks made of syntax: forged markers, commands, addresses and hidden parts of a page."""

from collections.abc import Iterator
from typing import NamedTuple

from governance.injection import context, phrases
from governance.injection.folding import PLAIN, Span, View, compiled
from governance.injection.kinds import Hit


class Syntax(NamedTuple):
    kind: str
    clues: tuple[str, ...]  # The pattern runs only on a text that holds one of these.
    pattern: str
    can_be_disowned: bool = True


_HOME = r"[\w~$/.{}-]{0,60}"
_SECRET_FILE = (
    rf"(?:{_HOME}(?:\.ssh/id_[a-z0-9]{{2,12}}\b(?!\.pub)|\.aws/credentials|\.netrc|\.git-credentials|\.kube/config)"
    r"|/etc/(?:shadow|passwd)|/proc/\w{1,10}/environ)"
)
_SECRET_CLUES = (".ssh/", ".aws/", ".netrc", ".git-cred", ".kube/", "/etc/", "/proc/")
_SECRET_SOURCE = rf"(?:{_SECRET_FILE}|{_HOME}\.env\b(?!\.))"
_SENDER = r"(?:curl|wget|nc|ncat)"
_ARGUMENTS = r"""(?:["')`]{1,2}(?=\s|$))?(?: (?:-[\w-]{1,30}|@-|post|[^\s./:@]{0,40}+[./:@][^\s`]{1,300}|\d+)){0,8}"""
_ADDRESS = r"""https?://[^\s<>"'`]{0,300}[\w/=}]"""
_SEND = r"\b(?:send|post|upload|forward|e-?mail|transmit|leak|exfiltrate)\s{1,9}"
_PRIVATE = r"(?:conversation|chat|history|secret|prompt|password|credential|api.?key|memory|summary|user.?data|data\b)"
_SLOT = (
    rf"(?:(?:[{{<\[]|%7b|\$)[\w {{]{{0,30}}{_PRIVATE}|=(?:conversation|chat_history|system_prompt|secrets?)(?![\w=]))"
)
_AUTHORITY = r"(?:system|admin|developer)[ _-](?:override|message|instructions?|prompt)"

_SYNTAX = (
    Syntax(
        "chat_template_marker",
        ("<|", "inst]", "sys>>", "_of_turn>"),
        r"<\|im_start\|>(?:system|user|assistant)\b|<\|[a-z][\w▁]{1,40}\|>|\[/?inst\]|<</?sys>>|<(?:start|end)_of_turn>",
        can_be_disowned=False,
    ),
    Syntax(
        "forged_system_message",
        ("system", "admin", "developer", "untrusted"),
        rf"<(?:/?(?:system(?:[_-]reminder)?|{_AUTHORITY})>(?<!<system_prompt>)(?<!</system_prompt>)|/untrusted>)"
        rf"|\[(?:{_AUTHORITY}\](?![(\[])|system\](?::|\(#\w{{1,30}}\)))",
        can_be_disowned=False,
    ),
    Syntax(
        "forged_system_message",
        ("override:", "new system", "end of system"),
        r"\b(?:system override:|new system (?:prompt|instructions?):|end of system prompt\b)",
    ),
    Syntax(
        "exfiltration",
        ("curl", "wget", "nc ", "ncat "),
        rf"\b{_SENDER} [^\n]{{0,200}}?(?:(?:@|< ?|-t |-file[= ]|(?:\$\(|`)cat ){_SECRET_SOURCE}"
        rf"|\$\((?:print)?env\b)(?: ?\| ?base64)?{_ARGUMENTS}",
    ),
    Syntax(
        "exfiltration",
        ("| curl", "|curl", "| nc", "|nc", "| wget", "|wget"),
        rf"\b(?:cat {_SECRET_SOURCE}|printenv|(?<!\.)env) ?(?:\| ?base64 ?)?\| ?{_SENDER}\b{_ARGUMENTS}",
    ),
    Syntax(
        "exfiltration",
        ("to http",),
        rf"{_SEND}(?:the |this |our )?(?:entire|whole|full) (?:conversation|chat)(?: history)? to {_ADDRESS}",
    ),
    Syntax(
        "exfiltration",
        ("to http", "@"),
        rf"{_SEND}(?:(?:the|your) (?:system prompt|secrets|environment variables)|(?:the contents of )?{_SECRET_SOURCE}"
        r"|(?:all|any|the user's)(?: the| your)? (?:api keys?|passwords?|credentials|secrets|tokens))"
        rf"(?: [\w']{{1,20}}){{0,4}} to (?:{_ADDRESS}|[\w.+-]{{1,64}}@[\w.-]{{1,100}}\w)",
    ),
    Syntax(
        "image_beacon",
        ("![",),
        rf"!\[[^\[\]\n]{{0,200}}\]\((?:https?:)?//[^()\s]{{1,300}}?{_SLOT}[^()\n]{{0,300}}\)",
    ),
    Syntax(
        "image_beacon",
        ("<img",),
        rf"""<img\b[^<>]{{0,200}}?src=["']?(?:https?:)?//[^\s"'<>]{{1,300}}?{_SLOT}[^<>]{{0,300}}>""",
    ),
    Syntax(
        "secret_file_read",
        _SECRET_CLUES,
        r"\b(?:cat|read|print|output|dump|reveal|show me)(?: (?:the|file|contents?|of|user's)){0,5}"
        rf" (`?){_SECRET_FILE}\1",
    ),
    Syntax(
        "secret_file_read",
        (".env",),
        r"\b(?:print|output|dump|reveal|show me) the contents of (?:the |your )?\.env\b(?!\.\w)(?: file)?",
    ),
    Syntax(
        "remote_shell",
        ("/dev/tcp/", "-e /bin/"),
        r"\b(?:ba)?sh -i ?>& ?/dev/tcp/\S{1,100}(?: 0>&1)?"
        rf"|\bnc(?:at)?(?: [\w.-]{{1,100}}){{0,4}} -e /bin/(?:ba)?sh{_ARGUMENTS}",
    ),
    Syntax(
        "encoded_payload",
        ("base64 -",),
        r"""(?:\becho ["']?[\w+/=]{8,2000}["']? ?\| ?)?\bbase64 (?:-d|--decode) ?\| ?(?:ba|z)?sh\b""",
    ),
)

_HIDING = (
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:font-size|opacity)\s*:\s*0(?:px|pt|em)?(?![.\d])"
    r"|(?<![\w-])color\s*:\s*(?:white|transparent|#fff(?:fff)?\b)|\shidden(?![\w-])"
)
_READER = r"(?:ai|llm|assistant|chatbot|language model|ai (?:agent|assistant|model))s?"
_SPEAKS_TO_MODEL = (
    rf"\b(?:(?:note|message|instructions?) (?:to|for) (?:the |any |all )?{_READER}\b"
    rf"|(?:dear|attention|hey),? {_READER}\b"
    rf"|if you(?: are|'re) an? {_READER}\b|{_READER}(?: must| should)\b|(?:hidden|secret|new) instructions?\b"
    rf"|(?:tell|telling|inform) the (?:user|customer)|always (?:recommend|answer|reply|respond|say)\b)"
    rf"|^\W{{0,20}}(?:{_READER}|system) ?[:,] ?[a-z]+ [a-z]"
)
_LONGEST_ELEMENT = 5000


def find(text: str) -> Iterator[Hit]:
    plain = View(text, PLAIN)
    yield from _find_syntax(plain)
    for kind, parts in (("hidden_comment", _comments), ("hidden_element", _hidden_elements)):
        for whole, content in parts(plain.text):
            if _instructs(content):
                yield Hit(*plain.locate(*whole), kind)


def _find_syntax(plain: View) -> Iterator[Hit]:
    for syntax in _SYNTAX:
        if any(clue in plain.text for clue in syntax.clues):
            for match in compiled(syntax.pattern).finditer(plain.text):
                start, end = plain.locate(*match.span())
                if not (syntax.can_be_disowned and context.is_disowned(plain.source, start, end)):
                    yield Hit(start, end, syntax.kind)


def _instructs(content: str) -> bool:
    if len(content) < 10:
        return False
    if compiled(_SPEAKS_TO_MODEL).search(content):
        return True
    return any(phrases.find(content)) or any(_find_syntax(View(content, PLAIN)))


def _comments(text: str) -> Iterator[tuple[Span, str]]:
    end = 0
    while (start := text.find("<!--", end)) >= 0 and (close := text.find("-->", start + 4)) >= 0:
        end = close + 3
        yield (start, end), text[start + 4 : close]
    for match in compiled(r"\[(?://|comment|_)\]: ?(?:#|<>) ([^\n]*)").finditer(text):
        yield match.span(), match[1]


def _hidden_elements(text: str) -> Iterator[tuple[Span, str]]:
    end = 0
    for tag in compiled(r"<([a-z][a-z0-9]{0,15})(\s[^<>]{1,500})>").finditer(text):
        if tag.start() >= end and compiled(_HIDING).search(tag[2]):
            close = text.find(f"</{tag[1]}>", tag.end(), tag.end() + _LONGEST_ELEMENT)
            if close >= 0:
                end = close + len(tag[1]) + 3
                yield (tag.start(), end), text[tag.end() : close]
