"""The one reading of a URL. What is checked is what is connected to: nothing parses it again."""

import re
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from urllib.parse import quote, urlsplit

from msgspec import Struct

from nodwyn.errors import UsageError

DEFAULT_PORTS = {"http": 80, "https": 443}
# Limit on a URL, in characters: it is refused.
MAX_URL_LENGTH = 8192


class Origin(Struct, frozen=True):
    scheme: str
    host: str  # lower-case ASCII; an IPv6 address is in its shortest form, without brackets
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def host_port(self) -> str:
        return join_host(self.host, self.port)

    @property
    def authority(self) -> str:
        """The host, with its port unless that is the scheme's own."""
        return join_host(self.host, None if self.port == DEFAULT_PORTS[self.scheme] else self.port)

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(self.host)

    @property
    def is_private_channel(self) -> bool:
        """Whether a key may travel to it."""
        return self.scheme == "https" or self.is_loopback


@lru_cache(maxsize=256)
def split_url(url: str) -> tuple[Origin, str]:
    """The origin, and the path with its query. An error never repeats the URL's secrets."""
    if len(url) > MAX_URL_LENGTH:
        raise UsageError(f"a URL is at most {MAX_URL_LENGTH} characters long")
    if not url.isprintable():
        raise UsageError("a URL cannot hold control characters")
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in DEFAULT_PORTS:
            raise UsageError("a URL must start with http:// or https://")
        if "@" in parts.netloc:
            raise UsageError("a URL cannot hold a user name or password; use a credential")
        port = DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
        origin = Origin(parts.scheme, _normal_host(parts.hostname or ""), port)
    except ValueError:
        raise UsageError("a URL needs a valid host and port, as in https://host:8443") from None
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return origin, quote(target, safe="%/?:@!$&'()*+,;=[]")


def origin_of(url: str) -> Origin:
    return split_url(url)[0]


def split_host(dest: str) -> tuple[str, int | None]:
    """Read `host`, `host:port`, `[::1]:port` or a bare IPv6 address."""
    if dest.count(":") > 1 and "[" not in dest:
        dest = f"[{dest}]"
    try:
        origin = origin_of(f"https://{dest}")
        if not re.search(r"[\s/?#]|:$", dest):
            return origin.host, origin.port if re.search(r":\d+$", dest) else None
    except UsageError:
        pass
    raise UsageError("a host is one exact name, such as api.example.com or localhost:8080")


def join_host(host: str, port: int | None) -> str:
    shown = f"[{host}]" if ":" in host else host
    return shown if port is None else f"{shown}:{port}"


def _normal_host(host: str) -> str:
    if ":" in host and "%" not in host:
        return IPv6Address(host).compressed
    if not host.isascii():
        host = host.encode("idna").decode()
    if not re.fullmatch(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?", host):
        raise ValueError(host)
    return host


@lru_cache(maxsize=256)
def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
