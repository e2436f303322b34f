"""Still images, from files and arrays, as upright 8-bit pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..exceptions import FileError, InputError
from ..limits import MAX_PIXELS
from .files import StrPath, reading

# The usual values of white, each with the highest value that an image of that range may hold.
_INTEGER_RANGES = {255: 255, 1023: 1023, 4095: 4095, 65535: 65535}
_FLOAT_RANGES = {1: 2} | _INTEGER_RANGES | {255: 320}  # filtering and noise overshoot
_PIXELS_PER_OUTLIER = 200  # a glint or a hot pixel does not decide the range
# For each EXIF orientation: whether to swap x and y, and then whether to reverse x, and y.
_TURNS = {
    **{1: (0, 0, 0), 2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1)},
    **{5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)},
}


def decode_image(path: StrPath, *, color: bool) -> np.ndarray:
    """Return a file's upright pixels, of shape (height, width) or (height, width, 3)."""
    mode = "RGB" if color else "L"
    with _open(path) as image:
        image.draft(mode, None)  # a JPEG stores its grey plane, so the colour need not be decoded
        is_deep_color = image.mode.startswith("RGB") and ";16" in str(getattr(image, "tile", ""))
        orientation = _get_orientation(image) if is_deep_color else 1
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these
            return convert_array(np.array(image), color=color)
        # Pillow keeps each colour's high byte, which is nearly empty if 10 or 12 bits are used.
        if is_deep_color and _is_within(np.asarray(image)[..., :3], 4095 >> 8):
            image = Image.fromarray(_to_8_bits(_decode_16_bit_rgb(path)))
            image.getexif()[ExifTags.Base.Orientation] = orientation
            ImageOps.exif_transpose(image, in_place=True)
        image.info.pop("transparency", None)
        return np.array(image if image.mode == mode else image.convert(mode))


def read_header(path: StrPath) -> tuple[tuple[int, int], int]:
    """Return the upright width and height, and the EXIF orientation: 1 if it is stored upright."""
    with _open(path) as image:
        orientation = _get_orientation(image)
        is_turned = orientation > 4 and image.format != "TIFF"  # Pillow turns a TIFF's size itself
        return image.size[::-1] if is_turned else image.size, orientation


def turn_points(points: np.ndarray, orientation: int, upright_size: tuple[int, int]) -> np.ndarray:
    """Move (x, y) from the pixels as a photograph stores them to the upright picture."""
    is_turned, flips_x, flips_y = _TURNS[orientation]
    points = points[..., ::-1] if is_turned else points
    return np.where([flips_x, flips_y], np.subtract(upright_size, 1) - points, points)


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
        if high <= most or (high <= 65535 and _is_within(pixels, most)):
            if low < -0.25 * white:
                break
            scaled = np.multiply(pixels, 255 / white, dtype=np.float32)
            return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)
    raise InputError(f"pixels must run from 0 to 1, 255 or 65535; got {low:g} to {high:g}.")


def _is_within(pixels: np.ndarray, most: float) -> bool:
    return int(np.count_nonzero(pixels > most)) <= pixels.size // _PIXELS_PER_OUTLIER


def _get_orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if orientation in _TURNS else 1


def _decode_16_bit_rgb(path: StrPath) -> np.ndarray:
    import av

    with Path(path).open("rb") as file, av.open(file, "r") as container:
        return next(container.decode(video=0)).to_ndarray(format="rgb48le")


@contextmanager
def _open(path: StrPath) -> Iterator[Image.Image]:
    # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles one that is turned.
    with reading(path, "an image"), Path(path).open("rb") as file:
        try:
            image = _identify(file)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise FileError(path, f"is too large; the limit is {MAX_PIXELS:,} pixels.") from error
        except Image.UnidentifiedImageError as error:
            raise FileError(path, "is damaged, or not an image.") from error
        with image:
            check_pixel_count(*image.size)
            yield image


def _identify(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file)
    except Image.UnidentifiedImageError:
        import pillow_heif  # each process loads it when it first meets a HEIC photograph

        pillow_heif.register_heif_opener()
        return Image.open(file)
