"""Pictures as pixels, through Pillow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from weighup.errors import require_extra
from weighup.features.media import UnreadableError, local_file

MOST_PIXELS = 80_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")  # none of which runs another program
_OVERSHOOT = 0.25  # how far past black or white noise and resampling may take a float's value
_DARKEST = 16  # of 255. Fractions that all stay below it are on some other scale.


def pixels_of(item: Any, size: tuple[int, int], colour: bool) -> np.ndarray:
    """Values from 0 to 1, upright, stretched to (height, width). What is transparent is white."""
    pillow = require_extra("PIL.Image", "images")
    with _opened(item) as image:
        image.draft(None, (2 * max(size),) * 2)  # a JPEG can be decoded small
        _turn_upright(image)
        if image.mode == "F" or image.mode.startswith("I"):  # which converting would clip
            # Pillow rounds floats down, and saved models have learned from that.
            image = pillow.fromarray(_eight_bits(np.asarray(image), np.floor))
        if image.has_transparency_data:
            white = pillow.new("RGBA", image.size, "white")
            image = pillow.alpha_composite(white, image.convert("RGBA"))
        small = image.convert("RGB" if colour else "L").resize(
            size[::-1], pillow.Resampling.BILINEAR, reducing_gap=3
        )
    return np.asarray(small, np.float32).ravel() / 255


def shape_of(item: Any) -> tuple[int, int, bool]:
    """A picture's upright height and width, and whether it is in colour."""
    with _opened(item) as image:
        _turn_upright(image)
        grey = image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")
        return image.height, image.width, not grey


def _turn_upright(image: Any) -> None:
    require_extra("PIL.ImageOps", "images").exif_transpose(image, in_place=True)


@contextmanager
def _opened(item: Any) -> Iterator[Any]:
    """An image that may be changed, from a path, a Pillow image or an array."""
    pillow = require_extra("PIL.Image", "images")
    if isinstance(item, pillow.Image):
        yield item.copy()
        return
    if isinstance(item, np.ndarray):
        yield pillow.fromarray(_from_array(item))
        return
    too_large = UnreadableError(f"has more than {MOST_PIXELS:,} pixels")
    # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is turned.
    with local_file(item).open("rb") as file:
        try:
            image = pillow.open(file, formats=_FORMATS)
        except (pillow.DecompressionBombError, pillow.DecompressionBombWarning) as error:
            raise too_large from error
        with image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            yield image


def _from_array(values: np.ndarray) -> np.ndarray:
    """Bytes with the channels last, and no axis for a single one."""
    if values.ndim == 3 and values.shape[0] <= 4 < values.shape[2]:
        values = np.moveaxis(values, 0, 2)
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[..., 0]
    if values.dtype.kind == "u" and values.max() <= 255:  # a file's type says more than an array's
        return values.astype(np.uint8)
    return _eight_bits(values, np.round)


def _eight_bits(values: np.ndarray, rounded: Callable[[Any], Any]) -> np.ndarray:
    """From 0 for black to 255 for white. Only some types say what white is: for the others it is
    1, 255 or 65,535, as the values show. NaN is white, as what is transparent is."""
    if values.dtype.kind == "u" and values.itemsize == 2:
        return (values >> 8).astype(np.uint8)
    known = values[~np.isnan(values)]
    low, high = float(known.min()), float(known.max())
    is_whole = values.dtype.kind in "iu"
    if is_whole and low >= 0 and 255 * (1 + _OVERSHOOT) < high < 2**16:
        return (values >> 8).astype(np.uint8)
    white = 1 if not is_whole and high <= 1 + _OVERSHOOT else 255
    in_range = -_OVERSHOOT * white <= low and high <= (1 + _OVERSHOOT) * white
    too_dark = white == 255 and high < _DARKEST and (known % 1).any()
    if too_dark or not in_range:
        raise UnreadableError(
            f"has values from {low:.4g} to {high:.4g}, where black to white is 0 to 1 or 0 to 255"
        )
    return rounded(np.nan_to_num(values * (255 / white), nan=255)).clip(0, 255).astype(np.uint8)
