"""`nodwyn sessions`: list sessions from their logs, with or without a daemon."""

import argparse
import sys
from pathlib import Path

import msgspec

from nodwyn.cli.terminal.ansi import columns_of, painter
from nodwyn.cli.terminal.summaries import aligned, local_time, one_line
from nodwyn.config.paths import Paths
from nodwyn.log.index import Summary, list_sessions

_NARROWEST_TITLE = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="every project's, not only this one's")
    parser.add_argument("--json", action="store_true", help="print a JSON array")


def main(args: argparse.Namespace) -> int:
    found = list_sessions(Paths.find().sessions_dir, None if args.all else Path.cwd())
    if args.json:
        sys.stdout.buffer.write(msgspec.json.encode(found) + b"\n")
    elif found:
        _print_table(found, with_project=args.all)
    else:
        where = "yet" if args.all else "in this project; --all lists every project's"
        print(f"No sessions {where}.", file=sys.stderr)
    return 0


def _print_table(found: list[Summary], *, with_project: bool) -> None:
    rows = [("ID", "UPDATED", "MODEL", "PROJECT")]
    titles = ["FIRST MESSAGE"]
    for each in found:
        model, project = one_line(each.model or "-", 32), one_line(each.repo)
        rows.append((one_line(each.id), local_time(each.updated), model, project))
        titles.append("(damaged; nodwyn log says where)" if each.damaged else each.title)
    facts = aligned(rows if with_project else [row[:-1] for row in rows])
    room = max(columns_of(sys.stdout) - max(map(len, facts)) - 3, _NARROWEST_TITLE)
    head, *body = aligned([(f, one_line(t, room)) for f, t in zip(facts, titles, strict=True)])
    print(painter(sys.stdout)("bold", head), *body, sep="\n")
