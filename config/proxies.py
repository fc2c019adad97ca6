"""The client's address and scheme, as the reverse proxies in RETINUE_TRUSTED_PROXIES report them."""

import ipaddress
from collections.abc import Callable
from functools import lru_cache, wraps

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from channels_app.streaming.exchange import Scope

_Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_HOPS_LEFT = "retinue.hops_left"  # a key of the scope: whether the header names hops that were not believed


def believe_proxies(scope: Scope) -> None:
    client = _address(scope["client"][0]) if scope.get("client") else None
    if client is None or not _is_trusted(client):
        return
    hops = _listed(scope, b"x-forwarded-for")
    # Each proxy appends its peer. What stands left of the first stranger, the stranger may have made up.
    while hops and _is_trusted(client) and (hop := _address(hops[-1])):
        client = hop
        hops.pop()
    scope["client"] = (str(client), 0)
    scope[_HOPS_LEFT] = bool(hops)
    if schemes := _listed(scope, b"x-forwarded-proto"):
        plain = "ws" if scope["type"] == "websocket" else "http"
        scope["scheme"] = f"{plain}s" if schemes[0].lower() in ("https", "wss") else plain


def warning_of_unlisted_proxy(page: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    @wraps(page)
    def warn_and_show(request: HttpRequest) -> HttpResponse:
        if getattr(request.user, "is_superuser", False) and _seems_forwarded(request):
            messages.warning(
                request,
                f"Requests seem to come through a proxy at {request.META.get('REMOTE_ADDR')}. Until it is in"
                " RETINUE_TRUSTED_PROXIES, everyone behind it shares one address's rate and daily limits.",
            )
        return page(request)

    return warn_and_show


def _seems_forwarded(request: HttpRequest) -> bool:
    forwarded = any(name in request.headers for name in ("X-Forwarded-For", "X-Real-IP", "Forwarded"))
    return bool(getattr(request, "scope", {}).get(_HOPS_LEFT, forwarded))


def _listed(scope: Scope, header: bytes) -> list[str]:
    values = [value.decode("latin-1") for name, value in scope["headers"] if name == header]
    return [part.strip() for value in values for part in value.split(",")]


@lru_cache(maxsize=1024)
def _address(text: str) -> _Address | None:
    """Some proxies add the client's port."""
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_trusted(address: _Address) -> bool:
    return any(address in network for network in settings.TRUSTED_PROXIES)
