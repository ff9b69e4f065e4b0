"""Makes an attached image fit for a model."""

import base64
from io import BytesIO

from turnout.core.errors import Invalid
from turnout.llm.messages import Image

MAX_PIXELS = 40_000_000
SENT_SIDE = 2000  # vendors scale a larger one down, or refuse it
SENT_BYTES = 2**20

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP")


def image_for_model(content: bytes) -> Image:
    """It is decoded here first, since a vendor refuses the whole request for one broken image."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    try:
        picture = Pillow.open(BytesIO(content), formats=_FORMATS)
        if picture.width * picture.height > MAX_PIXELS:
            raise Pillow.DecompressionBombError
        picture.load()
        upright = ImageOps.exif_transpose(picture)
    except Pillow.DecompressionBombError:
        raise Invalid(f"over {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError):
        raise Invalid("a broken image, or not PNG, JPEG, WebP, GIF or BMP") from None
    if picture.format == "PNG" and max(picture.size) <= SENT_SIDE and len(content) <= SENT_BYTES:
        return Image(media_type="image/png", data=base64.b64encode(content).decode())
    upright = upright.convert("RGBA")
    upright.thumbnail((SENT_SIDE, SENT_SIDE))
    on_white = Pillow.alpha_composite(Pillow.new("RGBA", upright.size, "white"), upright)
    on_white.convert("RGB").save(smaller := BytesIO(), "JPEG", quality=85)
    return Image(media_type="image/jpeg", data=base64.b64encode(smaller.getvalue()).decode())
