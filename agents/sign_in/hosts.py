"""Which host serves what, and the addresses that go into links. None is taken from the Host header as it stands."""

from collections.abc import Callable
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import Http404, HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.urls import resolve

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_CONSOLE_PATHS = ("/admin/", "/setup/", "/metrics/")


def _name_in(url: str) -> str:
    return split_domain_port(urlsplit(url).netloc)[0]


def _name_of(request: HttpRequest) -> str:
    return split_domain_port(request.get_host())[0]


def public_origin(request: HttpRequest) -> str:
    own = "[::1]" if request.META["SERVER_NAME"] == "::1" else "127.0.0.1"
    return settings.PUBLIC_URL or f"http://{own}:{request.META['SERVER_PORT']}"


def console_origin(request: HttpRequest) -> str:
    return settings.CONSOLE_URL or public_origin(request)


def configured_origin(path: str) -> str:
    """Of the host that serves this path. Empty without RETINUE_URL."""
    return settings.CONSOLE_URL if settings.CONSOLE_URL and _is_for_operators(path) else settings.PUBLIC_URL


def handle_in_host(host: str) -> str | None:
    """None for a host that serves the whole deployment, and "" for the base domain itself."""
    name, _ = split_domain_port(host)
    if not settings.BASE_DOMAIN or name in settings.ALLOWED_HOSTS:
        return None
    if not f".{name}".endswith(f".{settings.BASE_DOMAIN}"):
        return None
    return name.removesuffix(settings.BASE_DOMAIN).removesuffix(".")


def origin_of(request: HttpRequest) -> str:
    """The host that holds this browser's cookies, with the scheme and port that it is known to have."""
    name = _name_of(request)
    if name == _name_in(settings.CONSOLE_URL):
        return settings.CONSOLE_URL
    if name == _name_in(settings.PUBLIC_URL):
        return settings.PUBLIC_URL
    if name in _LOOPBACK_NAMES:
        return f"http://{name}:{request.META['SERVER_PORT']}"
    public = urlsplit(public_origin(request))
    return f"{public.scheme}://{name}{f':{public.port}' if public.port else ''}"


def serves_console(request: HttpRequest) -> bool:
    name = _name_of(request)
    if not settings.CONSOLE_URL:
        return handle_in_host(name) is None
    if name in (_name_in(settings.CONSOLE_URL), _name_in(settings.PUBLIC_URL)):
        return name == _name_in(settings.CONSOLE_URL)
    # Anyone can write "Host: localhost", and a proxy on this machine may write it for everyone.
    forwarded = any(header in request.headers for header in ("X-Forwarded-For", "X-Real-IP", "Forwarded"))
    return name in _LOOPBACK_NAMES and request.META.get("REMOTE_ADDR") in ("127.0.0.1", "::1") and not forwarded


def _is_for_operators(path: str) -> bool:
    if path.startswith("/api/"):  # the calls that a chat token may make are the conversation calls
        return not getattr(getattr(resolve(path).func, "cls", None), "open_to_chat_tokens", False)
    return f"{path}/".startswith(_CONSOLE_PATHS)


def host_middleware(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Keeps the console and the management API off the hosts that end users visit."""
    if not (settings.CONSOLE_URL or settings.BASE_DOMAIN):
        raise MiddlewareNotUsed

    def answer(request: HttpRequest) -> HttpResponse:
        if not serves_console(request):
            request.META["RETINUE_NO_CONSOLE"] = True  # for the error pages
            if request.path_info == "/" or _is_for_operators(request.path_info):  # "/" only leads to the console
                raise Http404
        if origin_of(request).startswith("https:"):
            # So that a form passes the origin check behind a proxy, without trusting every name under the base domain.
            request.META[settings.SECURE_PROXY_SSL_HEADER[0]] = "https"
        return get_response(request)

    return answer
