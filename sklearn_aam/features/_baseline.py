"""Each person's face at rest."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from .._parameters import check_option
from ..exceptions import InputError, TrackingWarning
from ..frames import BOX_COLUMNS, check_frames, get_fit_ok, get_flags, number_people
from ..metrics._formulas import average_defined

BASELINES = (None, "neutral", "median")
_MARK = "Mark frames in which the face is at rest, or choose another baseline."


def check_baseline(X: pd.DataFrame, baseline: str | None) -> None:
    """Refuse a table that cannot give everyone a baseline, before any pixel is read."""
    check_option(baseline, "baseline", BASELINES)
    check_frames(X)
    if baseline is None:
        return
    people = number_people(X)
    if baseline == "median":
        reason = "has only one picture, which would be its own baseline. Use baseline=None."
        _reject_people(X, np.bincount(people)[people] == 1, reason)
        return
    neutral, fitted = get_flags(X, "neutral", default=False), get_fit_ok(X)
    scenes = number_scenes(X)  # someone who walks in later must not cost the others their results
    _reject_people(X, ~np.isin(scenes, scenes[neutral]), f"has no row marked 'neutral'. {_MARK}")
    reason = f"has no landmarks in any row marked 'neutral'. {_MARK}"
    _reject_people(X, fitted & ~np.isin(scenes, scenes[neutral & fitted]), reason)
    if (is_late := fitted & ~np.isin(people, people[neutral & fitted])).any():
        whose = name_person(X, np.argmax(neutral & (scenes == scenes[is_late.argmax()])))
        message = f"{whose}: a face is in no row marked 'neutral', so it has no baseline or AUs."
        warnings.warn(message, TrackingWarning, stacklevel=2)


def number_scenes(X: pd.DataFrame) -> np.ndarray:
    """Return a number for each row's subject or else its clip, whichever face it follows."""
    return number_people(X.drop(columns=["face", *BOX_COLUMNS], errors="ignore"))


def take_quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """Return quantiles over frames, as `np.nanquantile` does, but quickly and without warnings."""
    ordered = np.sort(values, axis=0)  # NaN comes last
    ranks = np.multiply.outer(shares, np.sum(~np.isnan(ordered), axis=0) - 1)
    low, high = (
        np.take_along_axis(ordered, to(ranks).astype(int), 0) for to in (np.floor, np.ceil)
    )
    return low + (high - low) * (ranks % 1)


def take_median(values: np.ndarray) -> np.ndarray:
    """Return the median over frames, which is NaN where none has a value."""
    return take_quantiles(values, [0.5])[0]


def iter_people(X: pd.DataFrame, baseline: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the positions of each person's rows, and of those that their baseline is taken from."""
    people, neutral = number_people(X), get_flags(X, "neutral", default=False)
    for rows in np.split(np.argsort(people, kind="stable"), np.bincount(people).cumsum()[:-1]):
        yield rows, rows[neutral[rows]] if baseline == "neutral" else rows


def find_rest(
    values: np.ndarray, X: pd.DataFrame, baseline: str, median: Callable = take_median
) -> np.ndarray:
    """Return, in the shape of `values`, what each row's person has at rest."""
    rest = np.empty(values.shape)
    for rows, resting in iter_people(X, baseline):
        rest[rows] = (average_defined if baseline == "neutral" else median)(values[resting])
    return rest


def name_person(X: pd.DataFrame, row: int | np.integer) -> str:
    """Return how a message begins that is about the person of a row."""
    if "subject" in X.columns and pd.notna(subject := X["subject"].iloc[row]):
        return f"Subject {subject}"
    return f"The clip of row {X.index[row]}"


def _reject_people(X: pd.DataFrame, bad: np.ndarray, reason: str) -> None:
    if bad.any():
        name = name_person(X, int(bad.argmax()))
        advice = (
            "" if name.startswith("Subject") else " Rows that share a 'subject' share a baseline."
        )
        raise InputError(f"{name} {reason}{advice}")
