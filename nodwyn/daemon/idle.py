"""Close the sessions that nobody is using, to free their memory and their logs' locks.

The next message resumes one from its log, so a session stays open while it has anything that the
log would not bring back.
"""

import time
from functools import partial
from itertools import takewhile

import trio

from nodwyn.daemon.hub import Hub
from nodwyn.log import events as ev
from nodwyn.session.session import Session

# Limit on an idle, unwatched session in the daemon: it is closed, unless that would lose
# something, and the next message resumes it.
MAX_IDLE_SECONDS = 30 * 60
LOOK_SECONDS = 60


async def keep_closing_idle(hub: Hub) -> None:
    while True:
        await trio.sleep(LOOK_SECONDS)
        await close_idle(hub)


async def close_idle(hub: Hub) -> None:
    for session_id in list(hub.sessions):
        await hub.close(session_id, unless=partial(_is_wanted, hub))


def _is_wanted(hub: Hub, session: Session) -> bool:
    options = hub.options[session.id]
    since_opening = takewhile(lambda e: type(e) is not ev.SessionResume, reversed(session.events))
    return (
        session.busy
        or time.time() - session.events[-1].ts < MAX_IDLE_SECONDS
        or bool(hub.subscribers(session.id))
        or not hub.has_log(session.id)
        or options.yes
        or options.no_sandbox
        or session.resources.toolbox.has_background
        or any(isinstance(event, ev.Eval) for event in since_opening)  # it may have definitions
    )
