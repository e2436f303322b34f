"""Writing video."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import av
import numpy as np

from ..exceptions import InputError
from ._pixels import read_image
from .files import StrPath, writing

_TICKS_PER_SECOND = 90_000


def write_video(
    images: Iterable[np.ndarray],
    timestamps: Iterable[float],
    path: StrPath,
    *,
    overwrite: bool = False,
) -> None:
    """Write pictures as an H.264 video, whole or not at all, holding one at a time.

    Parameters
    ----------
    images : iterable of ndarray
        Pixels of one size. An odd width or height grows by one pixel, as players require.
    timestamps : iterable of float
        The second at which each picture appears, ascending.
    path : path-like
        An .mp4 file.
    overwrite : bool, default=False
        Whether to replace an existing file.

    Examples
    --------
    >>> from sklearn_aam.io import read_frames
    >>> path = getfixture("tmp_path") / "clip.mp4"
    >>> write_video(np.zeros((3, 64, 64), np.uint8), [0, 0.04, 0.2], path)
    >>> read_frames(path)["timestamp"].tolist()
    [0.0, 0.04, 0.2]
    """
    with writing_video(timestamps, path, overwrite=overwrite) as write:
        for image in images:
            write(image)


@contextmanager
def writing_video(
    timestamps: Iterable[float], path: StrPath, *, overwrite: bool = False
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends the next picture to a video like that of `write_video`."""
    ticks = np.round(np.fromiter(timestamps, float) * _TICKS_PER_SECOND)
    steps = np.diff(ticks)
    if len(ticks) == 0 or not (np.isfinite(ticks).all() and (steps > 0).all()):
        raise InputError("timestamps must be one or more ascending numbers.")
    rate = Fraction(_TICKS_PER_SECOND, int(np.median(steps))) if len(steps) else 25
    remaining = iter(ticks - ticks[0])

    def write(image: np.ndarray) -> None:
        if (tick := next(remaining, None)) is None:
            raise InputError(f"There are more images than the {len(ticks)} timestamps.")
        pixels = read_image(image, color=True)
        height, width, _ = pixels.shape
        if height % 2 or width % 2:
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        frame.pts, frame.time_base = int(tick), codec.time_base
        if tick == 0:
            codec.width, codec.height = frame.width, frame.height
        elif (frame.width, frame.height) != (codec.width, codec.height):
            raise InputError("The images of a video must all have one size.")
        video.mux(stream.encode(frame))

    with writing(path, ".mp4", overwrite=overwrite) as new, av.open(f"file:{new}", "w") as video:
        stream: Any = video.add_stream("h264", rate, {"preset": "veryfast", "crf": "18"})
        codec = stream.codec_context
        codec.time_base = Fraction(1, _TICKS_PER_SECOND)
        yield write
        if next(remaining, None) is not None:
            raise InputError(f"There are fewer images than the {len(ticks)} timestamps.")
        video.mux(stream.encode())
