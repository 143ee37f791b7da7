"""Aids for tests that talk to a daemon over its socket."""

import contextlib
import json
import subprocess
import sys

import trio

from nodwyn.daemon.client import talking
from nodwyn.daemon.connection import serve_connection
from nodwyn.daemon.methods import every  # noqa: F401 - declares the methods
from nodwyn.daemon.sockets import Lines
from nodwyn.log import events as ev
from nodwyn.log.store import log_path, read_log

PATIENCE = 30


class Task:
    """One session, as one subscribed client sees it."""

    def __init__(self, client, paths, details):
        self.client, self.id, self.opened = client, details["id"], details
        self.file = log_path(paths.sessions_dir, self.id)
        self.seen = []

    @classmethod
    async def open(cls, client, paths, repo, **params):
        task = cls(client, paths, await client.call("session.open", repo=repo, **params))
        await task.call("session.subscribe")
        return task

    async def call(self, method, /, **params):
        return await self.client.call(method, id=self.id, **params)

    async def next(self, kind):
        with trio.fail_after(PATIENCE):
            async for session_id, item in self.client.events:
                if session_id == self.id:
                    self.seen.append(item)
                    if isinstance(item, kind):
                        return item
                    assert not (isinstance(item, ev.TurnEnd) and item.error), item.error
        raise AssertionError(f"the connection ended before a {kind.__name__}")

    async def say(self, text):
        await self.call("session.send", text=text)
        end = await self.next(ev.TurnEnd)
        assert end.outcome == "done", end.error
        return end

    async def eval(self, source):
        value = (await self.call("session.eval", source=source))["value"]
        await self.next(ev.TurnEnd)
        return value

    async def model(self):
        return (await self.call("session.info"))["model"]

    async def reopen(self, **params):
        await self.call("session.close")
        return await self.call("session.resume", **params)

    def logged(self, kind=ev.Event):
        return [event for event in read_log(self.file) if isinstance(event, kind)]

    def notes(self):
        return "\n".join(note.text for note in self.logged(ev.Note))

    async def replays(self):
        """Rebuild each request from the log, and give the bodies."""
        rebuilt = [await self.call("session.request", seq=r.seq) for r in self.logged(ev.LlmReq)]
        assert rebuilt and all(each["matches"] for each in rebuilt)
        return [each["body"].encode() for each in rebuilt]


class Wire:
    """A client that writes its own frames."""

    def __init__(self, stream):
        self.stream, self._lines = stream, Lines(stream)

    async def send(self, *frames):
        lines = (f if isinstance(f, bytes) else json.dumps(f).encode() for f in frames)
        await self._lines.send(b"\n".join(lines))

    async def receive(self):
        with trio.fail_after(PATIENCE):
            line = await self._lines.receive()
        return line and json.loads(line)

    async def ask(self, frame):
        await self.send(frame)
        return await self.receive()


def request(number, method, /, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


@contextlib.asynccontextmanager
async def wire_to(paths):
    async with await trio.open_unix_socket(paths.socket) as stream:
        yield Wire(stream)


@contextlib.asynccontextmanager
async def device(hub, via):
    """A client on a socket pair that the hub serves as this kind of caller."""
    ours, theirs = map(trio.SocketStream, trio.socket.socketpair())
    lines = Lines(theirs)
    async with theirs, trio.open_nursery() as nursery:
        nursery.start_soon(serve_connection, hub, via, lines.receive, lines.send)
        async with talking(ours, remote=True) as client:
            yield client
        nursery.cancel_scope.cancel()


async def eventually(condition):
    with trio.fail_after(PATIENCE):
        while not condition():
            await trio.sleep(0.005)


@contextlib.contextmanager
def daemon_process(**popen):
    """`nodwyn daemon`, once it is listening."""
    command = [sys.executable, "-m", "nodwyn", "daemon"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **popen) as process:
        try:
            said = process.stderr.readline()
            assert "serving on" in said, said + process.stderr.read()
            process.socket = said.partition("serving on ")[2].strip()
            yield process
        finally:
            process.kill()
