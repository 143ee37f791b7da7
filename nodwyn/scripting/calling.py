"""Run one call, a model's or the strategy's, and log its one result however it ends."""

from msgspec.structs import asdict, replace

from nodwyn.interpreter.values import Record
from nodwyn.journal import closing
from nodwyn.log.events import Call, Caller, ToolResult, ToolStart
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.world import World
from nodwyn.text import clip
from nodwyn.tools.call import CallScope
from nodwyn.tools.toolbox import Toolbox


def scope_for(branch: Branch, max_bytes: int, *, by_strategy: bool = True) -> CallScope:
    async def before_effect() -> None:
        branch.journal.sync()

    context = branch.context
    return CallScope(
        max_bytes,
        context.id,
        before_effect,
        branch.record,
        workspace=branch.workspace,
        by_strategy=by_strategy,
        context=context,
    )


async def run_call(
    branch: Branch, world: World, toolbox: Toolbox, call: Call, scope: CallScope, ctx: int
) -> ToolResult:
    journal, announce, took_effect = branch.journal, scope.before_effect, False
    by: Caller = "strategy" if scope.by_strategy else "model"

    async def before_effect() -> None:
        nonlocal took_effect
        await announce()
        took_effect = True

    scope.call, scope.before_effect = call.id, before_effect
    journal.append(ToolStart(call.id, by, ctx=ctx))
    try:
        outcome = await world.run_tool(toolbox, call, scope, branch.path)
    except BaseException:  # it had no effect if it was still waiting for a confirm
        result = closing.interrupted(call.id, ctx, "the work was interrupted", started=took_effect)
        if scope.partial:
            result.text += closing.OUTPUT_SO_FAR + clip(
                branch.clean(scope.partial), scope.max_bytes
            )
        journal.append(replace(result, by=by))
        raise
    return journal.append(ToolResult(call.id, **asdict(outcome), by=by, ctx=ctx))


def describe_result(call: Call, result: ToolResult) -> dict[str, object]:
    """As Scheme is given it."""
    return Record(
        {
            "id": call.id,
            "name": call.name,
            "status": result.status,
            "text": result.text,
            "exit": result.exit,
            "diff": result.diff,
        }
    )
