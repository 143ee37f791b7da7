"""What to tell a person of an event that is not a message, a reply or a call.

Every terminal screen ends up here with the kinds that it does not draw itself. A kind is left out
only by being named here: one that nobody has worded yet is shown as its fields.
"""

from typing import NamedTuple

import msgspec

from nodwyn.cli.render.ansi import Style
from nodwyn.cli.render.summaries import choice_label, counted, one_line
from nodwyn.log import events as ev
from nodwyn.log.labels import ANSWERS, DEVICES, ENDINGS, HINTS, MODES
from nodwyn.text import printable

_NAMED_FILES = 8

# These serve the log's other readers, or only open or close what other events show.
_BOOKKEEPING = (
    ev.ContextFold,
    ev.ContextNarrow,
    ev.ContextWiden,
    ev.FilesUndo,
    ev.Observed,
    ev.SessionPrompt,
    ev.SessionStart,
    ev.SessionStrategy,
    ev.ToolStart,
    ev.UserWithdrawn,
)


class Notice(NamedTuple):
    text: str  # safe to print
    style: Style = "dim"


def notice_of(event: ev.Event) -> Notice | None:
    match event:
        case ev.Note():
            return Notice(printable(event.text), "yellow" if is_refusal(event) else "dim")
        case ev.LlmError():
            if event.retry_in is None:  # the turn's end, or the strategy, tells of it
                return None
            message = one_line(event.message).rstrip(".")
            return Notice(f"{message}; trying again in {event.retry_in:.2g} s", "yellow")
        case ev.EgressCheck():
            refusal = one_line(f"not sent to {event.host}: {event.reason}")
            return None if event.allowed else Notice(refusal, "red")
        case ev.SessionModel():
            return Notice(f"model: {choice_label(event.model)}{from_device(event.by)}")
        case ev.ModelQueued():
            if event.choice is None:  # a note says why the waiting one could not apply
                return None
            return Notice(f"model after this turn: {choice_label(event.choice)}")
        case ev.SessionResume():
            return Notice(printable(event.unavailable), "yellow") if event.unavailable else None
        case ev.SessionDelegates():
            return Notice(f"delegates: {one_line(', '.join(event.names)) or 'none'}")
        case ev.SessionMode():
            return Notice(f"mode: {event.mode}{from_device(event.by)}; {MODES[event.mode]}")
        case ev.SessionFolders():
            return Notice(one_line(f"may also write {', '.join(event.folders)}", 500))
        case ev.ContextElide():
            return Notice(
                f"the strategy replaced {counted(len(event.calls), 'result')} for the model"
            )
        case ev.Rewind():
            went = f"The conversation went back {counted(event.messages, 'message')}"
            return Notice(f"{went}{from_device(event.by)}. The log keeps what was taken back.", "")
        case ev.Attach():
            return Notice(f"attached {one_line(event.name)} ({counted(event.size, 'byte')})")
        case ev.AttachRemoved():
            return Notice("an attachment was removed")
        case ev.FilesRestored():
            return Notice(_restored(event), "")
    if isinstance(event, _BOOKKEEPING):
        return None
    fields = msgspec.to_builtins(event)
    told = (f"{k}={v}" for k, v in fields.items() if k not in ("kind", "seq", "ts", "ctx"))
    return Notice(one_line(f"{fields['kind']}: {' '.join(told)}"))


def is_refusal(item: object) -> bool:
    """Whether it says what was declined for want of a person, and what would allow it."""
    return isinstance(item, ev.Note) and "refused" in item.data


def from_device(by: ev.Via | None) -> str:
    return f", from {DEVICES[by]}" if by in DEVICES else ""


def answer_of(event: ev.ConfirmAnswer) -> str:
    if not event.by:
        return "withdrawn"
    said = event.answer if event.answer in ("yes", "no") else ANSWERS[event.answer]
    return said + from_device(event.by) + (f": {one_line(event.reason)}" if event.reason else "")


def failure_of(end: ev.TurnEnd) -> Notice:
    """Why a turn ended without an answer."""
    if end.error and end.outcome not in ("stopped", "crashed"):
        return Notice(printable(end.error), "red")
    ending = ENDINGS[end.outcome]
    return Notice("Stopped." if end.outcome == "stopped" else f"The turn {ending}.", "yellow")


def way_back(how: str = "/rewind takes the message back.") -> str:
    """What to do about a refused conversation."""
    return f"{HINTS['refused']} {how}"


def revision_of(before: ev.LlmResp | ev.LlmRevised, after: ev.LlmRevised) -> str:
    """What a strategy's revision changed in a reply."""
    text, gained = after.content.strip(), len(after.calls) - len(before.calls)
    changes = []
    if gained > 0:
        changes.append(f"took {counted(gained, 'call')} from its text")
    elif gained < 0:
        changes.append(f"dropped {counted(-gained, 'call')}")
    if after.thinking.strip() != before.thinking.strip():
        changes.append("took part of it as thinking")
    elif text != before.content.strip():
        changes.append(f'its text is now "{one_line(text, 60)}"' if text else "it has no text now")
    return "the strategy revised that reply" + (f": {'; '.join(changes)}" if changes else "")


def _restored(event: ev.FilesRestored) -> str:
    def named(verb: str, paths: list[str]) -> str:
        more = len(paths) - _NAMED_FILES
        names = ", ".join(map(one_line, paths[:_NAMED_FILES]))
        return (paths and f"{verb} {names}{f' and {more:,} more' * (more > 0)}") or ""

    parts = [
        named("Restored", event.restored),
        named("Removed", event.removed),
        named("No checkpoint holds, so left as is:", event.left),
        f"… and {counted(event.more, 'more file')}" * bool(event.more),
    ]
    return "\n".join(filter(None, parts)) or "No file had to change."
