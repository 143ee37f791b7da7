"""This project's earlier sessions."""

import contextlib
from collections.abc import Awaitable
from typing import Any

import msgspec
import trio

from nodwyn.egress.origin import host_of
from nodwyn.log.codec import DamagedLog
from nodwyn.log.events import LlmReq
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.history import History
from nodwyn.scripting.observation import Observes
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.services import Services
from nodwyn.tools.approvals import Approvals
from nodwyn.tools.project import Project

# Limit on `(session-list)`: older sessions are left out.
MAX_LISTED_SESSIONS = 50

Records = list[dict[str, Any]]


@primitive(acts=True, observes=Observes(waits=True))
async def session_list(history: History, observe: Observe, /) -> Records:
    """This project's latest other sessions, newest first: `id`, `title`, `started`, and the
    `hosts` that their requests went to."""

    def read() -> Records:
        rows = []
        for one in history.others(MAX_LISTED_SESSIONS):
            with contextlib.suppress(DamagedLog):
                urls = {e.shape.url for e in history.events(one.id) if isinstance(e, LlmReq)}
                hosts = sorted({host_of(url) for url in urls})
                rows.append(
                    {"id": one.id, "title": one.title, "started": one.started, "hosts": hosts}
                )
        return rows

    return await observe(Records, lambda: trio.to_thread.run_sync(read))


@primitive(acts=True, observes=Observes(waits=True))
async def session_events(
    history: History, observe: Observe, /, id: str, kinds: list[str] | None = None
) -> Records:
    """The events of one of this project's sessions, folded and compacted spans included, as
    alists with the log's own field names. KINDS is a list such as `("tool.result")`."""

    def read() -> Records:
        events = history.events(id)
        wanted = [e for e in events if not kinds or e.__struct_config__.tag in kinds]
        return msgspec.json.decode(msgspec.json.encode(wanted), type=Records)

    subject = " ".join([id, *(kinds or [])])
    return await observe(Records, lambda: trio.to_thread.run_sync(read), subject)


@primitive(acts=True, observes=Observes(waits=True, scripted=True))
async def propose_strategy(
    branch: Branch,
    project: Project,
    approvals: Approvals,
    services: Services,
    history: History,
    observe: Observe,
    /,
    source: str,
    tasks: str | None = None,
) -> dict[str, Any]:
    """Offer SOURCE as the project's `.nodwyn/init.scm`. It is checked, and rerun on the latest
    sessions, in a sandboxed child. If it passes, a person is shown the diff and the rerun, and may
    have it written; it still runs only after `nodwyn trust`. With TASKS, the path of a task file,
    they are first asked whether to score it there, beside the present strategy, as `nodwyn compare`
    does. Returns `problems` (a list of strings), `diff`, `rerun`, `scores` and `written`."""
    from nodwyn.scripting.proposal import propose

    def find_out() -> Awaitable[dict[str, Any]]:
        return propose(branch, project, approvals, services, history, branch.clean(source), tasks)

    return await observe(dict[str, Any], find_out)
