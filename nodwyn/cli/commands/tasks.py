"""`nodwyn tasks`: turn this repository's bug fixes into tasks for `nodwyn compare`."""

import argparse
import re
from pathlib import Path

from nodwyn.cli.render.dialogue import say
from nodwyn.cli.render.summaries import counted
from nodwyn.cli.terminal.flags import not_blank
from nodwyn.errors import Refused, UsageError
from nodwyn.services import open_services
from nodwyn.text import clip
from nodwyn.tools.files.globs import compile_glob
from nodwyn.workbench.compare.task_copy import Rules, require_sandbox
from nodwyn.workbench.history.commits import FIX, MAX_SOURCE_FILES, History, is_test
from nodwyn.workbench.history.task_set import Commands, TaskSet, name_of

# Limit on commits in a row whose check fails with their own fix: `nodwyn tasks` stops.
MAX_FAILURES = 8
_OUTPUT_BYTES = 1500


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=Path, help="where the tasks go; run again to add more")
    add(
        "--check",
        metavar="CMD",
        required=True,
        type=not_blank,
        help="passes if a task is solved; {tests} stands for the commit's test files",
    )
    add("--setup", metavar="CMD", type=not_blank, help="run first, as to install dependencies")
    add("--count", metavar="N", type=int, default=10, help="stop at this many tasks; default 10")
    add("--from", metavar="REV", default="HEAD", dest="start", help="a commit or a range")
    add("--grep", metavar="REGEX", default=FIX, help="what a message must say; default fix, bug...")
    add("--tests", metavar="GLOB", help="which files are tests, if the usual names will not do")
    add("--check-wall", metavar="SECONDS", type=float, help="how long a check may take")
    add("--yes", action="store_true", help="let the commands reach any host")
    add("--no-sandbox", action="store_true", help="run them outside the sandbox")


async def main(args: argparse.Namespace) -> int:
    if args.count < 1 or not (args.check_wall is None or 0 < args.check_wall <= 10**6):
        raise UsageError("--count and --check-wall take a number above 0")
    try:
        says = re.compile(args.grep, re.IGNORECASE)
    except re.error as error:
        raise UsageError(f"--grep is not a regular expression: {error}") from None
    history, rules = History(Path.cwd()), Rules(yes=args.yes, no_sandbox=args.no_sandbox)
    fixes = list(
        history.fixes(args.start, says, compile_glob(args.tests) if args.tests else is_test)
    )
    if not fixes:
        raise Refused(
            f"no commit calls itself a fix, and changes tests and 1 to {MAX_SOURCE_FILES} other"
            " files. --grep . takes any message, and --tests says which files are tests"
        )
    await require_sandbox(rules)
    commands, failures = Commands(args.check, args.setup, args.check_wall), 0
    async with open_services() as services:
        tasks = TaskSet(args.folder.expanduser().resolve(), history, commands, services, rules)
        say(f"Found {counted(len(fixes), 'fix commit')} with tests.")
        for fix in (fix for fix in fixes if name_of(fix) not in tasks.names):
            if len(tasks.names) >= args.count or failures >= MAX_FAILURES:
                break
            rejection = await tasks.add(fix)
            verdict = f"left out, as {rejection.why}" if rejection else "kept"
            say(f"{fix.commit[:8]} {fix.subject[:60]}: {verdict}")
            failures = failures + 1 if rejection and rejection.output else 0
            if rejection and failures == 1:  # the others in a row are likely to say the same
                say(re.sub(r"(?m)^", "  │ ", clip(rejection.output.strip(), _OUTPUT_BYTES)))
    if failures >= MAX_FAILURES:
        say(f"Stopped, as {failures} in a row fail with their own fix. Check --setup and --check.")
    if not tasks.names:
        raise Refused("no task was kept")
    say(f"{counted(len(tasks.names), 'task')}. Next: nodwyn compare {tasks.file} default STRATEGY")
    print(tasks.file)
    return 0
