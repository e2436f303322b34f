"""The frame table: a DataFrame with one row a frame.

Every column of the table is checked here, by the function that turns it into an array. Errors name
a row by its index label.
"""

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .exceptions import InputError
from .limits import MAX_LANDMARKS

BOX_COLUMNS = ["box_left", "box_top", "box_right", "box_bottom"]
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg"),
    *(".mts", ".m2ts", ".ts", ".wmv", ".flv", ".ogv", ".3gp", ".mxf"),
)
_BLOCK_ROWS = 4_096
_LANDMARK_COLUMN = re.compile(r"[xy]_(0|[1-9]\d*)")


class Sources(NamedTuple):
    """Where each row's pixels are, as arrays of length n_frames."""

    image: np.ndarray  # objects: a str path or an array of pixels
    frame: np.ndarray  # the index within a video; -1 for an image
    row: np.ndarray  # the row's index label, for messages

    def take(self, positions: np.ndarray | slice) -> "Sources":
        """Return the sources of some rows."""
        return Sources(self.image[positions], self.frame[positions], self.row[positions])


def is_video(image: object) -> bool:
    """Tell whether an entry of the `image` column is the path of a video."""
    return not isinstance(image, np.ndarray) and str(image).lower().endswith(VIDEO_SUFFIXES)


def check_frames(X: Any, *, needs: Iterable[str] = ()) -> pd.DataFrame:
    """Return `X` if it is a frame table with a value in every row of the columns `needs`."""
    if not isinstance(X, pd.DataFrame):
        raise InputError(f"X must be a frame table (a pandas DataFrame); got {type(X).__name__}.")
    if len(X) == 0:
        raise InputError("X has no rows.")
    if not X.columns.is_unique:
        raise InputError(f"X has two columns named {X.columns[X.columns.duplicated()][0]!r}.")
    for name in needs:
        if name not in X.columns:
            raise InputError(f"X has no {name!r} column.")
        reject_rows(X, pd.isna(X[name].to_numpy()), f"{name!r} is empty")
    return X


def reject_rows(X: pd.DataFrame, bad: np.ndarray | np.bool, reason: str) -> None:
    """Raise an error that names the first row where `bad` is true, if there is one."""
    if bad.any():
        others = f" (and {bad.sum() - 1} more)" if bad.sum() > 1 else ""
        raise InputError(f"Row {X.index[bad.argmax()]}{others}: {reason}.")


def get_sources(X: pd.DataFrame) -> Sources:
    """Return where the pixels of each row are, without opening a file."""
    images = check_frames(X, needs=["image"])["image"].to_numpy(dtype=object, copy=True)
    for position, image in enumerate(images):
        if isinstance(image, (str, np.ndarray)):
            continue
        if not isinstance(image, os.PathLike):
            raise InputError(
                f"Row {X.index[position]}: 'image' must be a path or an array of pixels; "
                f"got {type(image).__name__}."
            )
        images[position] = os.fspath(image)
    in_video = np.array([is_video(image) for image in images])
    frames = _get_frame_numbers(X)
    reject_rows(X, in_video & np.isnan(frames), "'image' is a video, so it needs a 'frame'")
    return Sources(images, np.where(in_video, frames, -1).astype(np.int64), X.index.to_numpy())


