"""Going back to an earlier message."""

from msgspec import Struct

from nodwyn.daemon.connection import Connection
from nodwyn.daemon.methods.sessions import AtEvent, Target, acting_on
from nodwyn.daemon.table import EVERYONE, method
from nodwyn.log.events import UserMsg


@method("session.messages", callers=EVERYONE, slow=True)
async def messages(caller: Connection, params: Target) -> list[UserMsg]:
    """The user's messages that the conversation can go back to, oldest first."""
    return (await acting_on(caller, params.id)).rewind_points()


class Rewound(Struct):
    text: str


@method("session.rewind", callers=EVERYONE, slow=True)
async def rewind(caller: Connection, params: AtEvent) -> Rewound:
    """Take the conversation back to just before the message at `seq`, and give that message's
    text. The old line stays in the log. The files stay as they are; see `session.restore`."""
    session = await acting_on(caller, params.id)
    async with session.changing():
        return Rewound(session.rewind(params.seq, caller.via).text)
