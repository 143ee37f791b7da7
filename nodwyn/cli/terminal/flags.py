"""The flags that say which session `run`, `eval` and the chat work in."""

import argparse
from functools import partial
from pathlib import Path

from nodwyn.config.paths import expand_user
from nodwyn.log.events import Choice
from nodwyn.log.labels import MODES
from nodwyn.session.attachments import check_size, read_file
from nodwyn.text import well_formed


def add_session_flags(parser: argparse.ArgumentParser, *, resume_from_list: bool = False) -> None:
    add = parser.add_argument
    named = partial(add, type=not_blank)
    resume = "go on with a session: an id, its start, or `last`"
    if resume_from_list:
        add("--resume", metavar="ID", nargs="?", const="", help=f"{resume}; alone, list them")
    else:
        add("--resume", metavar="ID", help=resume)
    add("-c", dest="resume", action="store_const", const="last", help="the same as --resume last")
    add(
        "--moved-here", action="store_true", help="the resumed session's project is now this folder"
    )
    named("--model", metavar="NAME", help="a [models.NAME], `control`, or SERVER/MODEL-ID")
    named("--effort", metavar="E", help="the reasoning effort, such as low or high")
    named(
        "--delegate", metavar="NAME", action="append", help="offer a model as a helper; repeatable"
    )
    named("--judge", metavar="NAME", help="a model that scores a plan before the work begins")
    strategy = "a Scheme file, or a shipped strategy's name; repeatable, and loaded in order"
    named("--strategy", metavar="FILE", action="append", help=strategy)
    named("--attach", metavar="FILE", action="append", default=[], help="attach a file; repeatable")
    add("--mode", choices=MODES, help="; ".join(f"{name}: {does}" for name, does in MODES.items()))
    folder = "let tools write this folder too; repeatable"
    add("--add-dir", metavar="DIR", type=_folder, action="append", default=[], help=folder)
    allowed = "say yes to sandboxed commands, new hosts, pushes, MCP tools and the strategy"
    add("--yes", action="store_true", help=allowed)
    add("--no-sandbox", action="store_true", help="run commands outside the sandbox")


def not_blank(value: str) -> str:
    """A shell variable that is not set should not pass for a choice."""
    if not value.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return value


def _folder(name: str) -> Path:
    """As an absolute path, since a daemon may work in another folder."""
    path = expand_user(not_blank(name))
    if not path.is_dir():
        raise argparse.ArgumentTypeError(f"{name} is not a folder")
    return path.absolute()


def choice_of(name: str | None, effort: str | None) -> Choice | None:
    """Read NAME or SERVER/MODEL-ID. An effort alone is for the model in force."""
    if name is None:
        return Choice(effort=effort) if effort else None
    server, slash, model = name.partition("/")
    if slash:
        return Choice(server=server, model=model, effort=effort)
    return Choice(name=name, effort=effort)


def strategies_of(given: list[str] | None) -> list[str] | None:
    """With each file's absolute path, since a daemon may work in another folder."""
    return given and [str(Path(one).absolute()) if Path(one).is_file() else one for one in given]


def read_attachment(name: str) -> tuple[str, bytes]:
    """The name that a model is told, and the file's bytes."""
    path = expand_user(name)
    data = read_file(path, may_wait=True)
    check_size(name, data)  # before a session is opened for it
    return well_formed(path.name), data
