"""Make tasks for `nodwyn compare` by planting one bug at a time in a project whose tests pass.

    python bench/plant_bugs.py OUT PROJECT 'src/*.js' 'npm test' --count 4

Each bug is a slip of one token, at a place drawn by the seed: in turn an operator, a constant and a
variable. It is kept if the tests notice it. The prompt does not say where it is. Tasks are added to
OUT/tasks.toml.
"""

import argparse
import itertools
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import tomlkit

OPERATORS = {
    " < ": " <= ",
    " <= ": " < ",
    " > ": " >= ",
    " >= ": " > ",
    " == ": " != ",
    " != ": " == ",
    " === ": " !== ",
    " + ": " - ",
    " - ": " + ",
    " * ": " / ",
    " += ": " -= ",
    " and ": " or ",
    " or ": " and ",
    " && ": " || ",
    " || ": " && ",
    " not ": " ",
    "min(": "max(",
    "max(": "min(",
}
TRUTHS = {"true": "false", "false": "true", "True": "False", "False": "True"}
# Comments, strings and Rust's inline tests come first, so that no slip is found inside one.
TOKENS = re.compile(
    r'#\[cfg\(test\)\](?s:.*)|"""(?s:.*?)"""|/\*(?s:.*?)\*/|(?://|# ).*|".*?"|\'.*?\''
    f"|(?P<operator>{'|'.join(map(re.escape, OPERATORS))})"
    r"|(?<![\w.])(?:(?P<constant>\d+|[Tt]rue|[Ff]alse)|(?P<variable>[a-z]\w*)(?! ?:?=[^=]|[(:]))\b"
)
NEAR = 200  # characters
LEFT_OUT = shutil.ignore_patterns(".git", "target", "__pycache__")


def tests_fail(project: Path, command: str, seconds: float) -> bool:
    """A bug that only makes the tests hang gives nobody anything to read, so it does not count."""
    limited = ["timeout", "--signal=KILL", str(seconds), "sh", "-c", command]
    return 0 < subprocess.run(limited, cwd=project, capture_output=True).returncode < 128


def slips(text: str, kind: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each token of that kind, and what to put in its place."""
    assigned = set(re.findall(r"(\w+)(?:: \w+)? :?= ", text))
    earlier: list[re.Match[str]] = []
    for found in TOKENS.finditer(text):
        if found.lastgroup != kind:
            continue
        if kind == "operator":
            yield found, OPERATORS[found[0]]
        elif kind == "constant":
            yield found, TRUTHS.get(found[0]) or str(int(found[0]) + 1)
        elif found[0] in assigned:
            earlier = [one for one in earlier if found.start() - one.start() < NEAR]
            if others := [one[0] for one in earlier if one[0] != found[0]]:
                yield found, others[-1]
            earlier.append(found)


def bugs(project: Path, glob: str, kind: str, seed: int) -> Iterator[tuple[Path, int, str]]:
    """A file, a line's number, and the file's text with a slip on that line."""
    places = [
        (path.relative_to(project), found, slip)
        for path in sorted(project.glob(glob))
        if not path.stem.endswith("_test")  # Go keeps its tests beside the code
        for found, slip in slips(path.read_text(), kind)
    ]
    random.Random(seed).shuffle(places)
    for path, found, slip in places:
        before, after = found.string[: found.start()], found.string[found.end() :]
        yield path, before.count("\n") + 1, before + slip + after


def plant(
    out: Path, project: Path, glob: str, command: str, builds: str, count: int, seed: int, wall: int
) -> None:
    if tests_fail(project, command, wall):
        sys.exit(f"`{command}` fails in {project} with no bug planted. Mend that first.")
    kinds = {kind: bugs(project, glob, kind, seed) for kind in TOKENS.groupindex}
    for kind in itertools.islice(itertools.cycle(kinds), count):
        for path, line, bugged in kinds[kind]:
            name = f"{project.name}-{path.stem}-{line}-{kind}"
            copy = shutil.copytree(project, out / "trial", ignore=LEFT_OUT)
            (copy / path).write_text(bugged)
            noticed = not tests_fail(copy, builds, wall) and tests_fail(copy, command, wall)
            shutil.rmtree(copy)  # with all that the tests have left in it
            if noticed and not (out / name).exists():
                (shutil.copytree(project, out / name, ignore=LEFT_OUT) / path).write_text(bugged)
                add_task(out, name, command)
                break


def add_task(out: Path, name: str, command: str) -> None:
    prompt = f"`{command}` fails. Fix the bug, and leave the tests as they are."
    task = {"name": name, "repo": name, "prompt": prompt, "check": command}
    with (out / "tasks.toml").open("a") as tasks:
        tasks.write(tomlkit.dumps({"task": [task]}) + "\n")
    print(name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("project", type=Path)
    parser.add_argument("glob", help="the source files")
    parser.add_argument("command", help="runs the tests")
    parser.add_argument("--builds", default="true", help="a command that must pass with the bug")
    parser.add_argument("--count", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--wall", type=int, default=20, help="seconds that the tests may take")
    plant(**vars(parser.parse_args()))
