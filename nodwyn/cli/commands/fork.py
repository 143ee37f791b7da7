"""`nodwyn fork`: a new session that goes on from any event of another."""

import argparse
from pathlib import Path

from nodwyn.cli.render.dialogue import say
from nodwyn.cli.terminal.flags import choice_of
from nodwyn.cli.terminal.session_id import add_session_id
from nodwyn.errors import UsageError
from nodwyn.log.index import resolve_id
from nodwyn.log.store import log_path, read_log
from nodwyn.services import open_services
from nodwyn.session.changes import take_back_events
from nodwyn.session.deletion import delete_session
from nodwyn.session.session import Options, Session
from nodwyn.tools.project import project_scope
from nodwyn.workbench.fork import fork


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_id(parser)
    parser.add_argument("--at", type=int, metavar="SEQ", help="the last event to keep")
    parser.add_argument(
        "--restore-files", action="store_true", help="also put the files back as they were then"
    )
    parser.add_argument("--model", metavar="NAME", help="go on with this model")
    parser.add_argument("--effort", metavar="E", help="go on at this effort")
    parser.add_argument(
        "--strategy", metavar="FILE", action="append", help="go on with this; repeatable"
    )


async def main(args: argparse.Namespace) -> int:
    if args.restore_files and args.at is None:
        raise UsageError("--restore-files needs --at SEQ, the event to put the files back to")
    async with open_services() as services:
        paths, here = services.paths, Path.cwd()
        original = resolve_id(paths.sessions_dir, args.id, project_scope())
        copy = fork(paths, original, args.at, with_files=args.restore_files)
        choice = choice_of(args.model, args.effort)
        try:
            if choice or args.strategy or args.restore_files:
                options = Options(repo=here, choice=choice, strategy=args.strategy)
                session = await Session.resume(services, copy, options)
                try:
                    if args.restore_files:
                        later = read_log(log_path(paths.sessions_dir, original))[args.at :]
                        say(await take_back_events(session, original, later))
                finally:
                    await session.close()
        except BaseException:
            delete_session(paths, copy)
            raise
    print(copy)
    return 0
