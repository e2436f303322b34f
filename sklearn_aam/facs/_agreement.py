"""How well coders agree with each other, or with a model."""

from collections.abc import Mapping
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from .._parameters import check_number
from ..exceptions import InputError
from ..frames import CLIP_COLUMNS, check_frames, get_numbers, reject_rows
from ..targets import au_name, au_number, get_frame_weights
from ._aus import get_levels, name_aus
from ._events import find_events

_FIGURES = ["n_frames", "share_present", "kappa", "weighted_kappa", "icc_2_1", "icc_3_1"]
_TIMING = ["onset", "offset", "peak"]


class Agreement(NamedTuple):
    """What `measure_agreement` finds.

    Attributes
    ----------
    by_au : DataFrame
        A row for each AU that all coders have:

        - `n_frames`: those that all coders scored; the figures rest on them.
        - `share_present`: how often a coder scores the AU. Kappa is unsteady for a rare one.
        - `kappa`: of presence. It is Cohen's for two coders, and Conger's extension for more.
        - `weighted_kappa`: the same of levels, with quadratic weights.
        - `icc_2_1`, `icc_3_1`: Shrout and Fleiss's absolute agreement and consistency of levels.
        - `n_events`, `events_matched`: with timed frames, the events of all coders, and the share
          of them that another coder also has, over all pairs of coders.
    by_pair : DataFrame
        The FACS `agreement_index` of each pair of coders: twice the number of AUs that both score
        in a frame, over the sum of the numbers that each scores. It is averaged over the `n_frames`
        in which either scores any.
    """

    by_au: pd.DataFrame
    by_pair: pd.DataFrame


def measure_agreement(
    codes: Mapping[Any, pd.DataFrame], X: pd.DataFrame | None = None, *, tolerance: float = 0.5
) -> Agreement:
    """Compare two or more coders frame by frame, and event by event.

    A frame that one coder left out, or that the model failed on, is left out for all. A figure that
    the codes do not define is NaN, as are those of levels if only some coders give grades.

    Parameters
    ----------
    codes : mapping of name to DataFrame
        Each coder's labels, or the table from `predict_frames`. Rows are matched by index, and
        all coders need the same AUs.
    X : DataFrame, optional
        The frame table, with timestamps. It is needed to compare events. If it has the
        `sample_weight` of picked frames, the figures are estimates for all frames, without events.
    tolerance : float, default=0.5
        As in `match_events`.

    Returns
    -------
    Agreement

    Examples
    --------
    >>> first = pd.DataFrame({"AU04": [0, 0, 2, 3], "AU12": [1, 0, 0, 4]})
    >>> second = pd.DataFrame({"AU04": [0, 1, 2, 3], "AU12": [1, 0, 0, 4]})
    >>> agreement = measure_agreement({"A": first, "B": second})
    >>> agreement.by_au["kappa"].tolist(), agreement.by_pair["agreement_index"].tolist()
    ([0.5, 1.0], [0.75])
    """
    index, aus, levels = _stack_levels(codes)
    levels[:, np.isnan(levels).any(axis=0)] = np.nan
    present = levels >= 0.5
    is_graded = (levels > 1).any(axis=(1, 2))
    picked = None if X is None else _align(X, index, "X").get("sample_weight")
    weights = get_frame_weights(picked, ~np.isnan(levels[0]).all(axis=1))
    rows = [_compare_frames(one, weights) for one in levels.transpose(2, 0, 1)]
    by_au = pd.DataFrame(rows, pd.Index(aus, name="au"), _FIGURES)
    if is_graded.any() and not is_graded.all():
        by_au.loc[:, "weighted_kappa":] = np.nan
    if X is not None and picked is None:
        by_au = by_au.join(_compare_events(X, index, aus, levels, tolerance))
    pairs = [_compare_faces(*pair, weights) for pair in combinations(present, 2)]
    names = pd.MultiIndex.from_tuples(list(combinations(codes, 2)), names=["first", "second"])
    return Agreement(by_au, pd.DataFrame(pairs, names))


