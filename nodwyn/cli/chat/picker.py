"""Choose an earlier session from a list."""

import sys
import time
from pathlib import Path
from typing import Any

from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.shortcuts.choice_input import ChoiceInput

from nodwyn.cli.chat.composer import STYLE
from nodwyn.cli.render.ansi import columns_of
from nodwyn.cli.render.summaries import one_line
from nodwyn.cli.terminal.asyncio_guest import on_asyncio
from nodwyn.daemon.client import Client
from nodwyn.errors import UsageError

# Limit on the sessions that `nodwyn --resume` lists: the latest are listed; give an older one's
# id.
MAX_LISTED_SESSIONS = 99


class _Cancelled(Exception):
    pass


async def pick_session(client: Client) -> str:
    rows = await client.call("session.list", repo=Path.cwd())
    rows = [row for row in rows if row["title"] and not row["damaged"]][:MAX_LISTED_SESSIONS]
    if not rows:
        raise UsageError("this project has no session to resume; nodwyn starts one")
    room = columns_of(sys.stdout) - 10
    keys = KeyBindings()
    keys.add("escape", eager=True)(lambda event: event.app.exit(exception=_Cancelled))
    choice = ChoiceInput(
        message="Resume which session? Up and Down move; Enter picks.",
        options=[(str(row["id"]), one_line(session_line(row), room)) for row in rows],
        symbol="›",
        style=STYLE,
        key_bindings=keys,
        interrupt_exception=_Cancelled,
    )
    try:
        return await on_asyncio(choice.prompt_async())
    except (_Cancelled, EOFError):
        raise KeyboardInterrupt from None


def session_line(row: dict[str, Any]) -> str:
    """A row of `session.list`."""
    when = time.strftime("%b %d %H:%M", time.localtime(row["updated"]))
    return f"{when} · {'(working) ' * row['busy']}{one_line(row['title'])}"
