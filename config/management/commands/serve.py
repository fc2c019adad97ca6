import socket
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import connection

from agents.people.first_operator import first_operator_path
from config import lifecycle


class Command(BaseCommand):
    help = "Migrates the database and serves the console, the chat and the API."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        from config.server import serve

        listener = _bind(host, port)
        lifecycle.prepare()
        lines = _greeting(host, listener.getsockname()[1])
        connection.close()
        serve(listener, on_ready=lambda: print(*lines, sep="\n", flush=True))


def _bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. Choose another with --host or --port.") from None


def _greeting(host: str, port: int) -> list[str]:
    local = "[::1]" if host in ("::", "::1") else "127.0.0.1"
    url = settings.PUBLIC_URL or f"http://{local}:{port}"
    lines = [f"Retinue is serving at {url} ({'cluster' if settings.CLUSTER else f'data in {settings.DATA_DIR}'})"]
    if host not in ("127.0.0.1", "::1", "localhost") and not settings.PUBLIC_URL:
        lines.append(
            "Set RETINUE_URL to the address that people will use. Until then, pages open only on this machine."
        )
    if path := first_operator_path():
        link = f"{settings.CONSOLE_URL or url}{path}"
        lines += ["", "Create the first operator with this link. It works once, for 24 hours:", f"  {link}", ""]
    return lines
