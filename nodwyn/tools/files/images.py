"""Images in a tool's result."""

import re

from nodwyn.errors import Refused
from nodwyn.log.events import StoredImage
from nodwyn.tools.call import CallScope

# Limit on an image from fs-read or an MCP tool: it is left out, and the model is told.
MAX_IMAGE_BYTES = 3840 * 1024  # 5 MB as base64, which is Anthropic's limit

_SIGNATURE = re.compile(
    rb"(?s)(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)"
    rb"|(?P<webp>RIFF....WEBP)"
)


def image_type(data: bytes) -> str | None:
    """By the first bytes, and only for the kinds that models take."""
    found = _SIGNATURE.match(data)
    return f"image/{found.lastgroup}" if found else None


async def offer_image(
    name: str, data: bytes, size: int, scope: CallScope
) -> tuple[str, StoredImage | None]:
    """A line for the result's text, and the image if the model may see it."""
    media_type = image_type(data)
    try:
        if media_type is None:
            raise Refused("Models take only PNG, JPEG, GIF and WebP.")
        if size > MAX_IMAGE_BYTES:
            raise Refused(f"It is over {MAX_IMAGE_BYTES:,} bytes; make a smaller one.")
        if scope.keep_image is None:
            raise Refused("Only a model's own call can show it.")
        return f"[image {name}, {size:,} bytes]", await scope.keep_image(name, media_type, data)
    except Refused as refusal:
        return f"[image {name}, {size:,} bytes, is not shown. {refusal}]", None
