"""The commands that a person types, for every client, and what a typed line means.

`/name` and `:name` both reach a client's command or the strategy's. Where both have the name,
the slash is the strategy's and the colon the client's. `!COMMAND` is short for `/shell COMMAND`.
"""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Protocol

from msgspec import Struct

from nodwyn.errors import UsageError
from nodwyn.text import did_you_mean

# A colon takes a letter next, so that ":-D" and ":8080 is busy" are messages.
_TYPED = re.compile(r"(/|:(?=[^\W\d_]))([\w-]{1,63})(?:\s+(.*))?", re.DOTALL)
_SHELL = re.compile(r"!(?![\[=!])(?=.*\S)")  # not an image in Markdown, nor != or !!


class Command(Struct, frozen=True):
    name: str
    arguments: str  # as the help shows them; optional ones are in brackets
    doc: str
    method: str = "session.send"  # a caller who may not call this is not offered the command
    menu: str | None = None  # its label in the console's menu
    aliases: tuple[str, ...] = ()
    outside: str | None = None  # what does the same on the command line
    console_only: bool = False

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.arguments}".rstrip()


COMMANDS = (
    Command(
        "model",
        "[NAME [EFFORT]]",
        "list the models, or switch to one",
        "session.model.set",
        outside="--model NAME",
    ),
    Command(
        "effort",
        "EFFORT",
        "change the reasoning effort alone",
        "session.model.set",
        outside="--effort E",
    ),
    Command(
        "mode",
        "[auto|ask|plan]",
        "show or choose what is done without a question",
        "session.mode.set",
        outside="--mode MODE",
    ),
    Command(
        "permissions",
        "[revoke ID...]",
        "list what is always allowed, or revoke it",
        "permissions.list",
        menu="Permissions",
        outside="nodwyn permissions",
    ),
    Command(
        "delegates",
        "[NAME...|none]",
        "show or set the models that may be handed work",
        "session.delegates.set",
        menu="Change helpers",
        outside="--delegate NAME",
    ),
    Command(
        "attach",
        "[FILE]",
        "add a text file or an image to the conversation",
        "session.attach",
        outside="--attach FILE",
    ),
    Command(
        "diff",
        "[turn|session]",
        "show the last turn's changes to files, or the session's",
        "session.diff",
        menu="Show changes",
        outside="nodwyn diff",
    ),
    Command(
        "undo",
        "",
        "take back the last turn's changes to files",
        "session.undo",
        menu="Undo",
        outside="nodwyn undo",
    ),
    Command("redo", "", "reverse the last undo", "session.redo", "Redo", outside="nodwyn redo"),
    Command(
        "rewind",
        "[N [WHAT]]",
        "go back to before a message: the conversation, the files or both",
        "session.rewind",
        menu="Rewind",
        outside="nodwyn fork --at",
    ),
    Command(
        "eval",
        "[EXPR]",
        "evaluate Scheme in this session",
        "session.eval",
        menu="Evaluate Scheme",
        outside="nodwyn eval",
    ),
    Command(
        "reload", "", "load the strategy files again", "session.reload", menu="Reload the strategy"
    ),
    Command(
        "run",
        "[TASK]",
        "work without asking, until a command passes",
        "run.start",
        menu="Start an unwatched run",
        console_only=True,
    ),
    Command("queue", "MESSAGE", "send a message when this turn has ended"),
    Command(
        "jobs",
        "[end N]",
        "list the commands that run in the background, or end one",
        "session.jobs.end",
        menu="Background jobs",
    ),
    Command("new", "", "start a new session", "session.open", aliases=("clear",)),
    Command(
        "resume",
        "[ID|WORDS]",
        "go on with an earlier session, or search for one",
        outside="--resume ID",
    ),
    Command(
        "rename",
        "[TITLE]",
        "give this session a title",
        "session.rename",
        menu="Rename",
        outside="nodwyn sessions rename",
    ),
    Command(
        "close",
        "",
        "stop the task and free its log; a message opens it again",
        "session.close",
        menu="Close the task",
        console_only=True,
    ),
    Command(
        "delete",
        "",
        "delete this session, with all that it stored",
        "session.delete",
        menu="Delete the task",
        outside="nodwyn sessions delete",
    ),
    Command("help", "", "list the commands"),
    Command("quit", "", "leave", aliases=("exit", "q")),
)


class Typed(Struct):
    """A command as it was understood."""

    name: str
    argument: str
    message: str | None = None  # what to send, if the strategy answers it; else the client does


class HasCommands(Protocol):
    async def commands(self, *, fresh: bool = False) -> dict[str, str]: ...


def of_client(*, console: bool) -> list[Command]:
    return [command for command in COMMANDS if console or not command.console_only]


def looks_like_command(line: str) -> bool:
    return bool(_parsed(line))


def as_typed(message: str) -> str:
    """A sent message as the chat echoes it."""
    return re.sub(r"\A/shell (?=[^\s\[=!])", "!", message)


def listing(own: Iterable[Command], theirs: Mapping[str, str]) -> list[Command]:
    """A client's commands, then those of the strategy, as `/` reaches them."""
    theirs = _without_help(theirs)
    kept = [command for command in own if command.name not in theirs]
    return kept + [Command(name, "", doc) for name, doc in theirs.items()]


async def resolve_in(session: HasCommands, line: str, *, console: bool = False) -> Typed | None:
    own = of_client(console=console)
    try:
        return resolve(line, own, await session.commands())
    except UsageError:  # it may be in a strategy file that was saved since the last turn
        return resolve(line, own, await session.commands(fresh=True))


def resolve(line: str, own: Iterable[Command], theirs: Mapping[str, str]) -> Typed | None:
    """The command on this line, or None for a message. One that is mistyped is an error."""
    found = _parsed(line)
    if not found:
        return None
    mark, name, argument = found[1], found[2], found[3] or ""
    ours = {word: command for command in own for word in (command.name, *command.aliases)}
    if name in _without_help(theirs) and (mark == "/" or name not in ours):
        return Typed(name, argument, f"/{name} {argument}".rstrip())
    if command := ours.get(name):
        needs_argument = command.arguments[:1].isalpha()
        if (argument and not command.arguments) or (needs_argument and not argument):
            raise UsageError(f"usage: {command.usage}")
        return Typed(command.name, argument)
    if mark == "/" and argument and os.path.lexists(mark + name):  # as in "/tmp is full"
        return None
    known = [mark + word for word in (*ours, *theirs)]
    swapped = [word for word in known if sorted(word) == sorted(mark + name)]  # /modle, not /mode
    near = did_you_mean(mark + name.lower(), swapped or known)
    way_out = ". To send it as a message, begin with a space" if argument else ""
    raise UsageError(f"there is no command {mark}{name}{near}; /help lists them{way_out}")


def _parsed(line: str) -> re.Match[str] | None:
    return _TYPED.fullmatch((f"/shell {line[1:]}" if _SHELL.match(line) else line).rstrip())


def _without_help(theirs: Mapping[str, str]) -> dict[str, str]:
    """A strategy's own help, which is for bare clients of the protocol, knows half the list."""
    return {name: doc for name, doc in theirs.items() if name != "help"}
