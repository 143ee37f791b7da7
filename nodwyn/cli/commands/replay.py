"""`nodwyn replay`: prove that the log alone gives every request."""

import argparse
import sys

from nodwyn.cli.terminal.session_id import add_session_id
from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError
from nodwyn.log.index import resolve_id
from nodwyn.log.store import blobs_dir, log_path, read_log
from nodwyn.models.replay import each_request, rebuild
from nodwyn.tools.project import project_scope


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_id(parser)
    parser.add_argument("--window", action="store_true", help="check every request (the default)")
    parser.add_argument("--show", type=int, metavar="SEQ", help="print that request's body")


def main(args: argparse.Namespace) -> int:
    folder = Paths.find().sessions_dir
    session_id = resolve_id(folder, args.id, project_scope())
    events, blobs = read_log(log_path(folder, session_id)), blobs_dir(folder, session_id)
    if args.show is not None:
        # Nothing is added in a pipe, so that sha256sum gives the recorded hash.
        sys.stdout.buffer.write(rebuild(events, args.show, blobs) + b"\n" * sys.stdout.isatty())
        return 0
    count = 0
    for request, body in each_request(events, blobs):
        if body.sha256() != request.sha256:
            raise NodwynError(
                f"request {request.seq} (to {request.name}) differs: the log records "
                f"{request.sha256}, but rebuilds as {body.sha256()}. "
                f"The {count} before it match; see it with --show {request.seq}"
            )
        count += 1
    print(f"{session_id}: {count} of {count} requests match their recorded hashes")
    return 0
