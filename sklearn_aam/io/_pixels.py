"""The pixels of a frame table's rows, wherever they are."""

import os
from collections.abc import Iterator

import numpy as np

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
    from ._video import iter_video, read_index

    for pixels in iter_video(image, [frame], color=color):
        return pixels
    raise FileError(image, f"has {len(read_index(image).timestamps)} frames, and no frame {frame}.")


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
    videos: dict[str, list[int]] = {}
    in_order = np.argsort(sources.frame, kind="stable")
    for position in in_order[sources.frame[in_order] >= 0].tolist():
        videos.setdefault(sources.image[position], []).append(position)
    for position, (image, frame) in enumerate(zip(sources.image, sources.frame, strict=True)):
        if frame < 0:
            yield position, _read_row(image, sources.row[position], color)
        elif image in videos:
            yield from _iter_rows_of_video(sources, videos.pop(image), color)


def _read_row(image: str | np.ndarray, row: object, color: bool) -> np.ndarray:
    try:
        return read_image(image, color=color)
    except FileError as error:
        raise FileError(error.path, f"{error.reason} (Row {row}.)") from error.__cause__
    except InputError as error:
        raise InputError(f"Row {row}: {error}") from None


def _iter_rows_of_video(
    sources: Sources, positions: list[int], color: bool
) -> Iterator[tuple[int, np.ndarray]]:
    from ._video import iter_video, read_index

    path, numbers = sources.image[positions[0]], sources.frame[positions].tolist()
    frames = iter_video(path, numbers, color=color)
    for position, number in zip(positions, numbers, strict=True):
        if (pixels := next(frames, None)) is None:
            n_frames, row = len(read_index(path).timestamps), sources.row[position]
            raise FileError(path, f"has {n_frames} frames, but row {row} asks for frame {number}.")
        yield position, pixels
