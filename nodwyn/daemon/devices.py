"""The devices that may use the console, kept in `devices.json`.

The file holds nothing that signs in: an invited device's token is there only as a hash, and a
passkey only as its public key. It is read afresh each time, so it alone says who is trusted.
"""

import hashlib
import secrets
import time
from typing import Literal

import msgspec
from msgspec import Struct

from nodwyn.config.files import write_atomically
from nodwyn.config.paths import Paths
from nodwyn.errors import ConfigError, UsageError
from nodwyn.text import did_you_mean

FORMAT = 1
# Limit on a device's name, in characters: it is refused.
MAX_NAME_LENGTH = 60


class Passkey(Struct):
    id: str
    public_key: bytes
    sign_count: int


class Device(Struct, omit_defaults=True):
    id: str
    name: str
    via: Literal["invite", "passkey"]
    added: float
    seen: float
    token_sha256: str | None = None
    passkey: Passkey | None = None


class _Version(Struct):
    format: int


class _Stored(_Version):
    devices: list[Device]


def digest(secret: str) -> str:
    # Secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise UsageError(f"give the device a name of 1 to {MAX_NAME_LENGTH} characters")
    return name


class Devices:
    def __init__(self, paths: Paths) -> None:
        self._file = paths.data_dir / "devices.json"

    def all(self) -> list[Device]:
        try:
            data = self._file.read_bytes()
            if msgspec.json.decode(data, type=_Version).format > FORMAT:
                raise ConfigError(f"{self._file} was written by a newer nodwyn; upgrade this one")
            return msgspec.json.decode(data, type=_Stored).devices
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise ConfigError(
                f"{self._file} is damaged ({error}); remove it and invite the devices again"
            ) from None

    def add(self, name: str, credential: str | Passkey) -> Device:
        """Trust the holder of a token, or of a passkey."""
        now = time.time()
        device = Device(secrets.token_hex(4), name, "invite", added=now, seen=now)
        if isinstance(credential, Passkey):
            device.via, device.passkey = "passkey", credential
        else:
            device.token_sha256 = digest(credential)
        self._write([*self.all(), device])
        return device

    def update(self, device: Device) -> None:
        self._write([device if known.id == device.id else known for known in self.all()])

    def remove(self, id_or_name: str) -> Device:
        devices = self.all()
        found = [d for d in devices if d.id == id_or_name] or [
            d for d in devices if d.name == id_or_name
        ]
        if not found:
            near = did_you_mean(id_or_name, (device.name for device in devices))
            raise UsageError(f"no device {id_or_name!r}{near}; see nodwyn devices list")
        if len(found) > 1:
            ids = ", ".join(device.id for device in found)
            raise UsageError(f"several devices are named {id_or_name!r}; give one's id: {ids}")
        self._write([device for device in devices if device is not found[0]])
        return found[0]

    def _write(self, devices: list[Device]) -> None:
        write_atomically(self._file, msgspec.json.encode(_Stored(FORMAT, devices)))
