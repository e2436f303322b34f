"""The 300-W photographs and the 300-VW videos."""

from functools import partial
from pathlib import Path

import pandas as pd

from ..exceptions import FileError
from ..io import read_frames, read_landmarks
from ..io.files import StrPath, report
from ._archive import add_landmarks, join_files, match_files, match_images, read_shapes

_PHOTO = r"(.+)/(afw|trainset|testset|ibug|01_Indoor|02_Outdoor)/(.+)"
_SPLITS = {"afw": "train", "trainset": "train", "testset": "common", "ibug": "challenging"}


def load_300w(folder: StrPath, *, pts_origin: int = 1) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load your copy of 300-W.

    Parameters
    ----------
    folder : path-like
        It holds any of `afw`, `helen`, `lfpw`, `ibug`, `01_Indoor` and `02_Outdoor`.
    pts_origin : {1, 0}, default=1
        The number of the first pixel in the .pts files.

    Returns
    -------
    X : DataFrame
        `image`, `split` ("train", "common", "challenging" or "private") and 68 landmarks.
    y : DataFrame
        Without columns: the set has no AUs.
    """
    images, X = match_images(folder, _PHOTO, "helen/trainset/1.jpg", ("set", "part", "name"))
    paths = join_files(images, match_files(folder, _PHOTO + r"\.pts"), ".pts")
    X = X[["image"]].assign(split=X["part"].str.lower().map(_SPLITS).fillna("private"))
    shapes = read_shapes(paths, 68, partial(read_landmarks, pts_origin=pts_origin))
    return add_landmarks(X, shapes), X[[]]


def load_300vw(folder: StrPath, *, pts_origin: int = 1) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load your copy of 300-VW.

    Parameters
    ----------
    folder : path-like
        It holds folders like `001`, each with `vid.avi` and `annot`.
    pts_origin : {1, 0}, default=1
        The number of the first pixel in the .pts files.

    Returns
    -------
    X : DataFrame
        `image`, `frame` (from 0), `timestamp`, the folder's name as `subject` and `sequence`, and
        68 landmarks.
    y : DataFrame
        Without columns: the set has no AUs.
    """
    if not (videos := match_files(folder, r"(.+)/vid\.(?:avi|mp4)")):
        raise FileError(folder, "has no videos named like 001/vid.avi.")
    tables, paths = [], []
    for (name,), video in sorted(videos.items()):
        tables.append(read_frames(video).assign(subject=name, sequence=name))
        files = match_files(Path(video).parent, r"annot/(?P<n>\d+)\.pts")
        n_frames = len(tables[-1])
        if any(not 1 <= number <= n_frames for (number,) in files):
            numbered = f"{len(files)} .pts files, from {min(files)[0]} to {max(files)[0]}"
            raise FileError(video, f"has {n_frames} frames, but there are {numbered}.")
        paths += [files.get((frame + 1,)) for frame in range(n_frames)]
        if len(files) < n_frames:
            report(f"Only {len(files)} of {n_frames} frames have a .pts file", [video])
    X = pd.concat(tables, ignore_index=True)
    shapes = read_shapes(paths, 68, partial(read_landmarks, pts_origin=pts_origin))
    return add_landmarks(X, shapes), X[[]]
