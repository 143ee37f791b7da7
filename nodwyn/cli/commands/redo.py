"""`nodwyn redo`: reverse a session's last undo."""

import argparse

from nodwyn.cli.commands.undo import configure, take_back

__all__ = ["configure", "main"]


async def main(args: argparse.Namespace) -> int:
    return await take_back("redo", args)
