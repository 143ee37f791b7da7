"""Attach the files that a message names with `@`, and an image from the clipboard."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import trio

from nodwyn.cli.chat.actions.context import Chat
from nodwyn.cli.terminal.flags import read_attachment
from nodwyn.egress.secret_files import is_secrets_file
from nodwyn.errors import NodwynError, Refused
from nodwyn.text import printable
from nodwyn.tools.files.images import image_type
from nodwyn.tools.project import project_root, within

# Limit on a text file that `@` attaches: only its name is sent, and the model reads what it needs.
MAX_MENTIONED_BYTES = 64 * 2**10
# Limit on the files that `@` attaches to one message: only the names of the rest are sent.
MAX_MENTIONS = 20

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]{1,1000})"|(\S{1,1000}))')
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_CLIPBOARD_SECONDS = 5
_CLIPBOARD_READERS = (
    ("wl-paste", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
)


def mention_of(name: str) -> str:
    return f'@"{name}"' if " " in name else f"@{name}"


def unquoted(typed: str) -> str:
    """A file dropped on a terminal arrives quoted as for a shell."""
    try:
        (name,) = shlex.split(typed)
    except ValueError:
        return typed
    return name


def as_pasted(text: str) -> str:
    """An image that is dropped on the terminal arrives as its path, and becomes a mention."""
    name = unquoted(text[:5000].strip()).removeprefix("file://")
    is_image = name.startswith("/") and name.lower().endswith(_IMAGE_ENDINGS)
    return f"{mention_of(name)} " if is_image and os.path.isfile(name) else text  # noqa: PTH113


async def attach_mentioned(chat: Chat, message: str) -> None:
    """The message is sent whatever becomes of these: it names them, so a model can read them."""
    link = chat.link
    for path in _mentioned(message, link.details.repo)[:MAX_MENTIONS]:
        try:
            name, data = read_attachment(path)
            if len(data) > MAX_MENTIONED_BYTES and not image_type(data):
                raise Refused("it is long, so the model will read what it needs")
            readable = _is_project_file(path, project_root(link.details.repo))
            await link.call("session.attach", name=name, data=data, confirmed=readable)
        except NodwynError as error:
            chat.screen.note(printable(f"{Path(path).name} is not attached: {error}"), "yellow")


async def attach_clipboard(chat: Chat) -> None:
    for command in _CLIPBOARD_READERS:
        with trio.move_on_after(_CLIPBOARD_SECONDS):
            try:
                done = await trio.run_process(command, capture_stdout=True, capture_stderr=True)
            except (OSError, subprocess.CalledProcessError):
                continue
            if image_type(done.stdout):
                break
    else:
        raise Refused("the clipboard has no image, or neither wl-paste nor xclip can read it")
    await chat.link.call("session.attach", name="clipboard.png", data=done.stdout)


def _is_project_file(path: str, root: str) -> bool:
    """Pasted text may name any file, so only what the model could read itself goes unasked."""
    holds_home = within(os.path.realpath(Path.home()), root)  # and so its private files
    return within(path, root) and not holds_home and not is_secrets_file(path)


def _mentioned(message: str, folder: str) -> list[str]:
    """Real paths. A word that names no file, such as @property, is only a word."""
    paths: dict[str, None] = {}
    for quoted, word in _MENTION.findall(message):
        for name in [quoted] if quoted else [word, word.rstrip(".,;:!?)")]:
            path = os.path.join(folder, os.path.expanduser(name))  # noqa: PTH111, PTH118
            if os.path.isfile(path):  # noqa: PTH113 (unlike Path's, it takes a name of any length)
                paths[os.path.realpath(path)] = None
                break
    return list(paths)
