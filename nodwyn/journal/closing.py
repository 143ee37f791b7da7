"""End contexts and turns so that every call has its one result, however the work ended."""

from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.window.context import Context
from nodwyn.window.conversation import WaitingCall

_REASONS = {
    "done": "the turn ended",
    "error": "the turn failed",
    "stopped": "the user stopped the turn",
    "limit": "the turn reached a limit",
    "crashed": "nodwyn ended unexpectedly",
}


def abandon(journal: Journal, waiting: WaitingCall, reason: str, *, helped: bool = False) -> None:
    """`helped` says that a helper may have been at work on the call."""
    result = ev.ToolResult(waiting.call.id, "", "skipped", ctx=waiting.context.id)
    if waiting.started:
        result.status = "unknown"
        result.text = f"outcome unknown: {reason} while this ran. Check before running it again."
    elif helped:
        result.text = f"not executed to its end: {reason}. Changes made for it so far remain."
    else:
        result.text = f"not executed: {reason}."
    journal.append(result)


def fold(journal: Journal, context: Context, reason: str = "its context was folded") -> None:
    for inner in context.subtree():
        _abandon_all(journal, inner, reason)
    journal.append(ev.ContextFold(ctx=context.id))


def end_turn(journal: Journal, end: ev.TurnEnd) -> ev.TurnEnd:
    """Close what the turn left open, and log `end` with the reply that answers it."""
    reason, began = _REASONS[end.outcome], journal.state.turn_start or 0
    withdraw_confirms(journal)

    context = lasting = journal.conversation.base
    while True:
        helped = bool(context.children)
        for child in list(context.children):
            half_made = len(child.entries) < child.opens_with
            if child.folds or half_made or context.waiting():
                fold(journal, child, reason)
        _abandon_all(journal, context, reason, helped=helped)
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
            end.answer, end.reply = None, reply.seq
    end.ctx = lasting.id
    journal.append(end)
    journal.sync()
    return end


def recover(journal: Journal) -> None:
    """Close what a crash, or a log that could not be written, left open."""
    withdraw_confirms(journal)
    if journal.state.turn_start:
        end_turn(journal, ev.TurnEnd("crashed"))


def withdraw_confirms(journal: Journal) -> None:
    for confirm in list(journal.state.confirms.values()):
        journal.append(ev.ConfirmAnswer(confirm.seq, "no", ctx=confirm.ctx))


def drop_queue(journal: Journal) -> None:
    if journal.state.queue:
        journal.append(ev.UserDropped(list(journal.state.queue)))


def _abandon_all(journal: Journal, context: Context, reason: str, *, helped: bool = False) -> None:
    helped = helped or bool(context.children)
    for call in context.waiting():
        abandon(journal, journal.conversation.waiting[call.id], reason, helped=helped)
