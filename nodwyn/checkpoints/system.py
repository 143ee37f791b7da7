"""Two chores that checkpoints share with the sandbox."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def find_program(name: str, project: str | None) -> str | None:
    """Never from inside the project, where a sandboxed command could have put it."""
    for folder in (*os.get_exec_path(), *os.defpath.split(os.pathsep)):
        program = f"{folder}/{name}"  # this runs before every command, so without pathlib
        if folder[:1] != "/" or not os.access(program, os.X_OK) or os.path.isdir(program):  # noqa: PTH112
            continue
        if not (project and f"{os.path.realpath(folder)}/".startswith(f"{project.rstrip('/')}/")):
            return program
    return None


def remove_tree(top: Path) -> None:
    """Even if a command left folders that cannot be written, as Go's module cache is."""
    shutil.rmtree(top, ignore_errors=True)
    for parent, folders, _ in os.walk(top):
        for folder in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(0o700)
    shutil.rmtree(top, ignore_errors=True)
