"""Store keys and bind them to hosts. Nothing here gives a key's value back."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from nodwyn.config.bindings import (
    BEARER,
    DEFAULT_METHODS,
    Binding,
    parse_binding,
    parse_bindings,
)
from nodwyn.config.edit import unused_name
from nodwyn.config.files import locked, read_settings, write_atomically
from nodwyn.config.layout import rewrite, with_fields, without_table
from nodwyn.config.load import LiveConfig
from nodwyn.config.paths import Paths
from nodwyn.config.schema import Host, McpServer, Server
from nodwyn.config.tables import KEY_CLASS
from nodwyn.config.urls import join_host, origin_of, split_host
from nodwyn.egress import keychain
from nodwyn.egress.origin import dest_of, why_key_is_denied
from nodwyn.egress.vault import KEY_FORM, from_environment, is_key, stored_classes
from nodwyn.errors import Refused, UsageError
from nodwyn.protocol_table import PROTOCOLS

KeySource = Literal["environment", "keychain", "missing"]


async def save_key(
    paths: Paths,
    credential: str,
    value: str,
    bind_host: str | None = None,
    position: str = BEARER,
) -> None:
    """Put the key in the keychain. A fault in any argument is found before anything is stored."""
    check_class(credential)
    if not is_key(value := value.strip()):
        raise UsageError(KEY_FORM if value else "the key is empty")
    if bind_host:
        read_host(bind_host)
        read_bindings(paths)
    try:
        await keychain.write(credential, value)
    except Refused as error:
        fix = f" and run `nodwyn keys bind {credential} {bind_host}`" if bind_host else ""
        raise Refused(f"cannot store the key: {error}{fix}", kind="key") from None
    _note_stored(paths, credential, is_stored=True)
    if bind_host:
        bind(paths, credential, bind_host, positions=[position])


async def save_server_key(paths: Paths, server: Server, value: str) -> str:
    """Store a key and bind it to the server's host. Gives the class to write as its credential."""
    require_private_channel(server.url)
    credential = class_for(paths, server)
    await save_key(paths, credential, value, dest_of(server.url), _positions(server)[0])
    return credential


def hold_key(paths: Paths, credential: str, server: Server, value: str) -> str:
    """Where no keychain will take a key, keep it in this process. Gives a notice that says so."""
    bind_to_server(paths, credential, server)
    variable = keychain.variable_for(credential)
    os.environ[variable] = value.strip()
    return (
        "The keychain is absent or locked, and nodwyn never keeps a key in a file, so it has this "
        f"one only until it exits. For later, export {variable} before you start it, or unlock a "
        "keychain and give the key again."
    )


def bind_to_server(paths: Paths, credential: str, server: Server) -> None:
    """For a key that is already in the environment or the keychain."""
    require_private_channel(server.url)
    if any(why_unbound(paths, credential, server, method) for method in DEFAULT_METHODS):
        bind(paths, credential, dest_of(server.url), positions=_positions(server)[:1])


def class_for(paths: Paths, server: Server, *, adopt: bool = False) -> str:
    """The server's own class, else one whose key belongs to no other host.

    A key that only shares the server's name is passed over, unless the person agreed to `adopt`
    it: a mistyped address must not be sent the real server's key.
    """
    if server.credential:
        return server.credential
    origin, bindings = origin_of(server.url), read_bindings(paths)
    here = {b.credential for b in bindings if b.covers(origin)}
    taken = {b.credential for b in bindings if not b.covers(origin)}
    taken |= {name for _, name in LiveConfig(paths)().destinations if name}
    variables = set(map(keychain.variable_for, taken))

    def is_taken(name: str) -> bool:
        is_someones = has_key(paths, name) and name not in here and not adopt
        return is_someones or keychain.variable_for(name) in variables

    return unused_name(server.name if KEY_CLASS.accepts(server.name) else "server", is_taken)


