"""Act on this session, or move to another."""

import re

from nodwyn.cli.chat.actions.context import Chat, Quit
from nodwyn.cli.chat.actions.mentions import send, unquoted
from nodwyn.cli.chat.session_list import resumable
from nodwyn.cli.render.summaries import one_line
from nodwyn.cli.terminal.flags import read_attachment
from nodwyn.errors import Refused, UsageError
from nodwyn.text import printable

_SESSION_ID = re.compile("last|[0-9a-f]+")


async def attach(chat: Chat, argument: str) -> None:
    if not argument:
        raise UsageError("name the file, as in: /attach notes.txt")
    name, data = read_attachment(unquoted(argument))
    await chat.link.call("session.attach", name=name, data=data, confirmed=not chat.person.attended)


async def evaluate(chat: Chat, argument: str) -> None:
    if not argument:
        raise UsageError("give the Scheme, as in: /eval (+ 1 2)")
    value = (await chat.link.call("session.eval", source=argument))["value"]
    if value is not None:
        chat.screen.result(printable(value))


async def reload(chat: Chat, _: str) -> None:
    await chat.link.call("session.reload")
    chat.screen.note("Reloaded the strategy.")


async def queue(chat: Chat, argument: str) -> None:
    """A command of the strategy may be queued too, so a mistyped one is refused here as well."""
    typed = await chat.link.resolve(argument)
    if typed and not typed.message:
        raise UsageError(f"/{typed.name} cannot be queued; type it by itself")
    await send(chat, argument, typed, "queue")


async def jobs(chat: Chat, argument: str) -> None:
    link = chat.link
    link.jobs = await link.call("session.jobs")
    running = [(f"end {job['number']}", one_line(job["command"])) for job in link.jobs]
    if not (running or argument):
        chat.screen.result("No command is running in the background.")
        return
    match (argument or await chat.person.picks("End which job?", running) or "").split():
        case ["end", number] if number.isdecimal():
            await link.call("session.jobs.end", number=int(number))
            link.jobs = await link.call("session.jobs")
            chat.screen.result(f"Ended job {number}.")
        case [_, *_]:
            raise UsageError("usage: /jobs [end N]")


async def new(chat: Chat, _: str) -> None:
    await _move_to(chat, None)


async def resume(chat: Chat, argument: str) -> None:
    link = chat.link
    if _SESSION_ID.fullmatch(argument):
        ids = [row["id"] for row in await link.client.call("session.list")]
        if argument == "last" or any(each.startswith(argument) for each in ids):  # "add" is a word
            await _move_to(chat, argument)
            return
    options = await resumable(link.client, link.details.repo, argument)
    if session_id := await chat.person.picks("Resume which session?", options):
        await _move_to(chat, session_id)


async def rename(chat: Chat, argument: str) -> None:
    """With no title, it is named by its first message again."""
    if not chat.link.state.title:
        raise Refused("this session has no message yet; send one, and then rename it")
    row = await chat.link.call("session.rename", title=argument)
    chat.screen.result(f"This session is now: {one_line(row['title'])}")


async def delete(chat: Chat, _: str) -> None:
    link = chat.link
    if not link.state.title:
        raise Refused("this session has no message, so there is nothing to delete")
    doomed, title = link.details.id, link.state.title
    detail = f"{title}\nIts log, images and checkpoints go. The project's files stay as they are."
    if await chat.person.agrees(f"Delete session {doomed} for good?", detail):
        await _move_to(chat, None)
        await link.client.call("session.delete", id=doomed)
        chat.screen.result(f"Deleted session {doomed}.")


async def leave(chat: Chat, _: str) -> None:
    raise Quit


async def _move_to(chat: Chat, session_id: str | None) -> None:
    link = chat.link
    if link.turn and not link.client.remote:
        raise Refused("a turn is under way; wait for it, or stop it")
    await link.open(session_id, recall=chat.person.attended, first=False)
    chat.screen.note(f"Session {link.details.id}." if session_id else "New session.")
    await link.subscribe()
