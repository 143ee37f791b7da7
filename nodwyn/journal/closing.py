"""End contexts and turns so that every call has its one result, however the work ended."""

from msgspec.structs import replace

from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.window.context import Context

OUTPUT_SO_FAR = "\nIts output until then:\n"

_ASKED_BEFORE_ACTING = ("command", "write", "read", "tool")  # a host is asked about midway
_REASONS = {
    "done": "the turn ended",
    "error": "the turn failed",
    "stopped": "the user stopped the turn",
    "limit": "the turn reached a limit",
    "crashed": "nodwyn ended unexpectedly",
}


def interrupted(call: str, ctx: int, reason: str, *, started: bool) -> ev.ToolResult:
    """The result of a call that did not get to its end."""
    if started:
        text = f"outcome unknown: {reason} while this ran. Check before running it again."
        return ev.ToolResult(call, text, "unknown", ctx=ctx)
    return ev.ToolResult(call, f"not executed: {reason}.", "skipped", ctx=ctx)


def abandon_calls(journal: Journal, context: Context, reason: str) -> None:
    for call in context.waiting():
        waiting = journal.conversation.waiting[call.id]
        result = interrupted(call.id, context.id, reason, started=waiting.started)
        if waiting.helped and not waiting.started:
            result.status = "unknown"
            result.text = f"stopped part of the way: {reason}. Changes made for it so far remain."
        journal.append(result)


def fold(journal: Journal, context: Context, reason: str = "its context was folded") -> None:
    for inner in context.subtree():
        abandon_calls(journal, inner, reason)
    journal.append(ev.ContextFold(ctx=context.id))


def end_turn(journal: Journal, end: ev.TurnEnd) -> ev.TurnEnd:
    """Close what the turn left open, and log `end` with the reply that answers it."""
    reason, began = _REASONS[end.outcome], journal.state.turn_start or 0
    withdraw_confirms(journal)
    for own in list(journal.state.own_calls.values()):
        result = interrupted(own.call.id, own.ctx, reason, started=True)
        journal.append(replace(result, by="strategy"))

    context = lasting = journal.conversation.base
    while True:
        for child in list(context.children):
            if child.folds or child.half_made or context.waiting():
                fold(journal, child, reason)
        abandon_calls(journal, context, reason)
        if not context.children:
            break
        (child,) = context.children
        if child.lasting and lasting is context:
            lasting = child
        context = child
    if lasting.children:
        journal.append(ev.ContextWiden(ctx=lasting.id))

    if end.outcome == "done":
        reply = next(filter(None, (around.last_reply() for around in lasting.lineage())), None)
        if reply and reply.seq > began and end.answer in (None, reply.content):
            as_logged = journal.events[reply.seq - 1] is reply  # and not revised
            end.answer, end.reply = (None, reply.seq) if as_logged else (reply.content, None)
    end.refused = _was_refused(journal, end, context)
    end.ctx = lasting.id
    journal.append(end)
    journal.sync()
    return end


def _was_refused(journal: Journal, end: ev.TurnEnd, innermost: Context) -> bool:
    """Whether the server failed the turn for what a request held, all of which it will hold again.
    Other statuses of the kind `request` are about an address or a model."""
    if end.error_kind not in ("request", "filtered") or not journal.conversation.turns:
        return False
    turn = journal.events[journal.state.turn_start or 0 :]
    failed = next((event for event in reversed(turn) if isinstance(event, ev.LlmError)), None)
    if not failed or all(failed.ctx != kept.id for kept in innermost.lineage()):
        return False
    return failed.error == "filtered" or failed.status in (400, 422)


def recover(journal: Journal) -> None:
    """Close what a crash, or a log that could not be written, left open."""
    for confirm in journal.state.confirms.values():
        waiting = journal.conversation.waiting.get(confirm.call or "")
        if waiting and confirm.topic in _ASKED_BEFORE_ACTING:
            waiting.started = False
    withdraw_confirms(journal)
    if journal.state.turn_start:
        end_turn(journal, ev.TurnEnd("crashed"))


def withdraw_confirms(journal: Journal) -> None:
    for confirm in list(journal.state.confirms.values()):
        journal.append(ev.ConfirmAnswer(confirm.seq, "no", ctx=confirm.ctx))


def drop_queue(journal: Journal) -> None:
    if journal.state.queue:
        journal.append(ev.UserDropped(list(journal.state.queue)))