def match_events(
    first: pd.DataFrame, second: pd.DataFrame, *, tolerance: float = 0.5
) -> pd.DataFrame:
    """Pair two coders' events of the same clip and AU whose onsets are close.

    An event has at most one partner. As many as possible are paired, each as closely as possible.

    Parameters
    ----------
    first, second : DataFrame
        Events with `au` and `onset` in seconds, as from `find_events`.
    tolerance : float, default=0.5
        The most seconds that two onsets may lie apart.

    Returns
    -------
    DataFrame
        A row for each pair and each event without a partner: the clip, `au`, `matched`, and each
        coder's `onset`, `offset` and `peak`, with the suffixes `_first` and `_second`.

    Examples
    --------
    >>> first = pd.DataFrame({"au": "AU12", "onset": [1.0, 7.0]})
    >>> match_events(first, pd.DataFrame({"au": ["AU12"], "onset": 1.2}))
         au  matched  onset_first  onset_second
    0  AU12     True          1.0           1.2
    1  AU12    False          7.0           NaN
    """
    check_number(tolerance, "tolerance", allow_zero=True)
    tables = [_check_events(events) for events in (first, second)]
    keys = [key for key in CLIP_COLUMNS if all(key in table for table in tables)]
    for table in tables:
        if _count_clips(table, CLIP_COLUMNS) > _count_clips(table, keys):
            raise InputError("Both tables of events must name their clips in the same columns.")
    keys.append("au")
    events = pd.concat(tables, keys=[0, 1]).reset_index(level=0, names="table")
    events["group"] = events.groupby(keys, dropna=False, sort=False).ngroup()
    events = events.sort_values(["group", "onset"], kind="stable", ignore_index=True)
    is_second = events["table"].to_numpy() == 1
    group, onset = events["group"].to_numpy(), events["onset"].to_numpy(float)
    partner = _find_partners(group, onset, is_second, tolerance + 1e-9)
    own = np.flatnonzero(~is_second | (partner < 0))
    sources = {
        "first": np.where(is_second[own], -1, own),
        "second": np.where(is_second[own], own, partner[own]),
    }
    timing = {
        f"{name}_{coder}": events[name].reindex(rows).to_numpy(float, na_value=np.nan)
        for name in events.filter(_TIMING)
        for coder, rows in sources.items()
    }
    return events.loc[own, keys].assign(matched=partner[own] >= 0, **timing).reset_index(drop=True)


def _stack_levels(codes: Mapping[Any, pd.DataFrame]) -> tuple[pd.Index, list[str], np.ndarray]:
    """Return the frames' index, the shared AUs, and the levels as (n_coders, n_frames, n_AUs)."""
    if not isinstance(codes, Mapping) or len(codes) < 2:
        raise InputError("codes must map two or more names to labels, as in {'A': y_a, 'B': y_b}.")
    columns = [name_aus(check_frames(table).columns) for table in codes.values()]
    if not (aus := [au for au in columns[0] if all(au in own for own in columns)]):
        raise InputError("The coders have no column of levels, such as 'AU04', in common.")
    coded = {n: own for (n, t), own in zip(codes.items(), columns, strict=True) if not _is_model(t)}
    for (name, own), (other, theirs) in permutations(coded.items(), 2):
        for au in sorted(own.keys() - theirs.keys()):
            raise InputError(
                f"{name!r} has {au}, which {other!r} lacks. Give {other!r} a column of 0 if it was "
                "never seen, or of NaN if it was not coded, or load both with the same aus=."
            )
    index, levels = next(iter(codes.values())).index, []
    for (name, table), own in zip(codes.items(), columns, strict=True):
        levels.append(get_levels(_align(table, index, repr(name)), [own[au] for au in aus]))
    return index, aus, np.array(levels)


def _is_model(table: pd.DataFrame) -> bool:
    """Tell a table of results, which has its own choice of AUs, from a coder's labels."""
    return "fit_ok" in table or any(str(name).endswith("_probability") for name in table)


def _align(table: pd.DataFrame, index: pd.Index, name: str) -> pd.DataFrame:
    if table.index.equals(index):
        return table
    if not (index.is_unique and len(table) == len(index) and index.isin(table.index).all()):
        raise InputError(f"{name} has other rows than the first coder; mark uncoded frames NaN.")
    return table.loc[index]


