"""`nodwyn console`: start or join the daemon, and have it serve the web console."""

import argparse
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from pathlib import Path

from nodwyn.cli.render.dialogue import say
from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError, Refused

REDIRECT_SECONDS = 60


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    parser.add_argument("--port", type=int, default=0, help="default: the last one, else any")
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
        say("That link signs one browser in, within ten minutes. Paste it if none opens.")
        if served["public"]:
            say(f"Other devices reach it at {served['public']}; see nodwyn devices invite.")
        say(f"Ctrl-C closes the console{' and ends its tasks' if hub else '; the daemon goes on'}.")
        if not args.no_open and _has_screen():
            stack.enter_context(_opened_in_browser(served["url"], paths))
        if hub:
            await hub.stopped()
        else:
            async for _ in client.events:
                pass
            say("The daemon has stopped.")
    return 0


def _file(name: str) -> str:
    """The daemon may be in another folder."""
    return str(Path(name).expanduser().absolute())


def _has_screen() -> bool:
    """With no display, webbrowser would start a text browser here, and spend the ticket."""
    named = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform == "darwin" or any(map(os.environ.get, named))


@contextmanager
def _opened_in_browser(url: str, paths: Paths) -> Iterator[None]:
    """Other users can read a command's arguments, so the link goes by way of a private file."""
    import tempfile
    import webbrowser

    # Ubuntu's browsers are snaps, which can read only the home folder's visible files.
    folder = Path.home() if (Path.home() / "snap").is_dir() else paths.runtime_dir
    descriptor, name = tempfile.mkstemp(".html", "nodwyn-console-", folder)
    with os.fdopen(descriptor, "w") as page:
        page.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">')
    remove = partial(Path(name).unlink, missing_ok=True)
    expiry = threading.Timer(REDIRECT_SECONDS, remove)
    expiry.start()
    threading.Thread(target=webbrowser.open, args=[Path(name).as_uri()], daemon=True).start()
    try:
        yield
    finally:
        expiry.cancel()
        remove()
