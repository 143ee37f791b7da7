"""`nodwyn undo`: take back a session's last turn that changed files."""

import argparse
import sys
from pathlib import Path

from nodwyn.cli.render.dialogue import confirm, say
from nodwyn.cli.terminal.session_id import add_session_id
from nodwyn.config.paths import Paths
from nodwyn.daemon.client import connect
from nodwyn.log.index import resolve_id
from nodwyn.text import printable
from nodwyn.tools.project import project_scope


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_id(parser)
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="PATH",
        help="leave this file or folder alone; repeatable",
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")
    parser.add_argument("--yes", action="store_true", help="do not ask")


async def main(args: argparse.Namespace) -> int:
    return await take_back("undo", args)


async def take_back(action: str, args: argparse.Namespace) -> int:
    paths, method = Paths.find(), f"session.{action}"
    session_id = resolve_id(paths.sessions_dir, args.id, project_scope())
    keep = [
        Path(name).absolute().parent.resolve() / Path(name).absolute().name for name in args.keep
    ]
    params: dict[str, object] = {"id": session_id, "keep": keep}
    async with connect(paths) as client:
        if sys.stdin.isatty() and not (args.yes or args.dry_run):
            plan = await client.call(method, dry_run=True, **params)
            if plan["paths"] and not plan["conflicts"]:
                say(f"The turn: {plan['message']}\n" * bool(plan["message"]) + plan["text"])
                if not confirm(f"{action.capitalize()}?"):
                    return 1
                params["expect"] = plan["token"]
        report = await client.call(method, dry_run=args.dry_run, **params)
    print(printable(report["text"]))
    return 1 if report["conflicts"] else 0
