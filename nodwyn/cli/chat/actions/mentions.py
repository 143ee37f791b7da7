"""Send a message with the files that it names with `@`, and attach the clipboard's image."""

import os
import shlex
import subprocess

import trio

from nodwyn.cli.chat.actions.context import Chat
from nodwyn.errors import Refused
from nodwyn.session.commands import Typed
from nodwyn.session.mentions import mention_of
from nodwyn.text import printable
from nodwyn.tools.files.images import image_type

_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_CLIPBOARD_SECONDS = 5
_CLIPBOARD_READERS = (
    ("wl-paste", "--type", "image/png"),
    ("xclip", "-selection", "clipboard", "-target", "image/png", "-out"),
)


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


async def send(chat: Chat, line: str, typed: Typed | None, mode: str) -> None:
    """It is sent whatever becomes of its files: it names them, so a model can read them."""
    if "@" in line and not (typed and typed.name == "shell"):  # as in `curl -d @body.json`
        for why in await chat.link.call("session.mentions.attach", text=line):
            chat.screen.note(printable(why), "yellow")
    await chat.link.call("session.send", text=typed.message if typed else line, mode=mode)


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
