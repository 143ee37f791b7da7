"""`nodwyn permissions`: list and revoke what was answered with "always"."""

import argparse
from pathlib import Path

from nodwyn.cli.render.dialogue import print_json, print_table, say
from nodwyn.config.grants import Grants
from nodwyn.config.paths import Paths
from nodwyn.errors import UsageError
from nodwyn.tools.project import project_root


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "revoke"), default="list")
    parser.add_argument("ids", nargs="*", metavar="ID", help="what to revoke")
    parser.add_argument("--all", action="store_true", help="list every project's, not this one's")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> int:
    grants = Grants(Paths.find())
    if bool(args.ids) != (args.action == "revoke"):
        raise UsageError("give `revoke` the ids to take back; `nodwyn permissions` lists them")
    if args.ids:
        rows = grants.revoke(args.ids)
    else:
        rows = grants.rows(None if args.all else project_root(str(Path.cwd())))
    if args.json:
        print_json(rows)
    elif args.ids:
        for row in rows:
            say(f"Revoked {row.kind} {row.what}")
    elif rows:
        cells = [[row.id, row.kind, row.what, row.project or "every project"] for row in rows]
        print_table(("ID", "KIND", "ALLOWS", "IN"), cells)
    else:
        say(f'Nothing has been answered with "always"{"" if args.all else " in this project"}.')
    return 0
