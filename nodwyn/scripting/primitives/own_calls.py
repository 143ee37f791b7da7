"""The strategy's own calls and reads."""

from typing import Annotated

from msgspec import Meta, Struct

from nodwyn.errors import UsageError
from nodwyn.interpreter import json_values
from nodwyn.log.events import MCP_MARK, Call, ToolCall
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.calling import describe_result, run_call, scope_for
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.calls import result_cap
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.scripting.strategy import Strategy
from nodwyn.scripting.world import World
from nodwyn.text import did_you_mean
from nodwyn.tools.toolbox import Toolbox

# Limit on the text of a call-tool result, by default: its middle is left out.
DEFAULT_RESULT_BYTES = 64 * 1024
# Limit on call-tool's max-bytes: error.
MAX_RESULT_BYTES = 4 * 2**20

_READS = Observes(waits=True, shown=True)


class CallOptions(Struct, forbid_unknown_fields=True, rename="kebab"):
    max_bytes: Annotated[int, Meta(ge=500, le=MAX_RESULT_BYTES)] | None = None
    for_call: str | None = None


@primitive(acts=True)
async def call_tool(
    branch: Branch,
    strategy: Strategy,
    world: World,
    toolbox: Toolbox,
    /,
    name: str,
    args: object,
    options: CallOptions | None = None,
) -> dict[str, object]:
    """Run a core or MCP tool for the strategy itself, and return its result as `run-tools` does:
    `(call-tool "shell-exec" '((command . "make test")))`. ARGS is an alist, or JSON text. The call
    passes the approvals, the sandbox and the limits, and the screens show it; no model sees it,
    and no hook runs. An agent tool that has a core tool's name reaches the original this way.

    The text is cut to `(max-bytes . N)`: by default 64 KB, or the model's own cap while one of its
    calls is being answered. `(for-call . ID)` says that this carries out a model's call, by its
    `id` or else its `key`: a command that the user allowed in `confirm-call` then asks no more."""
    await strategy.fix_prompt()
    known = [spec.name for spec in toolbox.specs]
    if name not in known and MCP_MARK not in name:  # an MCP server may only be down
        raise UsageError(
            f"call-tool: there is no core tool {name}{did_you_mean(name, known)}; "
            f"there are: {', '.join(known)}"
        )
    journal, context = branch.journal, branch.context
    call = Call(f"own-{len(journal.events) + 1}", name, _as_json(args))
    max_bytes = DEFAULT_RESULT_BYTES
    if waiting := context.waiting():
        max_bytes = result_cap(journal.conversation.waiting[waiting[0].id].entry)
    max_bytes = (options and options.max_bytes) or max_bytes
    branch.job.budget.before_tool_call()
    journal.append(ToolCall(call, branch.path, ctx=context.id))
    scope = scope_for(branch, max_bytes)
    scope.for_call = options.for_call if options else None
    result = await run_call(branch, world, toolbox, call, scope, context.id)
    return describe_result(call, result)


@primitive(observes=_READS)
async def project_read(
    branch: Branch, toolbox: Toolbox, observe: Observe, /, path: str
) -> str | None:
    """A file's whole text, or #f if there is no such file. It follows the file tools' rules and
    never asks, so a secrets file is an error. It counts as a tool call, and works while a file
    loads and while the prompt is built."""
    branch.job.budget.before_tool_call()
    return await observe(
        str | None, lambda: toolbox.files.read_whole(path, branch.workspace), branch.clean(path)
    )


@primitive(observes=_READS)
async def project_files(
    branch: Branch, toolbox: Toolbox, observe: Observe, /, glob: str = ""
) -> list[str]:
    """The sorted paths of the files that `fs-search` would list for GLOB, such as `"**/*.py"`.
    Otherwise it is like `project-read`."""
    branch.job.budget.before_tool_call()
    return await observe(
        list[str], lambda: toolbox.files.list_files(glob, branch.workspace), branch.clean(glob)
    )


def _as_json(args: object) -> str:
    if type(args) is str:
        return args
    text = json_values.emit(args)
    if not text.startswith("{"):
        raise UsageError(
            "call-tool: give the arguments as an alist with symbol keys, such as "
            '\'((path . "a.txt"))'
        )
    return text
