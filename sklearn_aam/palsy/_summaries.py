"""Left against right in a frame table: in each frame, and at rest and in movement."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._parameters import check_number
from .._predictions import column_name, parse_column
from ..exceptions import InputError
from ..facs import SIDES
from ..frames import (
    check_frames,
    get_flags,
    get_landmarks,
    get_numbers,
    is_video,
    reject_rows,
    with_faces,
)
from ..targets import au_number
from ._movements import MAX_TURN, find_peak
from ._places import (
    MEASURES,
    average,
    estimate_yaw,
    get_places,
    measure,
    remove_turn,
    subtract_rest,
)
from ._readings import load_norms

_USUAL_DIRECTIONS = {"eye_opening": -1}  # eyes close; the other measures grow in their task
_MIDLINE_AUS = (8, 17, 19, 25, 26, 27, 29, 30)  # of the jaw, chin and lips as a whole
_REST_ADVICE = "mark the face at rest, and give the clips of one person the same 'subject'"
_MIN_RANGE = 2.0  # levels


def measure_sides(
    X: pd.DataFrame, *, eye_distance_mm: float | str | None = None, max_yaw: float = 10.0
) -> pd.DataFrame:
    """Measure each side of the face in each frame.

    The definitions are those of Emotrics (Guarin and others, JAMA Facial Plastic Surgery, 2018),
    but the eye line runs through the middle of each eye's corners, which stays put when the eye
    shuts or rolls up. The midline is square to it. Sides are the subject's own.

    Parameters
    ----------
    X : DataFrame
        A frame table with the landmarks of a named scheme.
    eye_distance_mm : float or str, optional
        The distance between the outer eye corners, or the name of a column that holds it. Lengths
        are then in millimetres; otherwise that distance is their unit.
    max_yaw : float, default=10
        The turn of the head, in degrees, beyond which `head_turned` is true.

    Returns
    -------
    DataFrame
        With the index of `X`, and a `_right` and a `_left` column of each of the `MEASURES`, which
        :doc:`/palsy` defines. They are NaN for failed frames and hidden regions, and the
        margin-reflex distances need the iris's columns, as the starter or Emotrics gives them.
        `head_yaw` and `head_turned` follow, because a turned head imitates asymmetry.

    Examples
    --------
    >>> from sklearn_aam import datasets, palsy
    >>> X, y = datasets.make_faces(n_subjects=1, weak_side="left", random_state=0)
    >>> smile = palsy.measure_sides(X, eye_distance_mm=90).loc[y["AU12"].idxmax()]
    >>> bool(smile["mouth_corner_height_left"] < smile["mouth_corner_height_right"])
    True
    """
    values = measure(get_places(X), _get_scale(X, eye_distance_mm))
    table = {
        f"{name}_{side}": values[:, half, index]
        for index, name in enumerate(MEASURES)
        for half, side in enumerate(SIDES)
    }
    yaw, turned = _find_turns(X, max_yaw)
    return pd.DataFrame({**table, "head_yaw": yaw, "head_turned": turned}, index=X.index)


def summarize_sides(
    X: pd.DataFrame,
    *,
    by: str | list[str] | None = None,
    eye_distance_mm: float | str | None = None,
    max_yaw: float = MAX_TURN,
) -> pd.DataFrame:
    """Compare the sides at rest and in movement, for each of `measure_sides`' measures.

    This is the report's analysis. Failed frames, hidden regions and frames with a head turned by
    over `max_yaw` are left out, and smaller turns are allowed for.

    Parameters
    ----------
    X : DataFrame
        A frame table of photographs or video with landmarks. Each group needs a row marked
        `neutral`.
    by : str or list of str, optional
        The columns that group the rows: by default `subject`, or else each clip, and `face` if
        there are several.
    eye_distance_mm : float or str, optional
        As in `measure_sides`.
    max_yaw : float, default=15
        In degrees.

    Returns
    -------
    DataFrame
        Indexed by the group and `measure`. A difference is left less right.

        - `rest_right`, `rest_left`, `rest_difference`: medians over the neutral rows.
        - `movement_right`, `movement_left`, `movement_difference`: the change from rest in the
          photograph, or the 5% of frames, where the stronger side moves most. Raising, widening and
          closing the eye are positive, unless the face moves twice as far the other way, as in a
          pucker. A side that is dragged along is negative. The mouth's corners are measured from
          where the lower lip lay at rest, and `smile_angle` counts only their rise.
        - `n_rest`, `n_movement`, `n_turned`: the rows used, and those left out as turned. Whatever
          has no row to rest on is NaN.

    Examples
    --------
    >>> from sklearn_aam import datasets, palsy
    >>> X, _ = datasets.make_faces(n_subjects=1, weak_side="left", random_state=0)
    >>> brow = palsy.summarize_sides(X, max_yaw=20).loc["s00", "brow_height"]
    >>> bool(brow["movement_left"] < brow["movement_right"])
    True
    """
    yaw, turned = _find_turns(X, max_yaw)
    places = remove_turn(get_places(X), yaw, load_norms()["turn_slopes"])
    scales, neutral = _get_scale(X, eye_distance_mm), get_flags(X, "neutral", default=False)
    usable, records = ~turned & ~np.isnan(places).all(axis=(1, 2)), []
    for group, rows in _split_groups(X, by):
        if not neutral[rows].any():
            who = ", ".join(f"{name} {value}" for name, value in group.items()) or "X"
            raise InputError(f"No row of {who} is marked 'neutral'; {_REST_ADVICE}.")
        kept = rows[usable[rows]]
        resting, moving = kept[neutral[kept]], kept[~neutral[kept]]
        rest = average(places[resting], np.nanmedian)
        at_rest = average(measure(places[resting], scales[resting]), np.nanmedian)
        changes = measure(subtract_rest(places[moving], rest), scales[moving])
        counts = {"n_rest": len(resting), "n_movement": len(moving), "n_turned": turned[rows].sum()}
        for index, name in enumerate(MEASURES):
            movement = _find_greatest(_USUAL_DIRECTIONS.get(name, 1) * changes[..., index])
            sides = _name_sides("rest", at_rest[:, index]) | _name_sides("movement", movement)
            records.append({**group, "measure": name, **sides, **counts})
    return pd.DataFrame(records).set_index([*group, "measure"])


def compare_visits(before: pd.DataFrame, after: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Set two visits' `summarize_sides` beside each other.

    Parameters
    ----------
    before, after : DataFrame
        The frame tables of the two visits, with landmarks, of the same subjects.
    **options
        Passed to `summarize_sides`.

    Returns
    -------
    DataFrame
        The rows of `summarize_sides`, with its columns under `before`, `after` and `change` (after
        less before). A recovery brings the differences towards 0.

    Examples
    --------
    >>> from sklearn_aam import datasets, palsy
    >>> before, _ = datasets.make_faces(n_subjects=1, weak_side="left", random_state=0)
    >>> after, _ = datasets.make_faces(n_subjects=1, random_state=0)
    >>> change = palsy.compare_visits(before, after, max_yaw=20)["change"]
    >>> bool(change.loc[("s00", "brow_height"), "movement_left"] > 0)
    True
    """
    first, second = (summarize_sides(visit, **options) for visit in (before, after))
    if first.index.names != second.index.names:
        raise InputError("Only one of the two visits has a 'subject' column, or several faces.")
    if len(unmatched := first.index.symmetric_difference(second.index)):
        raise InputError(f"{unmatched.droplevel('measure')[0]} is in only one of the two visits.")
    change = (second - first).filter(regex="^(rest|movement)_")
    return pd.concat({"before": first, "after": second, "change": change}, axis=1).loc[first.index]


