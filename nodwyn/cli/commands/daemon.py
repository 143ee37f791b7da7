"""`nodwyn daemon`: serve sessions on a Unix socket, in the foreground."""

import argparse
import sys

from nodwyn.config.paths import Paths
from nodwyn.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Ctrl-C or SIGTERM ends every turn, and leaves each session ready to resume."


async def main(args: argparse.Namespace) -> int:
    from nodwyn.daemon.server import serving

    paths = Paths.find()
    async with serving(paths) as hub:
        print(f"nodwyn: serving on {printable(str(paths.socket))}", file=sys.stderr, flush=True)
        await hub.stopped()
    return 0
