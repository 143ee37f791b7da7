"""The OS keychain, through `keyring`. A call ends within seconds, whatever the keychain does."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import trio

from nodwyn.errors import Refused

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

SERVICE = "nodwyn"
# Limit on waiting for the keychain: an error that names both ways out.
KEYCHAIN_SECONDS = 5
VARIABLE_PREFIX = "NODWYN_KEY_"

T = TypeVar("T")


def variable_for(credential: str) -> str:
    return VARIABLE_PREFIX + re.sub("[^A-Z0-9]", "_", credential.upper())


async def read(credential: str) -> str | None:
    return await _call(credential, lambda backend: backend.get_password(SERVICE, credential))


async def write(credential: str, value: str) -> None:
    await _call(credential, lambda backend: backend.set_password(SERVICE, credential, value))


async def delete(credential: str) -> bool:
    """False if there was no such key."""

    def remove(backend: "KeyringBackend") -> bool:
        if backend.get_password(SERVICE, credential) is None:
            return False
        backend.delete_password(SERVICE, credential)
        return True

    return await _call(credential, remove)


async def probe() -> str:
    """The keychain's name, once it has answered a question."""

    def ask(backend: "KeyringBackend") -> str:
        backend.get_password(SERVICE, "probe")
        return str(backend.name)

    return await _call("CLASS", ask)


async def _call(credential: str, work: Callable[["KeyringBackend"], T]) -> T:
    # A locked keychain can wait for ever on an unseen dialog, so its thread is left behind.
    problem = "the keychain did not answer, and may be locked. Unlock it"
    with trio.move_on_after(KEYCHAIN_SECONDS):
        try:
            return await trio.to_thread.run_sync(
                lambda: work(_backend()),
                abandon_on_cancel=True,
                limiter=trio.CapacityLimiter(1),  # so that it keeps none of trio's shared places
            )
        except _NoKeychain:
            problem = "there is no keychain here. Start one (such as gnome-keyring)"
        except Exception as error:  # each backend raises its own library's errors
            problem = f"the keychain is locked or broken ({type(error).__name__}). Unlock it"
    raise Refused(f"{problem}, or put the key in {variable_for(credential)}", kind="key")


class _NoKeychain(Exception):
    pass


def _backend() -> "KeyringBackend":
    import keyring.core

    chosen = keyring.core.get_keyring()
    # Backends that keep keys in a file, or drop them, are not `recommended`.
    candidates: list[KeyringBackend] = getattr(chosen, "backends", [chosen])
    for backend in candidates:
        if backend.viable and keyring.core.recommended(backend):
            return backend
    raise _NoKeychain
