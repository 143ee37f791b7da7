"""`nodwyn sessions`: list sessions from their logs, with or without a daemon."""

import argparse
import shutil
import sys
import time
from pathlib import Path

import msgspec

from nodwyn.cli.terminal.ansi import painter
from nodwyn.cli.terminal.summaries import one_line
from nodwyn.config.paths import Paths
from nodwyn.log.index import Summary, list_sessions

_NARROWEST_TITLE = 24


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
    shown = 4 if with_project else 3
    rows = [(("ID", "UPDATED", "MODEL", "PROJECT")[:shown], "FIRST MESSAGE")]
    for each in found:
        updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.updated))
        cells = one_line(each.id), updated, one_line(each.model or "-", 32), one_line(each.repo)
        title = "(damaged; nodwyn log says where)" if each.damaged else each.title
        rows.append((cells[:shown], title))
    widths = [max(len(row[column]) for row, _ in rows) for column in range(shown)]
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    room = max(_NARROWEST_TITLE, columns - sum(widths) - 2 * shown)
    paint = painter(sys.stdout)
    for number, (row, title) in enumerate(rows):
        line = "  ".join([*map(str.ljust, row, widths), one_line(title, room)]).rstrip()
        print(paint("" if number else "bold", line))
