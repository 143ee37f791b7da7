"""The chat's own commands, which begin with a colon. A docstring is the command's help."""

import re
import shlex
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec
import trio

from nodwyn.cli.chat.link import Link
from nodwyn.cli.render.summaries import counted, one_line, short_number
from nodwyn.cli.terminal.flags import choice_of, read_attachment
from nodwyn.errors import Refused, UsageError
from nodwyn.text import did_you_mean, printable

MAX_OFFERED_SHOWN = 20

KEYS = [
    ("Enter", "send; during a turn, steer it"),
    ("Ctrl-Q", "send when this turn has ended"),
    ("Alt-Enter", "new line; so do Shift-Enter, and \\ before Enter"),
    ("Tab", "complete a command, model or path; @ finds a file"),
    ("Up, Ctrl-R", "earlier messages; search them"),
    ("Ctrl-G", "write the message in $EDITOR"),
    ("Ctrl-C, Esc", "stop the turn"),
    ("Ctrl-D", "leave"),
]

_COMMAND = re.compile(r":([A-Za-z]+)(?:\s+(.*))?", re.DOTALL)


def is_command(line: str) -> bool:
    return bool(_COMMAND.fullmatch(line.strip()))


class Quit(Exception):
    pass


class Command(NamedTuple):
    arguments: str
    run: Callable[["Commands", str], Awaitable[None]]

    @property
    def doc(self) -> str:
        return self.run.__doc__ or ""


class Commands:
    def __init__(self, link: Link, *, attended: bool) -> None:
        self.link = link
        self.screen = link.screen
        self.attended = attended
        self.offered: list[str] = []  # SERVER/MODEL-ID, as `:model` last saw them

    async def submit(self, line: str, mode: str = "steer") -> None:
        """Run a command, or send anything else as a message."""
        found = _COMMAND.fullmatch(line.strip())
        if not found:
            await self.link.call("session.send", text=line, mode=mode)
            return
        name, rest = {"q": "quit", "exit": "quit"}.get(found[1], found[1]), found[2] or ""
        if name not in COMMANDS:
            hint = did_you_mean(f":{name}", (f":{each}" for each in COMMANDS))
            raise UsageError(f"no command :{name}{hint}; :help lists them")
        command = COMMANDS[name]
        required = command.arguments[:1].isalpha()
        if (rest and not command.arguments) or (required and not rest):
            raise UsageError(f"usage: :{name} {command.arguments}".rstrip())
        await command.run(self, rest)

    async def model(self, rest: str) -> None:
        """list the models, or switch to one"""
        match rest.split():
            case []:
                await self._list_models()
            case [name]:
                await self._choose(name, None)
            case [name, effort]:
                await self._choose(name, effort)
            case _:
                raise UsageError("usage: :model [NAME [EFFORT]]")

    async def effort(self, rest: str) -> None:
        """change the reasoning effort alone"""
        await self._choose(None, rest)

    async def delegates(self, rest: str) -> None:
        """show or set the models that may be handed work"""
        if rest:
            names = [] if rest == "none" else rest.replace(",", " ").split()
            await self.link.call("session.delegates.set", delegates=names)
            self.link.args.delegate = names or None
            return
        chosen = (await self.link.call("session.info"))["delegates"]
        rows = await self.link.client.call("models.status", probe=False)
        if shown := [(row["name"], describe(row)) for row in rows if row["name"] in chosen]:
            self.screen.table(shown)
        else:
            self.screen.result("No delegates. Start with --delegate NAME to offer one.")

    async def attach(self, rest: str) -> None:
        """add a text file or an image to the conversation"""
        name, data = read_attachment(_file_name(rest))
        await self.link.call("session.attach", name=name, data=data, confirmed=not self.attended)

    async def evaluate(self, rest: str) -> None:
        """evaluate Scheme in this session"""
        value = (await self.link.call("session.eval", source=rest))["value"]
        if value is not None:
            self.screen.result(printable(value))

    async def reload(self, _: str) -> None:
        """load the strategy files again"""
        await self.link.call("session.reload")
        self.screen.note("Reloaded the strategy.")

    async def undo(self, _: str) -> None:
        """take back the last turn's file edits"""
        paths = ", ".join((await self.link.call("session.undo"))["paths"])
        self.screen.result(f"Restored {printable(paths)}" if paths else "Nothing to undo.")

    async def queue(self, rest: str) -> None:
        """send a message when this turn has ended"""
        await self.link.call("session.send", text=rest, mode="queue")

    async def new(self, _: str) -> None:
        """start a new session"""
        await self._move_to(None)

    async def resume(self, rest: str) -> None:
        """go on with an earlier session; Tab lists them"""
        await self._move_to(rest)

    async def help(self, _: str) -> None:
        """list commands and keys"""
        rows = [(f":{name} {each.arguments}".rstrip(), each.doc) for name, each in COMMANDS.items()]
        theirs = await self.link.call("session.commands")
        self.screen.table(rows + [(f"/{one_line(n)}", one_line(doc)) for n, doc in theirs.items()])
        if self.attended:
            self.screen.table(KEYS)

    async def quit(self, _: str) -> None:
        """leave"""
        raise Quit

    async def _move_to(self, session_id: str | None) -> None:
        link = self.link
        if link.turn and not link.client.remote:
            raise Refused("a turn is under way; wait for it, or stop it")
        await link.open(session_id, recall=self.attended, first=False)
        self.screen.note(f"Session {link.details.id}." if session_id else "New session.")
        await link.subscribe()

    async def _choose(self, name: str | None, effort: str | None) -> None:
        before = self.link.seq
        await self.link.call("session.model.set", **msgspec.to_builtins(choice_of(name, effort)))
        if self.link.seq == before:
            self.screen.note("That is the model already.")
        if name:  # `:new` stays on it
            self.link.args.model = name
        self.link.args.effort = effort

    async def _list_models(self) -> None:
        call, offers = self.link.client.call, {}

        async def ask(server: str) -> None:
            offers[server] = await call("models.offered", server=server)

        servers = [server["name"] for server in await call("models.servers")]
        async with trio.open_nursery() as nursery:
            for server in servers:
                nursery.start_soon(ask, server)
            rows = await call("models.status")
        now = (await self.link.call("session.info"))["model"] or {}
        table = [(_marked(row["name"], now.get("name")), describe(row)) for row in rows]
        self.offered = []
        for server in servers:
            names = [f"{server}/{one_line(each['id'])}" for each in offers[server]["models"]]
            self.offered += names
            table += [(_marked(name, now.get("name")), "") for name in names[:MAX_OFFERED_SHOWN]]
            if (more := len(names) - MAX_OFFERED_SHOWN) > 0:
                table.append((f"  {server}/…", f"{counted(more, 'more model')}; Tab completes"))
            if error := offers[server].get("error"):
                table.append((f"  {server}/…", f"no list, so type the id: {one_line(error)}"))
        if not table:
            raise UsageError("the config names no model; nodwyn init sets one up")
        self.screen.table(table)
        self.screen.note(":model NAME [EFFORT] switches.")


