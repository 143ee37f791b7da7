"""Choose the conversation's model, and its helpers."""

from typing import Any

import msgspec
import trio

from nodwyn.cli.chat.actions.context import Chat
from nodwyn.cli.render.summaries import counted, one_line, short_number
from nodwyn.cli.terminal.flags import choice_of
from nodwyn.errors import NodwynError, UsageError

# Limit on a server's models that the chat's /model lists: Tab completes the rest.
MAX_OFFERED_SHOWN = 20


async def model(chat: Chat, argument: str) -> None:
    match argument.split():
        case []:
            await _list_models(chat)
        case [name]:
            await _choose(chat, name, None)
        case [name, level]:
            await _choose(chat, name, level)
        case _:
            raise UsageError("usage: /model [NAME [EFFORT]]")


async def effort(chat: Chat, argument: str) -> None:
    await _choose(chat, None, argument)


async def delegates(chat: Chat, argument: str) -> None:
    link = chat.link
    if argument:
        names = [] if argument == "none" else argument.replace(",", " ").split()
        await link.call("session.delegates.set", delegates=names)
        link.args.delegate = names or None
        return
    rows = await link.client.call("models.status", probe=False)
    if shown := [
        (row["name"], describe(row)) for row in rows if row["name"] in link.state.delegates
    ]:
        chat.screen.table(shown)
    else:
        chat.screen.result("No delegates. Start with --delegate NAME to offer one.")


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


async def _choose(chat: Chat, name: str | None, level: str | None) -> None:
    link = chat.link
    before = link.seq
    try:
        await link.call("session.model.set", **msgspec.to_builtins(choice_of(name, level)))
    except NodwynError as error:
        if meant := [each for each in chat.offered if each.partition("/")[2] == name]:
            raise UsageError(f"{name} is a server's own id; use /model {meant[0]}") from error
        raise
    if link.seq == before:
        chat.screen.note("That is the model already.")


async def _list_models(chat: Chat) -> None:
    call, offers = chat.link.client.call, {}

    async def ask(server: str) -> None:
        offers[server] = await call("models.offered", server=server)

    servers = [server["name"] for server in await call("models.servers")]
    async with trio.open_nursery() as nursery:
        for server in servers:
            nursery.start_soon(ask, server)
        rows = await call("models.status")
    now = (await chat.link.call("session.info"))["model"] or {}
    table = [(_marked(row["name"], now.get("name")), describe(row)) for row in rows]
    chat.offered = []
    for server in servers:
        names = [f"{server}/{one_line(each['id'])}" for each in offers[server]["models"]]
        chat.offered += names
        table += [(_marked(name, now.get("name")), "") for name in names[:MAX_OFFERED_SHOWN]]
        if (more := len(names) - MAX_OFFERED_SHOWN) > 0:
            table.append((f"  {server}/…", f"{counted(more, 'more model')}; Tab completes"))
        if error := offers[server].get("error"):
            table.append((f"  {server}/…", f"no list, so type the id: {one_line(error)}"))
    if not table:
        raise UsageError("the config names no model; nodwyn init sets one up")
    chat.screen.table(table)
    chat.screen.note("/model NAME [EFFORT] switches.")


def _marked(name: str, current: str | None) -> str:
    return f"{'*' if name == current else ' '} {name}"
