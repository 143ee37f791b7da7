"""`nodwyn log`: a session's transcript, what it cost, and where it went."""

import argparse
import sys

from nodwyn.cli.render.ansi import columns_of, painter
from nodwyn.cli.render.log_totals import totals
from nodwyn.cli.render.log_tree import Tree
from nodwyn.cli.terminal.session_id import add_session_id
from nodwyn.config.paths import Paths
from nodwyn.log.codec import encode, reading
from nodwyn.log.index import resolve_id
from nodwyn.log.store import log_path, read_log
from nodwyn.tools.project import project_scope


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_id(parser)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--full", action="store_true", help="also thinking, prompts and all output")
    form.add_argument("--totals", action="store_true", help="only tokens, cost and destinations")
    form.add_argument("--json", action="store_true", help="print the events, one a line")


def main(args: argparse.Namespace) -> int:
    folder = Paths.find().sessions_dir
    events = read_log(log_path(folder, resolve_id(folder, args.id, project_scope())))
    if args.json:
        sys.stdout.buffer.writelines(encode(event) + b"\n" for event in events)
        return 0
    paint, columns = painter(sys.stdout), columns_of(sys.stdout)
    lines = []
    if not args.totals:
        tree = Tree(paint, columns, full=args.full)
        with reading(events) as in_order:
            for event in in_order:
                tree.add(event)
        lines = [*tree.lines(), ""]
    with reading(events) as in_order:
        lines += totals(in_order, paint, columns)
    print("\n".join(lines))
    return 0
