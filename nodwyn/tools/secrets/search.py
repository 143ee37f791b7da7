"""Finding a project's secrets files without a checkpoint, for one `lstat` of each folder."""

import os
from collections import deque
from pathlib import Path

from msgspec import Struct

from nodwyn.checkpoints.omissions import Omissions
from nodwyn.checkpoints.store.trees import FOLDER
from nodwyn.config.files import may_change_unseen
from nodwyn.egress.secret_files import may_hold_secrets
from nodwyn.tools.project import Project
from nodwyn.tools.sandbox.git import git_folders

# Limit on the folders searched for secrets files: a command that only reads takes a checkpoint
# too, and where there can be none, the deepest are not searched.
MAX_SEARCHED = 20_000


class Found(Struct):
    paths: list[str]
    is_all: bool


class _Listing(Struct, gc=False):
    stamp: tuple[int, int] | None  # None matches nothing
    suspects: list[str] = []  # by their names; the content may decide, and is read each time
    folders: list[str] = []
    has_git: bool = False


class SecretsSearch:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._omissions = Omissions(project.root, project.own_folders)
        self._listings: dict[str, _Listing] = {}

    def __call__(self) -> Found:
        """What a checkpoint would have left out as secret. It blocks."""
        listings: dict[str, _Listing] = {}
        suspects: list[str] = []
        waiting, is_all = deque(self._project.writable_folders()), True
        while waiting and len(listings) < MAX_SEARCHED:
            folder = waiting.popleft()
            try:
                listing = listings[folder] = self._listing(folder)
            except OSError:
                # A command can open by name what is in a folder that it cannot list.
                is_all &= not os.access(f"{folder}/.", os.X_OK)
                continue
            suspects += listing.suspects
            waiting += listing.folders
            if listing.has_git:
                suspects += (f"{inner}/config" for inner in git_folders(Path(folder, ".git")))
        self._listings = listings
        is_secret = self._omissions.is_secret
        paths = [path for path in suspects if is_secret(os.fsencode(path), os.fsencode(path))]
        return Found(paths, is_all and not waiting)

    def _listing(self, folder: str) -> _Listing:
        status = os.lstat(folder)
        stamp = status.st_ino, status.st_ctime_ns
        if (known := self._listings.get(folder)) and known.stamp == stamp:
            return known
        listing = _Listing(None if may_change_unseen(status.st_ctime_ns) else stamp)
        with os.scandir(folder) as scan:
            entries = list(scan)
        names = {os.fsencode(entry.name) for entry in entries}
        if self._omissions.folder_kind(os.fsencode(folder), names) != FOLDER:
            return listing
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                if may_hold_secrets(entry.name) and entry.is_file(follow_symlinks=False):
                    listing.suspects.append(entry.path)
            elif entry.name == ".git":
                listing.has_git = True
            elif not self._project.is_own(entry.path):
                listing.folders.append(entry.path)
        return listing
