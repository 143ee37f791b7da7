"""Images in a tool's result. One that a provider refuses would spoil every later request."""

import io
import re
import warnings

import trio

from nodwyn.errors import Refused
from nodwyn.log.events import StoredImage
from nodwyn.tools.call import CallScope

# Limit on an image from fs-read or an MCP tool: it is left out, and the model is told.
MAX_IMAGE_BYTES = 32 * 2**20
# Limit on the pixels of a tool's image: it is left out, and the model is told.
MAX_PIXELS = 50_000_000
# Limit on the pixels along a side of a tool's image, as it is sent: it is scaled down.
MAX_SIDE = 2000  # Anthropic's, for a request with many images
# Limit on a tool's image as it is sent: it is saved again as a JPEG.
MAX_SENT_BYTES = 3840 * 1024  # 5 MB as base64

_SIGNATURE = re.compile(
    rb"(?s)(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)"
    rb"|(?P<webp>RIFF....WEBP)"
)


def image_type(data: bytes) -> str | None:
    """By the first bytes, and only for the kinds that models take."""
    found = _SIGNATURE.match(data)
    return f"image/{found.lastgroup}" if found else None


async def offer_image(name: str, data: bytes, scope: CallScope) -> tuple[str, StoredImage | None]:
    """A line for the result's text, and the image if the model may see it."""
    try:
        if scope.keep_image is None:
            raise Refused("Only a model's own call can show it.")
        data, about = await trio.to_thread.run_sync(_fit, data)
        return f"[image {name}, {about}]", await scope.keep_image(name, str(image_type(data)), data)
    except Refused as refusal:
        return f"[The image {name} is not shown. {refusal}]", None


def _fit(data: bytes) -> tuple[bytes, str]:
    """The image as it can be sent, and its size in words."""
    from PIL import Image, ImageOps

    if image_type(data) is None:
        raise Refused("Models take only PNG, JPEG, GIF and WebP.")
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Image.Image = Image.open(io.BytesIO(data))
        about = f"{image.width}x{image.height}"
        if len(data) > MAX_IMAGE_BYTES or image.width * image.height > MAX_PIXELS:
            raise Refused("It is too large. Make a smaller one.")
        image.load()
        is_animated = getattr(image, "is_animated", False)
        if max(image.size) <= MAX_SIDE and len(data) <= MAX_SENT_BYTES and not is_animated:
            return data, about
        image = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise Refused(f"It is damaged, or too large: {str(error).partition(' <')[0]}.") from None
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    image.save(fitted := io.BytesIO(), "PNG")
    if fitted.tell() > MAX_SENT_BYTES:
        image.convert("RGB").save(fitted := io.BytesIO(), "JPEG", quality=80)
    return fitted.getvalue(), f"{about}, shown at {image.width}x{image.height}"
