"""The Denver Intensity of Spontaneous Facial Action database."""

from pathlib import Path

import numpy as np
import pandas as pd

from .._parameters import check_option
from ..exceptions import FileError
from ..io import read_frames
from ..io.files import StrPath, report
from ..targets import LEVELS, au_name
from . import _archive
from ._archive import find_folder, match_files, read_numbers, require_folder

# Frames, from 1 and inclusive, in which the supplied landmarks have lost the face.
# fmt: off
_LOST = {
    "SN001": [(398, 420), (3190, 3243)], "SN002": [(800, 826)], "SN004": [(4541, 4555)],
    "SN006": [(1349, 1405)], "SN009": [(1736, 1808), (1851, 1885)],
    "SN011": [(4529, 4533), (4830, 4845)],
    "SN021": [(574, 616), (985, 1164), (1190, 1205), (1305, 1338), (1665, 1710), (1862, 2477),
              (2554, 4657), (4710, 4722)],
    "SN023": [(1021, 1049), (3378, 3557), (3584, 3668), (4547, 4621), (4741, 4772), (4825, 4845)],
    "SN025": [(4596, 4662), (4816, 4835)], "SN027": [(3461, 3494), (4738, 4785)],
    "SN028": [(1875, 1885), (4571, 4690)], "SN029": [(4090, 4543)],
    "SN030": [(939, 962), (1406, 1422), (2100, 2132), (2893, 2955)],
}
# fmt: on


def load_disfa(
    folder: StrPath, *, camera: str = "left", first_landmark_file: dict[str, int] | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load your copy of DISFA.

    Some of the archive's videos differ from their labels by one frame at the end, which is
    reported. A larger difference, or one between a subject's label files, is an error.

    Parameters
    ----------
    folder : path-like
        It holds the videos, `ActionUnit_Labels` and, if you have it, `Landmark_Points`.
    camera : {"left", "right"}, default="left"
        Which videos to use. Only the left ones have landmarks.
    first_landmark_file : dict, optional
        The number in the name of the first frame's landmark file, by subject. By default it is
        worked out from the files' numbers and the video's length, with a warning where these leave
        a doubt.

    Returns
    -------
    X : DataFrame
        `image`, `frame` (from 0), `timestamp`, `subject`, `sequence` and 66 landmarks, which are
        NaN in the frames where they are known to be wrong.
    y : DataFrame
        Intensities from 0 to 5.
    """
    check_option(camera, "camera", ["left", "right"])
    name = f"{camera.title()}Camera"
    source = require_folder(folder, f"Videos?_{name}", f"Videos_{name}")
    videos = match_files(source, rf"{camera}Video(SN\d+)_comp\.(?:avi|mp4)")
    labels = match_files(require_folder(folder, "ActionUnit_Labels"), r"(SN\d+)_au(?P<n>\d+)\.txt")
    if not (videos and labels):
        raise FileError(folder, "needs files named like LeftVideoSN001_comp.avi and SN001_au4.txt.")
    unseen = {subject for subject, _ in labels if (subject,) not in videos}
    report("Subjects have labels but no video", sorted(unseen))
    subfolder = find_folder(folder, "Landmark_Points") if camera == "left" else None
    landmarks: dict[str, dict[int, str]] = {}
    pattern = r"(SN\d+)/.*frame_lm/(?:\1_|l)(?P<n>\d+)_lm\.mat"
    for (subject, number), path in match_files(subfolder, pattern).items():
        landmarks.setdefault(subject, {})[number] = path

    tables, levels, paths = [], [], []
    for (subject,), video in sorted(videos.items()):
        tables.append(read_frames(video).assign(subject=subject, sequence=subject))
        files = {au: path for (owner, au), path in labels.items() if owner == subject}
        levels.append(_read_levels(files, video, len(tables[-1])))
        first = (first_landmark_file or {}).get(subject)
        paths += _order_landmark_files(landmarks.get(subject, {}), subject, len(tables[-1]), first)
    X, y = pd.concat(tables, ignore_index=True), pd.concat(levels, ignore_index=True)
    y = y.sort_index(axis=1)
    is_lacking = y.isna().groupby(X["subject"]).all().any(axis=1)
    report("Subjects lack the labels of some AUs", is_lacking.index[is_lacking])
    shapes = _archive.read_shapes(paths, 66, _archive.read_matlab_shape)
    return _archive.add_landmarks(X, shapes) if subfolder else X, y


def _read_levels(files: dict[int, str], video: str, n_frames: int) -> pd.DataFrame:
    rows = {au: read_numbers(path, 2) for au, path in files.items()}
    n_rows = max(map(len, rows.values()), default=n_frames)
    for au, values in rows.items():
        if len(values) != n_rows or abs(n_rows - n_frames) > 1:
            others = f"other AUs have {n_rows} and " if len(values) != n_rows else ""
            reason = f"has {len(values)} rows, but {others}{video} has {n_frames} frames."
            raise FileError(files[au], reason)
        if not np.array_equal(np.sort(values[:, 0]), np.arange(1, n_rows + 1)):
            raise FileError(files[au], f"does not number its {n_rows} frames from 1 to {n_rows}.")
        _archive.check_levels(files[au], values[:, 1], LEVELS)
    if n_rows != n_frames:
        report(f"{n_rows} rows of labels are joined by number to {n_frames} frames", [video])
    columns = {au_name(au): pd.Series(v[:, 1], v[:, 0].astype(int) - 1) for au, v in rows.items()}
    return pd.DataFrame(columns).reindex(range(n_frames))


def _order_landmark_files(
    files: dict[int, str], subject: str, n_frames: int, first: int | None
) -> list[str | None]:
    """Return each frame's landmark file, or None."""
    if not files:
        return [None] * n_frames
    if first is None:
        lowest, highest = min(files), max(files)
        # Names with the subject count from 0; those like l00001 count from 0 or from 1.
        first = min(lowest, 1) if Path(files[lowest]).name[0] in "lL" else 0
        if highest - first == n_frames:
            first += 1
            report("One landmark file too many, so the first is left out", [files[lowest]])
        elif highest - first > n_frames:
            reason = f"is landmark file {highest - first + 1} for a video of {n_frames} frames."
            raise FileError(files[highest], reason)
        elif first and highest < n_frames:
            report("Landmark files are taken to count from 1; see first_landmark_file", [subject])
    paths = [files.get(first + frame) for frame in range(n_frames)]
    missing = [frame for frame, path in enumerate(paths) if path is None]
    report(f"Frames of {subject} have no landmark file", missing)
    for start, end in _LOST.get(subject, []):
        paths[start - 1 : end] = [None] * len(paths[start - 1 : end])
    return paths
