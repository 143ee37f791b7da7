"""`nodwyn fork`: a new session that goes on from any event of another."""

import argparse
from pathlib import Path

from nodwyn.cli.terminal.flags import choice_of
from nodwyn.log.index import resolve_id
from nodwyn.services import open_services
from nodwyn.session.session import Options, Session
from nodwyn.workbench.fork import discard, fork


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a session, the start of its id, or `last`")
    parser.add_argument("--at", type=int, metavar="SEQ", help="the last event to keep")
    parser.add_argument("--model", metavar="NAME", help="go on with this model")
    parser.add_argument("--effort", metavar="E", help="go on at this effort")
    parser.add_argument("--strategy", metavar="FILE", help="go on with this strategy")


async def main(args: argparse.Namespace) -> int:
    async with open_services() as services:
        folder, here = services.paths.sessions_dir, Path.cwd()
        copy = fork(folder, resolve_id(folder, args.id, here), args.at)
        choice = choice_of(args.model, args.effort)
        if choice or args.strategy:
            options = Options(repo=here, choice=choice, strategy=args.strategy)
            try:
                await (await Session.resume(services, copy, options)).close()
            except BaseException:
                discard(folder, copy)
                raise
    print(copy)
    return 0
