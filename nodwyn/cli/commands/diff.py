"""`nodwyn diff`: a session's changes as a patch. It only reads, so the session may be open."""

import argparse
import sys

from nodwyn.checkpoints.changes.history import History, trees_of
from nodwyn.checkpoints.changes.patch import file_patches, names_of, significant
from nodwyn.checkpoints.changes.reversal import Trees, net_change
from nodwyn.checkpoints.store.folder import Store
from nodwyn.checkpoints.store.git import Unavailable
from nodwyn.cli.render.ansi import Style, painter
from nodwyn.cli.render.dialogue import say
from nodwyn.cli.terminal.session_id import add_session_id
from nodwyn.config.paths import Paths
from nodwyn.errors import Refused
from nodwyn.log.events import SessionStart
from nodwyn.log.index import resolve_id
from nodwyn.log.store import log_path, read_log
from nodwyn.text import printable
from nodwyn.tools.project import project_scope

_COLOURS: dict[str, Style] = {"+": "green", "-": "red", "@": "dim", "d": "bold"}


def configure(parser: argparse.ArgumentParser) -> None:
    add_session_id(parser)
    parser.add_argument("--turn", action="store_true", help="only its last turn that changed files")


def main(args: argparse.Namespace) -> int:
    paths = Paths.find()
    session_id = resolve_id(paths.sessions_dir, args.id, project_scope())
    if (journals := paths.data_dir / "undo" / session_id).exists():
        import trio

        trio.run(_take_over_journals, paths, session_id)
    start, *events = read_log(log_path(paths.sessions_dir, session_id))
    assert isinstance(start, SessionStart)
    history, store = History(events), Store(paths, session_id, start.repo)
    changes = history.last_turn() if args.turn else history.standing
    try:
        if not _write_patch(store, trees_of(changes)):
            say("No changes.")
    except Unavailable as error:
        raise Refused(f"cannot show the changes: {error}") from None
    if journals.exists():
        say("Some edits by release 0.1.0 cannot be shown, as their files have changed since.")
    for why in sorted({change.missed for change in changes if change.missed}):
        say(f"Commands may have changed more, as there was no checkpoint: {why}")
    if any(change.unclear and not change.minor for change in changes):
        say("Some of these changes may be yours: they were made beside a background job.")
    return 0


async def _take_over_journals(paths: Paths, session_id: str) -> None:
    """Only an open session can move the first release's undo journals into the store."""
    from nodwyn.daemon.client import connect

    async with connect(paths) as client:
        await client.call("session.diff", id=session_id)


def _write_patch(store: Store, changes: list[Trees]) -> bool:
    """Gives whether anything changed."""
    if not changes:
        return False
    with store.opened() as objects:
        named = names_of(significant(objects, net_change(objects, changes)))
        inside = {name: step for name, step in named.items() if not name.startswith("/")}
        binary = () if sys.stdout.isatty() else ("--binary",)
        patches = dict(file_patches(objects, inside, "diff-tree", *binary))
    patch = b"".join(patches.values())
    if sys.stdout.isatty():
        paint = painter(sys.stdout)
        for line in printable(patch.decode(errors="replace")).split("\n")[:-1]:
            print(paint(_COLOURS.get(line[:1], ""), line))
    else:
        sys.stdout.buffer.write(patch)
    sys.stdout.flush()
    for name in named:
        if name not in patches:
            say(f"Also changed, but not in the patch: {name}")
    return bool(named)
