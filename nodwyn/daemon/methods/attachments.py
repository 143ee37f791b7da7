"""Methods that attach files to the next message, and show a session's images."""

import trio
from msgspec import Struct

from nodwyn.daemon.connection import Connection
from nodwyn.daemon.methods.sessions import AtEvent, Target, acting_on
from nodwyn.daemon.table import EVERYONE, LOCAL, method
from nodwyn.errors import UsageError
from nodwyn.log.events import Attach, StoredImage, ToolResult
from nodwyn.log.store import Blobs, blobs_dir
from nodwyn.session import mentions
from nodwyn.session.attachments import read_file

MENTIONS_OFFERED = 8


class Attaching(Target):
    path: str | None = None
    name: str | None = None
    data: bytes | None = None
    confirmed: bool = False


@method("session.attach", callers=EVERYONE, restricted={"path": LOCAL}, slow=True)
async def attach(caller: Connection, params: Attaching) -> Attach:
    """Attach a text file or an image to the next message: the file at `path`, which may be
    relative to the project, or `data` with a `name`. Unless it is `confirmed`, this waits for the
    answer to a `confirm` that names the host which will receive it."""
    name, data = params.name or params.path, params.data
    if not name or (params.path is None) == (data is None):
        raise UsageError("give the file's `path`, or else its `name` and its `data` in base64")
    session = await acting_on(caller, params.id)
    if data is None:
        data = await trio.to_thread.run_sync(read_file, session.repo / (params.path or ""))
    return await session.attach(name, data, confirmed=params.confirmed, by=caller.via)


class Mentioning(Target):
    text: str


@method("session.mentions.attach", callers=EVERYONE, slow=True)
async def attach_mentioned(caller: Connection, params: Mentioning) -> list[str]:
    """Attach the files that a message names with `@`, before you send it. The answer says which
    were left out, and why. A secrets file, or one outside the project, waits for the answer to a
    `confirm`; a device cannot attach those."""
    session = await acting_on(caller, params.id)
    return await mentions.attach_mentioned(session, params.text, caller.via)


@method("session.mentions.complete", callers=EVERYONE, slow=True)
async def complete_mention(caller: Connection, params: Mentioning) -> list[str]:
    """The project's files whose paths hold `text`, the best few, each written as a mention.
    The files are listed afresh for an empty `text`, and after a pause in your calls."""
    repo = str((await acting_on(caller, params.id)).repo)
    found = await trio.to_thread.run_sync(caller.completions.of, repo, params.text)
    return found[:MENTIONS_OFFERED]


@method("session.detach", callers=EVERYONE, slow=True)
async def detach(caller: Connection, params: AtEvent) -> None:
    """Take back the `attach` event with this seq, if no message has followed it."""
    await (await acting_on(caller, params.id)).detach(params.seq)


class ImageWanted(Target):
    digest: str


class Image(Struct):
    media_type: str
    data: bytes


@method("session.image", callers=EVERYONE, slow=True)
async def image(caller: Connection, params: ImageWanted) -> Image:
    """An image that was attached to the session, or that a tool gave."""
    hub = caller.hub
    session_id = hub.resolve(params.id)
    stored: list[Attach | StoredImage] = []
    for event in await hub.events(session_id):
        if isinstance(event, Attach | ToolResult):
            stored += [event] if isinstance(event, Attach) else event.images
    found = next((one for one in stored if one.digest == params.digest), None)
    if found is None:
        raise UsageError("the session has no image with that digest")
    blobs = Blobs(blobs_dir(hub.paths.sessions_dir, session_id))
    return Image(found.media_type, await trio.to_thread.run_sync(blobs.get, params.digest))
