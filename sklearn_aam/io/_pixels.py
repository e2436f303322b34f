"""The pixels of a frame table's rows, wherever they are."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from .._geometry.picture import Picture, lay_out
from ..exceptions import FileError, InputError
from ..frames import Sources, is_video
from ._images import convert_array, decode_image
from .files import StrPath


def read_image(
    image: StrPath | np.ndarray, *, color: bool = False, frame: int | None = None
) -> np.ndarray:
    """Return one picture as upright, C-contiguous 8-bit pixels.

    Parameters
    ----------
    image : path-like or ndarray
        An image file, a video, or grey, RGB or RGBA pixels (8 to 16 bits, or floats to 1 or 255).
    color : bool, default=False
        Whether to return RGB. Otherwise a file gives grey, and an array keeps its colours.
    frame : int, optional
        Which frame of a video, from 0. Use `iter_images` for more than a few.

    Returns
    -------
    ndarray of shape (height, width) or (height, width, 3)

    Examples
    --------
    >>> read_image(np.array([[0.0, 0.5, 1.0]]))
    array([[  0, 128, 255]], dtype=uint8)
    """
    if isinstance(image, np.ndarray):
        return convert_array(image, color=color)
    if not isinstance(image, str | os.PathLike):
        raise InputError(f"image must be a path or an array of pixels; got {type(image).__name__}.")
    if not is_video(image):
        return decode_image(image, color=color)
    if frame is None or frame < 0:
        raise FileError(image, f"is a video, so it needs a frame number from 0; got {frame}.")
    picture = next(_iter_frames(os.fspath(image), [frame], [None]))
    return picture.color() if color else np.asarray(picture)


def read_picture(image: StrPath | np.ndarray) -> Picture:
    """Return a photograph or an array as `iter_pictures` does."""
    return Picture(*lay_out(read_image(image)), partial(_read_in_color, image))


def iter_images(sources: Sources, *, color: bool = False) -> Iterator[tuple[int, np.ndarray]]:
    """Read the pixels of every row, lazily.

    Each video is opened once, at its first row, and decoded in frame order; long gaps are skipped
    by seeking. Rows that show the same frame share one array.

    Parameters
    ----------
    sources : Sources
        The rows, from `frames.get_sources`.
    color : bool, default=False
        As in `read_image`.

    Yields
    ------
    position : int
        The row's position in `sources`.
    pixels : ndarray
        As from `read_image`.
    """
    read = partial(read_image, color=color)
    shown = None
    for position, picture in _iter_rows(sources, read):
        if not isinstance(picture, Picture):
            pixels, shown = picture, None
        elif picture is not shown:
            pixels, shown = picture.color() if color else np.asarray(picture), picture
        yield position, pixels


def iter_pictures(sources: Sources) -> Iterator[tuple[int, Picture]]:
    """Do as `iter_images`, but leave the pixels uncopied, and their colours for who asks."""
    return _iter_rows(sources, read_picture)


def _iter_rows(sources: Sources, read_still: Callable) -> Iterator[tuple[int, Any]]:
    """Yield each row's position with its video's frame, or with what `read_still` gives."""
    videos: dict[str, list[int]] = {}
    in_order = np.argsort(sources.frame, kind="stable")
    for position in in_order[sources.frame[in_order] >= 0].tolist():
        videos.setdefault(sources.image[position], []).append(position)
    for position, (image, frame, row) in enumerate(zip(*sources, strict=True)):
        if frame < 0:
            try:
                still = read_still(image)
            except FileError as error:
                raise FileError(error.path, f"{error.reason} (Row {row}.)") from error.__cause__
            except InputError as error:
                raise InputError(f"Row {row}: {error}") from None
            yield position, still
        elif positions := videos.pop(image, None):
            numbers, rows = sources.frame[positions].tolist(), sources.row[positions]
            yield from zip(positions, _iter_frames(image, numbers, rows), strict=True)


def _iter_frames(video: str, numbers: list[int], rows: Iterable[object]) -> Iterator[Picture]:
    from ._video import iter_video, read_index

    pictures = iter_video(video, numbers)
    for number, row in zip(numbers, rows, strict=True):
        if (picture := next(pictures, None)) is None:
            wish = "and no" if row is None else f"but row {row} asks for"
            n_frames = len(read_index(video).timestamps)
            raise FileError(video, f"has {n_frames} frames, {wish} frame {number}.")
        yield picture


def _read_in_color(image: StrPath | np.ndarray, width: int, height: int) -> np.ndarray:
    whole = Image.fromarray(read_image(image, color=True))
    return np.array(whole.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))