def find_weak_side(
    results: pd.DataFrame,
    *,
    by: str | list[str] | None = None,
    max_ratio: float = 0.6,
    max_yaw: float = 20.0,
) -> pd.DataFrame:
    """Name the side that moves much less than the other, if there is one.

    Each side's AU levels are regressed on the sum of both sides', over all frames and all AUs that
    one side can make alone. Only change counts, so a face that is uneven at rest is not flagged.

    Parameters
    ----------
    results : DataFrame
        From `predict_frames(model, X, per_side=True)`, of a clip or of several photographs.
    by : str or list of str, optional
        The columns that group the rows: by default `subject`, or else each clip, and `face` if
        there are several.
    max_ratio : float, default=0.6
        A side is weak if its `ratio` is below this.
    max_yaw : float, default=20
        Frames in which the head is turned by more degrees are left out. AU levels bear more turn
        than distances do.

    Returns
    -------
    DataFrame
        One row a group: its columns, and

        - `weak_side`: the subject's "left" or "right", or missing.
        - `ratio`: the weaker side's movement over the stronger's. It is NaN, and no side is named,
          unless some AU changes by two levels: a face that is still says nothing.
        - `share_left`: the left's share of all movement; 0.5 is symmetric.
        - `n_used`, `n_turned`: the rows used, and those left out as turned.

    Examples
    --------
    >>> levels = {"AU12_right": [0, 4, 2], "AU12_left": [0.5, 1.5, 1], "head_yaw": 0}
    >>> find_weak_side(pd.DataFrame(levels))
      weak_side  ratio  share_left  n_used  n_turned
    0      left   0.25         0.2       3         0
    """
    check_number(max_ratio, "max_ratio", allow_zero=True, most=1)
    outputs = filter(None, map(parse_column, check_frames(results).columns))
    aus = [au for au, kind in outputs if kind == "left" and au_number(au) not in _MIDLINE_AUS]
    if not aus:
        raise InputError(
            "results has no columns such as 'AU12_left'; use predict_frames(..., per_side=True)."
        )
    levels = np.stack(
        [get_numbers(results, [column_name(au, side) for au in aus]) for side in SIDES]
    )
    turned = _find_turns(results, max_yaw)[1]
    usable, records = ~turned & ~np.isnan(levels).all(axis=(0, 2)), []
    for group, rows in _split_groups(results, by):
        share = _get_left_share(levels[:, rows[usable[rows]]])
        ratio = min(share, 1 - share) / max(share, 1 - share)
        records.append(
            {
                **group,
                "weak_side": ("left" if share < 0.5 else "right") if ratio < max_ratio else None,
                "ratio": ratio,
                "share_left": share,
                "n_used": usable[rows].sum(),
                "n_turned": turned[rows].sum(),
            }
        )
    return pd.DataFrame(records)


