"""The Prkachin and Solomon Pain Intensity: AU4 + max(AU6, AU7) + max(AU9, AU10) + AU43."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._au_names import PAIN_SCORES
from .._geometry.lanes import kernel
from .._parameters import check_number
from .._predictions import Predictions, column_name, get_moments
from ..exceptions import InputError
from ..frames import check_frames, get_numbers
from ..targets import LEVELS
from ._aus import get_levels, name_aus
from ._time import Timeline

PSPI_AUS = PAIN_SCORES["PSPI"]
MAX_CORRELATION = 0.8  # beyond it, the quadrature over the shared error is too coarse
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(19)


def pspi(levels: pd.DataFrame, *, upper_face: bool = False) -> pd.Series:
    """Return the PSPI, from 0 to 16, of a table of levels such as a coder's labels.

    Only a shut eye counts: 1 in an AU43 column of zeros and ones, or 5 (E) in a graded one. A
    missing AU is an error, and a row in which one is NaN gives NaN. `upper_face` leaves out AUs 9
    and 10, which a hand on the mouth hides; the score then runs to 11.

    Examples
    --------
    >>> pspi(pd.DataFrame([[2, 3, 1, 0, 4, 1]], columns=PSPI_AUS)).tolist()
    [10.0]
    """
    name = "PSPI_upper_face" if upper_face else "PSPI"
    columns = _find_aus(check_frames(levels).columns, name)
    if "AU04_probability" in levels and "AU04_expected" not in levels:
        raise InputError("PSPI needs levels, and these results tell only presence.")
    au4, au6, au7, *lower_face, au43 = get_levels(levels, columns).T
    shut = (au43 - (LEVELS[-1] - 1)).clip(min=0) if (au43 > 1).any() else au43
    score = au4 + np.maximum(au6, au7) + np.max(lower_face, axis=0, initial=0) + shut
    return pd.Series(score, levels.index, name=name)


def pspi_distribution(
    probabilities: Mapping[str, Any], levels: Any = LEVELS, *, correlation: float = 0.0
) -> np.ndarray:
    """Return the probability of each PSPI from 0 to 16. AU43 counts as in `pspi`.

    The expected PSPI is this times `np.arange(17)`. It exceeds the PSPI of the expected levels,
    which misses what uncertainty adds to a maximum.

    Parameters
    ----------
    probabilities : mapping of str to array of shape (n_frames, n_levels)
        Each AU's level probabilities, such as `dict(zip(y.columns, model.predict_proba(X)))`. A
        missing AU is an error, and NaN gives NaN.
    levels : array-like, default=(0, 1, 2, 3, 4, 5)
        The level that each column stands for.
    correlation : float, default=0
        How far the six AUs' errors lean the same way, from 0 (independent) to 0.8: the
        correlation of a Gaussian copula. It widens the distribution, and keeps each AU's own.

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
    check_number(correlation, "correlation", allow_zero=True, most=MAX_CORRELATION)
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
    stacked = np.stack(list(arrays.values()), axis=1) @ placement
    return combine_pain(stacked.cumsum(axis=2)[..., :-1], correlation)[0]


def tabulate_pain(found: Predictions, names: list[str], correlation: float = 0.0) -> dict:
    """Return the pain scores and their `_std`, if there are graded distributions of the six AUs."""
    if found.distribution is None or found.expected is None or not set(PSPI_AUS) <= set(names):
        return {}
    own = found.distribution[:, [names.index(au) for au in PSPI_AUS], :-1]
    means, stds = get_moments(combine_pain(own.cumsum(axis=2), correlation), np.arange(17))
    return {
        column_name(score, kind): values[number]
        for number, score in enumerate(PAIN_SCORES)
        for kind, values in (("level", means), ("std", stds))
    }


def combine_pain(below: np.ndarray, correlation: float) -> np.ndarray:
    """Return each pain score's distribution from P(level ≤ 0 to 4) of shape (n_frames, 6, 5)."""
    is_graded = (1 - below[:, -1, 1] > 1e-6 * (1 - below[:, -1, 0]) + 1e-12).any()
    quantiles = ndtri(below.clip(0, 1)) / np.sqrt(1 - correlation)
    shifts, weights = (_NODES, _NODE_WEIGHTS) if correlation else (np.zeros(1), np.ones(1))
    shifts = shifts * np.sqrt(correlation / (1 - correlation))
    return _mix_sums(quantiles, shifts, weights / weights.sum(), 4 if is_graded else 0)


def summarize_pain(results: pd.DataFrame, *, upper_face: bool = False) -> pd.DataFrame:
    """Return the peak, mean and area of each clip's PSPI.

    Parameters
    ----------
    results : DataFrame
        A frame table with a `PSPI` column, as from `predict_frames`, or else with the AUs' levels.
    upper_face : bool, default=False
        Take `PSPI_upper_face` instead.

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
    timeline, name = Timeline.of(results), "PSPI_upper_face" if upper_face else "PSPI"
    table = results if name in results else pspi(results, upper_face=upper_face).to_frame()
    score = pd.Series(get_numbers(table, [name])[timeline.rows, 0])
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


def _find_aus(names: Iterable[Any], score: str = "PSPI") -> list[Any]:
    found = name_aus(names)
    if missing := [au for au in PAIN_SCORES[score] if au not in found]:
        raise InputError(f"{score} needs {', '.join(missing)}; a missing AU cannot count as 0.")
    return [found[au] for au in PAIN_SCORES[score]]


@kernel
def _mix_sums(
    quantiles: np.ndarray, shifts: np.ndarray, weights: np.ndarray, last_open: int
) -> np.ndarray:
    """Average over values of the shared error, given which the six AUs are independent."""
    result, below = np.zeros((2, len(quantiles), 17)), np.ones((6, 6))
    terms, total = np.zeros((4, 6)), np.zeros((5, 22))
    for frame in range(len(quantiles)):
        for node in range(len(shifts)):
            for au in range(6):
                for level in range(5):
                    z = shifts[node] - quantiles[frame, au, level]
                    below[au, level] = math.erfc(z / math.sqrt(2)) / 2
            for level in range(6):  # P(term ≤ level); that of a maximum is a product
                terms[0, level] = below[0, level]
                terms[1, level] = below[1, level] * below[2, level]
                terms[2, level] = 1.0 if level else below[5, last_open]
                terms[3, level] = below[3, level] * below[4, level]
            total[:] = 0
            total[0, 0] = weights[node]
            for term in range(4):
                for level in range(6):
                    mass = terms[term, level] - (terms[term, level - 1] if level else 0.0)
                    for score in range(17):
                        total[term + 1, score + level] += mass * total[term, score]
            result[0, frame] += total[4, :17]
            result[1, frame] += total[3, :17]  # before the lower face is added
    return result
