"""What the embed script needs to draw its launcher, so that a page view costs no socket."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from agents.api.protocol import error_response
from agents.errors import Forbidden, Refusal
from channels_app.web.sign_in import is_own_page
from channels_app.web.theme import launcher_colors
from channels_app.website.entrance import Entrance, OriginRefused
from channels_app.website.origins import Origin, parse_origin
from channels_app.website.refused_origins import is_news, note_refusal
from channels_app.website.site import Site, find_site
from sessions_app.conversations import agent_disabled


@require_safe
@never_cache
def launcher(request: HttpRequest, handle: str) -> HttpResponse:
    site = find_site(handle)
    # A browser names no origin to the page's own server.
    origin = parse_origin(request.headers.get("Origin") or f"{request.scheme}://{request.get_host()}")
    try:
        response: HttpResponse = JsonResponse(_describe(request, site, origin))
    except Refusal as refusal:
        if isinstance(refusal, OriginRefused) and is_news(refusal):
            note_refusal(refusal)
        response = error_response(refusal)
    if site and origin and site.allows(origin):
        response["Access-Control-Allow-Origin"] = str(origin)
    response["Vary"] = "Origin"
    return response


def _describe(request: HttpRequest, found: Site | None, origin: Origin | None) -> dict[str, object]:
    if origin is None:
        raise Forbidden("The widget works only in an http or https page.", code=OriginRefused.code)
    own = is_own_page(origin, host=request.get_host())
    site = Entrance(origin, request.GET.get("key", ""), is_own_origin=own).check(found)
    if not site.agent.enabled:
        raise agent_disabled()
    return {"name": site.agent.name, "avatarUrl": site.agent.avatar_url, "colors": launcher_colors(site.design)}
