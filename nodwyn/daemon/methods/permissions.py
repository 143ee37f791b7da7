"""Methods that set a session's mode, and list or revoke what "always" has granted."""

from nodwyn.config.grants import GrantRow, Grants
from nodwyn.daemon.connection import Connection
from nodwyn.daemon.methods.sessions import Target, acting_on
from nodwyn.daemon.table import EVERYONE, Params, method
from nodwyn.log.events import Mode
from nodwyn.session.details import Details
from nodwyn.tools.project import project_root


class SetMode(Target):
    mode: Mode


@method("session.mode.set", callers=EVERYONE)
async def set_mode(caller: Connection, params: SetMode) -> Details:
    """Change the mode, from the next tool call on, also during a turn. An invited device may only
    tighten it: from `auto` to `ask`, and from either to `plan`."""
    session = await acting_on(caller, params.id)
    session.resources.approvals.set_mode(params.mode, caller.via)
    return session.details()


class InProject(Params):
    repo: str | None = None


@method("permissions.list")
async def list_all(caller: Connection, params: InProject) -> list[GrantRow]:
    """What "always" and "everywhere" have granted, oldest first; with `repo`, only what holds in
    that project. A `project` of null is every project."""
    return Grants(caller.hub.paths).rows(params.repo and project_root(params.repo))


class Revoking(Params):
    ids: list[str]


@method("permissions.revoke")
async def revoke(caller: Connection, params: Revoking) -> list[GrantRow]:
    """Take grants back, in open sessions too. The answer lists them."""
    return Grants(caller.hub.paths).revoke(params.ids)
