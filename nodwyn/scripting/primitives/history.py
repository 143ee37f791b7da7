"""This project's earlier sessions."""

import contextlib
from collections.abc import Awaitable
from typing import Any

import msgspec
import trio

from nodwyn.egress.origin import host_of
from nodwyn.errors import Refused
from nodwyn.log.codec import DamagedLog
from nodwyn.log.events import Event, LlmReq, SessionStart
from nodwyn.log.store import log_path, read_log
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.primitives.registry import primitive

MAX_LISTED_SESSIONS = 50

Records = list[dict[str, Any]]


@primitive(acts=True)
async def session_list(branch: Branch) -> Records:
    """This project's latest other sessions, newest first: `id`, `title`, `started`, and the
    `hosts` that their requests went to."""

    def read() -> Records:
        rows = []
        for one in branch.parts.other_sessions(MAX_LISTED_SESSIONS):
            with contextlib.suppress(DamagedLog):
                urls = {e.shape.url for e in _events(branch, one.id) if isinstance(e, LlmReq)}
                hosts = sorted({host_of(url) for url in urls})
                rows.append(
                    {"id": one.id, "title": one.title, "started": one.started, "hosts": hosts}
                )
        return rows

    return await branch.observe("session-list", Records, lambda: trio.to_thread.run_sync(read))


@primitive(acts=True)
async def session_events(branch: Branch, id: str, kinds: list[str] | None = None) -> Records:
    """The events of one of this project's sessions, folded and compacted spans included, as
    alists with the log's own field names. KINDS is a list such as `("tool.result")`."""

    def read() -> Records:
        events = _events(branch, id)
        wanted = [e for e in events if not kinds or e.__struct_config__.tag in kinds]
        return msgspec.json.decode(msgspec.json.encode(wanted), type=Records)

    key = " ".join(["session-events", id, *(kinds or [])])
    return await branch.observe(key, Records, lambda: trio.to_thread.run_sync(read))


@primitive(acts=True)
async def propose_strategy(branch: Branch, source: str) -> dict[str, Any]:
    """Offer SOURCE as the project's `.nodwyn/init.scm`. It is checked, and rerun on the latest
    sessions, in a sandboxed child. If it passes, a person is shown the diff and the rerun, and may
    have it written; it still runs only after `nodwyn trust`. Returns `problems` (a list of
    strings), `diff`, `rerun` and `written`."""
    from nodwyn.scripting.proposal import propose

    def look() -> Awaitable[dict[str, Any]]:
        return propose(branch.parts, branch.parts.world.clean(source), branch.context.id)

    return await branch.observe("propose-strategy", dict[str, Any], look)


def _events(branch: Branch, session_id: str) -> list[Event]:
    events = read_log(log_path(branch.parts.services.paths.sessions_dir, session_id))
    if not isinstance(start := events[0], SessionStart) or start.repo != str(branch.parts.repo):
        raise Refused(f"session {session_id} is another project's; (session-list) gives this one's")
    return events
