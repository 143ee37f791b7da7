"""How a method is declared: its name, its types, and who may call it.

A handler is `async def handler(caller: Connection, params: SomeParams) -> Result`. The table
takes the types from its annotations and the manual from its docstring.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from nodwyn.daemon import wire
from nodwyn.errors import Refused
from nodwyn.log.events import Via

LOCAL: frozenset[Via] = frozenset({"local"})
OWNER: frozenset[Via] = LOCAL | {"passkey"}
EVERYONE: frozenset[Via] = OWNER | {"invite"}

_NO_PARAMS = (Raw(b"null"), Raw(b"[]"))  # as some client libraries write it

Handler = TypeVar("Handler", bound=Callable[[Any, Any], Awaitable[Any]])


class Params(Struct, forbid_unknown_fields=True):
    """A method's named parameters. Used as it is, a method that takes none."""


class Method(Struct, frozen=True):
    name: str
    params: type[Params]
    result: Any
    doc: str
    callers: frozenset[Via]
    handler: Callable[[Any, Any], Awaitable[Any]]
    restricted: Mapping[str, frozenset[Via]]  # parameters that fewer callers may give
    slow: bool  # answered when it is done, while later requests go ahead

    def closed_params(self, via: Via) -> list[str]:
        return [name for name, callers in self.restricted.items() if via not in callers]

    def admit(self, via: Via, given: Raw) -> Params:
        """The parameters, if this caller may make this call with them."""
        if via not in self.callers:
            raise _forbidden(f"call {self.name}", self.callers)
        params = self._read(given)
        for name in self.closed_params(via):
            if getattr(params, name) is not None:
                raise _forbidden(f"give `{name}` to {self.name}", self.restricted[name])
        return params

    def _read(self, given: Raw) -> Params:
        try:
            return msgspec.json.decode(b"{}" if given in _NO_PARAMS else given, type=self.params)
        except (msgspec.DecodeError, RecursionError) as error:
            from nodwyn.daemon.type_names import Types

            takes = Types().fields(self.params)
            hint = f"its named parameters are {takes}" if takes else "it has no parameters"
            message = f"{self.name}: {error}; {hint}. {self.doc}"
            raise wire.Fault(wire.INVALID_PARAMS, message) from None


METHODS: dict[str, Method] = {}


def method(
    name: str,
    *,
    callers: frozenset[Via] = LOCAL,
    restricted: Mapping[str, frozenset[Via]] | None = None,
    slow: bool = False,
) -> Callable[[Handler], Handler]:
    """Add a method to the table. It is closed to devices unless `callers` opens it.

    A restricted parameter must default to None.
    """

    def declare(handler: Handler) -> Handler:
        *_, params, result = handler.__annotations__.values()
        doc = " ".join((handler.__doc__ or "").split())
        METHODS[name] = Method(name, params, result, doc, callers, handler, restricted or {}, slow)
        return handler

    return declare


def _forbidden(act: str, callers: frozenset[Via]) -> Refused:
    remedy = ", or sign in with your passkey" if "passkey" in callers else ""
    return Refused(
        f"this device may not {act}; do it on the computer that nodwyn runs on{remedy}",
        kind="forbidden",
    )
