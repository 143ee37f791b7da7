"""From a `provider` to the code that speaks its protocol."""

from functools import cache
from importlib import import_module

from nodwyn.errors import ConfigError
from nodwyn.models.protocols.protocol import WireProtocol
from nodwyn.protocol_table import PROTOCOLS


@cache
def protocol_for(provider: str) -> WireProtocol:
    if provider not in PROTOCOLS:
        raise ConfigError(f'there is no provider "{provider}"; use one of {", ".join(PROTOCOLS)}')
    file, _, name = PROTOCOLS[provider].code.partition(":")
    protocol: WireProtocol = getattr(import_module(f"{__package__}.{file}"), name)(provider)
    return protocol