def _find_turns(X: pd.DataFrame, max_yaw: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the yaw (the fitter's, or else the landmarks') and where it is too large."""
    check_number(max_yaw, "max_yaw", allow_zero=True, most=np.inf)
    yaw = get_numbers(X, ["head_yaw"])[:, 0] if "head_yaw" in X else estimate_yaw(get_landmarks(X))
    return yaw, np.abs(yaw) > max_yaw


def _get_scale(X: pd.DataFrame, eye_distance_mm: float | str | None) -> np.ndarray:
    """Return each row's distance between the outer eye corners, in the unit wanted."""
    if isinstance(eye_distance_mm, str):
        scale = get_numbers(X, [eye_distance_mm])[:, 0]
        reject_rows(X, ~(scale > 0), f"{eye_distance_mm!r} must hold a distance above 0")
        return scale
    if eye_distance_mm is None:
        return np.ones(len(X))
    check_number(eye_distance_mm, "eye_distance_mm")
    return np.full(len(X), float(eye_distance_mm))


def _get_left_share(levels: np.ndarray) -> float:
    """Return the slope of the left on the sum, from levels of shape (2, n_frames, n_AUs)."""
    changes = np.nan_to_num(levels - average(levels.swapaxes(0, 1), np.nanmean)[:, None])
    if levels.size == 0 or np.ptp(changes, axis=1).max() < _MIN_RANGE:
        return np.nan
    right, left = changes
    both = right + left
    return float(np.clip(np.vdot(left, both) / np.vdot(both, both), 0, 1)) if both.any() else np.nan


def _find_greatest(changes: np.ndarray) -> np.ndarray:
    """Return the (right, left) change in the frames where the stronger side moves most."""
    changes = changes[~np.isnan(changes).any(axis=1)]
    if len(changes) == 0:
        return np.full(2, np.nan)
    forth, back = (way[find_peak(way)].mean(axis=0) for way in (changes, -changes))
    return back if back.max() > 2 * forth.max() else forth


def _name_sides(state: str, values: np.ndarray) -> dict[str, float]:
    right, left = values
    return {f"{state}_right": right, f"{state}_left": left, f"{state}_difference": left - right}


def _split_groups(X: pd.DataFrame, by: str | list[str] | None) -> Iterator[tuple[dict, np.ndarray]]:
    """Yield each group's values of the columns `by`, and its row positions."""
    names = [by] if isinstance(by, str) else by
    if names is None:
        X = with_faces(X)
        names = ["subject"] if "subject" in X.columns else _name_clips(X)
        names += ["face"] if "face" in X.columns and X["face"].nunique() > 1 else []
    if not names:
        yield {}, np.arange(len(X))
        return
    keys = check_frames(X, needs=names)[names].reset_index(drop=True)
    for values, group in keys.groupby(names, observed=True):
        yield dict(zip(names, values, strict=True)), group.index.to_numpy()


def _name_clips(X: pd.DataFrame) -> list[str]:
    """Return the column that tells several clips apart, each of which may be another person."""
    if "sequence" in X.columns and X["sequence"].notna().all():
        return ["sequence"] if X["sequence"].nunique() > 1 else []
    videos = {str(image) for image in X.get("image", ()) if is_video(image)}
    if not videos and "image" in X.columns and get_flags(X, "neutral", default=False).sum() > 1:
        message = "X has several photographs at rest and no 'subject', so they count as one person."
        warnings.warn(message, stacklevel=4)
    return ["image"] if len(videos) > 1 else []
