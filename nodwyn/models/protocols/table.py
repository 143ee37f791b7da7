"""From a `provider` to the code that speaks its protocol."""

from functools import cache
from pkgutil import resolve_name

from nodwyn.errors import ConfigError
from nodwyn.models.protocols.protocol import WireProtocol
from nodwyn.protocol_table import PROTOCOLS


@cache
def protocol_for(provider: str) -> WireProtocol:
    if provider not in PROTOCOLS:
        raise ConfigError(f'there is no provider "{provider}"; use one of {", ".join(PROTOCOLS)}')
    protocol: WireProtocol = resolve_name(f"{__package__}.{PROTOCOLS[provider].adapter}")(provider)
    return protocol
