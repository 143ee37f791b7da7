"""`nodwyn console`: start or join the daemon, and have it serve the web console."""

import argparse
import os
import sys
import threading
from contextlib import AsyncExitStack
from pathlib import Path

from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError, Refused


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    devices = parser.add_argument_group("to reach it from other devices")
    devices.add_argument("--proxy", metavar="URL", help="the HTTPS proxy that forwards to --port")
    devices.add_argument("--listen", metavar="ADDRESS", default="127.0.0.1", help="an IP address")
    devices.add_argument("--cert", metavar="FILE", type=_file, help="serve TLS with this PEM chain")
    devices.add_argument("--key", metavar="FILE", type=_file, help="the certificate's private key")
    devices.add_argument("--name", metavar="HOST", help="the certificate's host name")


async def main(args: argparse.Namespace) -> int:
    import trio

    from nodwyn.daemon.client import join
    from nodwyn.daemon.server import serving
    from nodwyn.daemon.web.listening import Where

    paths = Paths.find()
    where = {name: getattr(args, name) for name in Where.__struct_fields__}
    Where(**where).check()
    async with AsyncExitStack() as stack:
        hub = None
        try:
            hub = await stack.enter_async_context(serving(paths))
        except Refused as refusal:
            if refusal.kind != "running":
                raise
        with trio.move_on_after(5) as starting:  # it has the lock a moment before it listens
            while not paths.socket.exists():
                await trio.sleep(0.05)
        client = None if starting.cancelled_caught else await stack.enter_async_context(join(paths))
        if client is None:
            raise NodwynError(
                f"the daemon does not answer on {paths.socket}; stop it and try again"
            )
        served = await client.call("console.serve", folder=Path.cwd(), **where)
        print(served["url"], flush=True)
        _say("That link signs one browser in, within ten minutes.")
        if served["public"]:
            _say(f"Other devices reach it at {served['public']}; see nodwyn devices invite.")
        _say(
            f"Ctrl-C closes the console{' and ends its tasks' if hub else '; the daemon goes on'}."
        )
        if not args.no_open:
            threading.Thread(target=_open_browser, args=[served["url"]], daemon=True).start()
        if hub:
            await hub.stopped()
        else:
            async for _ in client.events:
                pass
            _say("The daemon has stopped.")
    return 0


def _file(name: str) -> str:
    """The daemon may be in another folder."""
    return str(Path(name).expanduser().absolute())


def _open_browser(url: str) -> None:
    import webbrowser

    # With no display, webbrowser would start a text browser in this terminal and spend the ticket.
    has_screen = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_screen or sys.platform == "darwin":
        webbrowser.open(url)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
