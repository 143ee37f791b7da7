"""Bare `nodwyn`: talk to the agent in this folder."""

import argparse
import sys

import trio

from nodwyn.cli.terminal.ansi import is_terminal
from nodwyn.cli.terminal.flags import add_session_flags
from nodwyn.config.paths import Paths


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_flags(parser, resume_from_list=True)


def main(args: argparse.Namespace) -> int:
    paths = Paths.find()
    if not (sys.stdin.isatty() and is_terminal(sys.stdout)):
        from nodwyn.cli.terminal.chat import linewise

        return trio.run(linewise.chat, paths, args)
    if not paths.config_file.exists():
        from nodwyn.cli.init import set_up

        trio.run(set_up, paths)
    from nodwyn.cli.terminal.beside import run_beside_asyncio
    from nodwyn.cli.terminal.chat import interactive

    return run_beside_asyncio(interactive.chat, paths, args)
