"""Choose an earlier session from a list."""

import shutil
from pathlib import Path

from prompt_toolkit.shortcuts.choice_input import ChoiceInput

from nodwyn.cli.terminal.beside import on_asyncio
from nodwyn.cli.terminal.chat.composer import STYLE
from nodwyn.cli.terminal.summaries import session_line
from nodwyn.daemon.client import Client
from nodwyn.errors import UsageError

MAX_LISTED_SESSIONS = 99


class _Cancelled(Exception):
    pass


async def pick_session(client: Client) -> str:
    rows = await client.call("session.list", repo=Path.cwd())
    rows = [row for row in rows if row["title"] and not row["damaged"]][:MAX_LISTED_SESSIONS]
    if not rows:
        raise UsageError("this project has no session to resume; nodwyn starts one")
    room = shutil.get_terminal_size().columns - 10
    choice = ChoiceInput(
        message="Resume which session? Up and Down move; Enter picks.",
        options=[(str(row["id"]), session_line(row)[:room]) for row in rows],
        symbol="›",
        style=STYLE,
        interrupt_exception=_Cancelled,
    )
    try:
        return await on_asyncio(choice.prompt_async())
    except (_Cancelled, EOFError):
        raise KeyboardInterrupt from None
