"""Who is asking: the secrets that sign a browser in, and what each is worth.

A ticket buys this computer's token, and a passkey a passkey device's. Those two tokens live only
here, so one that a browser later shows to some other program on this port is already dead. An
invitation buys a token that lasts, or the right to enrol a passkey.
"""

import math
import secrets
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, NamedTuple, TypeVar

import trio

from nodwyn.daemon.devices import Device, Devices, checked_name, digest
from nodwyn.errors import ConfigError, Refused
from nodwyn.log.events import Via

# Limit on the age of the link that `nodwyn console` prints: it no longer signs in.
TICKET_SECONDS = 600
# Limit on the age of an invitation: it no longer pairs a device.
INVITATION_SECONDS = 600
# Limit on the time to answer a passkey request: it must be made again.
CHALLENGE_SECONDS = 300
# Limit on a passkey sign-in: open pages are disconnected, and ask for the passkey again.
PASSKEY_TOKEN_SECONDS = 24 * 3600
# Limit on failed sign-ins from one source in a minute: further attempts are refused.
MAX_ATTEMPTS_PER_MINUTE = 10
EXPIRY_POLL_SECONDS = 1  # trio's own clock stands still while the computer sleeps

T = TypeVar("T")
Clock = Callable[[], float]


class Caller(NamedTuple):
    via: Via
    device: str | None = None


class Secrets(Generic[T]):
    """Random secrets that each stand for a value until they expire. Only hashes are kept."""

    def __init__(self, clock: Clock, refusal: str = "") -> None:
        self._clock = clock
        self._refusal = refusal
        self._issued: dict[str, tuple[float, T]] = {}

    def issue(self, value: T, seconds: float) -> str:
        now = self._clock()
        self._issued = {key: kept for key, kept in self._issued.items() if kept[0] > now}
        secret = secrets.token_urlsafe(32)
        self._issued[digest(secret)] = (now + seconds, value)
        return secret

    def find(self, secret: str) -> T | None:
        expires, value = self._issued.get(digest(secret), (0.0, None))
        return value if expires > self._clock() else None

    def require(self, secret: str, value: T) -> None:
        if self.find(secret) != value:
            raise Refused(self._refusal)

    def spend(self, secret: str, value: T) -> None:
        self.require(secret, value)
        del self._issued[digest(secret)]


class Access:
    # The wall clock, since a secret must also expire while the computer sleeps.
    def __init__(self, devices: Devices, clock: Clock = time.time) -> None:
        self.devices = devices
        self.invitations = Secrets[Via](
            clock,
            "this invitation was used or has expired; make another with nodwyn devices invite",
        )
        self.challenges = Secrets[str](clock, "the passkey request has expired; try again")
        self._tickets = Secrets[Via](
            clock, "this link was used or has expired; run nodwyn console for another"
        )
        self._tokens = Secrets[Caller](clock)
        self._clock = clock
        self._attempts: list[tuple[float, Hashable]] = []
        self._connections: dict[trio.CancelScope, Caller] = {}

    def ticket(self) -> str:
        return self._tickets.issue("local", TICKET_SECONDS)

    def invite(self, via: Via) -> str:
        return self.invitations.issue(via, INVITATION_SECONDS)

    def use_ticket(self, ticket: str) -> str:
        self._tickets.spend(ticket, "local")
        return self._tokens.issue(Caller("local"), math.inf)

    def use_invitation(self, invitation: str, name: str, old_token: str = "") -> str:
        """A browser that is paired already gives its token, and is not listed twice."""
        name = checked_name(name)
        self.invitations.spend(invitation, "invite")
        if (old := self.caller(old_token)) and old.via == "invite" and old.device:
            self.drop(self.devices.remove(old.device))
        token = secrets.token_urlsafe(32)
        self.devices.add(name, token)
        return token

    def passkey_token(self, device: Device) -> str:
        return self._tokens.issue(Caller("passkey", device.id), PASSKEY_TOKEN_SECONDS)

    def caller(self, token: str) -> Caller | None:
        issued = self._tokens.find(token)
        if issued and issued.via == "local":
            return issued
        for device in self.devices.all():
            if device.token_sha256 == digest(token) or (issued and issued.device == device.id):
                return Caller(device.via, device.id)
        return None

    def has_expired(self, token: str, caller: Caller) -> bool:
        """An invited device's token lasts until it is revoked."""
        return caller.via != "invite" and self._tokens.find(token) is None

    async def wait_for_expiry(self, token: str, caller: Caller) -> None:
        while not self.has_expired(token, caller):
            await trio.sleep(EXPIRY_POLL_SECONDS)

    def count_attempt(self, source: Hashable) -> None:
        """Refuse a source that has tried to sign in too often within the last minute."""
        now = self._clock()
        self._attempts = [attempt for attempt in self._attempts if attempt[0] > now - 60]
        if Counter(who for _, who in self._attempts)[source] >= MAX_ATTEMPTS_PER_MINUTE:
            raise Refused("too many attempts to sign in; wait a minute", kind="rate-limit")
        self._attempts.append((now, source))

    def forgive_attempt(self, source: Hashable) -> None:
        """A sign-in that succeeded does not count."""
        self._attempts.remove(next(a for a in reversed(self._attempts) if a[1] == source))

    @contextmanager
    def connection(self, caller: Caller) -> Iterator[None]:
        """Brackets a live connection, which `drop` cancels."""
        self._note_seen(caller)
        with trio.CancelScope() as scope:
            self._connections[scope] = caller
            try:
                yield
            finally:
                del self._connections[scope]
                with suppress(OSError, ConfigError):
                    self._note_seen(caller)

    def _note_seen(self, caller: Caller) -> None:
        for device in self.devices.all() if caller.device else ():
            if device.id == caller.device:
                device.seen = self._clock()
                self.devices.update(device)

    def connected(self) -> set[str | None]:
        return {caller.device for caller in self._connections.values()}

    def drop(self, device: Device) -> None:
        for scope, caller in self._connections.items():
            if caller.device == device.id:
                scope.cancel()
