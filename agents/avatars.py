"""An avatar is the one remote image that a page may load."""

import re
from contextlib import suppress
from urllib.parse import urlsplit


def policy_sources(url: str) -> list[str]:
    """The address's origin, if a content security policy can name it."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if re.fullmatch(r"[a-z0-9.-]+", host):
            return [f"{parts.scheme}://{host}{f':{parts.port}' if parts.port else ''}"]
    return []
