"""Django's email settings, from EMAIL_URL and RETINUE_EMAIL_FROM."""

from email.utils import formataddr, parseaddr
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.validators import validate_email

# It never quotes the value, which holds a password.
_BAD_URL = (
    "EMAIL_URL must look like smtp+tls://USER:PASSWORD@mail.example.com:587 (STARTTLS), smtp+ssl://... (TLS) or"
    " smtp://... (no encryption), with special characters in the user and password percent-encoded."
)


def email_settings(env: environ.Env, public_url: str) -> dict[str, Any]:
    url = env.str("EMAIL_URL", "").strip()
    if not url:
        return {}
    sender = _sender(env.str("RETINUE_EMAIL_FROM", ""), public_url)
    return _server(url) | {"SENDS_EMAIL": True, "DEFAULT_FROM_EMAIL": sender, "EMAIL_TIMEOUT": 20}


def _server(url: str) -> dict[str, Any]:
    try:
        server: dict[str, Any] = environ.Env.email_url_config(url)
    except (ImproperlyConfigured, ValueError):
        raise ImproperlyConfigured(_BAD_URL) from None
    if ".smtp." not in server["EMAIL_BACKEND"]:
        return server
    starttls, tls = server.get("EMAIL_USE_TLS"), server.get("EMAIL_USE_SSL")
    stray = server["EMAIL_FILE_PATH"] or server.get("OPTIONS") or "#" in url
    if not server["EMAIL_HOST"] or stray or (starttls and tls):
        raise ImproperlyConfigured(_BAD_URL)
    if server["EMAIL_PORT"] == 465 and not tls:
        raise ImproperlyConfigured("EMAIL_URL must start with smtp+ssl:// for port 465.")
    return server | {"EMAIL_PORT": server["EMAIL_PORT"] or (465 if tls else 587 if starttls else 25)}


def _sender(chosen: str, public_url: str) -> str:
    if not chosen:
        address = f"retinue@{urlsplit(public_url).hostname or ''}"
        return f"Retinue <{address if _is_address(address) else 'retinue@localhost'}>"
    name, address = parseaddr(chosen)
    if not (chosen.isprintable() and _is_address(address)):
        raise ImproperlyConfigured("RETINUE_EMAIL_FROM must be an address, such as Retinue <agents@example.com>.")
    return formataddr((name, address))


def _is_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return text.isascii()
