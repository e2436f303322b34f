"""Any file of many rows, whichever program wrote it, with our column names and conventions."""

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._predictions import column_name
from ..exceptions import FileError, InputError
from ..frames import BOX_COLUMNS, get_numbers, is_landmark_column, is_video, landmark_columns
from ..targets import LEVELS, au_number
from ._annotations import is_annotations, read_annotations
from ._doubts import check_marks, check_whole_videos
from ._headers import FLAG_COLUMNS
from ._recordings import Finder, find_all, find_beside, read_size
from ._shapes import check_landmark_count
from .files import StrPath, reading, report
from .sheets import Options, open_sheet, reject_cells

_OPENFACE_AU = re.compile(r"AU(\d\d)[\W_]([rc])", re.IGNORECASE)  # an intensity, or a presence
_PYFEAT_BOX = ["FaceRectX", "FaceRectY", "FaceRectWidth", "FaceRectHeight"]
_N_MEDIAPIPE = (468, 478)


class Records(NamedTuple):
    """A file's rows, with images named as the file names them."""

    table: pd.DataFrame
    counts_frames: bool = False  # whether the format makes `frame` a count from 0
    are_events: bool = False


def read_records(
    path: StrPath,
    options: Options = Options(),  # noqa: B008 (it is immutable)
    *,
    image_size: tuple[int, int] | None = None,
    find: Finder | None = None,
) -> Records:
    """Read a sheet, a tracker's output or a file of annotations.

    Landmarks are brought to the pixels of the recordings that `find` gives: by default, those
    beside the file.
    """
    find = find or partial(find_beside, path)
    if is_annotations(path):
        return Records(read_annotations(path, find, image_size), counts_frames=True)
    check_whole_videos(sheet := open_sheet(path, options), find)
    check_marks(sheet)
    is_note = sheet.table[list(sheet.headers)].isna().all(axis=1) & ("image" in sheet.headers)
    report(f"Rows of {path} name no file, so they are left out", sheet.table.index[is_note])
    return to_records(path, sheet.table.drop(sheet.table.index[is_note]), find, image_size)


