"""The keys' values, for the door alone. Each is taught to the redactor before it is used."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import trio

from nodwyn.config.files import Watched
from nodwyn.config.paths import Paths
from nodwyn.egress import keychain
from nodwyn.egress.redact import Redactor
from nodwyn.errors import Refused

# Limit on the characters of a key: it is refused.
MAX_KEY_LENGTH = 8192
KEY_FORM = f"a key is one word of visible ASCII, at most {MAX_KEY_LENGTH} characters"


def is_key(value: str) -> bool:
    return len(value) <= MAX_KEY_LENGTH and bool(re.fullmatch("[!-~]+", value))


def from_environment(credential: str) -> str:
    return os.environ.get(keychain.variable_for(credential), "").strip()


def stored_classes(text: str, _file: Path) -> list[str]:
    return [line for line in text.split("\n") if line and not line.startswith("#")]


class Vault:
    def __init__(self, paths: Paths, redactor: Redactor) -> None:
        self._redactor = redactor
        self._stored = Watched(paths.stored_keys_file, stored_classes)
        self._stored_when_read: list[str] | None = None
        self._values: dict[str, str] = {}
        self._tried: set[str] = set()
        self._asking = trio.Lock()
        for name, value in os.environ.items():
            if name.startswith(keychain.VARIABLE_PREFIX):
                redactor.learn(value.strip())

    async def value(self, credential: str) -> str:
        value = from_environment(credential) or await self._from_keychain(credential)
        self._redactor.learn(value)
        if not is_key(value):
            raise Refused(f"key {credential!r} cannot be sent: {KEY_FORM}", kind="key")
        return value

    async def learn(self, credentials: Iterable[str]) -> None:
        """Read keys only so that they are redacted. One that cannot be had is not asked again."""
        untried = []
        for credential in (*credentials, *self._refresh()):
            if value := from_environment(credential):
                self._redactor.learn(value)
            elif credential not in self._tried:
                untried.append(credential)
        if not untried:
            return
        async with self._asking:
            try:
                for credential in untried:
                    if credential not in self._tried:
                        await self._ask(credential)
            except Refused:
                self._tried.update(untried)

    def forget(self, credential: str) -> None:
        """A server refused the key, which another program may have replaced."""
        self._values.pop(credential, None)

    async def _from_keychain(self, credential: str) -> str:
        self._refresh()
        if value := self._values.get(credential):
            return value
        try:
            value = await self._ask(credential)
        except Refused as error:
            raise Refused(f"cannot read key {credential!r}: {error}", kind="key") from None
        if not value:
            raise Refused(
                f"there is no key {credential!r}. Run `nodwyn keys add {credential}`, "
                f"or put it in {keychain.variable_for(credential)}",
                kind="key",
            )
        return value

    async def _ask(self, credential: str) -> str:
        value = (await keychain.read(credential) or "").strip()
        self._tried.add(credential)
        if value:
            self._redactor.learn(value)
            self._values[credential] = value
        return value

    def _refresh(self) -> list[str]:
        """Each `nodwyn keys add` or `remove` changes the list's file, and so empties the cache."""
        stored = self._stored()
        if stored is not self._stored_when_read:
            self._stored_when_read = stored
            self._values.clear()
            self._tried.clear()
        return stored
