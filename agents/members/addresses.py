"""Users' email addresses, and the names that go with them."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, validate_email

from agents.errors import Invalid
from agents.people.operators import MAX_EMAIL_LENGTH

# The widely used ones. It catches a mistake, and cannot be complete.
_PUBLIC = """
    126.com 139.com 163.com aim.com aol.com att.net bk.ru bol.com.br btinternet.com comcast.net daum.net duck.com
    fastmail.com fastmail.fm foxmail.com free.fr freenet.de gmail.com gmx.at gmx.ch gmx.com gmx.de gmx.net
    googlemail.com hanmail.net hey.com hotmail.co.uk hotmail.com hotmail.de hotmail.es hotmail.fr hotmail.it
    icloud.com inbox.ru laposte.net libero.it list.ru live.co.uk live.com live.de live.fr mac.com mail.com mail.ru
    mailbox.org mailinator.com me.com msn.com naver.com o2.pl onet.pl orange.fr outlook.com outlook.de outlook.es
    outlook.fr outlook.jp pm.me posteo.de privaterelay.appleid.com proton.me protonmail.ch protonmail.com qq.com
    rambler.ru rediffmail.com rocketmail.com sbcglobal.net seznam.cz sina.com sohu.com t-online.de tuta.com tuta.io
    tutanota.com uol.com.br users.noreply.github.com verizon.net web.de wp.pl ya.ru yahoo.ca yahoo.co.in yahoo.co.jp
    yahoo.co.uk yahoo.com yahoo.com.br yahoo.de yahoo.es yahoo.fr yahoo.it yandex.com yandex.ru yeah.net ymail.com
    zoho.com zohomail.com
"""
PUBLIC_MAIL_DOMAINS = frozenset(_PUBLIC.split())


def clean_email(typed: str) -> str:
    email = typed.strip()
    try:
        validate_email(email)
        MaxLengthValidator(MAX_EMAIL_LENGTH)(email.lower())
    except ValidationError:
        raise Invalid.field("email", "This is not an email address.") from None
    return email.lower()


def is_lookalike(email: str) -> bool:
    """Whether lower case would make it another mailbox's address, as it turns the Kelvin sign into a k."""
    return any(letter.lower().isascii() for letter in email if not letter.isascii())


def clean_name(typed: str) -> str:
    """On one line, and without control characters."""
    return " ".join(re.sub("[\0-\x08\x0e-\x1b\x7f\ud800-\udfff]", "", typed).split())
