"""Where a request may go, and whether a key may go with it. No I/O."""

from collections.abc import Sequence

from nodwyn.config.bindings import BEARER, Binding
from nodwyn.config.schema import Config
from nodwyn.config.urls import Origin, origin_of


def host_of(url: str) -> str:
    """`host:port`, as the log and the confirms name a destination."""
    return origin_of(url).host_port


def dest_of(url: str) -> str:
    """The host to bind for a server's address. It has a port unless that is HTTPS's own."""
    origin = origin_of(url)
    return origin.authority if origin.scheme == "https" else origin.host_port


def is_configured(origin: Origin, config: Config) -> bool:
    urls = (*(url for url, _ in config.destinations), *config.egress_allow)
    return any(origin_of(url) == origin for url in urls)


def why_origin_is_denied(origin: Origin, bindings: Sequence[Binding], file: str) -> str | None:
    """For a request without a key, to an origin that the config itself does not name."""
    if any(binding.names(origin) for binding in bindings):
        return None
    return (
        f'{origin} is not in your config; to allow it, add [egress] allow = ["{origin}"] to {file}'
    )


def bound_position(
    bindings: Sequence[Binding], credential: str, origin: Origin, method: str, *positions: str
) -> str | None:
    """The first of `positions` in which the key may go."""
    own = [b for b in bindings if b.credential == credential and b.covers(origin)]
    usable = (p for p in positions if any(method in b.methods and b.has_position(p) for b in own))
    return next(usable, None)


def why_key_is_denied(
    bindings: Sequence[Binding],
    credential: str,
    origin: Origin,
    method: str,
    position: str,
    *others: str,
) -> str | None:
    if not origin.is_private_channel:
        return f"key {credential!r} would travel unencrypted to {origin}; use an https:// address"
    if bound_position(bindings, credential, origin, method, position, *others):
        return None
    fix = f"run `nodwyn keys bind {credential} {dest_of(str(origin))}"
    where = "" if BEARER in (position, *others) else f" --position {position}"
    if not any(b.credential == credential and b.covers(origin) for b in bindings):
        unbound = f"key {credential!r} is not bound to {origin.authority}"
        if any(b.credential == credential for b in bindings):  # it is another host's key
            own = "give that server its own key, or none (`nodwyn init`, or Settings > Servers)"
            return f"{unbound}; {own}. If it is the same service, {fix}{where}`"
        return f"{unbound}; {fix}{where}`"
    return (
        f"key {credential!r} is bound to {origin.authority}, but not for {method} at {position}; "
        f"{fix} --method {method}{where}`"
    )
