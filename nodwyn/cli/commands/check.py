"""`nodwyn check`: find mistakes in strategy files, without running them."""

import argparse
import json
import sys
from itertools import takewhile
from pathlib import Path

from nodwyn.config.load import LiveConfig
from nodwyn.config.paths import Paths
from nodwyn.interpreter.sources import read_source
from nodwyn.scripting.sources import user_files
from nodwyn.text import printable
from nodwyn.workbench.check import check_source


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", type=Path, help="a strategy file")
    parser.add_argument("--json", action="store_true", help="print the problems as a JSON list")


async def main(args: argparse.Namespace) -> int:
    paths = Paths.find()
    # Before nodwyn is set up, every model's name would be wrong.
    model_names = {model.name for model in LiveConfig(paths)().entries} or None
    problems: list[str] = []
    for file in args.files:
        problems += await _check_file(file, paths, model_names)
    if args.json:
        print(json.dumps(problems, ensure_ascii=False))
    elif problems:
        print(printable("\n".join(problems)))
    else:
        print("No problems found.", file=sys.stderr)
    return int(bool(problems))


async def _check_file(file: Path, paths: Paths, model_names: set[str] | None) -> list[str]:
    """The file may use what the user's init.scm, and a trusted project's, define before it."""
    loaded = user_files(paths, Path.cwd(), []).sources
    before = takewhile(lambda source: Path(source.name).resolve() != file.resolve(), loaded)
    return await check_source(read_source(file), before=list(before), model_names=model_names)
