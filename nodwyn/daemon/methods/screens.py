"""Methods that give every client the same commands and the same words."""

from contextlib import suppress
from typing import Any

from nodwyn.daemon.connection import Connection
from nodwyn.daemon.methods.sessions import Target, acting_on
from nodwyn.daemon.table import EVERYONE, METHODS, Params, method
from nodwyn.errors import NodwynError
from nodwyn.log import labels
from nodwyn.session import commands
from nodwyn.session.commands import Command, Typed


class OfClient(Target):
    console: bool = False


class Listing(OfClient):
    resume: bool = False


@method("commands.list", callers=EVERYONE, slow=True)
async def list_commands(caller: Connection, params: Listing) -> list[Command]:
    """The commands that you may type: first those that a client carries out itself, and then, if
    the session is open, the strategy's. `console` adds those that only the console has.
    With `resume`, a session that is not open is opened first, if it can be."""
    if params.resume:
        with suppress(NodwynError):
            await acting_on(caller, params.id)
    session = caller.hub.sessions.get(caller.hub.resolve(params.id))
    own = commands.of_client(console=params.console)
    open_to_caller = {name for name, each in METHODS.items() if caller.via in each.callers}
    allowed = [command for command in own if command.method in open_to_caller]
    return commands.listing(allowed, await session.commands() if session else {})


class Resolving(OfClient, kw_only=True):
    text: str


@method("commands.resolve", callers=EVERYONE, slow=True)
async def resolve_command(caller: Connection, params: Resolving) -> Typed | None:
    """The command that this text names with `/` or `:`, or null if it is a message. A mistyped
    command is an error, and is not logged. A command of the strategy comes with the `message`
    to send."""
    if not commands.looks_like_command(params.text):
        return None
    session = await acting_on(caller, params.id)
    return await commands.resolve_in(session, params.text, console=params.console)


@method("labels", callers=EVERYONE)
async def list_labels(caller: Connection, params: Params) -> dict[str, dict[str, Any]]:
    """The words that nodwyn's own screens use, in tables such as `endings`, by a turn's outcome,
    and `tools`, by a core tool's name."""
    return {name.lower(): table for name, table in vars(labels).items() if name.isupper()}