def describe(row: dict[str, Any]) -> str:
    """A row of `models.status`."""
    status = {True: "ok", False: f"unavailable: {row['detail']}", None: ""}[row["ok"]]
    parts = [
        f"{row['model']} at {row['server'] or row['host']}",
        row["num_ctx"] and f"{short_number(row['num_ctx'])} context",
        row["labels"] and f"[{', '.join(row['labels'])}]",
        row["efforts"] and f"effort {'|'.join(row['efforts'])}",
        row["description"],
        status,
    ]
    return one_line(" · ".join(filter(None, parts)), 500)


def _marked(name: str, current: str | None) -> str:
    return f"{'*' if name == current else ' '} {name}"


def _file_name(typed: str) -> str:
    """A file dropped on a terminal arrives quoted as for a shell."""
    try:
        (name,) = shlex.split(typed)
    except ValueError:
        return typed
    return name


COMMANDS = {
    "model": Command("[NAME [EFFORT]]", Commands.model),
    "effort": Command("EFFORT", Commands.effort),
    "delegates": Command("[NAME...|none]", Commands.delegates),
    "attach": Command("FILE", Commands.attach),
    "eval": Command("EXPR", Commands.evaluate),
    "reload": Command("", Commands.reload),
    "undo": Command("", Commands.undo),
    "queue": Command("MESSAGE", Commands.queue),
    "new": Command("", Commands.new),
    "resume": Command("ID", Commands.resume),
    "help": Command("", Commands.help),
    "quit": Command("", Commands.quit),
}
