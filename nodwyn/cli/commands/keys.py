"""`nodwyn keys`: store keys, and say where each may go. No command ever prints one."""

import argparse
import os
from contextlib import suppress

from msgspec import Struct

from nodwyn.cli.render.dialogue import ask_secret, print_json, print_table, say
from nodwyn.config.bindings import BEARER, DEFAULT_METHODS
from nodwyn.config.load import LiveConfig
from nodwyn.config.paths import Paths
from nodwyn.egress import keys
from nodwyn.egress.keychain import VARIABLE_PREFIX, variable_for
from nodwyn.egress.vault import from_environment
from nodwyn.errors import ConfigError, Refused, UsageError
from nodwyn.text import did_you_mean


class Bound(Struct):
    dest: str
    methods: tuple[str, ...]
    positions: tuple[str, ...]

    def __str__(self) -> str:
        unusual = () if self.positions == (BEARER,) else self.positions
        return f"{self.dest} ({' '.join((*self.methods, *unusual))})"


class Row(Struct, rename={"credential": "class"}):
    credential: str
    source: str  # environment, keychain, missing, or unknown when the keychain does not answer
    bindings: list[Bound]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="the same as `list --json`")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        if name != "list":
            command.add_argument("credential", metavar="CLASS", help="your name for the key")
        if name.endswith("bind"):
            command.add_argument("host", metavar="HOST", help="exact; :PORT narrows it")
        return command

    add = action("add", "store a key, from a masked prompt or stdin")
    add.add_argument("--bind", metavar="HOST", help="also let it go to this host")
    # Taken only to be refused: argparse's own complaint would print the key.
    add.add_argument("misplaced", nargs="*", help=argparse.SUPPRESS)
    bind = action("bind", "let a key go to a host")
    bind.add_argument("--method", action="append", help="repeatable; by default POST and GET")
    bind.add_argument("--position", action="append", help=f"repeatable; by default {BEARER}")
    action("unbind", "stop a key from going to a host, at once")
    action("remove", "delete a key and its bindings")
    listing = action("list", "show each class, where its key is and where it may go")
    listing.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print a JSON array"
    )


async def main(args: argparse.Namespace) -> int:
    paths = Paths.find()
    if args.action in (None, "list"):
        await _list(paths, as_json=args.json)
    else:
        keys.check_class(args.credential)
        actions = {"add": _add, "bind": _bind, "unbind": _unbind, "remove": _remove}
        await actions[args.action](paths, args.credential, args)
    return 0


async def _add(paths: Paths, credential: str, args: argparse.Namespace) -> None:
    if args.misplaced:
        raise UsageError(
            "a key is never an argument, which other programs can see and shells remember. "
            f"Run `nodwyn keys add {credential}` and paste it, or pipe it in"
        )
    if args.bind:
        keys.read_host(args.bind)
    await keys.save_key(paths, credential, ask_secret(f"Key for {credential}"), args.bind)
    hosts = [bound.dest for bound in _bound(paths, credential)]
    unbound = f"nowhere until you run `nodwyn keys bind {credential} HOST`"
    say(f"Stored {credential} in the keychain. It may go {_to(hosts) or unbound}.")
    if from_environment(credential):
        say(f"{variable_for(credential)} is set, and is used instead while it is.")


async def _bind(paths: Paths, credential: str, args: argparse.Namespace) -> None:
    methods, positions = args.method or DEFAULT_METHODS, args.position or [BEARER]
    new = keys.bind(paths, credential, args.host, methods, positions)
    say(f"{credential} may go to {Bound(new.dest, new.methods, new.positions)}.")


async def _unbind(paths: Paths, credential: str, args: argparse.Namespace) -> None:
    if not (removed := keys.unbind(paths, credential, args.host)):
        hosts = _to([bound.dest for bound in _bound(paths, credential)]) or "nowhere"
        raise Refused(f"{credential} has no binding for {args.host}; it may go {hosts}")
    hosts = _to([bound.dest for bound in _bound(paths, credential)]) or "nowhere"
    say(f"Unbound {', '.join(old.dest for old in removed)}. {credential} may now go {hosts}.")


async def _remove(paths: Paths, credential: str, args: argparse.Namespace) -> None:
    known = _classes(paths)
    if unbound := keys.unbind(paths, credential):
        say(f"Unbound {credential} from {', '.join(old.dest for old in unbound)}.")
    try:
        deleted = await keys.remove_key(paths, credential)
    except Refused:
        if credential in keys.stored(paths):
            raise Refused("the key is still in the keychain; unlock that and try again") from None
        deleted = False
    if deleted:
        say(f"Deleted {credential} from the keychain.")
    if from_environment(credential):
        say(f"{variable_for(credential)} is still set; unset it yourself.")
    elif not (deleted or unbound):
        raise Refused(f"there is no key {credential}{did_you_mean(credential, known)}")


async def _list(paths: Paths, *, as_json: bool) -> None:
    rows, silence = [], None
    for credential in _classes(paths):
        source = "unknown"
        try:
            if from_environment(credential) or not silence:
                source = await keys.key_source(credential)
        except Refused as error:
            silence = error
        rows.append(Row(credential, source, _bound(paths, credential)))
    if as_json:
        print_json(rows)
    elif rows:
        cells = [(r.credential, r.source, ", ".join(map(str, r.bindings)) or "-") for r in rows]
        print_table(("CLASS", "KEY", "MAY GO TO"), cells)
    else:
        say("No keys yet. Add one with `nodwyn keys add CLASS --bind HOST`.")
    if silence:
        say(f"Some are unknown: {silence}")


def _classes(paths: Paths) -> list[str]:
    names = {*keys.stored(paths), *(b.credential for b in keys.read_bindings(paths))}
    with suppress(ConfigError):
        names |= {name for _, name in LiveConfig(paths)().destinations if name}
    unclaimed = set(os.environ) - set(map(variable_for, names))
    in_environment = (name for name in unclaimed if name.startswith(VARIABLE_PREFIX))
    return sorted(names | {name.removeprefix(VARIABLE_PREFIX).lower() for name in in_environment})


def _bound(paths: Paths, credential: str) -> list[Bound]:
    own = (b for b in keys.read_bindings(paths) if b.credential == credential)
    return [Bound(b.dest, b.methods, b.positions) for b in own]


def _to(hosts: list[str]) -> str:
    return f"to {', '.join(dict.fromkeys(hosts))}" if hosts else ""
