"""Teaching the redactor the user's secret values, so that no result shows one, by any route."""

import os
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from nodwyn.egress.redact import Redactor
from nodwyn.egress.secret_files import is_secrets_file, may_hold_secrets
from nodwyn.tools.sandbox.git import find_repository, git_text, user_settings
from nodwyn.tools.secrets.masks import mask_secrets_file, mask_settings
from nodwyn.tools.secrets.values import STAND_IN, is_distinctive
from nodwyn.tools.secrets.variables import secrets_in

# Limit on a secrets file that is masked value by value: a command sees one stand-in for all of it.
MAX_MASKED_BYTES = 256 * 2**10
# Limit on the values of one secrets file that are redacted elsewhere: the rest are only masked.
MAX_LEARNED = 500
# Limit on the names searched for secrets files before a first command: the rest wait for that.
MAX_NAMES_SEEN = 2000


def learn_secrets(folders: Iterable[str], environ: Mapping[str, str], redactor: Redactor) -> None:
    """Those that are cheap to find: in the environment, git's settings and nearby files."""
    found = secrets_in(environ)
    settings = user_settings(Path(environ.get("HOME") or Path.home()), environ)
    for folder in set(folders):
        if repository := find_repository(Path(folder)):
            settings.append(repository.common / "config")
        for path in _secrets_files_in(folder, depth=2):
            learn_file(path, redactor)
    for file in settings:
        mask_settings(git_text(file), found)
    learn(found, redactor)


def _secrets_files_in(top: str, depth: int) -> list[str]:
    """Those in it, and in its subfolders down to `depth`, nearest first."""
    found, waiting, room = [], deque([(top, depth)]), MAX_NAMES_SEEN
    while waiting and room > 0:
        folder, deeper = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                room -= 1
                if entry.is_dir(follow_symlinks=False):
                    is_work = entry.name[0] != "." and entry.name != "node_modules"
                    waiting += [(entry.path, deeper - 1)] if deeper and is_work else []
                elif (
                    may_hold_secrets(entry.name) and entry.is_file() and is_secrets_file(entry.path)
                ):
                    found.append(entry.path)
    return found


def learn_file(path: str, redactor: Redactor) -> bytes:
    """Learn a secrets file's values. Gives its content with stand-ins for them."""
    found: set[str] = set()
    with suppress(OSError), os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        data = file.read(MAX_MASKED_BYTES + 1) or b""
        if len(data) <= MAX_MASKED_BYTES:
            masked = mask_secrets_file(data, found)
            learn(found, redactor)
            return masked
    return f"{STAND_IN}\n".encode()


def learn(found: set[str], redactor: Redactor) -> None:
    for value in islice(filter(is_distinctive, sorted(found)), MAX_LEARNED):
        redactor.learn_secret(value)