def split_sequences(X: pd.DataFrame) -> list[np.ndarray]:
    """Return the row positions of each sequence, in `frame` order; a still is a sequence of one.

    Rows that share a `sequence` belong together, unless their `subject` or their video differs:
    labs often number each person's clips from 1.
    """
    keys: dict[str, Any] = {}
    if "image" in check_frames(X).columns:
        videos = [str(image) if is_video(image) else None for image in X["image"].tolist()]
        keys["video"] = np.array(videos, object)
    if "sequence" in X.columns:
        keys["sequence"] = X["sequence"].to_numpy()
    is_still = np.all([np.ones(len(X), bool), *map(pd.isna, keys.values())], axis=0)
    if is_still.all():
        return list(np.arange(len(X))[:, None])
    if "subject" in X.columns:
        keys["subject"] = X["subject"].to_numpy()
    keys["still"] = np.where(is_still, np.arange(len(X)), -1)
    codes = pd.DataFrame(keys).groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    frames = _get_frame_numbers(X)
    is_long = np.bincount(codes)[codes] > 1
    reject_rows(X, is_long & np.isnan(frames), "a row of a sequence needs a 'frame'")
    order = np.lexsort((frames, codes))
    if "image" in X.columns:
        images, clash = X["image"].to_numpy(), np.zeros(len(X), bool)
        for k in np.flatnonzero((np.diff(codes[order]) == 0) & (np.diff(frames[order]) == 0)):
            clash[order[k + 1]] = not np.array_equal(images[order[k]], images[order[k + 1]])
        reject_rows(X, clash, "another image of this 'sequence' has the same 'frame'")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def get_numbers(X: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Return columns as a float array of shape (n_frames, len(names)); absent columns are NaN."""
    if not any(name in X.columns for name in names):
        return np.full((len(X), len(names)), np.nan)
    if missing := [name for name in names if name not in X.columns]:
        raise InputError(f"X has no {missing[0]!r} column.")
    table = X.take([X.columns.get_loc(name) for name in names], axis=1)  # quicker than X[names]
    try:
        values = table.to_numpy(dtype=float, na_value=np.nan, copy=True)
    except (TypeError, ValueError):
        for name in names:
            is_text = pd.to_numeric(table[name], errors="coerce").isna() & table[name].notna()
            reject_rows(X, is_text.to_numpy(), f"{name!r} is not a number")
        raise
    infinite = np.isinf(values)
    reject_rows(X, infinite.any(axis=1), f"{names[infinite.any(axis=0).argmax()]!r} is infinite")
    return values


def get_flags(X: pd.DataFrame, name: str, *, default: bool) -> np.ndarray:
    """Return a true-or-false column, with `default` where it is empty or absent."""
    values = get_numbers(X, [name])[:, 0]
    empty = np.isnan(values)
    reject_rows(X, ~(empty | (values == 0) | (values == 1)), f"{name!r} must be True or False")
    return np.where(empty, default, values == 1)


def get_boxes(X: pd.DataFrame) -> np.ndarray:
    """Return (left, top, right, bottom) for each row; NaN where there is no box."""
    boxes = get_numbers(X, BOX_COLUMNS)
    empty = np.isnan(boxes)
    reject_rows(X, empty.any(axis=1) & ~empty.all(axis=1), "the box is partly empty")
    inverted = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)
    reject_rows(X, inverted, "the box needs box_left < box_right and box_top < box_bottom")
    return boxes


def landmark_columns(n_landmarks: int) -> list[str]:
    """Return the names `x_0`, `x_1`, ... followed by `y_0`, `y_1`, ..."""
    return [f"{axis}_{point}" for axis in "xy" for point in range(n_landmarks)]


@cache
def is_landmark_column(name: object) -> bool:
    """Tell whether a column holds a landmark's coordinate."""
    return isinstance(name, str) and _LANDMARK_COLUMN.fullmatch(name) is not None


def has_landmark_columns(names: Iterable[object]) -> bool:
    """Tell whether any of a table's columns holds a landmark's coordinate."""
    return any(map(is_landmark_column, names))


def get_landmarks(X: pd.DataFrame, *, n_landmarks: int | None = None) -> np.ndarray:
    """Return the landmarks as (x, y) in an array of shape (n_frames, n_landmarks, 2).

    A row that is not annotated, or whose `fit_ok` is false, is all NaN. A shape that is partly
    empty or has no area is an error, and so is a count other than `n_landmarks`, if given.
    """
    names = [name for name in check_frames(X).columns.tolist() if is_landmark_column(name)]
    if not names:
        raise InputError(
            "No row of X is annotated: it has no columns x_0, x_1, ... and y_0, y_1, ..."
        )
    found = 1 + max(int(name[2:]) for name in names)
    if not 3 <= found <= MAX_LANDMARKS:
        raise InputError(f"X has {found} landmarks; from 3 to {MAX_LANDMARKS} are supported.")
    if n_landmarks not in (None, found):
        raise InputError(f"X has {found} landmarks; expected {n_landmarks}.")
    shapes, columns = np.empty((len(X), found, 2)), landmark_columns(found)
    partial, flat = np.empty((2, len(X)), bool)
    is_ok = get_flags(X, "fit_ok", default=True)
    for start in range(0, len(X), _BLOCK_ROWS):  # so that the checks need little memory
        rows = slice(start, start + _BLOCK_ROWS)
        values = get_numbers(X.iloc[rows], columns)
        values[~is_ok[rows]] = np.nan
        partial[rows] = np.isnan(values).sum(axis=1) % (2 * found) != 0
        shapes[rows, :, 0], shapes[rows, :, 1] = x, y = values[:, :found], values[:, found:]
        flat[rows] = _has_no_area(x, y)
    reject_rows(X, partial, f"some of the {found} landmarks are missing; give all or none")
    reject_rows(X, flat, "the landmarks lie on a line")
    return shapes


def get_training_shapes(X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the rows that have landmarks, and their shapes."""
    shapes = get_landmarks(X)
    rows = np.flatnonzero(~np.isnan(shapes[:, 0, 0]))
    if len(rows) == 0:
        raise InputError("No row of X has landmarks: none is annotated, or every fit failed.")
    return rows, shapes[rows]


def spread_evenly(n_rows: int, n_wanted: int) -> np.ndarray:
    """Return at most `n_wanted` positions, at equal steps through `n_rows`."""
    return np.linspace(0, n_rows - 1, min(n_rows, n_wanted)).round().astype(int)


def with_landmarks(X: pd.DataFrame, shapes: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
    """Return a copy of `X` with `shapes` as its landmarks, followed by the other `columns`."""
    n_frames, n_landmarks, _ = shapes.shape
    flat = shapes.transpose(0, 2, 1).reshape(n_frames, 2 * n_landmarks)
    names = X.columns.tolist()
    kept = [i for i, name in enumerate(names) if not (is_landmark_column(name) or name in columns)]
    added = [
        pd.DataFrame(flat, X.index, copy=False),
        pd.DataFrame(dict(enumerate(columns.values())), X.index),
    ]
    # Naming the columns once, at the end, is quicker than joining named parts.
    table = pd.concat(
        [X if len(kept) == len(names) else X.take(kept, axis=1), *added], axis=1, ignore_index=True
    )
    table.columns = pd.Index([*(names[i] for i in kept), *landmark_columns(n_landmarks), *columns])
    return table


def _get_frame_numbers(X: pd.DataFrame) -> np.ndarray:
    frames = get_numbers(X, ["frame"])[:, 0]
    reject_rows(X, (frames < 0) | (frames % 1 > 0), "'frame' must be a whole number from 0")
    return frames


def _has_no_area(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Tell which shapes have a (nearly) singular scatter matrix."""
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean(axis=1, keepdims=True)
    xx, yy, xy = np.vecdot(x, x), np.vecdot(y, y), np.vecdot(x, y)
    return xx * yy - xy**2 <= 1e-5 * (xx + yy) ** 2 + 1e-12
