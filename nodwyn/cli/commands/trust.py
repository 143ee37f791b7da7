"""`nodwyn trust`: show a project's strategy, and accept exactly what was shown."""

import argparse
import os
from pathlib import Path

from nodwyn.cli.render.dialogue import confirm, say
from nodwyn.config.files import MAX_SETTINGS_BYTES
from nodwyn.config.paths import Paths
from nodwyn.config.trust import PROJECT_STRATEGY, distrust, is_trusted, trust
from nodwyn.errors import Refused, UsageError
from nodwyn.interpreter.sources import Source
from nodwyn.scripting.sources import own_includes, project_strategy, strategy_folder
from nodwyn.text import printable

WARNING = (
    "A trusted strategy is trusted code: it can read this project's sessions, edit and run "
    "whatever a model could, spend your keys, and send what it reads to every server in your "
    "config. Any change to what is shown undoes the trust."
)


def configure(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--yes", action="store_true", help="show it and accept it without asking")
    choice.add_argument("--revoke", action="store_true", help="stop trusting it")


def main(args: argparse.Namespace) -> int:
    paths, folder = Paths.find(), strategy_folder(Path.cwd())
    file = folder / PROJECT_STRATEGY
    if args.revoke:
        distrust(paths, file)
        say(f"{PROJECT_STRATEGY} is not trusted now.")
        return 0
    source, content = _read(folder)
    if is_trusted(paths, file, content):
        say(f"{PROJECT_STRATEGY} is already trusted, as it is now.")
        return 0
    _show(source)
    say(f"\n{WARNING}")
    if not (args.yes or confirm(f"Run {file} in this project's sessions?")):
        raise Refused(f"{PROJECT_STRATEGY} stays untrusted; answer y, or pass --yes")
    trust(paths, file, content)
    say("Trusted.")
    return 0


def _read(folder: Path) -> tuple[Source, bytes]:
    if not (file := folder / PROJECT_STRATEGY).is_file():
        raise UsageError(f"there is no {PROJECT_STRATEGY} in {folder}")
    source, content = project_strategy(folder)
    if len(content) > MAX_SETTINGS_BYTES:
        raise Refused(f"{file} is over {MAX_SETTINGS_BYTES >> 20} MB, which is too long to review")
    return source, content


def _show(source: Source) -> None:
    """The very text that the interpreter is given, so that each line is a line to both."""
    files = [source, *own_includes(source)]
    for file in files:
        if len(files) > 1:
            print(f"==> {printable(os.path.relpath(file.name))} <==", flush=True)
        for number, line in enumerate(file.text.removesuffix("\n").split("\n"), 1):
            print(f"{number:>4} | {printable(line)}", flush=True)
