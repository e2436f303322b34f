"""Results as OpenFace writes them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import pandas as pd

from .._parameters import check_option
from .._predictions import Predictions
from ..exceptions import InputError
from ..frames import (
    check_frames,
    get_fit_ok,
    get_landmarks,
    get_numbers,
    has_landmark_columns,
    landmark_columns,
    split_sequences,
)
from ..schemes import find_scheme
from ..targets import LEVELS, au_name, au_number
from ._recordings import read_size
from .files import StrPath, writing

_RECORDING_COLUMNS = ["image", "subject", "sequence", "frame"]
_POSE_COLUMNS = [f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"]
_GAZE_COLUMNS = [f"gaze_{eye}_{axis}" for eye in "01" for axis in "xyz"]
_GAZE_COLUMNS += ["gaze_angle_x", "gaze_angle_y"]
_EYE_DISTANCE_MM = 90  # between an average adult's outer eye corners


def write_openface(
    results: pd.DataFrame, path: StrPath, *, separator: str = ", ", overwrite: bool = False
) -> None:
    """Write one clip's results with the columns of OpenFace's FeatureExtraction.

    Frames count from 1. A failed frame has `success` 0 and zeros for its values, as in OpenFace.
    Zeros would read as no action, so an AU without results has no column, and one that is hidden in
    a frame is NaN there. The `timestamp` of a frame without one is NaN too, as is the gaze of shut
    eyes. Both eyes get the same gaze.

    Parameters
    ----------
    results : DataFrame
        A frame table of one clip, or of stills, with landmarks, columns of levels such as `AU04`,
        or both. `AU04_r` is taken from `AU04_expected` if it is there, and `AU04_c` from the level.
        As in OpenFace, `AU45` stands for any closure of the eyes, and its intensity runs to 5.
    path : path-like
        The .csv file.
    separator : {", ", ","}, default=", "
        Builds of OpenFace differ, and so do the scripts written for them.
    overwrite : bool, default=False
        Whether to replace an existing file.
    """
    has_faces = "face" in check_frames(results).columns  # one file holds them all, frame by frame
    clips = split_sequences(results.filter(_RECORDING_COLUMNS) if has_faces else results)
    if 1 < len(clips) < len(results):
        raise InputError(f"results has {len(clips)} clips; an OpenFace file holds one.")
    results = results.iloc[np.concatenate(clips)]
    if get_fit_ok(results).any():
        empty = [n for n in results if au_number(n) is not None and results[n].isna().all()]
        results = results.drop(columns=empty)
    with writing_openface(path, separator=separator, overwrite=overwrite) as write:
        write(results)


@contextmanager
def writing_openface(
    path: StrPath, *, separator: str = ", ", overwrite: bool = False
) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that appends a clip's next rows to a file like that of `write_openface`.

    Every block of rows must have the same columns. The file appears when the context ends, and not
    at all after an error.
    """
    check_option(separator, "separator", [", ", ","])
    n_written = 0

    def write(results: pd.DataFrame) -> None:
        nonlocal n_written
        names, formats, values = _convert_to_openface(results, n_written)
        if n_written == 0:
            file.write(separator.join(names) + "\n")
        line = separator.join(formats) + "\n"
        for row in values:  # pandas takes a NaN after a blank for text
            file.write((line % tuple(row.tolist())).replace(f"{separator}nan", ",NaN"))
        n_written += len(values)

    with writing(path, ".csv", overwrite=overwrite) as draft, draft.open("w", newline="") as file:
        yield write


def _convert_to_openface(
    results: pd.DataFrame, n_before: int
) -> tuple[list[str], list[str], np.ndarray]:
    """Return the columns' names, formats and values. The names must not depend on any value."""
    estimates = _get_pose_and_points(results) | _get_aus(results)
    if not estimates:
        raise InputError("results has neither landmarks nor columns of levels, such as 'AU04'.")
    values = np.column_stack([*estimates.values()])
    success = get_fit_ok(results) & ~np.isnan(values).all(axis=1)
    frame, time, quality = (
        get_numbers(results, [name])[:, 0] for name in ("frame", "timestamp", "fit_quality")
    )
    faces = get_numbers(results, ["face"])[:, 0]
    columns = {
        "frame": np.where(np.isnan(frame), n_before + np.arange(len(frame)), frame) + 1,
        "face_id": np.nan_to_num(faces),
        "timestamp": time,
        "confidence": np.where(np.isnan(quality), success, quality),
        "success": success,
    }
    values = np.column_stack([*columns.values(), np.where(success[:, None], values, 0)])
    digits = ["%.3f" if name.startswith(("gaze", "pose_R")) else "%.2f" for name in estimates]
    return [*columns, *estimates], ["%d", "%d", "%.3f", "%.2f", "%d", *digits], values


