"""`nodwyn rerun`: try a strategy on recorded sessions."""

import argparse
import sys
from pathlib import Path

import msgspec

from nodwyn.cli.terminal.session_id import add_session_id
from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError, UsageError
from nodwyn.interpreter.sources import digest, shipped_library
from nodwyn.log.events import Event, SessionStart
from nodwyn.log.index import each_session, resolve_id
from nodwyn.log.moves import present_place
from nodwyn.log.store import blobs_dir, log_path, read_log
from nodwyn.scripting.sources import resolve_strategies, user_files
from nodwyn.text import printable
from nodwyn.tools.project import project_scope
from nodwyn.workbench.rerun.recorded_world import Files
from nodwyn.workbench.rerun.recording import last_strategy
from nodwyn.workbench.rerun.runner import Verdict, recorded_files, rerun


def configure(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    add_session_id(which)
    which.add_argument("--all", action="store_true", help="every session of this project")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--strategy",
        metavar="FILE",
        action="append",
        help="in place of the session's own; repeatable",
    )
    source.add_argument(
        "--recorded",
        action="store_true",
        help="run the source kept in the log, not the strategy files as they are now",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON line for each session")


async def main(args: argparse.Namespace) -> int:
    paths, scope = Paths.find(), project_scope()
    resolve_strategies(args.strategy, Path.cwd())  # a wrong name is one error, not one a session
    if args.all:
        ids = [found.id for found in each_session(paths.sessions_dir, scope) if found.title][::-1]
        if not ids:
            raise UsageError(f"{scope.root} has no session yet; do a task first")
    else:
        ids = [resolve_id(paths.sessions_dir, args.id, scope)]
    differing = 0
    for session_id in ids:
        try:
            events = read_log(log_path(paths.sessions_dir, session_id))
            blobs = blobs_dir(paths.sessions_dir, session_id)
            verdict = await rerun(paths, events, blobs, _files(args, paths, events))
            last = last_strategy(events)
            if verdict.difference and last and last.library != digest(shipped_library()):
                verdict.difference += " (nodwyn's own library has changed since this session)"
        except NodwynError as error:
            if not args.all:
                raise
            verdict = Verdict(0, f"it could not be rerun: {error}")
        differing += verdict.difference is not None
        if args.json:
            print(
                msgspec.json.encode({"id": session_id, **msgspec.structs.asdict(verdict)}).decode()
            )
        else:
            print(printable(f"{session_id}: {verdict}"), flush=True)
    return int(differing > 0)


def _files(args: argparse.Namespace, paths: Paths, events: list[Event]) -> Files:
    start, last = events[0], last_strategy(events)
    assert isinstance(start, SessionStart)
    if args.recorded:
        return recorded_files
    strategy = args.strategy or (last.strategy if last else None)
    try:
        strategies = resolve_strategies(strategy, Path.cwd())
    except UsageError as error:
        raise UsageError(f"{error}. --recorded runs the source that the log keeps") from None
    repo = Path(present_place(paths.sessions_dir, start, *project_scope().near))
    found = user_files(paths, repo, strategies)
    for notice in found.notices:
        print(f"nodwyn: {notice}", file=sys.stderr)
    if not args.strategy and found.sources == recorded_files(last):
        return recorded_files  # nothing has changed since, so each turn runs what it ran then
    return lambda _: found.sources
