"""/static/ and /widget.js, straight from where the files are installed.

Each file is compressed when it is first asked for, so there is no collect step and start-up reads none of them.
"""

import asyncio
import gzip
import hashlib
import mimetypes
import re
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.contrib.staticfiles import finders

from agents.errors import NotFound
from channels_app.streaming.exchange import Exchange, Scope

LOADER_PATH = "/widget.js"
_PATH = re.compile(r"/static/(?:@(?P<version>\w+)/)?(?P<name>(?:\w[\w.-]{0,99}/){0,9}\w[\w.-]{0,99})", re.ASCII)
_WIDGET_FOLDERS = ("chat", "vendor", "widget")
# Python's own table, since the system's can call a module plain text, which browsers then refuse to run.
_TYPES = mimetypes.MimeTypes().types_map[True] | {".js": "text/javascript", ".woff2": "font/woff2"}
_SMALL_BYTES = 64_000  # above this, Brotli's best effort would keep the first reader waiting


class _Served(NamedTuple):
    body: bytes
    headers: dict[str, str]


def is_for_a_file(scope: Scope) -> bool:
    path = scope["path"]
    return scope["method"] in ("GET", "HEAD") and (path == LOADER_PATH or path.startswith(settings.STATIC_URL))


async def serve_file(exchange: Exchange) -> None:
    served = await asyncio.to_thread(_find, exchange.path, _encoding(exchange.header(b"accept-encoding")))
    if served is None:
        await exchange.answer(404, NotFound("There is no such file.").as_json())
        return
    headers = [(name.encode(), value.encode()) for name, value in served.headers.items()]
    if "etag" in served.headers and served.headers["etag"] in exchange.header(b"if-none-match"):
        await exchange.send(304, b"", headers)
    else:
        await exchange.send(200, b"" if exchange.method == "HEAD" else served.body, headers)


def _encoding(accepted: str) -> str:
    offers = re.findall(r"(\w+)(?:;q=([\d.]+))?", accepted.lower().replace(" ", ""))
    names = {name for name, weight in offers if not weight or weight.strip("0.")}
    return next((name for name in ("br", "gzip") if name in names), "")


def _find(path: str, encoding: str) -> _Served | None:
    is_loader = path == LOADER_PATH
    match = _PATH.fullmatch("/static/widget/loader.js" if is_loader else path)
    found = finders.find(match["name"]) if match else None
    if not match or not found or not (file := Path(found)).is_file():
        return None
    served = _read(file, file.stat().st_mtime_ns, encoding, is_loader)
    if match["version"] and match["version"] == _widget_version():
        lasting = {name: value for name, value in served.headers.items() if name != "etag"}
        return _Served(served.body, lasting | {"cache-control": "max-age=31536000"})
    return served


@lru_cache(maxsize=256)
def _read(file: Path, modified: int, encoding: str, is_loader: bool) -> _Served:
    body, media_type = file.read_bytes(), _TYPES.get(file.suffix, "application/octet-stream")
    if is_loader:
        body = body.replace(b'"/static/"', f'"/static/@{_widget_version()}/"'.encode())
    is_text = media_type.startswith("text/") or media_type.endswith(("json", "xml"))
    headers = {
        "content-type": f"{media_type};charset=utf-8" if is_text else media_type,
        "cache-control": "max-age=300" if is_loader else "no-cache",
        "access-control-allow-origin": "*",
        "x-content-type-options": "nosniff",
        "vary": "accept-encoding",
    }
    if is_loader:
        headers["cross-origin-resource-policy"] = "cross-origin"  # for a host page that requires it of its scripts
    if is_text and encoding:
        body, headers["content-encoding"] = _compress(body, encoding), encoding
    etag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
    return _Served(body, headers | {"content-length": str(len(body)), "etag": etag})


def _compress(body: bytes, encoding: str) -> bytes:
    if encoding == "gzip":
        return gzip.compress(body, mtime=0)
    import brotli

    return bytes(brotli.compress(body, quality=11 if len(body) < _SMALL_BYTES else 5))


@cache
def _widget_version() -> str:
    """Part of the address of the widget's files, which browsers can then keep until an upgrade changes one."""
    root, digest = Path(settings.STATICFILES_DIRS[0]), hashlib.sha256()
    for file in sorted(file for folder in _WIDGET_FOLDERS for file in (root / folder).rglob("*") if file.is_file()):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:10]
