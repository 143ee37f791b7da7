"""Make tasks for `nodwyn compare` by planting one bug at a time in a project whose tests pass.

    python bench/plant_bugs.py OUT PROJECT 'src/*.js' 'npm test' --count 4

Each bug is a slip of one token, at a place drawn by the seed. It is kept if the tests notice it.
The prompt does not say where it is. Tasks are added to OUT/tasks.toml.
"""

import argparse
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import tomlkit

SLIPS = {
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
    "[0]": "[1]",
}
# Comments, docstrings and Rust's inline tests come first, so that no slip is found inside one.
PLACES = re.compile(
    r'#\[cfg\(test\)\](?s:.*)|"""(?s:.*?)"""|/\*(?s:.*?)\*/|(?://|# ).*'
    f"|({'|'.join(map(re.escape, SLIPS))})"
)
LEFT_OUT = shutil.ignore_patterns(".git", "target", "__pycache__")


def tests_fail(project: Path, command: str, seconds: float) -> bool:
    """A bug that only makes the tests hang gives nobody anything to read, so it does not count."""
    limited = ["timeout", "--signal=KILL", str(seconds), "sh", "-c", command]
    return 0 < subprocess.run(limited, cwd=project, capture_output=True).returncode < 128


def plant(
    out: Path, project: Path, glob: str, command: str, count: int, seed: int, wall: int
) -> None:
    if tests_fail(project, command, wall):
        sys.exit(f"`{command}` fails in {project} with no bug planted. Mend that first.")
    places = [
        (path.relative_to(project), found)
        for path in sorted(project.glob(glob))
        for found in PLACES.finditer(path.read_text())
        if found[1]
    ]
    random.Random(seed).shuffle(places)
    for path, found in places:
        before, after = found.string[: found.start()], found.string[found.end() :]
        name = f"{project.name}-{path.stem}-{len(before.splitlines())}"
        copy = shutil.copytree(project, out / "trial", ignore=LEFT_OUT)
        bugged = before + SLIPS[found[1]] + after
        (copy / path).write_text(bugged)
        noticed = tests_fail(copy, command, wall)
        shutil.rmtree(copy)  # with all that the tests have left in it
        if not noticed or (out / name).exists():
            continue
        copy = shutil.copytree(project, out / name, ignore=LEFT_OUT)
        (copy / path).write_text(bugged)
        prompt = f"`{command}` fails. Fix the bug, and leave the tests as they are."
        task = {"name": name, "repo": name, "prompt": prompt, "check": command}
        with (out / "tasks.toml").open("a") as tasks:
            tasks.write(tomlkit.dumps({"task": [task]}) + "\n")
        print(name)
        if not (count := count - 1):
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("project", type=Path)
    parser.add_argument("glob", help="the source files")
    parser.add_argument("command", help="runs the tests")
    parser.add_argument("--count", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--wall", type=int, default=20, help="seconds that the tests may take")
    plant(**vars(parser.parse_args()))