def to_records(
    path: StrPath, X: pd.DataFrame, find: Finder, image_size: tuple[int, int] | None = None
) -> Records:
    """Bring a sheet that has been read to our conventions."""
    landmarks = [name for name in X if is_landmark_column(name)]
    with reading(path, "landmarks"):
        check_landmark_count(len(landmarks) // 2 or 1)
    tracker = _find_tracker(X)
    if "frame" in X:
        first, frames = int(tracker == "OpenFace"), X["frame"]
        bad = frames.notna() & ~((frames >= first) & (frames < 2**53) & (frames % 1 == 0))
        reject_cells(path, X, "frame", bad, f"a whole number from {first}")
        X["frame"] = frames - first if frames.hasnans else frames.astype(np.int64) - first
    if tracker == "OpenFace":
        X = _from_openface(path, X)
    elif tracker == "py-feat":
        X = _from_pyfeat(path, X, find)
    if landmarks and (tracker or _is_in_fractions(X)):
        X = _to_our_pixels(path, X, find, image_size)
    for name in X.columns.intersection(FLAG_COLUMNS):
        reject_cells(path, X, name, X[name].notna() & ~X[name].isin([0, 1]), "true or false")
    fill_flags(X)
    if "fit_reason" in X:  # an empty cell is the reason of a good fit
        X["fit_reason"] = X["fit_reason"].astype(object).fillna("").astype(str)
    return Records(X, counts_frames=bool(tracker))


def fill_flags(X: pd.DataFrame) -> None:
    """Make a table's flags true or false. An empty one is false, but for `fit_ok`."""
    for name in X.columns.intersection(FLAG_COLUMNS):
        X[name] = X[name].astype(float).fillna(float(name == "fit_ok")).astype(bool)


def get_shapes(table: pd.DataFrame) -> np.ndarray:
    """Return the landmarks as they are, missing points included, as (n_rows, n_landmarks, 2)."""
    if not (numbers := [int(name[2:]) for name in table if is_landmark_column(name)]):
        raise InputError("it has no landmark columns (x_0, x_1, ... and y_0, y_1, ...)")
    check_landmark_count(max(numbers) + 1)
    values = get_numbers(table, landmark_columns(max(numbers) + 1))
    return np.stack(np.hsplit(values, 2), axis=-1)


def _find_tracker(X: pd.DataFrame) -> str | None:
    """Return "OpenFace" or "py-feat" if a table is its output."""
    if "fit_ok" in X:
        return None
    # A lab's sheet may have a task's `success` and `confidence`, too.
    is_sheet = any(au_number(n) is not None or n in ("image", "facs", "au") for n in X)
    is_video_output = "success" in X and ("face_id" in X or not is_sheet)
    is_photo_output = "face" in X and "frame" not in X and not is_sheet
    if "confidence" in X and (is_video_output or is_photo_output):
        return "OpenFace"
    has_points = "input" in X and "image" not in X and any(map(is_landmark_column, X))
    return "py-feat" if has_points or "FaceScore" in X or "FaceRectX" in X else None


def _from_openface(path: StrPath, X: pd.DataFrame) -> pd.DataFrame:
    """Convert a table whose frames already count from 0."""
    X = X if "success" in X else X.copy().assign(success=1)
    reject_cells(path, X, "success", ~X["success"].isin([0, 1]), "0 or 1")
    aus = {m[0]: f"AU{m[1]}_{m[2].lower()}" for m in filter(None, map(_OPENFACE_AU.fullmatch, X))}
    X = X.rename(columns={"success": "fit_ok", "confidence": "fit_quality", **aus})
    estimates = X.select_dtypes("number").columns.difference(
        ["frame", "face", "face_id", "timestamp", "fit_ok", "fit_quality"]
    )
    X = X.astype(dict.fromkeys([*estimates, "fit_quality"], float)).copy()  # in one block
    X.loc[X["fit_ok"] == 0, estimates] = np.nan  # OpenFace writes zeros there
    if "timestamp" in X and not X["timestamp"].fillna(0).any() and len(X) > 1:
        X = X.drop(columns="timestamp")  # and for the times of an image sequence
    if "face_id" in X and X["face_id"].nunique() > 1:
        X.insert(0, "sequence", f"{Path(path).stem}/" + X["face_id"].astype(str))
        X["face"] = X["face_id"]
    return X


def add_openface_levels(X: pd.DataFrame) -> pd.DataFrame:
    """Add the columns of a result table, for OpenFace's intensities or else its presences."""
    columns = {}
    for au in sorted({f"AU{match[1]}" for match in filter(None, map(_OPENFACE_AU.fullmatch, X))}):
        intensity, presence = (X.get(f"{au}_{kind}") for kind in "rc")
        if intensity is None or (au == "AU45" and presence is not None):
            columns[au] = presence
        elif au == "AU45":
            columns[au] = intensity.round().clip(0, 1)
        else:
            expected = intensity.clip(LEVELS[0], LEVELS[-1])
            columns |= {au: np.floor(expected + 0.5), column_name(au, "expected"): expected}
    if {"AU43", "AU45"} <= columns.keys():  # our own export, in which a closure is both
        columns["AU45"] = columns["AU45"].mask(columns["AU43"] > 0, 0)
    return X.join(pd.DataFrame({n: c for n, c in columns.items() if n not in X}, X.index))


def _from_pyfeat(path: StrPath, X: pd.DataFrame, find: Finder) -> pd.DataFrame:
    """Convert a table whose `AU12` is a probability, and whose `neutral` is an emotion's."""
    names = {name: column_name(name, "probability") for name in X if au_number(name) is not None}
    for name in names:
        reject_cells(path, X, name, (X[name] < 0) | (X[name] > 1), "py-feat's probability")
    X = X.rename(columns=names | {"input": "image", "neutral": "neutral_emotion"}).copy()
    estimates = list(filter(is_landmark_column, X)) or list(names.values())
    X["fit_ok"] = X[estimates].notna().all(axis=1)
    if "image" in X:
        X["image"] = X["image"].replace(find_all(X["image"].dropna(), find))
        again = X.filter(["image", "frame"]).duplicated() & X["image"].map(is_video)
        if "frame" in X and again.any():
            if not set(_PYFEAT_BOX) <= set(X):
                reject_cells(path, X, "frame", again, "one face in each frame, or their boxes")
            corner, extent = np.hsplit(X[_PYFEAT_BOX].to_numpy(float), 2)
            X[BOX_COLUMNS] = np.hstack([corner, corner + extent])  # they tell the people apart
    return X


def _is_in_fractions(X: pd.DataFrame) -> bool:
    """Tell whether a table has MediaPipe's points as it gives them: as fractions of the size."""
    names = [name for name in X if is_landmark_column(name)]
    return len(names) / 2 in _N_MEDIAPIPE and bool(X[names].abs().max().max() < 3)


def _to_our_pixels(
    path: StrPath, X: pd.DataFrame, find: Finder, image_size: tuple[int, int] | None
) -> pd.DataFrame:
    """Scale points that are fractions, or that another program found among a video's own pixels."""
    are_fractions, factors = _is_in_fractions(X), np.ones((len(X), 2))
    images = X["image"].fillna("") if "image" in X else pd.Series("", X.index)
    for image, rows in images.groupby(images).indices.items():
        if are_fractions and image_size:
            factors[rows] = image_size
        elif (are_fractions or is_video(image) or not image) and (
            size := read_size(find(image or None))
        ):
            factors[rows] = size.shown if are_fractions else size.stretch
        elif are_fractions:
            reason = f"holds fractions of the size of {image or 'a picture'}, which is not there"
            raise FileError(path, f"{reason}; pass image_size=(width, height).")
    if (factors == 1).all():
        return X
    names = [name for name in X if is_landmark_column(name) or name in BOX_COLUMNS]
    is_y = [name[0] == "y" or name.endswith(("top", "bottom")) for name in names]
    scaled = X[names] * factors[:, np.array(is_y, int)]
    return X.drop(columns=names).join(scaled)[list(X)]
