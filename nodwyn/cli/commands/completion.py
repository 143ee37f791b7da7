"""`nodwyn completion`: a script made from the commands' own parsers."""

import argparse
from typing import Any

import shtab

from nodwyn.cli.main import COMMANDS, module_of
from nodwyn.cli.terminal.flags import add_session_flags


class _Parser(argparse.ArgumentParser):
    def add_argument(self, *names: Any, **settings: Any) -> argparse.Action:
        action = super().add_argument(*names, **settings)
        if action.metavar in ("FILE", "PATH"):
            vars(action)["complete"] = shtab.FILE
        return action


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.epilog = 'For example, in ~/.bashrc: eval "$(nodwyn completion bash)"'


def main(args: argparse.Namespace) -> int:
    parser = _Parser(prog="nodwyn")
    add_session_flags(parser, resume_from_list=True)  # bare `nodwyn` is the chat
    commands = parser.add_subparsers()
    for name, summary in COMMANDS.items():
        module_of(name).configure(commands.add_parser(name, help=summary))
    print(shtab.complete(parser, args.shell))
    return 0
