"""Run the seeded cases of undo, some with a kill or a full disk: FOLDER FIRST COUNT.

FOLDER must be a small file system of its own, since it is filled, and this must be the only process
in its namespace. Prints what happened, as JSON.
"""

import json
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import trio

from nodwyn.config.paths import Paths
from nodwyn.errors import NodwynError
from tests.checkpoints.cases import act, assert_is, make_repositories, plant, run_case
from tests.checkpoints.rig import open_rig, state

seen = Counter()


def with_rig(paths, root, work):
    async def main():
        async with open_rig(paths, root, sandboxed=False) as rig:
            return await work(rig)

    return trio.run(main)


def turn(seed):
    async def work(rig):
        rng = random.Random(seed)
        with rig.turn():
            for _ in range(3):
                # Without a checkpoint a command asks, and a careful person says no.
                if await rig.approvals.why_no_checkpoint() is None:
                    await act(rng, rig)
            await rig.call("fs-write", path="turn", content="so that it counts\n")

    return work


def until_done(action):
    async def work(rig):
        while (await rig.undo(action)).token:
            pass

    return work


def killed(rng, seconds, paths, root, work):
    """Do the work in a child, and kill that at some moment. Gives whether it was still at it."""
    if (child := os.fork()) == 0:
        with_rig(paths, root, work)
        os._exit(0)
    time.sleep(rng.uniform(0, seconds))
    os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    assert status in (0, signal.SIGKILL)
    # Its tether is ending a command, or git is finishing, or a process that it had only just
    # forked still shares the log's lock.
    while {int(one.name) for one in Path("/proc").glob("[0-9]*")} - {1, os.getpid()}:
        time.sleep(0.005)
    # A git that is killed leaves its locks, and asks the user to remove them. Undo does not, since
    # it cannot tell them from those of a git that is running.
    for lock in [*root.rglob(".git/**/*.lock")]:
        lock.unlink()
    return bool(status)


def starved(rng, seconds, paths, root, work):
    """Do the work with a few blocks of room. Gives whether they ran out."""
    ballast = root.with_name("ballast")
    with ballast.open("wb") as file:
        room = shutil.disk_usage(root).free - 4096 * int(rng.uniform(0, 7) ** 2)
        os.posix_fallocate(file.fileno(), 0, room)
    try:
        with_rig(paths, root, work)
        return shutil.disk_usage(root).free == 0
    except* NodwynError:
        pass
    finally:
        ballast.unlink()
    return True


def troubled_case(seed, trouble, moment, paths, root):
    rng, began, before = random.Random(seed), time.monotonic(), state(root)
    if moment == "turn":
        seen[f"{trouble.__name__} in turn"] += trouble(rng, 0.12, paths, root, turn(seed))
    else:
        with_rig(paths, root, turn(seed))
    after, seconds = state(root), (time.monotonic() - began) / 4
    if moment == "undo":
        seen[f"{trouble.__name__} in undo"] += trouble(
            rng, seconds, paths, root, until_done("undo")
        )
    with_rig(paths, root, until_done("undo"))
    assert_is(root, before, f"undo of case {seed}")
    if moment == "redo":
        seen[f"{trouble.__name__} in redo"] += trouble(
            rng, seconds, paths, root, until_done("redo")
        )
    with_rig(paths, root, until_done("redo"))
    after = {name: what for name, what in after.items() if not name.endswith((".tmp", ".lock"))}
    assert_is(root, after, f"redo of case {seed}")
    stranded = [*paths.data_dir.rglob("tmp_*"), *paths.data_dir.glob("checkpoints/*/open/one")]
    assert not stranded, f"case {seed}: {stranded}"


def main(folder, first, count):
    make_repositories(folder / "repository")
    for seed in range(first, first + count):
        case = folder / "case"
        case.mkdir()
        print(f"case {seed}", file=sys.stderr)
        paths, root = Paths.under(case / "nodwyn"), case / "project"
        plant(random.Random(seed), root, folder / "repository")
        if seed % 10 < 6:
            trouble, moment = (killed, starved)[seed % 2], ("turn", "undo", "redo")[seed % 10 // 2]
            troubled_case(seed, trouble, moment, paths, root)
        else:
            with_rig(paths, root, lambda rig, seed=seed: run_case(seed, rig))
        seen["cases"] += 1
        shutil.rmtree(case)
    print(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
