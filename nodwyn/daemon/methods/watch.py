"""Methods that find and follow sessions. None takes a log's lock or starts an interpreter."""

import hashlib
import os
from typing import Annotated

import trio
from msgspec import Meta, Struct, structs

from nodwyn.daemon.connection import Connection
from nodwyn.daemon.hub import Hub
from nodwyn.daemon.methods.sessions import AtEvent, Target
from nodwyn.daemon.table import EVERYONE, METHODS, Params, method
from nodwyn.daemon.views import SessionRow, details_from, row_from
from nodwyn.log.events import Via
from nodwyn.log.index import Summary, give_title, search_sessions, summary_of
from nodwyn.log.store import blobs_dir
from nodwyn.models.protocols.protocol import ShownRequest
from nodwyn.models.protocols.table import protocol_for
from nodwyn.models.replay import rebuild, request_at
from nodwyn.session.details import Details
from nodwyn.tools.project import project_scope

PROTOCOL = 1


class Hello(Struct):
    protocol: int
    pid: int
    via: Via
    methods: list[str]
    closed_params: dict[str, list[str]]


@method("hello", callers=EVERYONE)
async def hello(caller: Connection, params: Params) -> Hello:
    """Who the daemon takes you for, the methods that you may call, and those of their
    parameters that you may not give."""
    mine = [each for each in METHODS.values() if caller.via in each.callers]
    closed = {each.name: names for each in mine if (names := each.closed_params(caller.via))}
    return Hello(PROTOCOL, os.getpid(), caller.via, sorted(each.name for each in mine), closed)


@method("session.info", callers=EVERYONE)
async def info(caller: Connection, params: Target) -> Details:
    """A session's state now, or as its log left it."""
    hub = caller.hub
    session_id = hub.resolve(params.id)
    if session := hub.sessions.get(session_id):
        return session.details()
    return await details_from(hub.services, session_id, await hub.events(session_id))


class Listing(Params):
    repo: Annotated[str, Meta(pattern=r"^/[^\x00]*$")] | None = None
    search: Annotated[str, Meta(max_length=1000)] = ""


@method("session.list", callers=EVERYONE, slow=True)
async def list_all(caller: Connection, params: Listing) -> list[SessionRow]:
    """Every session, or those of the project that holds `repo`, the latest first. With `search`,
    those that have each of its words, in any case, in their title, their messages or their
    replies. The attempts of `nodwyn compare` are left out."""
    hub, folder = caller.hub, caller.hub.paths.sessions_dir
    if hub.terminals:
        await hub.terminals.join_all()
    scope = project_scope(params.repo) if params.repo else None
    summaries = await trio.to_thread.run_sync(search_sessions, folder, scope, params.search)
    return [_row(hub, summary) for summary in summaries]


def _row(hub: Hub, summary: Summary) -> SessionRow:
    if session := hub.sessions.get(summary.id):
        row = hub.row(session)
    else:
        row = mirror.row if (mirror := hub.mirrors.get(summary.id)) else row_from(summary)
    return structs.replace(row, title=summary.title, match=summary.match)


class Renaming(Target):
    title: str


@method("session.rename", callers=EVERYONE, slow=True)
async def rename(caller: Connection, params: Renaming) -> SessionRow:
    """Give a session a title of up to 100 characters. With none, it has its first message."""
    hub, folder = caller.hub, caller.hub.paths.sessions_dir
    session_id = hub.resolve(params.id)
    if session := hub.sessions.get(session_id):
        session.journal.keep()  # a deferred session has no log yet
    give_title(blobs_dir(folder, session_id), hub.services.door.redactor.redact(params.title))
    hub.tell_watchers([row := _row(hub, summary_of(folder, session_id))])
    return row


@method("sessions.watch", callers=EVERYONE)
async def watch(caller: Connection, params: Params) -> None:
    """From now on, send `sessions.changed` when a row of `session.list` changes."""
    caller.hub.watchers.add(caller.outbox)


class Subscribe(Target):
    after: Annotated[int, Meta(ge=0)] = 0


class Subscribed(Struct):
    id: str
    seq: int


@method("session.subscribe", callers=EVERYONE)
async def subscribe(caller: Connection, params: Subscribe) -> Subscribed:
    """Send `session.event` for each logged event whose seq is above `after`, once and in order,
    and for live text. The answer comes first; you have caught up when you reach its `seq`.
    Subscribing again replaces the earlier subscription."""
    session_id = caller.hub.resolve(params.id)
    events = await caller.hub.events(session_id)
    caller.subscribe(session_id, events, params.after)
    return Subscribed(session_id, len(events))


@method("session.unsubscribe", callers=EVERYONE)
async def unsubscribe(caller: Connection, params: Target) -> None:
    """Stop sending events. `id` is the one that `session.subscribe` answered with."""
    caller.unsubscribe(params.id)


class Rebuilt(Struct):
    body: str
    sha256: str
    matches: bool
    url: str
    shown: ShownRequest


@method("session.request", callers=EVERYONE, slow=True)
async def request(caller: Connection, params: AtEvent) -> Rebuilt:
    """What the model saw: the body of the request or reply with this seq, rebuilt from the log.
    `sha256` is the recorded hash, and `matches` says whether the body has it. `shown` is the
    same body in one form for all protocols."""
    hub = caller.hub
    session_id = hub.resolve(params.id)
    events = list(await hub.events(session_id))
    sent = request_at(events, params.seq)
    blobs = blobs_dir(hub.paths.sessions_dir, session_id)
    body = await trio.to_thread.run_sync(rebuild, events, params.seq, blobs)
    matches = hashlib.sha256(body).hexdigest() == sent.sha256
    shown = await trio.to_thread.run_sync(protocol_for(sent.shape.provider).show, body)
    return Rebuilt(body.decode(), sent.sha256, matches, sent.shape.url, shown)
