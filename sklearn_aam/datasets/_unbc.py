"""The UNBC-McMaster Shoulder Pain Expression Archive."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ..exceptions import FileError
from ..facs import pspi
from ..facs.notation import check_aus
from ..io.files import StrPath, report
from ..targets import au_name
from . import _archive
from ._archive import find_folder, match_files, read_number, read_numbers, require_folder

_FRAME = r"(.+?)/(.+?)/\2(?P<n>\d+)"
_RATINGS = {"vas": 10, "opr": 5, "sen": 15, "aff": 15}  # the top of each scale
_BLACK_SEQUENCE, _N_BLACK = "tv095t2aeunaff", 7


def load_unbc(
    folder: StrPath, *, aus: Iterable[int | str] = (4, 6, 7, 9, 10, 12, 20, 25, 26, 43)
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load your copy of the UNBC-McMaster Shoulder Pain Expression Archive.

    Files that do not pair up, ratings outside their scale and PSPI files that disagree with their
    frame's AUs are reported in warnings. An empty FACS file is a frame at rest, and the seven
    black frames lose their landmarks.

    Parameters
    ----------
    folder : path-like
        It holds `Images`, `Frame_Labels` and, if you have them, `AAM_landmarks` and
        `Sequence_Labels`.
    aus : list of int or str, default=(4, 6, 7, 9, 10, 12, 20, 25, 26, 43)
        The columns of `y`. The archive also has 15, 27 and 50.

    Returns
    -------
    X : DataFrame
        `image`, `subject`, `sequence`, `frame` (from 0), `pspi`, the sequence's ratings `vas`,
        `opr`, `sen` and `aff`, and 66 landmarks.
    y : DataFrame
        Intensities from 0 to 5; AU43 is 0 or 1.
    """
    numbers = check_aus(aus)
    source = require_folder(folder, "Images")
    images, X = _archive.match_images(source, _FRAME, "<subject>/<sequence>/<sequence>001.png")
    X["frame"] -= X["frame"].min() > 0

    def join(subfolder: Path, suffix: str) -> list[str | None]:
        return _archive.join_files(images, match_files(subfolder, _FRAME + suffix), subfolder.name)

    levels = _read_levels(join(require_folder(folder, "FACS"), r"_facs\.txt"))
    X["pspi"] = computed = pspi(levels).to_numpy()
    if subfolder := find_folder(folder, "PSPI"):
        paths = join(subfolder, r"_facs\.txt")
        X["pspi"] = stored = np.array([read_number(path) if path else np.nan for path in paths])
        differing = [paths[row] for row in np.flatnonzero(np.abs(stored - computed) > 0)]
        report("PSPI files differ from the PSPI of their frame's AUs", differing)
    for name, top in _RATINGS.items():
        files = match_files(find_folder(folder, name), r"(.+)/(.+)\.txt")
        ratings = {key: read_number(path) for key, path in files.items()}
        outside = [files[key] for key, rating in ratings.items() if not 0 <= rating <= top]
        report(f"{name.upper()} ratings are outside 0 to {top}", outside)
        X[name] = [ratings.get(key[:2], np.nan) for key in images]
    y = levels[[au_name(au) for au in numbers]].astype(float)
    if (subfolder := find_folder(folder, "AAM_landmarks")) is None:
        return X, y
    shapes = _archive.read_shapes(join(subfolder, r"_aam\.txt"), 66)
    shapes[(X["sequence"] == _BLACK_SEQUENCE) & (X["frame"] < _N_BLACK)] = np.nan
    return _archive.add_landmarks(X, shapes), y


def _read_levels(paths: list[str | None]) -> pd.DataFrame:
    """Return the level of every AU up to 99. An empty file is a coded frame at rest."""
    levels = np.zeros((len(paths), 100), dtype=np.float32)
    ungraded = []
    for row, path in enumerate(paths):
        if path is None:
            levels[row] = np.nan
            continue
        for au, level, _, _ in read_numbers(path, 4).tolist():
            if au in (0, 43, 50):  # no AU; closed eyes and speech, which are present or not
                level = 1
            elif not (0 < au < 100 and au % 1 == 0 and level in (0, 1, 2, 3, 4, 5)):
                raise FileError(path, f"lists AU {au:g} at the intensity {level:g}.")
            elif level == 0:
                ungraded.append(path)
            levels[row, int(au)] = max(level, levels[row, int(au)])
    report("FACS files list an AU at intensity 0, which is read as absent", ungraded)
    return pd.DataFrame(levels, columns=[au_name(au) for au in range(100)])
