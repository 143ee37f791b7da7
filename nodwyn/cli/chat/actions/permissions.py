"""Choose the mode, and take back what was allowed for good."""

from nodwyn.cli.chat.actions.context import Chat
from nodwyn.cli.render.summaries import one_line
from nodwyn.errors import UsageError
from nodwyn.log.labels import MODES


async def mode(chat: Chat, argument: str) -> None:
    link = chat.link
    if not argument:
        now = (await link.call("session.info"))["mode"]
        chat.screen.table(
            [(f"{'*' if name == now else ' '} {name}", MODES[name]) for name in MODES]
        )
    elif argument in MODES:
        await link.set_mode(argument)
    else:
        raise UsageError(f"usage: /mode [{'|'.join(MODES)}]")


async def permissions(chat: Chat, argument: str) -> None:
    call = chat.link.client.call
    rows = await call("permissions.list", repo=chat.link.details.repo)
    granted = {
        str(row["id"]): one_line(f"{row['kind']} {row['what']}")
        + ("" if row["project"] else " (every project)")
        for row in rows
    }
    match argument.split():
        case [] if not granted:
            chat.screen.result('Nothing is remembered. Answering "always" adds to this list.')
            return
        case []:
            question = "These are allowed without a question. Revoke which?"
            picked = await chat.person.picks(
                question, [(f"revoke {n}", t) for n, t in granted.items()]
            )
            if picked:
                await permissions(chat, picked)
        case ["revoke", *ids] if ids:
            await call("permissions.revoke", ids=ids)
            for each in ids:
                chat.screen.result(f"Revoked: {granted.get(each) or one_line(each)}")
        case _:
            raise UsageError("usage: /permissions [revoke ID...]")
