"""Checkpoints beside `git status`, and a workspace beside `cp -a`, on projects of three sizes.

Each project is a packed git repository with 20 files a folder. Arguments, if any, are the sizes.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from statistics import median

import trio
from scratch import ms, row, seconds_of

from nodwyn.config.paths import Paths
from tests.checkpoints.rig import Rig, open_rig, shell

FILES_A_FOLDER = 20
DEPENDENCY_FILES, DEPENDENCY_BYTES = 25_000, 500 * 10**6


def plant(root: Path, count: int, size: int) -> None:
    for number in range(count):
        folder = root / f"part{number // 1000}" / f"module{number // FILES_A_FOLDER}"
        if number % FILES_A_FOLDER == 0:
            folder.mkdir(parents=True)
        line = f"value_{number} = {number}\n".encode()
        (folder / f"file_{number}.py").write_bytes((line * (size // len(line) + 1))[:size])


async def seconds(work: Callable[[], Awaitable[object]]) -> float:
    began = time.perf_counter()
    await work()
    return time.perf_counter() - began


async def checkpoint(rig: Rig) -> None:
    assert await rig.approvals.why_no_checkpoint() is None


async def measure_checkpoints(paths: Paths, root: Path, count: int) -> None:
    async with open_rig(paths, root) as rig:
        first = await seconds(lambda: checkpoint(rig))
    async with open_rig(paths, root, "next") as rig:
        next_session = await seconds(lambda: checkpoint(rig))
        ours, gits = [], []
        for _ in range(15):  # in turns, so that both meet the same noise
            ours.append(await seconds(lambda: checkpoint(rig)))
            gits.append(seconds_of("git", "status", "--ignored", "-uall", cwd=root, repeat=1))
        edits, readers, commands, undos = [], [], [], []
        for number in range(5):
            with rig.turn():
                edit = rig.call("fs-write", path=f"part0/module0/new{number}", content="new\n")
                edits.append(await seconds(lambda edit=edit: edit))
                readers.append(await seconds(lambda: rig.sh("ls part0")))
                commands.append(await seconds(lambda: rig.sh("echo more >> part0/notes")))
            undos.append(await seconds(rig.undo))
    times = (median(each) for each in (edits, readers, commands, undos))
    unchanged = [ms(median(ours)), ms(median(gits)), f"{median(ours) / median(gits):.2f}"]
    row(f"{count:,}", *unchanged, ms(first), ms(next_session), *map(ms, times))


async def measure_workspace(paths: Paths, root: Path) -> list[str]:
    plant(root / "node_modules", DEPENDENCY_FILES, DEPENDENCY_BYTES // DEPENDENCY_FILES)
    ours, theirs = [], []
    async with open_rig(paths, root, "workspace") as rig:
        copies = rig.box.checkpoints.copies
        for _ in range(5):
            os.sync()
            ours.append(await seconds(lambda: copies.make(None)))
            os.sync()
            theirs.append(seconds_of("cp", "-a", root, root.with_name("copy"), repeat=1))
            shutil.rmtree(root.with_name("copy"))
    return [ms(median(ours)), ms(median(theirs)), f"{median(ours) / median(theirs):.2f}"]


async def main() -> None:
    heads = ["unchanged", "`git status --ignored -uall`", "ratio", "first", "next session's first"]
    heads = ["files", *heads, "`fs-write`", "`ls`", "a command that changes a file", "undo"]
    row(*heads)
    row(*["---"] * len(heads))
    workspace = None
    for count in map(int, sys.argv[1:] or (1000, 10_000, 100_000)):
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            paths, root = Paths.under(Path(folder, "home")), Path(folder, "project").resolve()
            plant(root, count, 2000)
            time.sleep(1)  # git reads again whatever is as new as its index
            shell(root, "GIT init -q; GIT -c core.bigFileThreshold=1 add .; GIT commit -qm all")
            shell(root, "GIT gc -q")
            os.sync()
            await measure_checkpoints(paths, root, count)
            if count == 10_000:
                workspace = await measure_workspace(paths, root)
    if workspace:
        print()
        row("", "`new-workspace`", "`cp -a`", "ratio")
        row(*["---"] * 4)
        row(f"10,000 files, and 500 MB in {DEPENDENCY_FILES:,} in `node_modules`", *workspace)


if __name__ == "__main__":
    trio.run(main)
