"""Choose an earlier session from a list."""

import sys
from pathlib import Path

from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.shortcuts.choice_input import ChoiceInput

from nodwyn.cli.chat.composer import STYLE
from nodwyn.cli.chat.session_list import resumable
from nodwyn.cli.render.ansi import columns_of
from nodwyn.cli.render.summaries import one_line
from nodwyn.cli.terminal.asyncio_guest import on_asyncio
from nodwyn.daemon.client import Client

# Limit on the sessions that `nodwyn --resume` lists: an older one is resumed by its id.
MAX_LISTED_SESSIONS = 99


class _Cancelled(Exception):
    pass


async def pick_session(client: Client) -> str:
    rows = (await resumable(client, Path.cwd()))[:MAX_LISTED_SESSIONS]
    room = columns_of(sys.stdout) - 10
    keys = KeyBindings()
    keys.add("escape", eager=True)(lambda event: event.app.exit(exception=_Cancelled))
    choice = ChoiceInput(
        message="Resume which session? Up and Down move; Enter picks.",
        options=[(session_id, one_line(line, room)) for session_id, line in rows],
        symbol="›",
        style=STYLE,
        key_bindings=keys,
        interrupt_exception=_Cancelled,
    )
    try:
        return await on_asyncio(choice.prompt_async())
    except (_Cancelled, EOFError):
        raise KeyboardInterrupt from None