async def remove_key(paths: Paths, credential: str) -> bool:
    """Delete the key from the keychain. False if it had none."""
    existed = await keychain.delete(credential)
    _note_stored(paths, credential, is_stored=False)
    return existed


async def key_source(credential: str) -> KeySource:
    """Refused if only the keychain could say, and it does not."""
    if from_environment(credential):
        return "environment"
    return "keychain" if await keychain.read(credential) else "missing"


def has_key(paths: Paths, credential: str) -> bool:
    """As far as is known without asking the keychain."""
    return bool(from_environment(credential)) or credential in stored(paths)


def stored(paths: Paths) -> list[str]:
    return stored_classes(read_settings(paths.stored_keys_file), paths.stored_keys_file)


def read_bindings(paths: Paths) -> tuple[Binding, ...]:
    return parse_bindings(read_settings(paths.bindings_file), paths.bindings_file)


def why_unbound(paths: Paths, credential: str, host: Host, method: str = "POST") -> str | None:
    """What the door would say to a request with this key; None if it would pass."""
    origin = origin_of(host.url or "")
    return why_key_is_denied(read_bindings(paths), credential, origin, method, *_positions(host))


def _positions(host: Host) -> tuple[str, ...]:
    return (BEARER,) if isinstance(host, McpServer) else PROTOCOLS[host.provider].key_positions


def bind(
    paths: Paths,
    credential: str,
    host: str,
    methods: Sequence[str] = DEFAULT_METHODS,
    positions: Sequence[str] = (BEARER,),
) -> Binding:
    """Add a binding, or more methods to the one for this class, host and positions."""
    check_class(credential)
    table: dict[str, Any] = {"class": credential, "dest": join_host(*read_host(host))}
    table |= {"methods": list(methods), "positions": list(positions)}
    new = parse_binding(table, "a binding's")

    def change(text: str) -> str:
        bindings = parse_bindings(text, paths.bindings_file)
        for index, old in enumerate(bindings):
            if (old.credential, old.dest, old.positions) == (credential, new.dest, new.positions):
                wider = list(dict.fromkeys((*old.methods, *new.methods)))
                return with_fields(text, ("bind", index), {"methods": wider})
        return with_fields(text, ("bind", len(bindings)), table | {"methods": new.methods})

    rewrite(paths.bindings_file, change, parse_bindings)
    return new


def unbind(paths: Paths, credential: str, host: str | None = None) -> list[Binding]:
    """Remove each binding that lets the key reach `host`; with no host, all of its bindings."""
    name, port = read_host(host) if host else (None, None)
    removed: list[Binding] = []

    def change(text: str) -> str:
        for index, old in reversed(list(enumerate(parse_bindings(text, paths.bindings_file)))):
            is_named = name in (None, old.host) and (port == old.port or not (port and old.port))
            if old.credential == credential and is_named:
                removed.insert(0, old)
                text = without_table(text, ("bind", index))
        return text

    rewrite(paths.bindings_file, change, parse_bindings)
    return removed


def read_host(host: str) -> tuple[str, int | None]:
    """A host, or the address of a server on it."""
    return split_host(dest_of(host) if "://" in host else host)


def check_class(credential: str) -> None:
    if not KEY_CLASS.accepts(credential):
        raise UsageError(f"a key's class must be {KEY_CLASS.expected}")


def require_private_channel(url: str) -> None:
    if not (origin := origin_of(url)).is_private_channel:
        raise Refused(f"a key would travel unencrypted to {origin}; use https://", kind="egress")


def _note_stored(paths: Paths, credential: str, *, is_stored: bool) -> None:
    with locked(paths.stored_keys_file):
        names = set(stored(paths)) - {credential} | ({credential} if is_stored else set())
        # A new first line tells a running daemon that a key has changed, though no name has.
        lines = [f"# revision {os.urandom(8).hex()}", *sorted(names), ""]
        write_atomically(paths.stored_keys_file, "\n".join(lines).encode())
