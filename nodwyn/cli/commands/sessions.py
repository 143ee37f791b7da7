"""`nodwyn sessions`: list, search, rename and delete sessions, with or without a daemon."""

import argparse
import sys

from nodwyn.cli.render.ansi import columns_of
from nodwyn.cli.render.dialogue import confirm, print_json, print_table, say
from nodwyn.cli.render.summaries import aligned, local_time, one_line
from nodwyn.config.paths import Paths
from nodwyn.log.index import Summary, give_title, resolve_id, search_sessions, summary_of
from nodwyn.log.store import blobs_dir
from nodwyn.tools.project import project_scope

_NARROWEST_TITLE = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="every project's, not only this one's")
    parser.add_argument(
        "--attempts", action="store_true", help="those of `compare`, which other lists leave out"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    parser.add_argument(
        "--search",
        default="",
        metavar="WORDS",
        help="those with every word in a title or a message",
    )
    actions = parser.add_subparsers(dest="action")
    about = "give a session a title; an empty one brings back its first message"
    rename = actions.add_parser("rename", help=about, description=about)
    rename.add_argument("id", metavar="ID", help="a session, its id's start, or `last`")
    rename.add_argument("title", nargs="+", metavar="TITLE")
    about = "delete sessions, with their logs, images and checkpoints"
    delete = actions.add_parser("delete", help=about, description=about)
    delete.add_argument("ids", nargs="+", metavar="ID", help="a session, its id's start, or `last`")
    delete.add_argument("--yes", action="store_true", help="do not ask")


def main(args: argparse.Namespace) -> int:
    paths = Paths.find()
    if args.action:
        import trio

        return trio.run(_delete if args.action == "delete" else _rename, paths, args)
    scope = None if args.all or args.attempts else project_scope()
    found = search_sessions(paths.sessions_dir, scope, args.search, attempts=args.attempts)
    if args.json:
        print_json(found)
    elif found and args.attempts:
        _list_attempts(found)
    elif found:
        _list(found, with_project=args.all)
    else:
        which = " with those words" * bool(args.search)
        where = " in this project; --all lists every project's" if scope else ""
        print(f"No {'attempts' if args.attempts else 'sessions'}{which}{where}.", file=sys.stderr)
    return 0


async def _rename(paths: Paths, args: argparse.Namespace) -> int:
    from nodwyn.daemon.client import join

    session_id = resolve_id(paths.sessions_dir, args.id, project_scope())
    title = " ".join(args.title)
    async with join(paths) as daemon:
        if daemon:  # so that open consoles hear of it
            await daemon.call("session.rename", id=session_id, title=title)
        else:
            give_title(blobs_dir(paths.sessions_dir, session_id), title)
    return 0


async def _delete(paths: Paths, args: argparse.Namespace) -> int:
    from nodwyn.daemon.client import join
    from nodwyn.session.deletion import delete_session

    ids = list(
        dict.fromkeys(resolve_id(paths.sessions_dir, one, project_scope()) for one in args.ids)
    )
    if sys.stdin.isatty() and not args.yes:
        _list([summary_of(paths.sessions_dir, one) for one in ids], with_project=True)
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


def _list_attempts(found: list[Summary]) -> None:
    rows = []
    for each in found:
        at = each.attempt
        assert at
        facts = each.model or "-", at.task, at.strategy, str(at.repeat)
        rows.append((one_line(each.id), local_time(each.updated), *map(one_line, facts)))
    print_table(("ID", "UPDATED", "MODEL", "TASK", "STRATEGY", "REPEAT"), rows)


def _list(found: list[Summary], *, with_project: bool) -> None:
    rows = [("ID", "UPDATED", "MODEL", "PROJECT")]
    titles = ["FIRST MESSAGE"]
    for each in found:
        model, project = one_line(each.model or "-", 32), one_line(each.repo)
        rows.append((one_line(each.id), local_time(each.updated), model, project))
        title = (
            f"{one_line(each.title, _NARROWEST_TITLE)} · {each.match}" if each.match else each.title
        )
        titles.append("(damaged; nodwyn log says where)" if each.damaged else title)
    facts = rows if with_project else [row[:-1] for row in rows]
    room = max(columns_of(sys.stdout) - max(map(len, aligned(facts))) - 3, _NARROWEST_TITLE)
    head, *body = ((*row, one_line(title, room)) for row, title in zip(facts, titles, strict=True))
    print_table(head, body)
