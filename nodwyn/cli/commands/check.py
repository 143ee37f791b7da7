"""`nodwyn check`: find mistakes in strategy files, with no model and no effect."""

import argparse
import json
import sys
from itertools import takewhile
from pathlib import Path

from nodwyn.config.load import LiveConfig
from nodwyn.config.paths import Paths
from nodwyn.config.trust import PROJECT_STRATEGY
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.sources import Source, read_source
from nodwyn.scripting.includes import with_includes
from nodwyn.scripting.sources import resolve_strategy, strategy_file, strategy_folder, user_files
from nodwyn.text import printable
from nodwyn.workbench.check.arguments import Known
from nodwyn.workbench.check.source import find_problems, is_strategy
from nodwyn.workbench.check.survey import Problem
from nodwyn.workbench.check.trial import try_strategy

_NONE_FOUND = (
    "No problems found. What depends on a real reply, a tool's result or the project's files was "
    "not tried; nodwyn test can try that."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a strategy file, or a shipped strategy's name"
    )
    parser.add_argument("--json", action="store_true", help="print the problems as a JSON list")


async def main(args: argparse.Namespace) -> int:
    paths = Paths.find()
    problems: list[Problem] = []
    for given in args.files:
        if file := _file_of(given):
            problems += await check_file(file, paths)
    lines = [str(problem) for problem in problems]
    if args.json:
        print(json.dumps(lines, ensure_ascii=False))
    elif problems:
        print(printable("\n".join(lines)))
    else:
        print(_NONE_FOUND, file=sys.stderr)
    return int(not all(problem.warning for problem in problems))


def _file_of(given: str) -> Path | None:
    """A path stays as it was spelt, for the reports. The default strategy has no file."""
    if "." in given or "/" in given:
        return Path(given)
    found = resolve_strategy(given, Path.cwd())
    return strategy_file(found) if found else None


async def check_file(file: Path, paths: Paths) -> list[Problem]:
    source = read_source(file)
    folder = strategy_folder(Path.cwd())
    project = folder if file.absolute() == folder / PROJECT_STRATEGY else None
    try:
        source, before = with_includes(source, project), _loaded_before(file, paths)
    except SchemeError as error:
        return [Problem.of(error, source)]
    known, tried = Known(), list[Problem]()
    # Before nodwyn is set up, every model's name would be wrong.
    if models := LiveConfig(paths)().entries:
        known.models = {model.name for model in models}
        known.labels = {label for model in models for label in model.labels}
    if is_strategy(source):
        tried, known.tools = await try_strategy(source, before, paths, Path.cwd())
    found = await find_problems(source, before, known)
    lines = {problem[:2] for problem in found if not problem.warning}
    return sorted(found + [problem for problem in tried if problem[:2] not in lines])


def _loaded_before(file: Path, paths: Paths) -> list[Source]:
    """The file may use what the user's init.scm, and a trusted project's, define before it."""
    loaded = user_files(paths, Path.cwd(), []).sources
    return list(takewhile(lambda source: Path(source.name).resolve() != file.resolve(), loaded))
