"""BP4D-Spontaneous and BP4D+."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._parameters import check_option
from ..exceptions import FileError
from ..facs.notation import check_aus
from ..io.files import StrPath, report
from ..targets import LEVELS, au_name
from ._archive import check_levels, match_files, match_images, read_numbers

_TASK = r"([FM]\d+)_(T\d+)"
_USUAL_AUS = {
    "presence": (1, 2, 4, 6, 7, 10, 12, 14, 15, 17, 23, 24),
    "intensity": (6, 10, 12, 14, 17),
}
_NOT_CODED, _OCCLUSION = 9, 99


def load_bp4d(
    folder: StrPath,
    *,
    labels: str = "presence",
    aus: Iterable[int | str] | None = None,
    frame_offset: int | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load your copy of BP4D or BP4D+.

    Only an excerpt of each recording is coded. Other frames, and cells marked 9, are NaN in `y`.

    Parameters
    ----------
    folder : path-like
        It holds, at any depth, images named like `F001/T1/0123.jpg` and their label files.
    labels : {"presence", "intensity"}, default="presence"
        Read the occurrence files (`F001_T1.csv`) or the intensity files (`F001_T1_AU06.csv`).
    aus : list of int or str, optional
        The columns of `y`. By default, the usual twelve for presence and five for intensity.
    frame_offset : int, optional
        The label of frame n belongs to the image numbered ``n + frame_offset``. By default it is 0,
        with a warning if images count from 0, where -1 is also in use.

    Returns
    -------
    X : DataFrame
        `image`, `subject`, `sequence`, `frame` (the image's number) and, for presence, `occluded`.
    y : DataFrame
    """
    check_option(labels, "labels", _USUAL_AUS)
    numbers = check_aus(_USUAL_AUS[labels] if aus is None else aus)
    images, X = match_images(folder, r"([FM]\d+)/(T\d+)/(?P<n>\d+)", "F001/T1/0123.jpg")
    X["sequence"] = X["subject"] + "_" + X["sequence"]
    ending, example = (r"", "") if labels == "presence" else (r"_AU(?P<n>\d+)", "_AU06")
    if not (files := match_files(folder, rf"{_TASK}{ending}\.csv")):
        raise FileError(folder, f"needs labels like F001_T1{example}.csv.")
    if frame_offset is None:
        from_zero = X["sequence"][X["frame"] == 0]
        report("Label n goes to image n, though these count from 0; see frame_offset", from_zero)
    rows = {key: row for row, key in enumerate(images)}
    columns = {au: np.full(len(X), np.nan) for au in [*numbers, _OCCLUSION]}
    unmatched = []
    for (subject, task, *au), path in sorted(files.items()):
        if len(table := read_numbers(path, 2 if au else None)) == 0:
            raise FileError(path, "is empty.")
        # An occurrence file has a header, in which the frame's column may be titled like an AU.
        titles, table = (au, table) if au else (table[0, 1:].tolist(), table[1:])
        frames = table[:, 0] + (frame_offset or 0)
        if (frames % 1).any() or len(set(frames)) < len(frames):
            raise FileError(path, "its first column should number each frame once.")
        found = np.array([rows.get((subject, task, n), -1) for n in frames.tolist()], dtype=int)
        if (found < 0).any():
            unmatched.append(f"{(found < 0).sum()} of {len(found)} in {path}")
        for title, values in zip(titles, table[found >= 0, 1:].T, strict=True):
            if title in columns:
                check_levels(path, values, (*(LEVELS if au else (0, 1)), _NOT_CODED))
                columns[title][found[found >= 0]] = np.where(values == _NOT_CODED, np.nan, values)
    report("Label files have rows without an image, which are left out", unmatched)
    if labels == "presence":
        X["occluded"] = columns[_OCCLUSION] == 1
    y = pd.DataFrame({au_name(au): columns[au] for au in numbers})
    report("AUs are not coded in any frame", y.columns[y.isna().all()])
    return X, y
