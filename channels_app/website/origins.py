"""Which sites may hold an agent's chat. Sockets, CORS and `frame-ancestors` all follow from these rules."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address
from typing import NamedTuple

_DEFAULT_PORTS = {"http": 80, "https": 443}
_ORIGIN = re.compile(r"(https?)://([a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?")
_ENTRY = re.compile(r"(?:(?P<scheme>[^:/]*)://)?(?P<host>[^:/?#\\]*)(?::(?P<port>[0-9]{1,5}))?(?:[/?#].*)?")
_HOST = re.compile(r"[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*")  # what a content security policy can name
MAX_ORIGIN_CHARACTERS = 270


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{'' if self.port == _DEFAULT_PORTS[self.scheme] else f':{self.port}'}"


def parse_origin(text: str) -> Origin | None:
    """An origin as a browser sends it. `null`, which sandboxed frames and local files send, is none."""
    found = _ORIGIN.fullmatch(text.lower()) if len(text) <= MAX_ORIGIN_CHARACTERS else None
    return Origin(found[1], found[2], int(found[3] or _DEFAULT_PORTS[found[1]])) if found else None


def origin_of(url: str) -> Origin | None:
    return parse_origin("/".join(url.split("/", 3)[:3]))


class Rule(NamedTuple):
    """One entry of the allowed origins."""

    scheme: str  # empty for a bare domain
    host: str
    port: int | None  # None is any

    def __str__(self) -> str:
        if self.scheme and self.port:
            return str(Origin(self.scheme, self.host, self.port))
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def covers_subdomains(self) -> bool:
        return not self.scheme and not _is_address(self.host)

    def covers(self, origin: Origin) -> bool:
        same_host = origin.host == self.host or (origin.host.endswith(f".{self.host}") and self.covers_subdomains)
        return same_host and self.scheme in ("", origin.scheme) and self.port in (None, origin.port)

    def sources(self) -> list[str]:
        """The same sites, in the words of a content security policy."""
        if self.scheme:
            return [str(self)]
        hosts = [self.host, f"*.{self.host}"] if self.covers_subdomains else [self.host]
        return [f"{scheme}://{host}:{self.port or '*'}" for scheme in _DEFAULT_PORTS for host in hosts]


def parse_rule(entry: str) -> Rule:
    """Raises a ValueError that says what to write instead."""
    found = _ENTRY.fullmatch(entry.strip())
    if "*" in (found["host"] if found else entry):
        raise ValueError("Wildcards are not supported. A bare domain, such as example.com, covers its subdomains.")
    scheme = (found["scheme"] or "").lower() if found else ""
    if not found or (found["scheme"] is not None and scheme not in _DEFAULT_PORTS):
        raise ValueError("Write an http or https origin, such as https://example.com, or a bare domain.")
    host, port = _ascii_host(found["host"]), int(found["port"]) if found["port"] else _DEFAULT_PORTS.get(scheme)
    if port is not None and not 0 < port < 2**16:
        raise ValueError("A port is a number from 1 to 65535.")
    if not scheme and "." not in host and host != "localhost":
        raise ValueError("A bare domain needs a dot, such as example.com. For a single host, write its scheme too.")
    return Rule(scheme, host, port)


def frame_ancestors(rules: Iterable[Rule]) -> str:
    return " ".join(dict.fromkeys(source for rule in rules for source in rule.sources())) or "'none'"


def _ascii_host(typed: str) -> str:
    host = typed.lower()
    try:
        if not host.isascii():
            import idna  # its tables are large; Python's own codec differs from browsers, as in faß.de

            host = idna.encode(typed, uts46=True).decode()
        host = host.removesuffix(".")
        if _is_address(host):
            return str(IPv4Address(host))
    except ValueError:
        host = ""
    if len(host) > 253 or not _HOST.fullmatch(host):
        raise ValueError("The host must be a domain name or an IPv4 address.")
    return host


def _is_address(host: str) -> bool:
    return host.rpartition(".")[2].isdigit()
