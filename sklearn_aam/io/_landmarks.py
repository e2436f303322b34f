"""One shape in from any landmark file, and shapes out as .pts."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..exceptions import FileError, InputError
from ..frames import get_landmarks, get_sources
from ._annotations import is_annotations
from ._records import get_shapes, read_records
from ._shapes import read_shape
from .files import LANDMARK_SUFFIXES, SHAPE_SUFFIXES, StrPath, check_vacant, reading, write_text


def read_landmarks(
    path: StrPath, *, pts_origin: int = 1, image_size: tuple[int, int] | None = None
) -> np.ndarray:
    """Read the landmarks of one face.

    Parameters
    ----------
    path : path-like
        A .pts, .ljson, .asf, .tem or .txt (one ``x y`` a line) file, or a file of any other format
        that `read_frames` knows, if it holds one face.
    pts_origin : {1, 0}, default=1
        The number of the first pixel in a .pts file, which the file does not record.
    image_size : (width, height), optional
        For .asf, TPS and MediaPipe's points, which depend on it; by default, their image's.

    Returns
    -------
    ndarray of shape (n_landmarks, 2)
        (x, y) in pixels, from 0 at the centre of the top left one, y down. A missing point is NaN.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "face.pts"
    >>> write_landmarks([[10, 20], [30.5, 20], [20, 40]], path)
    >>> read_landmarks(path)
    array([[10. , 20. ],
           [30.5, 20. ],
           [20. , 40. ]])
    """
    if pts_origin not in (0, 1):
        raise InputError(f"pts_origin must be 0 or 1; got {pts_origin!r}.")
    if str(path).lower().endswith(SHAPE_SUFFIXES) and not is_annotations(path):
        return read_shape(path, pts_origin=pts_origin, image_size=image_size)
    if not str(path).lower().endswith(LANDMARK_SUFFIXES):
        raise FileError(path, f"a landmark file's name ends in {', '.join(LANDMARK_SUFFIXES)}.")
    X = read_records(path, image_size=image_size).table
    if len(X) > 1:
        raise FileError(path, f"holds {len(X)} faces; read them all with read_frames.")
    with reading(path, "landmarks"):
        return get_shapes(X)[0]


def write_landmarks(shape: ArrayLike, path: StrPath, *, overwrite: bool = False) -> None:
    """Write one shape as a .pts file.

    Parameters
    ----------
    shape : array-like of shape (n_landmarks, 2)
        As from `read_landmarks`. The format has no way to mark a missing point.
    path : path-like
        The .pts file.
    overwrite : bool, default=False
        Whether to replace an existing file.
    """
    points = np.asarray(shape, dtype=float)
    if points.ndim != 2 or points.shape[1] != 2 or not points.size:
        raise InputError(f"shape must have shape (n_landmarks, 2); got {points.shape}.")
    if not np.isfinite(points).all():
        raise InputError("A .pts file cannot hold a missing point.")
    lines = "".join(f"{x!r} {y!r}\n" for x, y in (points + 1).tolist())  # pixels count from 1
    text = f"version: 1\nn_points: {len(points)}\n{{\n{lines}}}\n"
    write_text(path, text, ".pts", overwrite=overwrite)


def write_pts(X: pd.DataFrame, folder: StrPath, *, overwrite: bool = False) -> list[Path]:
    """Write a .pts file for each row that has landmarks, named as `datasets.load_study` expects.

    `a.jpg` gives `a.pts`, and frame 12 of `b.mp4` gives `b_000012.pts`. Images from several folders
    keep their layout.

    Parameters
    ----------
    X : DataFrame
        A frame table of files.
    folder : path-like
        Where to write.
    overwrite : bool, default=False
        Whether to replace existing files. If not, one that is in the way stops all writing.

    Returns
    -------
    list of Path
        The files written.
    """
    sources, shapes = get_sources(X), get_landmarks(X)
    if not all(isinstance(image, str) for image in sources.image):
        raise InputError(".pts files are named after their images, but 'image' holds arrays.")
    images = {image: Path(os.path.abspath(image)) for image in set(sources.image)}  # noqa: PTH100
    root = os.path.commonpath([image.parent for image in images.values()])
    files: dict[Path, np.ndarray] = {}
    for image, frame, row, shape in zip(*sources, shapes, strict=True):
        if not np.isnan(shape).any():
            relative = images[image].relative_to(root)
            name = relative.stem + (f"_{frame:06d}.pts" if frame >= 0 else ".pts")
            path = Path(folder, relative.with_name(name))
            if path in files:
                raise FileError(path, f"is the name for row {row} and for an earlier one.")
            check_vacant(path, overwrite=overwrite)
            files[path] = shape
    for path, shape in files.items():
        write_landmarks(shape, path, overwrite=overwrite)
    return list(files)
