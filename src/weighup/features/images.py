"""Pictures as pixels, through Pillow."""

from typing import Any

import numpy as np

from weighup.errors import require_extra
from weighup.features.media import UnreadableError, local_file

MOST_PIXELS = 80_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")  # none of which runs another program


def pixels_of(item: Any, size: tuple[int, int], colour: bool) -> np.ndarray:
    """Values from 0 to 1, upright, stretched to (height, width). What is transparent is white."""
    pillow, operations = (require_extra(f"PIL.{name}", "images") for name in ("Image", "ImageOps"))
    with opened(item) as image:
        image.draft(None, (2 * max(size),) * 2)  # a JPEG can be decoded small
        upright = (
            operations.exif_transpose(image)
            if image.format != "PNG" or "exif" in image.info
            else image
        )
        if upright.mode.startswith("I"):  # 16 bits, which converting would clip
            upright = pillow.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        if upright.has_transparency_data:
            upright = pillow.alpha_composite(
                pillow.new("RGBA", upright.size, "white"), upright.convert("RGBA")
            )
        small = upright.convert("RGB" if colour else "L").resize(
            size[::-1], pillow.Resampling.BILINEAR, reducing_gap=3
        )
    return np.asarray(small, np.float32).ravel() / 255


def opened(item: Any) -> Any:
    """An image from a path, from a Pillow image, or from an array of 0 to 255 or of 0 to 1."""
    pillow = require_extra("PIL.Image", "images")
    if isinstance(item, pillow.Image):
        return item.copy()
    if isinstance(item, np.ndarray):
        fraction = item.dtype.kind in "fb" and item.max() <= 1
        return pillow.fromarray(
            (item * (255 if fraction else 1)).round().clip(0, 255).astype(np.uint8)
        )
    too_large = UnreadableError(f"has more than {MOST_PIXELS:,} pixels")
    try:
        image = pillow.open(local_file(item), formats=_FORMATS)
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning) as error:
        raise too_large from error
    if image.width * image.height > MOST_PIXELS:
        image.close()
        raise too_large
    return image
