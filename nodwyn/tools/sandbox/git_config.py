"""git's config takes everyday changes from a command, and none that could run a program.

The command works on a copy, with stand-ins for passwords. When it ends, each setting that it
changed is carried over if it is known to be harmless. So the user's own changes meanwhile stay.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nodwyn.checkpoints.store.git import Git, Unavailable
from nodwyn.tools.sandbox.git import git_text
from nodwyn.tools.secrets.masks import mask_settings
from nodwyn.tools.secrets.values import STAND_IN

# Limit on git's config, as a command leaves it: none of its changes is kept.
MAX_CONFIG_BYTES = 2**20
_LOCK_TRIES = 100

_HARMLESS = re.compile(
    r"branch\..+\.(remote|pushremote|merge|rebase|description|(vscode|gh)-merge-base)"
    r"|remote\..+\.(url|pushurl|fetch|push|tagopt|prune|gh-resolved|promisor|partialclonefilter)"
    r"|submodule\.(.+\.(url|branch)|(.+\.)?active)|user\.(name|email)|remote\.pushdefault"
    r"|pull\.(rebase|ff)|push\.(default|autosetupremote|followtags)|fetch\.prune|merge\.ff"
    r"|merge\.conflictstyle|rebase\.auto(stash|squash)|rerere\.enabled|init\.defaultbranch"
    r"|core\.(filemode|ignorecase|symlinks|autocrlf|eol|safecrlf|quotepath|logallrefupdates"
    r"|precomposeunicode)|(advice|color)\..+"
)
# What `git init` and `git clone` also write. In an existing repository they are not for changing.
_OF_A_NEW_REPOSITORY = re.compile(
    r"core\.(repositoryformatversion|bare|sparsecheckout(cone)?)|extensions\.(objectformat|refstorage)"
)
# An address can name a helper program, or pass ssh an option.
_RUNS_A_PROGRAM = re.compile(r"^-|^[\w+.-]*::|^(?!(https?|ssh|git|file)://(?!-))[\w+.-]+://")

Settings = dict[str, list[str]]


def _git_config(project: str, file: Path | str, *arguments: str, given: bytes = b"") -> bytes:
    git = Git(Path("/no-repository"), project)
    return git.run("config", "--file", str(file), *arguments, given=[given])


def _parse(content: bytes, project: str) -> Settings:
    settings: Settings = {}
    listing = _git_config(project, "-", "--no-includes", "-lz", given=content)
    for entry in os.fsdecode(listing).split("\0")[:-1]:
        key, has_value, value = entry.partition("\n")
        settings.setdefault(key, []).append(value if has_value else "true")
    return settings


def _is_harmless(key: str, values: list[str]) -> bool:
    is_address = key.endswith(("url", "remote", "pushdefault"))
    return bool(_HARMLESS.fullmatch(key)) and not any(
        STAND_IN in value or (is_address and _RUNS_A_PROGRAM.search(value)) for value in values
    )


def _change(file: Path, changes: Settings, project: str) -> None:
    for key, values in changes.items():
        with suppress(Unavailable):  # it is not there
            _git_config(project, file, "--unset-all", key)
        for value in values:
            _git_config(project, file, "--add", "--", key, value)


def unusual_settings(config: Path, project: str) -> list[str]:
    """Those of a new repository that are not known to be harmless."""
    return [
        key
        for key, values in _parse(os.fsencode(git_text(config)), project).items()
        if not _is_harmless(key, values) and not _OF_A_NEW_REPOSITORY.fullmatch(key)
    ]


def drop_settings(config: Path, keys: list[str], project: str) -> None:
    _change(config, {key: [] for key in keys}, project)


class ConfigCopy:
    def __init__(self, config: Path, folder: Path, project: str, found: set[str]) -> None:
        """The passwords are added to `found`."""
        self.config = config
        self.folder = folder
        self._project = project
        self._original = config.read_bytes()
        self._given = os.fsencode(mask_settings(os.fsdecode(self._original), found))
        self._passwords = [word for word in found if os.fsencode(word) in self._original]
        (folder / "config").write_bytes(self._given)

    def _left(self) -> bytes:
        """The command may have put anything in the copy's place."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(OSError), os.fdopen(os.open(self.folder / "config", flags), "rb") as file:
            return file.read(MAX_CONFIG_BYTES + 1) or self._given
        return self._given

    @property
    def has_changed(self) -> bool:
        return self._left() != self._given

    def carry_over(self, draft: Path) -> list[str]:
        """Gives the keys whose change was dropped. Raises if none could be kept."""
        if len(left := self._left()) > MAX_CONFIG_BYTES:
            raise OSError(f"it is over {MAX_CONFIG_BYTES:,} bytes")
        original, given, now = (
            _parse(c, self._project) for c in (self._original, self._given, left)
        )
        # A renamed remote gets its password back. Another address never does.
        real = {
            shown: value
            for key in given.keys() & original.keys()
            for shown, value in zip(given[key], original[key], strict=False)
        }
        changes = {
            key: [real.get(v, v) if key.endswith("url") else v for v in now.get(key, [])]
            for key in given | now
            if given.get(key) != now.get(key)
        }
        if "core.repositoryformatversion" in changes:
            raise OSError("it was replaced as a whole")
        if kept := {key: values for key, values in changes.items() if _is_harmless(key, values)}:
            with self._locked():
                draft.write_bytes(self.config.read_bytes())
                _change(draft, kept, self._project)
                if not all(os.fsencode(word) in draft.read_bytes() for word in self._passwords):
                    raise OSError("they would lose a password, which no checkpoint holds")
                # In place: a new file would end the mount that guards it from other commands.
                with self.config.open("r+b") as file:
                    file.write(draft.read_bytes())
                    file.truncate()
        return [key for key in changes if key not in kept]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """With git's own lock."""
        lock = self.config.with_name("config.lock")
        for _ in range(_LOCK_TRIES):
            with suppress(FileExistsError):
                lock.touch(exist_ok=False)
                break
            time.sleep(0.01)
        else:
            raise OSError(f"{lock} exists")
        try:
            yield
        finally:
            lock.unlink()
