"""The branch and the count of changed files, found without running anything of the project's."""

import os
import re
import subprocess
from pathlib import Path

import trio

from nodwyn.checkpoints.system import find_program
from nodwyn.tools.sandbox.git import find_repository, git_text

# Limit on asking git about the project: the model is not told.
GIT_SECONDS = 0.5


async def git_state(root: str, *, count_changes: bool) -> dict[str, str | int | None]:
    state: dict[str, str | int | None] = {"branch": None, "changed": None}
    if not os.path.lexists(f"{root}/.git"):
        return state
    state["branch"] = _branch_in_head(root)
    program = find_program("git", root)
    if not program:
        return state

    async def git(*args: str) -> str | None:
        argv = [program, "-C", root, "--no-optional-locks", "-c", "core.fsmonitor=false", *args]
        done = await trio.run_process(
            argv, capture_stdout=True, stderr=subprocess.DEVNULL, check=False
        )
        return None if done.returncode else done.stdout.decode(errors="replace").strip()

    with trio.move_on_after(GIT_SECONDS):
        state["branch"] = (
            state["branch"]
            or await git("branch", "--show-current")
            or await git("rev-parse", "--short", "HEAD")
        )
        if not count_changes:
            return state
        # To tell whether a file has changed, git would run the repository's own filters on it.
        filters = ("config", "--show-scope", "--name-only", "--get-regexp", r"^filter\.")
        scopes = {line.split()[0] for line in (await git(*filters) or "").splitlines()}
        if scopes <= {"system", "global"}:
            status = await git("status", "--porcelain", "--ignore-submodules=all")
            state["changed"] = None if status is None else len(status.splitlines())
    return state


def _branch_in_head(root: str) -> str | None:
    """Spares starting git at each turn. None if HEAD is detached, or is a reftable's `.invalid`."""
    repository = find_repository(Path(root))
    head = git_text(repository.own / "HEAD") if repository else ""
    named = re.fullmatch(r"ref: refs/heads/(\w[\w./+-]{0,200})", head)
    return named[1] if named else None
