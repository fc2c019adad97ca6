"""Base URLs and keys, tidied from the way that people paste them."""

import re
from urllib.parse import urlsplit, urlunsplit

from agents.errors import Invalid
from agents.providers.kinds import Kind

# What the client itself adds to the base URL.
_PASTED_ENDPOINT = {
    "openai-compatible": r"/(chat/completions|models)$",
    "openai-responses": r"/(responses|chat/completions|models)$",
    "anthropic": r"/v1(/messages|/models)?$",
    "google": r"/v1(beta)?(/models(/.*)?)?$",
    "chatgpt": r"/responses$",
}


def clean_base_url(pasted: str, kind: Kind) -> str:
    if kind.credential == "none":
        return ""
    url = pasted.strip() or kind.default_base_url
    if not url:
        raise Invalid.field("base_url", "Give the server's address, such as https://api.openai.com/v1.")
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        usable = parts.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", host) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or " " in url or not url.isprintable():
        raise Invalid.field("base_url", "Must be an address that starts with https:// or http://.")
    if "@" in parts.netloc:
        raise Invalid.field("base_url", "Must not hold a user name or password. Give the key as api_key.")
    names_azure_version = kind.name == "openai-compatible" and re.fullmatch(r"api-version=[\w.-]+", parts.query)
    if parts.query and not names_azure_version:
        raise Invalid.field("base_url", "Must not have a query after '?'. Give the key as api_key.")
    path = re.sub(_PASTED_ENDPOINT[kind.name], "", parts.path.rstrip("/")).rstrip("/")
    return urlunsplit((parts.scheme, parts.netloc.lower(), path, parts.query, ""))


def clean_api_key(pasted: str, kind: Kind) -> str:
    key = re.sub(r"(?i)^bearer\s+", "", pasted.strip().strip("\"'")).strip()
    if key and kind.credential in ("none", "device_code"):
        raise Invalid.field("api_key", f"A {kind.name} provider takes no key.")
    if not key and kind.credential == "api_key":
        raise Invalid.field("api_key", "This kind of provider needs a key.")
    if not re.fullmatch(r"[!-~]*", key):
        raise Invalid.field("api_key", "Must be one line of ASCII characters with no spaces. Copy it again.")
    return key
