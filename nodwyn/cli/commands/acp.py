"""`nodwyn acp`: serve an editor on standard input and output."""

import argparse
import os
import signal

import trio

from nodwyn.cli.acp.agent import Agent
from nodwyn.cli.acp.peer import Peer
from nodwyn.cli.terminal.flags import not_blank
from nodwyn.config.paths import Paths
from nodwyn.daemon.client import connect
from nodwyn.daemon.sockets import Lines
from nodwyn.daemon.wire import MAX_FRAME_BYTES
from nodwyn.log.labels import MODES

_LEAVING_SECONDS = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="NAME", type=not_blank, help="the model of each new session")
    add("--mode", choices=MODES, help="the mode of each new session")
    add("--strategy", metavar="FILE", type=not_blank, action="append", help="its strategy")
    parser.epilog = "An editor starts this. docs/editors.md has the lines for Zed and Emacs."


async def main(args: argparse.Namespace) -> int:
    async with _take_standard_streams() as stream, trio.open_nursery() as writing:
        peer = Peer(Lines(stream, MAX_FRAME_BYTES))
        writing.start_soon(peer.write)
        async with connect(Paths.find()) as client, trio.open_nursery() as nursery:
            agent = Agent(client, peer, nursery, args)
            nursery.start_soon(agent.follow)
            async with trio.open_nursery() as requests:
                with trio.CancelScope() as reading:
                    nursery.start_soon(_cancel_on_signal, reading)
                    await peer.read(agent.handle, requests)
                requests.cancel_scope.deadline = trio.current_time() + _LEAVING_SECONDS
                await agent.close_sessions()
            nursery.cancel_scope.cancel()
        peer.close()
        writing.cancel_scope.deadline = trio.current_time() + _LEAVING_SECONDS
    return 0


def _take_standard_streams() -> trio.abc.Stream:
    """Nothing else, in this process or a child, may read a frame or write among them."""
    reading, writing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return trio.StapledStream(trio.lowlevel.FdStream(writing), trio.lowlevel.FdStream(reading))


async def _cancel_on_signal(scope: trio.CancelScope) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGHUP, signal.SIGINT) as signals:
        async for _ in signals:
            scope.cancel()
