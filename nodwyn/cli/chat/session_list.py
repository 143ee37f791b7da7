"""A project's earlier sessions, as they are offered to resume."""

import time
from pathlib import Path

from nodwyn.cli.render.summaries import one_line
from nodwyn.daemon.client import Client
from nodwyn.errors import UsageError


async def resumable(client: Client, repo: Path | str, search: str = "") -> list[tuple[str, str]]:
    """Each one's id, and a line about it."""
    found = []
    for row in await client.call("session.list", repo=repo, search=search):
        if row["title"] and not row["damaged"]:
            when = time.strftime("%b %d %H:%M", time.localtime(row["updated"]))
            marks = "(working) " * row["busy"] + "(fork) " * bool(row["forked_from"])
            match = f" · {row['match']}" if row["match"] and row["match"] != row["title"] else ""
            found.append((row["id"], one_line(f"{when} · {marks}{row['title']}{match}")))
    if search and not found:
        raise UsageError(f'no session in this project has "{one_line(search, 60)}"')
    if not found:
        raise UsageError("this project has no session yet; nodwyn starts one")
    return found
