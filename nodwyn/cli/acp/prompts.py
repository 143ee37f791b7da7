"""An editor's prompt as a message, and the files to attach before it."""

from pathlib import Path, PurePosixPath
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Struct

from nodwyn.cli.acp.params import Content
from nodwyn.errors import UsageError


class Attachment(Struct):
    name: str
    data: bytes
    path: str | None = None  # where the model could read it instead


def read_prompt(blocks: list[Content], folder: Path) -> tuple[str, list[Attachment]]:
    text, attachments = "", []
    for block in blocks:
        if block.type == "text":
            piece = block.text
        elif block.type == "resource_link" and block.uri:
            piece = _mention(block.uri, folder)
        elif block.type == "image" and block.data:
            piece = ""
            attachments.append(Attachment(_name(block.uri or "image"), block.data))
        elif block.type == "resource" and (resource := block.resource):
            piece = _mention(resource.uri, folder)
            data = resource.blob or (resource.text or "").encode()
            is_file = resource.text is not None and resource.uri.startswith("file:")
            attachments.append(Attachment(_name(resource.uri), data, piece if is_file else None))
        else:
            raise UsageError(f"a prompt holds text, images and resources, and not {block.type}")
        is_joined = text[-1:].strip() and piece[:1].isalnum()
        text += " " + piece if is_joined else piece
    return text if text.strip() or not attachments else "See what is attached.", attachments


def _mention(uri: str, folder: Path) -> str:
    """A file as the tools take it, with any lines that were selected."""
    parts = _parts_of(uri)
    if parts.scheme != "file":
        return uri
    path = Path(unquote(parts.path))
    shown = path.relative_to(folder) if path.is_relative_to(folder) else path
    return f"{shown}#{parts.fragment}" if parts.fragment else str(shown)


def _name(uri: str) -> str:
    return PurePosixPath(unquote(_parts_of(uri).path)).name or "attachment"


def _parts_of(uri: str) -> SplitResult:
    try:
        return urlsplit(uri)
    except ValueError as error:
        raise UsageError(f"the prompt names {uri[:200]!r}, which is no URI: {error}") from None
