"""The ASGI application. `retinue serve` runs it under Daphne, and any other ASGI server can too."""

import os
from typing import Any

from django.conf import settings
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
pages: Any = get_asgi_application()

# Django must be set up before anything imports a model.
from channels.routing import URLRouter  # noqa: E402

from agents.errors import NotFound  # noqa: E402
from channels_app.routing import websocket_routes  # noqa: E402
from channels_app.streaming import router  # noqa: E402
from channels_app.streaming.exchange import Exchange, Receive, Scope, Send  # noqa: E402
from channels_app.website.hosts import route_to_chat  # noqa: E402
from config import lifecycle  # noqa: E402
from config.health import report_health  # noqa: E402
from config.proxies import believe_proxies  # noqa: E402
from config.static_files import is_for_a_file, serve_file  # noqa: E402

sockets: Any = URLRouter(websocket_routes)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
        return
    await lifecycle.start()  # not every server has a lifespan
    if settings.TRUSTED_PROXIES:
        believe_proxies(scope)
    if scope["type"] == "websocket":
        await sockets(scope, receive, send)
    elif settings.BASE_DOMAIN and not route_to_chat(scope):
        await Exchange(scope, receive, send).answer(404, NotFound("This host serves only a chat.").as_json())
    elif scope["path"] == "/healthz" and scope["method"] in ("GET", "HEAD"):
        await report_health(Exchange(scope, receive, send))
    elif is_for_a_file(scope):
        await serve_file(Exchange(scope, receive, send))
    elif not await router.serve(scope, receive, send):
        await pages(scope, receive, send)


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    try:
        await lifecycle.start()
    except Exception as error:
        await send({"type": "lifespan.startup.failed", "message": f"Retinue cannot start: {error}"})
        return
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await lifecycle.stop()
    await send({"type": "lifespan.shutdown.complete"})