def _compare_frames(levels: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Return one AU's figures from its levels, (n_coders, n_frames)."""
    levels, weights = levels[:, ~np.isnan(levels[0])], weights[~np.isnan(levels[0])]
    if len(weights) < 2:
        return {"n_frames": len(weights)}
    whole, n = np.floor(levels + 0.5), weights.sum()
    shared, spread, bias = _compare_coders(levels, weights)
    return {
        "n_frames": len(weights),
        "share_present": np.average((whole > 0).mean(axis=0), weights=weights),
        "kappa": _get_kappa(whole.clip(max=1), weights),
        "weighted_kappa": _get_kappa(whole, weights),
        "icc_2_1": _divide(shared, spread + bias * (n - 1) / n - (spread - shared) / n),
        "icc_3_1": _divide(shared, spread),
    }


def _compare_coders(levels: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Return the coders' mean covariance, their mean variance, and the variance of their means."""
    covariance = np.cov(levels, aweights=weights, ddof=0)
    shared = covariance[np.triu_indices(len(levels), 1)].mean()
    return shared, covariance.diagonal().mean(), np.average(levels, 1, weights).var(ddof=1)


def _get_kappa(levels: np.ndarray, weights: np.ndarray) -> float:
    """Return 1 less the coders' squared differences over those that chance would give."""
    shared, spread, bias = _compare_coders(levels, weights)
    return _divide(shared, spread + bias)


def _compare_faces(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Return the agreement index of two coders' (n_frames, n_AUs) presences."""
    scored, shared = first.sum(axis=1) + second.sum(axis=1), (first & second).sum(axis=1)
    index = _divide(weights @ (2 * shared / scored.clip(min=1)), weights @ (scored > 0))
    return {"agreement_index": index, "n_frames": int(np.count_nonzero(scored))}


def _compare_events(
    X: pd.DataFrame, index: pd.Index, aus: list[str], levels: np.ndarray, tolerance: float
) -> pd.DataFrame:
    frames = _align(check_frames(X, needs=["timestamp"]), index, "X")
    frames = frames.filter([*CLIP_COLUMNS, "frame", "timestamp"])
    events = [
        find_events(frames.assign(**dict(zip(aus, np.floor(own.T + 0.5), strict=True))))
        for own in levels
    ]
    pairs = pd.concat(match_events(*pair, tolerance=tolerance) for pair in combinations(events, 2))
    counts = pd.concat([own["au"] for own in events]).value_counts().reindex(aus, fill_value=0)
    matched = pairs.groupby("au")["matched"].sum().reindex(aus, fill_value=0)
    share = 2 * matched / ((len(events) - 1) * counts)
    return pd.DataFrame({"n_events": counts, "events_matched": share})


def _check_events(events: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(events, pd.DataFrame) or not {"au", "onset"} <= set(events):
        raise InputError("Events must be a table with 'au' and 'onset', as from find_events.")
    numbers = [au_number(au) or au_number(f"AU{au}") or 0 for au in events["au"]]
    reject_rows(events, np.equal(numbers, 0), "'au' must name an AU, such as 'AU04'")
    reject_rows(events, np.isnan(get_numbers(events, ["onset"])[:, 0]), "'onset' is empty")
    return events.filter([*CLIP_COLUMNS, *_TIMING]).assign(au=list(map(au_name, numbers)))


def _count_clips(events: pd.DataFrame, keys: list[str]) -> int:
    names = events.filter(keys)
    return 1 if names.empty else len(names.drop_duplicates())


def _find_partners(
    group: np.ndarray, onset: np.ndarray, is_second: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return each event's partner, or -1. Events are sorted by group and onset."""
    partner = np.full(len(onset), -1)
    breaks = np.flatnonzero((np.diff(group) != 0) | (np.diff(onset) > tolerance)) + 1
    for run in np.split(np.arange(len(onset)), breaks):
        ones, others = run[~is_second[run]], run[is_second[run]]
        lags = np.abs(onset[ones, None] - onset[others])
        # One more pair is worth more than any saving in lag.
        rows, columns = linear_sum_assignment((lags - len(run) * tolerance) * (lags <= tolerance))
        is_close = lags[rows, columns] <= tolerance
        ones, others = ones[rows[is_close]], others[columns[is_close]]
        partner[ones], partner[others] = others, ones
    return partner


def _divide(top: float, bottom: float) -> float:
    return top / bottom if bottom > 1e-12 else np.nan
