"""`nodwyn sessions`: list sessions from their logs, with or without a daemon."""

import argparse
import sys
from pathlib import Path

from nodwyn.cli.render.ansi import columns_of
from nodwyn.cli.render.dialogue import print_json, print_table
from nodwyn.cli.render.summaries import aligned, local_time, one_line
from nodwyn.config.paths import Paths
from nodwyn.log.index import Summary, list_sessions

_NARROWEST_TITLE = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="every project's, not only this one's")
    parser.add_argument("--json", action="store_true", help="print a JSON array")


def main(args: argparse.Namespace) -> int:
    found = list_sessions(Paths.find().sessions_dir, None if args.all else Path.cwd())
    if args.json:
        print_json(found)
    elif found:
        _list(found, with_project=args.all)
    else:
        where = "yet" if args.all else "in this project; --all lists every project's"
        print(f"No sessions {where}.", file=sys.stderr)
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
