"""Run one call, a model's or the strategy's, and log its one result however it ends."""

from msgspec.structs import replace

from nodwyn.journal import closing
from nodwyn.log.events import Call, Caller, ToolResult, ToolStart
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.world import World
from nodwyn.tools.call import CallScope
from nodwyn.tools.toolbox import Toolbox


def scope_for(branch: Branch, max_bytes: int) -> CallScope:
    async def before_effect() -> None:
        branch.journal.sync()

    context = branch.context
    return CallScope(
        max_bytes, context.helper, context.id, before_effect, branch.record, branch.workspace
    )


async def run_call(
    branch: Branch, world: World, toolbox: Toolbox, call: Call, by: Caller, ctx: int, max_bytes: int
) -> ToolResult:
    journal, scope, took_effect = branch.journal, scope_for(branch, max_bytes), False

    async def before_effect() -> None:
        nonlocal took_effect
        journal.sync()
        took_effect = True

    scope.before_effect, scope.by_strategy = before_effect, by == "strategy"
    journal.append(ToolStart(call.id, by, ctx=ctx))
    try:
        outcome = await world.run_tool(toolbox, call, scope, branch.path)
    except BaseException:  # it had no effect if it was still waiting for a confirm
        result = closing.interrupted(call.id, ctx, "the work was interrupted", started=took_effect)
        journal.append(replace(result, by=by))
        raise
    return journal.append(
        ToolResult(call.id, outcome.text, outcome.status, outcome.diff, outcome.exit, by, ctx=ctx)
    )


def describe_result(call: Call, result: ToolResult) -> dict[str, object]:
    """As Scheme is given it."""
    return {
        "id": call.id,
        "name": call.name,
        "status": result.status,
        "text": result.text,
        "exit": result.exit,
        "diff": result.diff,
    }
