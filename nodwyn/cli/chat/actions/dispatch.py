"""Run the command on a line, or send the line as a message."""

from collections.abc import Awaitable, Callable

from nodwyn.cli.chat.actions import changes, models, permissions, sessions
from nodwyn.cli.chat.actions.context import Chat
from nodwyn.cli.chat.actions.mentions import send
from nodwyn.cli.render.summaries import command_rows
from nodwyn.session.commands import Typed

KEYS = [
    ("Enter", "send; during a turn, steer it"),
    ("Ctrl-Q", "send when this turn has ended"),
    ("Alt-Enter", "new line; so do Shift-Enter, and \\ before Enter"),
    ("Tab", "complete a command, model or path; @ finds a file, and attaches it"),
    ("!COMMAND", "run it yourself; the model sees its output"),
    ("Shift-Tab", "change the mode: auto, ask, plan"),
    ("Up, Ctrl-R", "earlier messages; search them"),
    ("Ctrl-V", "attach the image on the clipboard"),
    ("Ctrl-O", "show all of the last command's output"),
    ("Ctrl-G", "write the message in $EDITOR"),
    ("Ctrl-C, Esc", "stop the turn"),
    ("Esc twice", "go back to an earlier message"),
    ("Ctrl-D", "leave"),
]
_GAUGE = (
    "The gauge is the next request against the part of the model's context that is used before "
    "the conversation is compacted."
)


async def perform(chat: Chat, line: str, typed: Typed | None, mode: str) -> None:
    """`typed` is what the line resolved to."""
    if typed and not typed.message:
        await ACTIONS[typed.name](chat, typed.argument)
    else:
        await send(chat, line, typed, mode)


async def _help(chat: Chat, _: str) -> None:
    chat.screen.table(command_rows(await chat.link.commands()))
    if chat.person.attended:
        chat.screen.table(KEYS)
        chat.screen.note(_GAUGE)


ACTIONS: dict[str, Callable[[Chat, str], Awaitable[None]]] = {
    "model": models.model,
    "effort": models.effort,
    "mode": permissions.mode,
    "permissions": permissions.permissions,
    "delegates": models.delegates,
    "attach": sessions.attach,
    "diff": changes.diff,
    "undo": changes.undo,
    "redo": changes.redo,
    "rewind": changes.rewind,
    "eval": sessions.evaluate,
    "reload": sessions.reload,
    "queue": sessions.queue,
    "jobs": sessions.jobs,
    "new": sessions.new,
    "resume": sessions.resume,
    "rename": sessions.rename,
    "delete": sessions.delete,
    "help": _help,
    "quit": sessions.leave,
}
