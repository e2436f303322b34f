"""Real time within clips: where a track is unbroken, and smoothing along it."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._parameters import check_number
from ..exceptions import InputError
from ..frames import get_frame_numbers, get_times, reject_rows, split_sequences, with_faces
from ._windows import Clock, average

_GAP_STEPS, _GAP_SECONDS = 3.5, 0.2  # a pause between rows that is longer than both is a gap


class Timeline(NamedTuple):
    """A table's rows, clip by clip and in order of time. Each array has one entry a row."""

    rows: np.ndarray  # positions in the table
    clip: np.ndarray  # numbered from 0; a still is a clip of one row
    stretch: np.ndarray  # like `clip`, but it also changes at every gap
    start: np.ndarray  # seconds; NaN without timestamps
    end: np.ndarray  # the next row's start or, before a gap, one usual step later

    @classmethod
    def of(cls, X: pd.DataFrame) -> "Timeline":
        """Order the rows of a frame table."""
        clips = split_sequences(X)
        rows = np.concatenate(clips)
        clip = np.repeat(np.arange(len(clips)), [len(positions) for positions in clips])
        start = get_times(X, clips)[rows]
        time = np.where(np.isnan(start), get_frame_numbers(X)[rows], start)
        steps = np.where(np.diff(clip, append=-1) == 0, np.diff(time, append=np.nan), np.nan)
        usual = pd.Series(steps).groupby(clip).transform("median").to_numpy()
        continues = _is_unbroken(steps, usual)
        end = np.where(continues, np.roll(start, -1), start + usual)
        return cls(rows, clip, np.cumsum(np.r_[0, ~continues[:-1]]), start, end)

    @property
    def clock(self) -> Clock:
        """The times that windows follow. A row without a timestamp stands alone, like a still."""
        joins = (np.diff(self.stretch, prepend=-1) == 0) & ~np.isnan(self.start)
        return Clock(self.start, joins)

    def describe_clips(self, X: pd.DataFrame, at: np.ndarray) -> dict[str, np.ndarray]:
        """Return some entries' `subject`, `sequence` (or else their path) and `face`."""
        chosen = with_faces(X).iloc[self.rows[at]]
        about = {name: chosen[name].to_numpy() for name in ("subject", "sequence") if name in X}
        if "sequence" not in about and "image" in X:
            about["sequence"] = np.array(
                [None if isinstance(image, np.ndarray) else str(image) for image in chosen["image"]]
            )
        return about | {name: chosen[name].to_numpy() for name in ("face",) if name in chosen}


def make_clock(times: np.ndarray) -> Clock:
    """Return the clock of one clip's frames, which are in order."""
    steps = np.diff(times)
    usual = np.median(steps) if steps.max(initial=0) > _GAP_SECONDS else 0  # a median is slow
    return Clock(times, np.append(False, _is_unbroken(steps, usual)))


def _is_unbroken(steps: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    return steps <= np.maximum(_GAP_STEPS * usual, _GAP_SECONDS)


def smooth(values: Any, X: pd.DataFrame, seconds: float = 0.1, *, causal: bool = False) -> Any:
    """Average values over a Gaussian window of real time, never across clips or gaps.

    A gap is a NaN, or a pause between rows that is over 0.2 s and over 3.5 of the clip's usual
    steps. NaN stays NaN and stills stay as they are. The weights sum to 1, so smoothed level
    probabilities are still probabilities.

    Parameters
    ----------
    values : array, Series or DataFrame of shape (n_frames,) or (n_frames, n_columns)
        One row for each row of `X`.
    X : DataFrame
        The frame table. A clip without `timestamp` stays as it is, with a warning.
    seconds : float, default=0.1
        The window's standard deviation.
    causal : bool, default=False
        Use only the frame itself and earlier ones.

    Returns
    -------
    array, Series or DataFrame
        Of the same kind and shape as `values`.

    Examples
    --------
    >>> X = pd.DataFrame({"sequence": "a", "frame": range(4), "timestamp": [0, 0.04, 0.08, 5]})
    >>> smooth([0, 3, 0, 9], X, 0.04).round(1)
    array([1. , 1.4, 1. , 9. ])
    """
    check_number(seconds, "seconds")
    timeline, array = Timeline.of(X), np.asarray(values, dtype=float)
    if len(array) != len(X):
        raise InputError(f"X has {len(X)} rows, but values has {len(array)}.")
    reject_rows(X, np.isinf(array).reshape(len(X), -1).any(axis=1), "a value is infinite")
    if (np.isnan(timeline.start[1:]) & (np.diff(timeline.clip) == 0)).any():
        warnings.warn("A clip of X has no 'timestamp', so it is not smoothed.", stacklevel=2)
    result = np.empty(array.shape)
    result[timeline.rows] = average(array[timeline.rows], timeline.clock, seconds, causal=causal)
    if isinstance(values, pd.DataFrame):
        return pd.DataFrame(result, values.index, values.columns)
    if isinstance(values, pd.Series):
        return pd.Series(result, values.index, name=values.name)
    return result
