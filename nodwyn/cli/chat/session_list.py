"""A project's earlier sessions, as they are offered to resume."""

import time
from pathlib import Path

from nodwyn.cli.render.summaries import one_line
from nodwyn.daemon.client import Client
from nodwyn.errors import UsageError


async def resumable(client: Client, repo: Path | str) -> list[tuple[str, str]]:
    """Each one's id, and a line about it."""
    found = []
    for row in await client.call("session.list", repo=repo):
        if row["title"] and not row["damaged"]:
            when = time.strftime("%b %d %H:%M", time.localtime(row["updated"]))
            line = f"{when} · {'(working) ' * row['busy']}{one_line(row['title'])}"
            found.append((row["id"], line))
    if not found:
        raise UsageError("this project has no session to resume; nodwyn starts one")
    return found
