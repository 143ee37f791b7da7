"""Methods that list and end a session's background commands."""

from nodwyn.daemon.connection import Connection
from nodwyn.daemon.methods.sessions import Target
from nodwyn.daemon.table import EVERYONE, method
from nodwyn.errors import UsageError
from nodwyn.tools.shell.job import JobRow
from nodwyn.tools.shell.tool import Shell


def _shell_with_jobs(caller: Connection, params: Target) -> Shell | None:
    """A closed session has none, and is not opened to find that out."""
    session = caller.hub.sessions.get(caller.hub.resolve(params.id))
    toolbox = session.resources.toolbox if session else None
    return toolbox.shell if toolbox and toolbox.has_background else None


@method("session.jobs", callers=EVERYONE)
async def jobs(caller: Connection, params: Target) -> list[JobRow]:
    """The background commands that are running, oldest first."""
    shell = _shell_with_jobs(caller, params)
    return shell.rows() if shell else []


class Ending(Target):
    number: int


@method("session.jobs.end", callers=EVERYONE, slow=True)
async def end_job(caller: Connection, params: Ending) -> None:
    """End a background command, also during a turn. The model finds it stopped in `jobs`."""
    shell = _shell_with_jobs(caller, params)
    if shell is None or params.number not in shell.running():
        raise UsageError(f"no background command {params.number} is running")
    await shell.running()[params.number].end()
