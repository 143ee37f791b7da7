"""The one way to the network. Each request is checked and recorded, and only then given its key.

The check reads the config and the bindings as they are at that moment. No redirect is followed.
The key that was sent is removed from all that comes back.
"""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import trio
from msgspec import Struct

from nodwyn.config.bindings import BEARER, METHODS, POSITION, RESERVED_HEADER, parse_bindings
from nodwyn.config.files import Watched
from nodwyn.config.paths import Paths
from nodwyn.config.schema import Config
from nodwyn.config.urls import Origin, origin_of, split_url
from nodwyn.egress.authorities import Authorities
from nodwyn.egress.origin import (
    bound_position,
    is_configured,
    why_key_is_denied,
    why_origin_is_denied,
)
from nodwyn.egress.redact import Redactor
from nodwyn.egress.vault import Vault
from nodwyn.errors import ConfigError, ModelError, Refused, UsageError
from nodwyn.log.events import EgressCheck

if TYPE_CHECKING:
    from nodwyn.egress.pool import Pool
    from nodwyn.egress.response import Response

# Limit on the wait for a fetched response, by default: an error.
FETCH_SECONDS = 30
# Limit on a fetched response, by default: an error.
MAX_FETCH_BYTES = 8 * 2**20

Record = Callable[[EgressCheck], object]


class Outbound(Struct, frozen=True):
    method: str
    url: str
    body: bytes = b""
    headers: dict[str, str] = {}
    credential: str | None = None
    position: str = BEARER
    other_positions: tuple[str, ...] = ()  # the key goes in the first for which it is bound


class Fetched(Struct, frozen=True):
    status: int
    headers: dict[str, str]  # names in lower case
    body: bytes


class Door:
    def __init__(self, paths: Paths, config: Callable[[], Config]) -> None:
        self.redactor = Redactor()
        self._config = config
        self._bindings = Watched(paths.bindings_file, parse_bindings)
        self._vault = Vault(paths, self.redactor)
        self._authorities = Authorities()
        self._pool: Pool | None = None

    async def prepare(self) -> None:
        """Learn the user's keys, so that one in a file is redacted before it is first used."""
        credentials: list[str] = []
        with suppress(ConfigError):  # the request that needs a damaged file reports it
            credentials += [name for _, name in self._config().destinations if name]
        with suppress(ConfigError):
            credentials += [binding.credential for binding in self._bindings()]
        await self._vault.learn(credentials)

    async def require_key(self, credential: str | None) -> None:
        if credential:
            await self._vault.value(credential)

    @asynccontextmanager
    async def open(self, outbound: Outbound, record: Record) -> AsyncIterator["Response"]:
        """Send the request. The caller sets the deadline, and bounds what it reads."""
        origin, target = split_url(outbound.url)
        if origin.scheme == "https":
            self._authorities.start_loading()  # while httpx is imported, and the key is fetched
        from nodwyn.egress.pool import FAILURES, Pool, request_for
        from nodwyn.egress.response import Response, unreachable

        headers = _headers(outbound, origin)
        key, position = await self._admit(outbound, origin, record)
        if key:
            _, name, *scheme = position.split(":")
            headers[name.title()] = " ".join((*scheme, key))
        pool = self._pool = self._pool or Pool(self._authorities)
        connection, is_reused = await pool.take(origin)
        response = None
        try:
            try:
                answer = await connection.handle_async_request(
                    request_for(outbound.method, origin, target, headers, outbound.body)
                )
            except FAILURES as error:
                raise unreachable(error, origin, self.redactor, is_stale=is_reused) from None
            response = Response(answer, origin, key, self.redactor)
            if outbound.credential and response.status in (401, 403):
                self._vault.forget(outbound.credential)
            response.refuse_redirect()
            yield response
        finally:
            reusable = response is not None and await response.release()
            await pool.give_back(origin, connection, reusable=reusable)

    async def fetch(
        self,
        outbound: Outbound,
        record: Record,
        *,
        timeout: float = FETCH_SECONDS,
        max_bytes: int = MAX_FETCH_BYTES,
    ) -> Fetched:
        """The whole response, redacted."""
        origin = origin_of(outbound.url)
        with trio.move_on_after(timeout):
            async with self.open(outbound, record) as response:
                body = bytearray()
                async for chunk in response.chunks():
                    body += chunk
                    if len(body) > max_bytes:
                        message = f"{origin.authority} answered with more than {max_bytes} bytes"
                        raise Refused(message, kind="egress")
                redacted = self.redactor.redact_bytes(bytes(body))
                return Fetched(response.status, response.headers, redacted)
        from nodwyn.egress.pool import by_way_of

        message = f"{origin.authority} did not answer within {timeout:g} seconds{by_way_of(origin)}"
        raise ModelError(message, kind="unreachable", retryable=True)

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.aclose()

    async def _admit(
        self, outbound: Outbound, origin: Origin, record: Record
    ) -> tuple[str | None, str]:
        """Record the check, and give the key that the request is to carry, and where."""
        credential = outbound.credential
        check = EgressCheck(origin.host_port, outbound.method, False, credential)
        try:
            key, position = None, self._check(outbound, origin)
            if credential:
                key = await self._vault.value(credential)
                position = self._check(outbound, origin)  # a binding may have gone meanwhile
        except Refused as refusal:
            check.reason = self.redactor.redact(str(refusal))
            check.credential = credential and self.redactor.redact(credential)
            record(check)
            raise Refused(check.reason, kind=refusal.kind) from None
        check.allowed = True
        record(check)
        return key, position

    def _check(self, outbound: Outbound, origin: Origin) -> str:
        """Gives the position of the key, if there is one."""
        position = outbound.position
        try:
            if outbound.credential:
                use = self._bindings(), outbound.credential, origin, outbound.method
                reason = why_key_is_denied(*use, position, *outbound.other_positions)
                position = bound_position(*use, position, *outbound.other_positions) or position
            elif is_configured(origin, config := self._config()):
                reason = None
            else:
                reason = why_origin_is_denied(origin, self._bindings(), config.file)
        except ConfigError as damage:
            reason = f"nothing is sent to {origin.authority} until this is fixed: {damage}"
        if reason:
            raise Refused(reason, kind="egress")
        return position


def _headers(outbound: Outbound, origin: Origin) -> dict[str, str]:
    if outbound.method not in METHODS:
        raise UsageError(f"a request's method is one of {', '.join(METHODS)}")
    if not POSITION.accepts(outbound.position):
        raise UsageError(f"a key's position is header:NAME[:SCHEME], as in {BEARER}")
    # Without compression, redaction and the limits on size see the body as it is.
    headers = {"Host": origin.authority, "User-Agent": "nodwyn", "Accept-Encoding": "identity"}
    for name, value in outbound.headers.items():
        if not (re.fullmatch("[A-Za-z0-9_-]+", name) and value.isascii() and value.isprintable()):
            raise UsageError("a header's name is one word, and its value is one line of ASCII")
        if re.fullmatch(RESERVED_HEADER, name):
            raise UsageError(f"nodwyn sets the header {name} itself; leave it out")
        headers[name.title()] = value.strip()
    if outbound.body or outbound.method in ("POST", "PUT", "PATCH"):
        headers["Content-Length"] = str(len(outbound.body))
    return headers
