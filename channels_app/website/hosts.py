"""`<slug>.<RETINUE_BASE_DOMAIN>`, which serves one agent's chat and nothing of the console or the API."""

from urllib.parse import urlsplit

from django.conf import settings

from agents.sign_in.hosts import handle_in_host
from channels_app.streaming.exchange import Scope

_CHAT_PATHS = ("/chat/", "/widget", "/uploads/", "/files/", "/static/", "/healthz")


def subdomain_url(slug: str, base_url: str) -> str:
    host, base = f"{slug}.{settings.BASE_DOMAIN}", urlsplit(base_url)
    if handle_in_host(host) is None:
        return ""
    return f"{base.scheme}://{host}{f':{base.port}' if base.port else ''}"


def route_to_chat(scope: Scope) -> bool:
    """On an agent's own host, makes / its chat page. Whether the request may be served."""
    hosts = [value.decode("latin-1") for name, value in scope["headers"] if name == b"host"]
    handle = handle_in_host(hosts[0]) if len(hosts) == 1 else None
    if handle is None:
        return len(hosts) <= 1
    if scope["path"] == "/":
        scope["path"] = f"/chat/{handle}"
    return bool(handle) and scope["path"].startswith(_CHAT_PATHS)
