"""The Prkachin and Solomon Pain Intensity: AU4 + max(AU6, AU7) + max(AU9, AU10) + AU43."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..frames import check_frames, get_numbers
from ..targets import LEVELS
from ._levels import get_levels, name_aus
from ._time import Timeline

PSPI_AUS = ("AU04", "AU06", "AU07", "AU09", "AU10", "AU43")


def pspi(levels: pd.DataFrame) -> pd.Series:
    """Return the PSPI, from 0 to 16, of a table of levels such as a coder's labels.

    Any level of AU43 above 1 counts as 1. A missing AU is an error, and a row in which one is NaN
    gives NaN.

    Examples
    --------
    >>> pspi(pd.DataFrame([[2, 3, 1, 0, 4, 1]], columns=PSPI_AUS)).tolist()
    [10.0]
    """
    columns = _find_aus(check_frames(levels).columns)
    if "AU04_probability" in levels and "AU04_expected" not in levels:
        raise InputError("PSPI needs levels, and these results tell only presence.")
    au4, au6, au7, au9, au10, au43 = get_levels(levels, columns).T
    score = au4 + np.maximum(au6, au7) + np.maximum(au9, au10) + np.minimum(au43, 1)
    return pd.Series(score, levels.index, name="PSPI")


def pspi_distribution(probabilities: Mapping[str, Any], levels: Any = LEVELS) -> np.ndarray:
    """Return the probability of each PSPI from 0 to 16, taking the AUs' errors as independent.

    The expected PSPI is this times `np.arange(17)`. It exceeds the PSPI of the expected levels,
    which misses what uncertainty adds to a maximum.

    Parameters
    ----------
    probabilities : mapping of str to array of shape (n_frames, n_levels)
        Each AU's level probabilities, such as `dict(zip(y.columns, model.predict_proba(X)))`. A
        missing AU is an error, and NaN gives NaN.
    levels : array-like, default=(0, 1, 2, 3, 4, 5)
        The level that each column stands for.

    Returns
    -------
    ndarray of shape (n_frames, 17)

    Examples
    --------
    >>> probabilities = dict.fromkeys(PSPI_AUS, [[1, 0, 0, 0, 0, 0]])
    >>> probabilities["AU04"] = [[0.5, 0, 0, 0.5, 0, 0]]
    >>> pspi_distribution(probabilities) @ np.arange(17)
    array([1.5])
    """
    placement = np.equal.outer(levels, LEVELS).astype(float)
    if not placement.any(axis=1).all():
        raise InputError(f"levels must be among 0 to 5; got {levels!r}.")
    arrays = {name: np.asarray(probabilities[name], float) for name in _find_aus(probabilities)}
    shape = (len(next(iter(arrays.values()))), len(placement))
    for name, array in arrays.items():
        if array.shape != shape:
            raise InputError(f"The probabilities of {name} have shape {array.shape}, not {shape}.")
        if (array < -1e-9).any() or (np.abs(array.sum(axis=1) - 1) > 1e-4).any():
            raise InputError(f"The probabilities of {name} must be 0 or more and sum to 1.")
    au4, au6, au7, au9, au10, au43 = (array @ placement for array in arrays.values())
    closed = np.c_[au43[:, 0], au43[:, 1:].sum(axis=1)]
    return _add(_add(_add(au4, _maximum(au6, au7)), _maximum(au9, au10)), closed)


def summarize_pain(results: pd.DataFrame) -> pd.DataFrame:
    """Return the peak, mean and area of each clip's PSPI.

    Parameters
    ----------
    results : DataFrame
        A frame table with a `PSPI` column, as from `predict_frames`, or else with the AUs' levels.

    Returns
    -------
    DataFrame
        One row a clip: `subject`, `sequence`, `peak`, `peak_time`, `mean` (weighted by each frame's
        duration), `area` (PSPI times seconds), `seconds_scored` and `share_scored` (of the rows).
        Failed frames and gaps add nothing, so compare areas only at a similar `share_scored`.
        Without timestamps, whatever is in seconds is NaN.

    Examples
    --------
    >>> results = pd.DataFrame({"sequence": "a", "frame": range(4), "PSPI": [0, 6, 3, None]})
    >>> summarize_pain(results.assign(timestamp=results["frame"] / 2))
      sequence  peak  peak_time  mean  area  seconds_scored  share_scored
    0        a   6.0        0.5   3.0   4.5             1.5          0.75
    """
    timeline = Timeline.of(results)
    scores = get_numbers(results, ["PSPI"])[:, 0] if "PSPI" in results else pspi(results).to_numpy()
    score = pd.Series(scores[timeline.rows])
    seconds = pd.Series(timeline.end - timeline.start).where(score.notna())
    totals = pd.DataFrame({"area": score * seconds, "seconds_scored": seconds})
    totals = totals.groupby(timeline.clip).sum(min_count=1)
    at_peak = score.fillna(-1).groupby(timeline.clip).idxmax().to_numpy()
    peak = score.to_numpy()[at_peak]
    mean = totals["area"] / totals["seconds_scored"]
    columns = {
        **timeline.describe_clips(results, at_peak),
        "peak": peak,
        "peak_time": np.where(np.isnan(peak), np.nan, timeline.start[at_peak]),
        "mean": mean.fillna(score.groupby(timeline.clip).mean()),
        **totals,
        "share_scored": score.notna().groupby(timeline.clip).mean(),
    }
    return pd.DataFrame(columns)


def _find_aus(names: Iterable[Any]) -> list[Any]:
    found = name_aus(names)
    if missing := [au for au in PSPI_AUS if au not in found]:
        raise InputError(f"PSPI needs {', '.join(missing)}; a missing AU cannot count as 0.")
    return [found[au] for au in PSPI_AUS]


def _maximum(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the distribution of the larger of two independent levels."""
    return np.diff(first.cumsum(axis=1) * second.cumsum(axis=1), axis=1, prepend=0)


def _add(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the distribution of the sum of two independent levels."""
    total = np.zeros((len(first), first.shape[1] + second.shape[1] - 1))
    for level in range(second.shape[1]):
        total[:, level : level + first.shape[1]] += first * second[:, level, None]
    return total
