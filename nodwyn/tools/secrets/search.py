"""Finding the secrets files where there is no checkpoint to do it, as in a home folder."""

import os
from collections import deque
from contextlib import suppress

from nodwyn.checkpoints.omissions import Omissions, may_be_secret
from nodwyn.checkpoints.store.trees import FOLDER
from nodwyn.tools.project import Project

# Limit on the folders searched for secrets files where there is no checkpoint: the deepest are not.
MAX_SEARCHED = 20_000


def search(project: Project, omissions: Omissions) -> list[str]:
    """It blocks."""
    waiting = deque(project.writable_folders())
    suspects = list(filter(os.path.isfile, waiting))  # one file may be granted too
    for _ in range(MAX_SEARCHED):
        if not waiting:
            break
        folder = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as scan:
            entries = {os.fsencode(entry.name): entry for entry in scan}
            if omissions.folder_kind(os.fsencode(folder), entries) != FOLDER:
                continue
            for name, entry in entries.items():
                if entry.is_dir(follow_symlinks=False):
                    is_bulk = entry.path.endswith(".git/objects") or project.is_own(entry.path)
                    waiting += [] if is_bulk else [entry.path]
                elif may_be_secret(name) and entry.is_file(follow_symlinks=False):
                    suspects.append(entry.path)
    return [path for path in suspects if omissions.is_secret(os.fsencode(path), os.fsencode(path))]
