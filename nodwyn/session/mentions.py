"""The files that a message names with `@`: finding them as it is typed, and attaching them."""

import os
import re
import time
from itertools import islice
from pathlib import Path

import trio

from nodwyn.egress.secret_files import is_secrets_file
from nodwyn.errors import NodwynError, Refused
from nodwyn.log.events import Via
from nodwyn.session.attachments import read_file
from nodwyn.session.session import Session
from nodwyn.text import well_formed
from nodwyn.tools.files.images import image_type
from nodwyn.tools.project import project_root, within

# Limit on a text file that `@` attaches: only its name is sent, and the model reads what it needs.
MAX_MENTIONED_BYTES = 64 * 2**10
# Limit on the files that `@` attaches to one message: only the names of the rest are sent.
MAX_MENTIONS = 20
# Limit on the files that `@` searches: the rest are not offered.
MAX_PROJECT_FILES = 50_000
# After this long without a key, `@` looks at the project again.
TYPING_PAUSE_SECONDS = 5

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n\0]{1,1000})"|([^\s\0]{1,1000}))')


def mention_of(name: str) -> str:
    return f'@"{name}"' if " " in name else f"@{name}"


def project_files(folder: str) -> list[str]:
    from nodwyn.tools.files.walk import files

    root = folder.rstrip("/") + "/"
    found = islice(files(root, [], [], True), MAX_PROJECT_FILES)
    return [path[len(root) :] for path in found if path.isprintable()]


class Completions:
    """For one person's typing. The project is walked once for a mention, not for each key."""

    def __init__(self) -> None:
        self._last: tuple[str, list[str], float] = ("", [], 0)  # one value, as threads share it

    def of(self, folder: str, part: str) -> list[str]:
        """First those whose own name has `part`, the shortest first."""
        walked, names, used = self._last
        if not part or folder != walked or time.monotonic() - used >= TYPING_PAUSE_SECONDS:
            names = project_files(folder)
        self._last = (folder, names, time.monotonic())
        part = part.lower()
        matches = [name for name in names if part in name.lower()]
        matches.sort(key=lambda name: (part not in name.rpartition("/")[2].lower(), len(name)))
        return list(map(mention_of, matches))


async def attach_mentioned(session: Session, message: str, by: Via) -> list[str]:
    """Gives a sentence for each file that is left out."""
    root, left_out = project_root(str(session.repo)), []
    for path in _mentioned(message, session.repo)[:MAX_MENTIONS]:
        name, is_readable = well_formed(Path(path).name), _is_project_file(path, root)
        if by != "local" and not is_readable:  # a device is not even told that it exists
            continue
        try:
            if session.busy:
                raise Refused("work is under way, so the model will read what it needs")
            data = await trio.to_thread.run_sync(read_file, Path(path))
            if len(data) > MAX_MENTIONED_BYTES and not image_type(data):
                raise Refused("it is long, so the model will read what it needs")
            await session.attach(name, data, confirmed=is_readable, by=by)
        except NodwynError as error:
            left_out.append(f"{name} is not attached: {error}")
    return left_out


def _is_project_file(path: str, root: str) -> bool:
    """Pasted text may name any file, so only what the model could read itself goes unasked."""
    holds_home = within(os.path.realpath(Path.home()), root)  # and so its private files
    return within(path, root) and not holds_home and not is_secrets_file(path)


def _mentioned(message: str, folder: Path) -> list[str]:
    """Real paths. A word that names no file, such as @property, is only a word."""
    paths: dict[str, None] = {}
    for quoted, word in _MENTION.findall(message):
        for name in [quoted] if quoted else [word, word.rstrip(".,;:!?)")]:
            path = os.path.join(folder, os.path.expanduser(name))  # noqa: PTH111, PTH118
            if os.path.isfile(path):  # noqa: PTH113 (unlike Path's, it takes a name of any length)
                paths[os.path.realpath(path)] = None
                break
    return list(paths)
