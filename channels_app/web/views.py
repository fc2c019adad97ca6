"""The chat page."""

import base64
import hashlib
import re
from contextlib import suppress
from urllib.parse import urlsplit

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from agents.document import get_version
from agents.errors import Forbidden, NotFound
from agents.models import Person
from agents.people.access import Actor, get_agent
from channels_app.web.theme import theme_css
from governance.transparency.disclosure import disclosure_of
from sessions_app.admission import MAX_MESSAGE_CHARACTERS


@require_safe
@never_cache
def chat_page(request: HttpRequest, handle: str) -> HttpResponse:
    if not isinstance(request.user, Person):
        return redirect_to_login(request.get_full_path())
    try:
        agent = get_agent(handle, actor=Actor.of(request.user, "console"))
    except (Forbidden, NotFound):
        return _page(request, "chat/not_found.html", {}, design="", status=404)
    behaviour = get_version(agent).behaviour
    options = {
        "agent": {
            "name": agent.name,
            "role": behaviour["role"],
            "description": agent.description,
            "avatarUrl": agent.avatar_url,
        },
        "disclosure": disclosure_of(behaviour).text,
        "socketUrl": f"/ws/chat/{agent.id}",
        "storageKey": f"retinue-chat:{request.user.pk}:{agent.id}",
        "maxCharacters": MAX_MESSAGE_CHARACTERS,
        "consoleUrl": f"{reverse('admin:index')}agents/agent/{agent.id}/change/",
    }
    context = {"agent": agent, "options": options}
    return _page(request, "chat/chat.html", context, design=behaviour["design"], avatar_url=agent.avatar_url)


def _page(
    request: HttpRequest,
    template: str,
    context: dict[str, object],
    *,
    design: str,
    avatar_url: str = "",
    status: int = 200,
) -> HttpResponse:
    theme = theme_css(design)
    response = render(request, template, {**context, "theme": theme}, status=status)
    theme_hash = base64.b64encode(hashlib.sha256(theme.encode()).digest()).decode()
    response["Content-Security-Policy"] = (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{theme_hash}';"
        f" img-src {' '.join(['data:', *_origin_sources(avatar_url)])}; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return response


def _origin_sources(url: str) -> list[str]:
    """The address's origin, if a policy can name it."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if re.fullmatch(r"[a-z0-9.-]+", host):
            return [f"{parts.scheme}://{host}{f':{parts.port}' if parts.port else ''}"]
    return []
