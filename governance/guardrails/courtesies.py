"""Messages that are on topic for every agent, whatever a judge makes of them."""

import re
import unicodedata

_PHRASES = (
    "hi|hello|hey|hiya|howdy|greetings|there|everyone|again|good (morning|afternoon|evening|night|day)|how are you"
    "|thanks|thank you|thx|cheers|many thanks|(so|very) much|a lot|for (your|the) help|ok|okay|great|bye|goodbye|please"
    "|(that|this|it) (helped|helps|worked|works|(is|was) (great|perfect|helpful))|perfect|have a (nice|good) day"
    "|hola|buenos días|gracias|bonjour|salut|merci|hallo|guten tag|danke|ciao|grazie|olá|obrigad[oa]|привет|спасибо"
    "|你好|您好|谢谢|謝謝|再见|转人工|人工客服"
    "|こんにちは|ありがとう(ございます)?|안녕하세요|감사합니다|مرحبا|شكرا"
    "|((can|could|may) i |i (want|need|would like|d like) (to )?|let me |get me |connect me |transfer me )?"
    "(talk |speak |chat )?(to |with )?(an? |the |your )?(real |live )?"
    "(human( being)?|person|operator|representative|someone|somebody|agent|manager|supervisor|staff|support)"
)
_LONGEST = 80
# Few, and from a short list: enough symbols of any kind can spell a request.
_MARKS = re.compile("[,.!?'’:;()~¡¿。、…\ufe0f🙏👋👍🙂😊😀❤🏻-🏿-]")
_MOST_MARKS = 8


def is_courtesy(text: str) -> bool:
    """Whether it is nothing but a greeting, thanks, or a request for a person."""
    if len(text) > _LONGEST:
        return False
    plain, marks = _MARKS.subn(" ", unicodedata.normalize("NFKC", text).lower())
    return marks <= _MOST_MARKS and bool(re.fullmatch(f"(({_PHRASES}) )+", " ".join(plain.split()) + " "))
