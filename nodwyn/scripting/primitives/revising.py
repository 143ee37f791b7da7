"""Changing what later requests show of a reply or a result. The log keeps both as they came."""

from typing import Any

from msgspec import Struct

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import UNSPECIFIED
from nodwyn.journal import closing
from nodwyn.log.events import Call, ContextElide, LlmRevised
from nodwyn.models.protocols.decoder import MAX_CALLS
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.primitives.calls import result_cap
from nodwyn.scripting.primitives.models import describe_reply
from nodwyn.scripting.primitives.registry import primitive
from nodwyn.text import clip
from nodwyn.window.entries import ELIDED_RESULT, Replied
from nodwyn.window.sequence import portable_id, portable_name


class Changes(Struct, forbid_unknown_fields=True):
    content: str | None = None
    thinking: str | None = None
    calls: list[tuple[str, str]] | None = None


@primitive(acts=True)
async def revise_reply(branch: Branch, /, changes: Changes) -> dict[str, Any]:
    """Put CHANGES in place of the reply that `model-turn` has just given, in every later request,
    and return the reply as it then is. CHANGES may have `content`, `thinking` and `calls`, each
    call as `("name" "JSON text")`. New calls wait like a model's own, and are logged as the
    strategy's reading of its text; those that they replace are answered as not executed."""
    context, journal = branch.context, branch.journal
    entry = context.entries[-1] if len(context.entries) > context.inherited else None
    if not isinstance(entry, Replied) or (branch.path and context is branch.outer):
        raise UsageError("revise-reply: call it straight after model-turn, in the same context")
    reply, calls = entry.reply, entry.reply.calls
    if changes.calls is not None:
        if any(entry.results) or any(journal.conversation.waiting[c.id].started for c in calls):
            raise UsageError("revise-reply: the reply's calls have begun, so they cannot change")
        calls = _new_calls(branch, entry, changes.calls)
        closing.abandon_calls(journal, context, "the strategy revised the reply")
    content = reply.content if changes.content is None else branch.clean(changes.content)
    thinking = reply.thinking if changes.thinking is None else branch.clean(changes.thinking)
    if calls and content.isspace():  # which a strict server would refuse
        content = ""
    if (content, thinking, calls) != (reply.content, reply.thinking, reply.calls):
        journal.append(LlmRevised(reply.seq, content, thinking, calls, ctx=context.id))
    return describe_reply(branch, entry.request.name, context.last_reply() or reply)


@primitive(acts=True)
async def elide_results(branch: Branch, /, ids: list[str], stub: str = ELIDED_RESULT) -> object:
    """Have the results of the calls IDS give way to STUB in the current context's later requests.
    Used before the next request, it filters a result that no model has seen. The stub is cut to the
    model's cap. A call whose result the context no longer holds is passed over."""
    conversation, context = branch.journal.conversation, branch.context
    for call in ids:
        if call not in conversation.call_ids:
            raise UsageError(f"elide-results: no model made a call {call}; pass each call's `id`")
        if call in conversation.waiting:
            raise UsageError(f"elide-results: call {call} has no result yet; run it first")
    if not stub.strip():
        raise UsageError("elide-results: servers refuse an empty result; give the stub some text")
    if held := list(context.results_of(ids)):
        stub = clip(branch.clean(stub), min(result_cap(entry) for _, entry, _ in held))
        if changed := [r.call for _, _, found in reversed(held) for r in found if r.text != stub]:
            branch.journal.append(ContextElide(changed, stub, ctx=context.id))
    return UNSPECIFIED


def _new_calls(branch: Branch, entry: Replied, given: list[tuple[str, str]]) -> list[Call]:
    if len(given) > MAX_CALLS:
        raise UsageError(f"revise-reply: a reply has at most {MAX_CALLS:,} calls")
    calls = []
    for position, (name, args) in enumerate(given):
        # From the request, not from a seq, so that a rerun makes the same id.
        call_id = portable_id(f"{entry.request.sha256} {branch.path} {position}")
        while call_id in branch.journal.conversation.call_ids:
            call_id = portable_id(call_id)
        calls.append(Call(call_id, portable_name(name), args))
    return calls
