"""Bare `nodwyn`: talk to the agent in this folder."""

import argparse
import sys

import trio

from nodwyn.cli.render.ansi import is_terminal
from nodwyn.cli.terminal.flags import add_session_flags
from nodwyn.config.paths import Paths


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="MESSAGE", nargs="?", help="the first message")
    add_session_flags(parser, resume_from_list=True)


def main(args: argparse.Namespace) -> int:
    paths = Paths.find()
    if not (sys.stdin.isatty() and is_terminal(sys.stdout)):
        if args.task is not None:  # then stdin is its input, not a list of messages
            from nodwyn.cli.commands import run

            return run.main(argparse.Namespace(**vars(args), until=None, json=False))
        from nodwyn.cli.chat import linewise

        return trio.run(linewise.chat, paths, args)
    if not paths.config_file.exists():
        from nodwyn.cli.commands.init import set_up

        trio.run(set_up, paths)
    from nodwyn.cli.chat import interactive
    from nodwyn.cli.terminal.asyncio_guest import run_beside_asyncio

    return run_beside_asyncio(interactive.chat, paths, args)
