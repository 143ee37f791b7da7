"""The methods that an editor calls. Each is carried out through the daemon's table."""

import argparse
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import msgspec
import trio
from msgspec import Raw

from nodwyn.cli.acp import params
from nodwyn.cli.acp.calls import Json
from nodwyn.cli.acp.peer import NOT_FOUND, Peer
from nodwyn.cli.acp.session import EditorSession
from nodwyn.cli.terminal.flags import choice_of, strategies_of
from nodwyn.daemon import wire
from nodwyn.daemon.client import Client
from nodwyn.errors import NodwynError, UsageError
from nodwyn.log.events import Choice
from nodwyn.session.details import Details

PROTOCOL_VERSION = 1
SESSIONS_A_PAGE = 100

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "sessionCapabilities": {
        name: {} for name in ("list", "resume", "close", "delete", "title", "additionalDirectories")
    },
}


class Agent:
    def __init__(
        self, client: Client, peer: Peer, nursery: trio.Nursery, flags: argparse.Namespace
    ) -> None:
        self._client, self._peer, self._nursery, self._flags = client, peer, nursery, flags
        self._sessions: dict[str, EditorSession] = {}
        self._takes_notices = False
        self._methods: dict[str, tuple[type, Callable[[Any], Awaitable[Json]]]] = {
            "initialize": (params.Initialize, self._initialize),
            "session/new": (params.NewSession, self._new),
            "session/load": (params.LoadSession, self._load),
            "session/resume": (params.LoadSession, self._resume),
            "session/list": (params.ListSessions, self._list),
            "session/close": (params.Target, self._close),
            "session/delete": (params.Target, self._delete),
            "session/set_title": (params.SetTitle, self._set_title),
            "session/prompt": (params.Prompt, self._prompt),
            "session/cancel": (params.Target, self._cancel),
            "session/set_mode": (params.SetMode, self._set_mode),
            "session/set_config_option": (params.SetOption, self._set_option),
        }

    async def handle(self, method: str, raw: Raw) -> Json:
        if method not in self._methods:
            raise wire.Fault(wire.NO_SUCH_METHOD, f"nodwyn has no method {method[:100]}")
        kind, carry_out = self._methods[method]
        try:
            given = msgspec.json.decode(raw, type=kind | None) or msgspec.convert({}, kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise wire.Fault(wire.INVALID_PARAMS, f"{method}: {error}") from None
        return await carry_out(given)

    async def follow(self) -> None:
        async for session_id, item in self._client.events:
            if session := self._sessions.get(session_id):
                session.hear(item)
        for session in self._sessions.values():
            session.disconnect()

    async def close_sessions(self) -> None:
        for session_id in list(self._sessions):
            with suppress(NodwynError):
                await self._close(params.Target(session_id=session_id))

    def _session(self, target: params.Target) -> EditorSession:
        if session := self._sessions.get(target.session_id):
            return session
        raise wire.Fault(NOT_FOUND, f"session {target.session_id[:100]} is not open; load it first")

    async def _initialize(self, given: params.Initialize) -> Json:
        self._takes_notices = given.takes_notices
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "agentCapabilities": _CAPABILITIES,
            "authMethods": [],
            "agentInfo": {"name": "nodwyn", "version": version("nodwyn")},
        }

    async def _open(self, method: str, given: params.NewSession, **more: object) -> EditorSession:
        if given.mcp_servers:
            more["mcp"] = [server.as_configured() for server in given.mcp_servers]
        details = await self._client.call(
            method,
            repo=given.cwd,
            add_dirs=given.additional_directories,
            # Or commands would run with the daemon's PATH and variables.
            environment=dict(os.environ) if self._client.remote else None,
            **more,
        )
        session = EditorSession(
            self._client,
            self._peer,
            self._nursery,
            msgspec.convert(details, Details),
            notices=self._takes_notices,
        )
        self._sessions[session.id] = session
        return session

    async def _new(self, given: params.NewSession) -> Json:
        flags = self._flags
        chosen = msgspec.to_builtins(choice_of(flags.model, None) or Choice())
        chosen["strategy"] = strategies_of(flags.strategy)
        # An editor opens a session with each new panel. One that is never used leaves no log.
        session = await self._open(
            "session.open", given, deferred=True, remember=False, mode=flags.mode, **chosen
        )
        menus = await session.menus()
        self._nursery.start_soon(self._follow_new, session)  # once the editor knows its id
        return {"sessionId": session.id, **menus}

    async def _follow_new(self, session: EditorSession) -> None:
        with suppress(NodwynError):  # it was closed at once
            await session.follow(shows_past=True)

    async def _load(self, given: params.LoadSession, *, shows_past: bool = True) -> Json:
        await self._require_stored(given.session_id)
        if earlier := self._sessions.get(given.session_id):
            await earlier.leave()
        session = await self._open("session.resume", given, id=given.session_id)
        await session.follow(shows_past=shows_past)
        return await session.menus()

    async def _resume(self, given: params.LoadSession) -> Json:
        return await self._load(given, shows_past=False)

    async def _require_stored(self, session_id: str) -> None:
        """The daemon would take the start of an id, which no later message would match."""
        with suppress(UsageError):
            if (await self._client.call("session.info", id=session_id))["id"] == session_id:
                return
        raise wire.Fault(NOT_FOUND, f"there is no session {session_id[:100]}")

    async def _list(self, given: params.ListSessions) -> Json:
        rows = await self._client.call("session.list", repo=given.cwd)
        if given.cwd:  # the protocol asks for one folder's, not for a whole project's
            rows = [row for row in rows if row["repo"] == os.path.realpath(given.cwd)]
        ids = [row["id"] for row in rows]
        if given.cursor and given.cursor not in ids:
            raise UsageError("the list has changed since that cursor; list again without one")
        start = ids.index(given.cursor) if given.cursor else 0
        sessions = [
            {
                "sessionId": row["id"],
                "cwd": row["repo"],
                "title": row["title"] or None,
                "updatedAt": datetime.fromtimestamp(row["updated"], UTC).isoformat(),
            }
            for row in rows[start : start + SESSIONS_A_PAGE]
            if not row.get("damaged")
        ]
        return {
            "sessions": sessions,
            "nextCursor": next(iter(ids[start + SESSIONS_A_PAGE :]), None),
        }

    async def _close(self, given: params.Target) -> Json:
        await self._session(given).close()
        self._sessions.pop(given.session_id, None)
        return {}

    async def _delete(self, given: params.Target) -> Json:
        await self._require_stored(given.session_id)
        if session := self._sessions.get(given.session_id):
            await session.leave()
        await self._client.call("session.delete", id=given.session_id)
        self._sessions.pop(given.session_id, None)
        return {}

    async def _set_title(self, given: params.SetTitle) -> Json:
        await self._require_stored(given.session_id)
        await self._client.call("session.rename", id=given.session_id, title=given.title)
        return {}

    async def _prompt(self, given: params.Prompt) -> Json:
        return {"stopReason": await self._session(given).prompt(given.prompt)}

    async def _cancel(self, given: params.Target) -> Json:
        await self._session(given).cancel()
        return {}

    async def _set_mode(self, given: params.SetMode) -> Json:
        await self._session(given).choose("mode", given.mode_id)
        return {}

    async def _set_option(self, given: params.SetOption) -> Json:
        session = self._session(given)
        await session.choose(given.config_id, given.value)
        return {"configOptions": (await session.menus())["configOptions"]}
