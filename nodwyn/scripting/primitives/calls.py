"""Giving each of a model's calls its one result."""

from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Struct

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import UNSPECIFIED, Record
from nodwyn.log.events import Call, LlmResp, LlmRevised, ToolCall, ToolResult, ToolStart
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.calling import describe_result, run_call, scope_for
from nodwyn.scripting.images import Images
from nodwyn.scripting.primitives.registry import primitive
from nodwyn.scripting.strategy import Strategy
from nodwyn.scripting.world import World
from nodwyn.text import clip, did_you_mean
from nodwyn.tools.toolbox import Toolbox
from nodwyn.window.context import BYTES_PER_TOKEN
from nodwyn.window.conversation import WaitingCall
from nodwyn.window.entries import Replied


class CallRef(Struct):
    """Only the id is read: a call runs with the name and arguments that the model gave it."""

    id: str


@primitive(acts=True)
async def run_tools(
    branch: Branch, world: World, toolbox: Toolbox, images: Images, /, calls: list[CallRef]
) -> list[dict[str, object]]:
    """Run the core's tools for CALLS, in order, through the approvals. Returns a result for
    each: `id`, `name`, `status` ("ok", "error" or "declined"), `text`, a command's `exit` status
    and the `diff` of what it changed; the last two are #f where they do not apply. A tool that the
    request did not offer is not run. Use `run-calls` to have agent tools answered too."""
    _claimable(branch, "run-tools", calls)
    results = []
    for call in calls:
        (waiting,) = _claimable(branch, "run-tools", [call])  # a sibling may have taken it since
        result = await _run(branch, world, toolbox, images, waiting)
        results.append(describe_result(waiting.call, result))
    return results


@primitive(acts=True)
async def skip_tools(branch: Branch, /, calls: list[CallRef], reason: str) -> object:
    """Answer CALLS as not executed, telling the model why."""
    for waiting in _claimable(branch, "skip-tools", calls):
        text = clip(branch.clean(f"not executed: {reason}"), result_cap(waiting.entry))
        branch.journal.append(ToolResult(waiting.call.id, text, "skipped", ctx=waiting.context.id))
    return UNSPECIFIED


@primitive(acts=True)
async def answer_call(branch: Branch, /, call: CallRef, text: str, failed: bool = False) -> object:
    """Give CALL the result TEXT, cut to the model's cap. It counts as a tool call."""
    (waiting,) = _claimable(branch, "answer-call", [call])
    branch.job.budget.before_tool_call()
    text = clip(branch.clean(text), result_cap(waiting.entry))
    result = ToolResult(call.id, text, "error" if failed else "answered", ctx=waiting.context.id)
    branch.journal.append(result)
    return UNSPECIFIED


@primitive(acts=True)
async def waiting_calls(branch: Branch, /) -> list[dict[str, Any]]:
    """The calls in the current context that have no result yet."""
    return describe_calls(branch, branch.context.waiting())


@primitive(acts=True)
async def turn_calls(
    branch: Branch, /, skip: Annotated[int, Meta(ge=0)] = 0
) -> list[dict[str, object]]:
    """This turn's calls to core and MCP tools, by any model, helper or branch or by the strategy,
    in the order in which they ended, less the first SKIP. Each has `name`, `args`, `status`, and
    `changed`: whether it changed a file."""
    made: dict[str, Call] = {}
    started, ended = set[str](), list[ToolResult]()
    for event in branch.journal.events[branch.journal.state.turn_start :]:
        match event:
            case LlmResp() | LlmRevised():
                made |= {call.id: call for call in event.calls}
            case ToolCall():
                made[event.call.id] = event.call
            case ToolStart():
                started.add(event.call)
            case ToolResult() if event.call in started:
                ended.append(event)
    return [
        Record(
            {
                "name": made[result.call].name,
                "args": made[result.call].args,
                "status": result.status,
                "changed": bool(result.diff),
            }
        )
        for result in ended[skip:]
    ]


@primitive()
async def tool_names(branch: Branch, strategy: Strategy, /) -> list[str]:
    """The tools that a request offers by default, sorted."""
    if branch.job.is_turn:
        await strategy.fix_prompt()
    elif not strategy.specs:
        raise UsageError("tool-names: tools are not known while files load; call it in a procedure")
    return sorted(spec.name for spec in strategy.specs if not spec.hidden)


def describe_calls(branch: Branch, calls: list[Call]) -> list[dict[str, Any]]:
    waiting = branch.journal.conversation.waiting
    offered = _offered(branch, waiting[calls[0].id]) if calls else []
    return [
        Record(
            {"id": call.id, "name": call.name, "args": call.args, "offered": call.name in offered}
        )
        for call in calls
    ]


async def _run(
    branch: Branch, world: World, toolbox: Toolbox, images: Images, waiting: WaitingCall
) -> ToolResult:
    call, ctx = waiting.call, waiting.context.id
    branch.job.budget.before_tool_call()
    if refusal := _refusal(branch, waiting):
        return branch.journal.append(ToolResult(call.id, refusal, "error", ctx=ctx))
    scope = scope_for(branch, result_cap(waiting.entry), by_strategy=False)
    scope.keep_image = partial(images.keep, waiting.entry.request)
    return await run_call(branch, world, toolbox, call, scope, ctx)


def _refusal(branch: Branch, waiting: WaitingCall) -> str | None:
    name, offered = waiting.call.name[:100], _offered(branch, waiting)
    if name not in offered:
        return (
            f"not executed: you were not offered a tool {name}{did_you_mean(name, offered)}. "
            f"Your tools: {', '.join(offered) or 'none'}."
        )
    prompt = branch.journal.conversation.prompt
    if prompt and prompt.tools[name].agent:
        return f"not executed: {name} is an agent tool, which only run-calls can answer."
    return None


def _offered(branch: Branch, waiting: WaitingCall) -> list[str]:
    prompt = branch.journal.conversation.prompt
    assert prompt
    return prompt.names(waiting.entry.request.tools)


def result_cap(entry: Replied) -> int:
    """In bytes, for each result of this reply's calls."""
    return int(entry.request.result_cap * BYTES_PER_TOKEN)


def _claimable(branch: Branch, who: str, calls: list[CallRef]) -> list[WaitingCall]:
    found: dict[str, WaitingCall] = {}
    for call in calls:
        waiting = branch.journal.conversation.waiting.get(call.id)
        if waiting is None or waiting.started or call.id in found:
            known = call.id in branch.journal.conversation.call_ids
            raise UsageError(
                f"{who}: call {call.id} already has its result, or is running; a call runs once"
                if known
                else f"{who}: no model made a call {call.id}; pass the calls from model-turn"
            )
        if waiting.context not in branch.context.lineage():
            raise UsageError(f"{who}: call {call.id} belongs to another branch's context")
        found[call.id] = waiting
    return list(found.values())
