"""An MCP tool's result, as text and images for a model."""

from base64 import b64decode
from contextlib import suppress

import msgspec
from mcp_types import (
    BlobResourceContents,
    CallToolResult,
    EmbeddedResource,
    ImageContent,
    ResourceLink,
    TextContent,
)

from nodwyn.log.events import StoredImage
from nodwyn.tools.call import CallScope
from nodwyn.tools.files.images import offer_image

# Limit on the images in one MCP result: the rest are left out, and the model is told.
MAX_IMAGES = 8


async def contents(
    tool: str, result: CallToolResult, scope: CallScope
) -> tuple[str, list[StoredImage]]:
    """The text is not yet redacted."""
    texts: list[str] = []
    images: list[StoredImage] = []
    offered, is_refused = 0, False
    for block in result.content:
        if (data := _image_data(block)) is None:
            texts.append(_text(block))
        elif is_refused or (offered := offered + 1) > MAX_IMAGES:
            texts.append("[another image is left out]")
        else:
            text, image = await offer_image(f"from {tool}", data, scope)
            texts.append(text)
            images += [image] if image else []
            is_refused = image is None  # a person is not asked again for each of the others
    structured = result.structured_content
    if structured is not None and not _is_repeated(structured, texts):
        texts.append(msgspec.json.encode(structured).decode())
    return "\n".join(texts) or "[no content]", images


def _image_data(block: object) -> bytes | None:
    encoded = block.data if isinstance(block, ImageContent) else None
    if isinstance(block, EmbeddedResource) and isinstance(block.resource, BlobResourceContents):
        is_image = (block.resource.mime_type or "").startswith("image/")
        encoded = block.resource.blob if is_image else None
    try:
        return None if encoded is None else b64decode(encoded)
    except ValueError:
        return b""


def _text(block: object) -> str:
    if isinstance(block, TextContent):
        return block.text
    if isinstance(block, ResourceLink):
        return f"[link: {block.uri}]"
    if isinstance(block, EmbeddedResource):
        return getattr(block.resource, "text", f"[binary resource {block.resource.uri}]")
    return f"[{getattr(block, 'type', 'content')} left out: a result can hold text and images]"


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Most servers give the same data as text too. The Python SDK wraps it in {"result": ...}."""
    values: list[object] = []
    for text in texts:
        values.append(text)
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            values[-1] = msgspec.json.decode(text)
    same = [*values, *texts, values, texts]
    if isinstance(structured, dict) and len(structured) == 1:
        return structured in same or next(iter(structured.values())) in same
    return structured in same
