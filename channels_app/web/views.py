"""The chat page, which is the agent's share link."""

import base64
import hashlib
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect, render
from django.urls import NoReverseMatch, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.http import require_safe

from agents.avatars import policy_sources
from agents.errors import NotFound, Refusal, Unauthenticated
from agents.sign_in.hosts import handle_in_host
from channels_app.web.callers import Caller, signed_in_caller
from channels_app.web.sign_in import is_own_page
from channels_app.web.theme import theme_css
from channels_app.website.entrance import Entrance, OriginRefused, frame_ticket
from channels_app.website.origins import frame_ancestors, origin_of
from channels_app.website.refused_origins import is_news, note_refusal
from channels_app.website.site import Site, find_site
from sessions_app.admission import MAX_MESSAGE_CHARACTERS

_FRAMES = ("iframe", "frame", "embed", "object")
_NOBODY = frame_ancestors([])


@require_safe
@never_cache
@xframe_options_exempt  # every answer has its `frame-ancestors`
def chat_page(request: HttpRequest, handle: str) -> HttpResponse:
    site = _site_on_this_host(request, handle)
    if request.headers.get("Sec-Fetch-Dest") in _FRAMES:
        return _framed(request, site)
    try:
        if caller := signed_in_caller(handle, site, request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")):
            # Not every request says that it is for a frame, and "any site" must not frame someone's own chat.
            return _chat(request, caller.site, _account(request, caller), ancestors=frame_ancestors(caller.site.rules))
        site = Entrance().check(site)
        return _chat(request, site, {}, ancestors=site.frame_ancestors)
    except Unauthenticated:
        with suppress(NoReverseMatch):
            response = redirect(_sign_in_url(request, handle))
            response["Content-Security-Policy"] = f"frame-ancestors {site.frame_ancestors if site else _NOBODY}"
            return response
    except NotFound:
        pass
    return _page(request, "chat/not_found.html", {}, ancestors=_NOBODY, status=404)


def _site_on_this_host(request: HttpRequest, handle: str) -> Site | None:
    site, named = find_site(handle), handle_in_host(request.get_host())
    if site and named not in (None, handle) and not site.agent.handles.filter(name=named).exists():
        return None
    return site


def _framed(request: HttpRequest, found: Site | None) -> HttpResponse:
    """A frame is always a visitor's, whatever cookies come with it."""
    embedder = origin_of(request.headers.get("Referer", ""))
    if embedder and is_own_page(embedder, host=request.get_host()):
        embedder = None  # the frame has reloaded itself
    try:
        site = Entrance(embedder).check(found)
    except Refusal as refusal:
        if isinstance(refusal, OriginRefused) and is_news(refusal):
            note_refusal(refusal)
        # Where the site has hidden its address, the page can say so. Otherwise the browser shows nothing.
        ancestors = found.frame_ancestors if found and not embedder else _NOBODY
        return _page(request, "chat/not_here.html", {}, ancestors=ancestors, status=403)
    return _chat(request, site, {"frameTicket": frame_ticket(site.agent.id, embedder)}, ancestors=site.frame_ancestors)


def _account(request: HttpRequest, caller: Caller) -> dict[str, Any]:
    agent = caller.site.agent
    account = {
        "you": {"kind": caller.kind, "name": caller.name},
        "storageKey": f"retinue-chat:{caller.asker.participant}:{agent.id}",
    }
    if caller.kind == "member":
        return account | {"signOutUrl": reverse("member_sign_out", args=[agent.slug]), "csrfToken": get_token(request)}
    if handle_in_host(request.get_host()) is not None:
        return account
    return account | {"consoleUrl": f"{reverse('admin:index')}agents/agent/{agent.id}/change/"}


def _sign_in_url(request: HttpRequest, handle: str) -> str:
    back = f"?{urlencode({'next': request.get_full_path()})}" if request.GET else ""
    return reverse("member_sign_in", args=[handle]) + back


def _chat(request: HttpRequest, site: Site, own_options: dict[str, Any], *, ancestors: str) -> HttpResponse:
    agent = site.agent
    options = {
        "agentId": agent.id,
        "agent": site.profile,
        "enabled": agent.enabled,
        "you": {"kind": "visitor", "name": ""},
        "disclosure": site.disclosure.text,
        "socketUrl": f"/ws/chat/{agent.id}",
        "storageKey": f"retinue-chat:visitor:{agent.id}",
        "maxCharacters": MAX_MESSAGE_CHARACTERS,
        **({} if "frameTicket" in own_options else {"signInUrl": reverse("member_sign_in", args=[agent.slug])}),
        **own_options,
    }
    return _page(request, "chat/chat.html", {"agent": agent, "options": options}, site=site, ancestors=ancestors)


def _page(
    request: HttpRequest,
    template: str,
    context: dict[str, object],
    *,
    ancestors: str,
    site: Site | None = None,
    status: int = 200,
) -> HttpResponse:
    theme = theme_css(site.design if site else "")
    response = render(request, template, {**context, "theme": theme}, status=status)
    theme_hash = base64.b64encode(hashlib.sha256(theme.encode()).digest()).decode()
    images = ["data:", *policy_sources(site.agent.avatar_url if site else ""), "blob:", "'self'"]
    response["Content-Security-Policy"] = (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{theme_hash}'; img-src {' '.join(images)};"
        f" connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors {ancestors}"
    )
    return response
