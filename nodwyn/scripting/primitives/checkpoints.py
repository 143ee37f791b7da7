"""Checkpoints, what has changed since one, and private copies of the project."""

from collections.abc import Awaitable, Callable

from nodwyn.interpreter.values import UNSPECIFIED
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.project import Project
from nodwyn.tools.toolbox import Toolbox

_ON_DISK = Observes(waits=True)


@primitive(acts=True, observes=_ON_DISK)
async def checkpoint(branch: Branch, toolbox: Toolbox, observe: Observe, /) -> str:
    """A handle on the files as they are now, for `restore-checkpoint` and `changes`. Inside
    `with-workspace` it is that workspace's, and lasts as long as the workspace."""
    return await observe(str, lambda: toolbox.checkpoints.handle(branch.workspace))


@primitive(acts=True, observes=_ON_DISK)
async def restore_checkpoint(
    branch: Branch, toolbox: Toolbox, approvals: Approvals, observe: Observe, /, handle: str
) -> list[str]:
    """Take back what tools, commands and the strategy have changed since HANDLE was taken, and
    return the paths. The user's edits stay; where both changed the same lines, nothing changes
    and an error of kind `conflict` is raised. A later checkpoint can still be restored."""

    async def restore() -> list[str]:
        approvals.check_writable(branch.context.id)
        return await toolbox.checkpoints.restore(handle, branch.context.id)

    return await observe(list[str], restore, handle)


@primitive(acts=True, observes=_ON_DISK)
async def changes(
    branch: Branch, toolbox: Toolbox, observe: Observe, /, handle: str | None = None
) -> str:
    """A unified diff of what the agent has changed since HANDLE was taken, or "". By default, since
    the turn began; inside `with-workspace`, since the project was copied."""
    return await observe(
        str, lambda: toolbox.checkpoints.changes(branch.workspace, handle), handle or ""
    )


@primitive(acts=True, observes=_ON_DISK)
async def new_workspace(branch: Branch, toolbox: Toolbox, observe: Observe, /) -> int:
    """A private copy of the project as it is now, for `with-workspace`. Inside `with-workspace`,
    it is a copy of that workspace. It goes when the turn ends."""
    return await observe(int, lambda: toolbox.checkpoints.copies.make(branch.workspace))


@primitive(acts=True, observes=Observes())
async def enter_workspace(
    branch: Branch, toolbox: Toolbox, observe: Observe, /, workspace: int | None
) -> int | None:
    """From now on this branch's tools work in WORKSPACE, or with #f in the project. Returns where
    they worked until now. Prefer `with-workspace`, which comes back by itself."""

    def enter() -> int | None:
        was, copies = branch.workspace, toolbox.checkpoints.copies
        branch.workspace = None if workspace is None else copies.find(workspace).workspace
        return was.id if was else None

    return await observe.now(int | None, enter, str(workspace or ""))


@primitive(acts=True, observes=_ON_DISK)
async def keep_workspace(
    branch: Branch,
    toolbox: Toolbox,
    project: Project,
    approvals: Approvals,
    observe: Observe,
    /,
    workspace: int,
) -> list[str]:
    """Apply WORKSPACE's changes to the project, or inside `with-workspace` to that workspace, and
    return the paths. A guarded file asks, as a write does. What the user has changed meanwhile
    stays; where both changed the same lines, nothing changes and an error of kind `conflict` is
    raised. Git's own files, and what was installed in a dependency folder, are not carried over."""
    ctx = branch.context.id

    async def guard(path: str, diff: Callable[[], Awaitable[str]]) -> None:
        if why := project.why_guarded(path, path):
            await approvals.guarded_write(branch.clean(project.name(path)), why, await diff(), ctx)

    async def keep() -> list[str]:
        approvals.check_writable(ctx)
        return await toolbox.checkpoints.keep(workspace, branch.workspace, ctx, guard)

    return await observe(list[str], keep, str(workspace))


@primitive(acts=True, observes=Observes())
async def drop_workspace(toolbox: Toolbox, observe: Observe, /, workspace: int) -> object:
    """Remove WORKSPACE before the turn ends, to make room for others."""
    await observe.now(None, lambda: toolbox.checkpoints.copies.drop(workspace), str(workspace))
    return UNSPECIFIED
