"""The Extended Cohn-Kanade data set."""

from collections.abc import Iterable

import pandas as pd

from .._parameters import check_option
from ..exceptions import FileError
from ..facs.notation import Code, codes_to_labels
from ..io.files import StrPath, report
from . import _archive
from ._archive import find_folder, match_files, read_number, read_numbers, require_folder

_FRAME = r"(S\d+)_(\d+)_(?P<n>\d+)"
_EMOTIONS = ["neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise"]


def load_ckplus(
    folder: StrPath,
    *,
    labels: str = "intensity",
    aus: Iterable[int | str] | None = None,
    first_is_neutral: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load your copy of CK+.

    Only the peak frame of each sequence is coded; the others are NaN in `y`.

    Parameters
    ----------
    folder : path-like
        It holds `cohn-kanade-images`, `FACS` and, if you have them, `Landmarks` and `Emotion`.
    labels : {"intensity", "presence"}, default="intensity"
        CK+ lists many AUs with intensity 0, which means present but not graded. These are NaN as
        intensities and 1 as presence, so train detectors on "presence".
    aus : list of int or str, optional
        The columns of `y`. By default, every AU that occurs.
    first_is_neutral : bool, default=False
        Take each sequence's first frame to be at rest: `neutral` in `X`, and 0 in `y`.

    Returns
    -------
    X : DataFrame
        `image`, `subject`, `sequence`, `frame` (from 0), the sequence's `emotion` and 68 landmarks.
    y : DataFrame
    """
    check_option(labels, "labels", ["intensity", "presence"])
    source = require_folder(folder, "cohn-kanade-images")
    images, X = _archive.match_images(source, _FRAME, "S005_001_00000011.png")
    X["sequence"] = X["subject"] + "_" + X["sequence"]
    X["frame"] -= X["frame"].min() > 0
    files = match_files(require_folder(folder, "FACS(_labels)?", "FACS"), _FRAME + r"_facs\.txt")
    report("FACS files without an image are left out", [files[k] for k in files if k not in images])
    coded = {row: _read_codes(files[key]) for row, key in enumerate(images) if key in files}
    if first_is_neutral:
        X["neutral"] = ~X["sequence"].duplicated() & ~X.index.isin(list(coded))
        coded |= {row: [] for row in X.index[X["neutral"]]}
    y = codes_to_labels(list(coded.values()), aus=aus, labels=labels)
    y = y.set_axis(list(coded)).reindex(X.index)

    files = match_files(find_folder(folder, "Emotion(_labels)?"), _FRAME + r"_emotion\.txt")
    emotions = {}
    for key, path in files.items():
        _archive.check_levels(path, number := read_number(path), range(len(_EMOTIONS)))
        emotions[key[:2]] = _EMOTIONS[int(number)]
    X["emotion"] = [emotions.get(key[:2]) for key in images]
    if (subfolder := find_folder(folder, "Landmarks")) is None:
        return X, y
    files = match_files(subfolder, _FRAME + r"_landmarks\.txt")
    paths = _archive.join_files(images, files, "Landmarks")
    return _archive.add_landmarks(X, _archive.read_shapes(paths, 68)), y


def _read_codes(path: str) -> list[Code]:
    codes = []
    for au, level in read_numbers(path, 2).tolist():
        if not (0 <= au < 100 and level >= 0 and au % 1 == level % 1 == 0):
            raise FileError(path, f"lists AU {au:g} at the intensity {level:g}.")
        if au:
            codes.append(Code(int(au), int(level) if 1 <= level <= 5 else None))
    return codes