def _get_pose_and_points(results: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the gaze and the head's pose about OpenFace's axes, and landmarks in its pixels."""
    # Without a pose of ours, the landmarks are another tracker's, and its pose goes with them.
    columns = {
        n: get_numbers(results, [n])[:, 0] for n in _GAZE_COLUMNS + _POSE_COLUMNS if n in results
    }
    pitch, yaw, roll = np.radians(get_numbers(results, ["head_pitch", "head_yaw", "head_roll"]).T)
    place, points = np.full((3, len(results)), np.nan), {}
    if has_landmark_columns(results):
        shapes, (shown, own) = get_landmarks(results), _get_picture_sizes(results)
        if scheme := find_scheme(shapes):
            focal_length = 500 * (shown / [640, 480]).mean(axis=1)  # OpenFace's guess
            right, left = shapes[:, scheme.eye_corners].transpose(1, 0, 2)
            mm_per_pixel = _EYE_DISTANCE_MM * np.cos(yaw) / np.linalg.norm(left - right, axis=1)
            place = np.array([*(shapes.mean(axis=1) - shown / 2).T, focal_length]) * mm_per_pixel
        shapes = shapes * np.nan_to_num(own / shown, nan=1)[:, None]
        flat = shapes.transpose(2, 1, 0).reshape(-1, len(shapes))
        points = dict(zip(landmark_columns(shapes.shape[1]), flat, strict=True))
    if "head_yaw" in results.columns:
        columns = dict(zip(_POSE_COLUMNS, [*place, -pitch, -yaw, roll], strict=True))
    if "gaze_yaw" in results.columns:
        columns = _get_gaze(results, np.nan_to_num(place), np.nan_to_num(roll)) | columns
    return columns | points


def _get_gaze(results: pd.DataFrame, place: np.ndarray, roll: np.ndarray) -> dict[str, np.ndarray]:
    """Return the gaze from the camera's axis, with x to the picture's right and y down."""
    yaw, pitch = np.radians(get_numbers(results, ["gaze_yaw", "gaze_pitch"]).T)
    turned = (yaw - 1j * pitch) * np.exp(1j * roll)  # ours turns with the head
    angles = np.arctan2(-place[:2], place[2]) + np.array([turned.real, turned.imag])
    vector = np.vstack([np.tan(angles), -np.ones(len(results))])
    vector /= np.linalg.norm(vector, axis=0)
    return dict(zip(_GAZE_COLUMNS, [*vector, *vector, *angles], strict=True))


def _get_picture_sizes(results: pd.DataFrame) -> np.ndarray:
    """Return the `shown` and the `own` size of each row's picture; NaN if it is not there."""
    sizes, read = np.full((len(results), 2, 2), np.nan), cache(read_size)
    for row, image in enumerate(results.get("image", [])):
        if isinstance(image, np.ndarray):
            sizes[row] = image.shape[1::-1]
        elif size := read(str(image)):
            sizes[row] = size.shown, size.own
    return sizes.swapaxes(0, 1)


def _get_aus(results: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the intensities and then the presences, from the columns of levels alone."""
    names = {au_name(number): name for name in results if (number := au_number(name)) is not None}
    if not names:
        return {}
    found = Predictions.from_table(results, list(names.values()))
    expected = found.level if found.expected is None else found.expected
    means = dict(zip(names, np.where(np.isnan(expected), found.level, expected).T, strict=True))
    levels = dict(zip(names, found.level.T, strict=True))
    if closures := [au for au in ("AU43", "AU45") if au in names]:
        means["AU45"] = LEVELS[-1] * np.fmax.reduce([means[au] for au in closures]).clip(max=1)
        levels["AU45"] = np.fmax.reduce([levels[au] for au in closures])
    presences = {au: np.where(np.isnan(level), np.nan, level > 0.5) for au, level in levels.items()}
    return {
        f"{au}_{kind}": columns[au]
        for kind, columns in [("r", means), ("c", presences)]
        for au in sorted(columns)
    }
