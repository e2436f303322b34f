"""Still images, from files and arrays, as upright 8-bit pixels."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..exceptions import FileError, InputError
from ..limits import MAX_PIXELS
from .files import StrPath, reading

# The usual values of white, each with the highest value that an image of that range may hold.
_INTEGER_RANGES = {255: 255, 1023: 1023, 4095: 4095, 65535: 65535}
_FLOAT_RANGES = {1: 2} | _INTEGER_RANGES | {255: 320}  # filtering and noise overshoot


def decode_image(path: StrPath, *, color: bool) -> np.ndarray:
    """Return a file's upright pixels, of shape (height, width) or (height, width, 3)."""
    mode = "RGB" if color else "L"
    with _open(path) as image:
        image.draft(mode, None)  # a JPEG stores its grey plane, so the colour need not be decoded
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these
            return convert_array(np.array(image), color=color)
        image.info.pop("transparency", None)
        return np.array(image if image.mode == mode else image.convert(mode))


def read_image_size(path: StrPath) -> tuple[int, int]:
    """Return the width and height of the upright image."""
    with _open(path) as image:
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        # Pillow reports a TIFF's size as it is after turning.
        return image.size[::-1] if is_turned and image.format != "TIFF" else image.size


def convert_array(pixels: np.ndarray, *, color: bool) -> np.ndarray:
    """Return an array as C-contiguous uint8 without alpha; one that is so already is not copied."""
    if pixels.ndim == 3 and pixels.shape[2] in (1, 2, 4):
        pixels = pixels[..., :3] if pixels.shape[2] == 4 else pixels[..., 0]
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or pixels.size == 0:
        raise InputError(
            f"an image must have shape (height, width) or (height, width, 3); got {pixels.shape}."
        )
    check_pixel_count(pixels.shape[1], pixels.shape[0])
    if pixels.dtype != np.uint8:
        pixels = _to_8_bits(pixels)
    if color and pixels.ndim == 2:
        return np.repeat(pixels[..., None], 3, axis=2)
    return np.ascontiguousarray(pixels)


def check_pixel_count(width: int, height: int) -> None:
    """Refuse a picture that is past the limit."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{width} x {height} pixels is past the limit of {MAX_PIXELS:,}.")


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale by the smallest usual range that holds the values."""
    if pixels.dtype.kind not in "buif":
        raise InputError(f"pixels must be numbers; got {pixels.dtype}.")
    low, high = float(pixels.min()), float(pixels.max())
    for white, most in (_INTEGER_RANGES if pixels.dtype.kind in "ui" else _FLOAT_RANGES).items():
        if high <= most:
            if low < -0.25 * white:
                break
            scaled = np.multiply(pixels, 255 / white, dtype=np.float32)
            return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
    raise InputError(f"pixels must run from 0 to 1, 255 or 65535; got {low:g} to {high:g}.")


@contextmanager
def _open(path: StrPath) -> Iterator[Image.Image]:
    with reading(path, "an image"):
        try:
            image = Image.open(path)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise FileError(path, f"is too large; the limit is {MAX_PIXELS:,} pixels.") from error
        except Image.UnidentifiedImageError as error:
            reason = "is damaged, or not an image that Pillow reads (export HEIC photos as JPEG)."
            raise FileError(path, reason) from error
        with image:
            check_pixel_count(*image.size)
            yield image
