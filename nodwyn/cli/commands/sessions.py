"""`nodwyn sessions`: list sessions from their logs, with or without a daemon, or delete some."""

import argparse
import sys
from pathlib import Path

from nodwyn.cli.render.ansi import columns_of
from nodwyn.cli.render.dialogue import confirm, print_json, print_table, say
from nodwyn.cli.render.summaries import aligned, local_time, one_line
from nodwyn.config.paths import Paths
from nodwyn.log.index import Summary, list_sessions, resolve_id

_NARROWEST_TITLE = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="every project's, not only this one's")
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    about = "delete sessions, with their logs, images and checkpoints"
    delete = parser.add_subparsers(dest="action").add_parser(
        "delete", help=about, description=about
    )
    delete.add_argument("ids", nargs="+", metavar="ID", help="a session, its id's start, or `last`")
    delete.add_argument("--yes", action="store_true", help="do not ask")


def main(args: argparse.Namespace) -> int:
    if args.action == "delete":
        import trio

        return trio.run(_delete, Paths.find(), args)
    found = list_sessions(Paths.find().sessions_dir, None if args.all else Path.cwd())
    if args.json:
        print_json(found)
    elif found:
        _list(found, with_project=args.all)
    else:
        where = "yet" if args.all else "in this project; --all lists every project's"
        print(f"No sessions {where}.", file=sys.stderr)
    return 0


async def _delete(paths: Paths, args: argparse.Namespace) -> int:
    from nodwyn.daemon.client import join
    from nodwyn.session.deletion import delete_session

    ids = list(dict.fromkeys(resolve_id(paths.sessions_dir, one, Path.cwd()) for one in args.ids))
    if sys.stdin.isatty() and not args.yes:
        _list(
            [one for one in list_sessions(paths.sessions_dir) if one.id in ids], with_project=True
        )
        if not confirm("Delete for good? Their changes to files stay, and cannot be undone."):
            return 1
    async with join(paths) as daemon:
        for session_id in ids:
            if daemon:
                await daemon.call("session.delete", id=session_id)
            else:
                delete_session(paths, session_id)
            say(f"Deleted {session_id}")
    return 0


def _list(found: list[Summary], *, with_project: bool) -> None:
    rows = [("ID", "UPDATED", "MODEL", "PROJECT")]
    titles = ["FIRST MESSAGE"]
    for each in found:
        model, project = one_line(each.model or "-", 32), one_line(each.repo)
        rows.append((one_line(each.id), local_time(each.updated), model, project))
        titles.append("(damaged; nodwyn log says where)" if each.damaged else each.title)
    facts = rows if with_project else [row[:-1] for row in rows]
    room = max(columns_of(sys.stdout) - max(map(len, aligned(facts))) - 3, _NARROWEST_TITLE)
    head, *body = ((*row, one_line(title, room)) for row, title in zip(facts, titles, strict=True))
    print_table(head, body)
