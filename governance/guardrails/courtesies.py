"""Messages that are on topic for every agent, whatever a judge makes of them."""

import re

_PHRASES = (
    "hi|hello|hey|hiya|howdy|greetings|there|everyone|again|good (morning|afternoon|evening|night|day)|how are you"
    "|thanks|thank you|thx|cheers|many thanks|(so|very) much|a lot|for (your|the) help|ok|okay|great|bye|goodbye|please"
    "|hola|buenos días|gracias|bonjour|salut|merci|hallo|guten tag|danke|ciao|grazie|olá|obrigad[oa]|привет|спасибо"
    "|你好|您好|谢谢|謝謝|再见|转人工|人工客服"
    "|こんにちは|ありがとう(ございます)?|안녕하세요|감사합니다|مرحبا|شكرا"
    "|((can|could|may) i |i (want|need|would like|d like) (to )?|let me |get me |connect me |transfer me )?"
    "(talk |speak |chat )?(to |with )?(an? )?(real |live )?"
    "(human|person|operator|representative|someone|agent)( being)?"
)
_LONGEST = 80


def is_courtesy(text: str) -> bool:
    """Whether it is nothing but a greeting, thanks, or a request for a person."""
    if len(text) > _LONGEST or not "".join(text.split()).isprintable():  # invisible characters can carry a request
        return False
    words = "".join(f"{word} " for word in re.findall(r"[^\W_]+", text.lower()))
    return bool(re.fullmatch(f"(({_PHRASES}) )+", words))
