"""Each metric of one AU, written in terms of sums over frames, and `measure` to apply it to all.

A formula gets the labels and estimates of the frames that have both, and a `Total` that does the
summing. One formula thus gives the pooled figure, each subject's figure, or those of many bootstrap
samples at once. It is NaN where the labels do not define it, whatever the estimates are.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .._parameters import check_option
from ..exceptions import InputError
from ..targets import LEVELS, Targets, au_number, check_same_rows, check_targets, encode_levels

_N_LEVELS = len(LEVELS)
_N_CALIBRATION_BINS = 10
_DISTANCE = np.abs(np.subtract.outer(LEVELS, LEVELS))
_IS_ON = np.greater(LEVELS, 0)


class Total(NamedTuple):
    """Sums over frames: once, or once for each sample of subjects."""

    subjects: np.ndarray | None = None  # (n_frames,), numbered from 0
    samples: np.ndarray | None = None  # (n_samples, n_subjects): how often each subject counts
    weights: np.ndarray | None = None  # (n_frames,): how many frames each stands for

    def by_bin(self, bins: np.ndarray, n_bins: int, values: np.ndarray | None = None) -> np.ndarray:
        """Return (n_bins, n_samples) sums of `values`, or counts."""
        values = self._weigh(np.ones(len(bins)) if values is None else values)
        if self.samples is None:
            return np.bincount(bins, values, n_bins).astype(float)[:, None]
        shape = (n_bins, self.samples.shape[1])
        return csr_array((values, (bins, self.subjects)), shape, dtype=float) @ self.samples.T

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return (n_samples,) sums of `values`."""
        values = self._weigh(values)
        if self.subjects is None or self.samples is None:
            return values.sum(dtype=float, keepdims=True)
        return self.samples @ np.bincount(self.subjects, values, self.samples.shape[1])

    def take(self, frames: np.ndarray) -> "Total":
        """Return the sums over some of the frames."""
        subjects = None if self.subjects is None else self.subjects[frames]
        weights = None if self.weights is None else self.weights[frames]
        return Total(subjects, self.samples, weights)

    def _weigh(self, values: np.ndarray) -> np.ndarray:
        return values if self.weights is None else values * self.weights


def divide(top: np.ndarray, bottom: np.ndarray, defined: np.ndarray | bool = True) -> np.ndarray:
    """Return the quotient, or NaN where it is not `defined` or `bottom` is zero."""
    return top / np.where(defined & (bottom != 0), bottom, np.nan)


def count_confusions(truth: np.ndarray, level: np.ndarray, total: Total) -> np.ndarray:
    """Return (n_samples, true level, predicted level) counts; estimates go to the nearest level."""
    cells = (truth * _N_LEVELS + np.clip(np.floor(level + 0.5), 0, _N_LEVELS - 1)).astype(int)
    return total.by_bin(cells, _N_LEVELS**2).T.reshape(-1, _N_LEVELS, _N_LEVELS)


def _rank(truth: np.ndarray, score: np.ndarray, total: Total) -> tuple[np.ndarray, ...]:
    """Count, for each score that a positive frame has, from the highest down.

    Returns the positives at that score, the negatives at it, and the negatives at or above it.
    """
    order = np.argsort(-score)
    present, cost, total = truth[order] > 0, -score[order], total.take(order)
    steps = np.unique(cost[present])
    step = steps.searchsorted(cost)
    is_tied = ~present & (step < steps.searchsorted(cost, "right"))
    positives, tied, negatives = (
        total.take(frames).by_bin(step[frames], len(steps) + 1)[:-1]
        for frames in (present, is_tied, ~present)
    )
    return positives, tied, negatives.cumsum(axis=0)


def _roc_auc(truth: np.ndarray, score: np.ndarray, total: Total) -> np.ndarray:
    samples = total.samples
    if samples is not None and len(samples) > samples.shape[1]:
        # Count the wrong pairs between every two subjects once, and weigh them for each sample.
        each_alone = total._replace(samples=np.eye(samples.shape[1]))
        positives, tied, above = _rank(truth, score, each_alone)
        wrong_pairs = np.vecdot(samples @ (positives.T @ (above - tied / 2)), samples)
    else:
        positives, tied, above = _rank(truth, score, total)
        wrong_pairs = np.einsum("ij,ij->j", positives, above - tied / 2)
    return 1 - divide(wrong_pairs, total(truth > 0) * total(truth <= 0))


def _average_precision(truth: np.ndarray, score: np.ndarray, total: Total) -> np.ndarray:
    positives, _, claimed = _rank(truth, score, total)
    precision = positives.cumsum(axis=0)
    claimed += precision
    precision /= np.maximum(claimed, 1, out=claimed)
    if np.isneginf(score[truth > 0]).any():  # a scorer's failed frames, which are never found
        precision[-1] = 0
    area = np.einsum("ij,ij->j", positives, precision)
    return divide(area, total(truth > 0), total(truth <= 0) > 0)


def _f1(truth: np.ndarray, level: np.ndarray, total: Total) -> np.ndarray:
    present, predicted = truth > 0, level >= 0.5
    n_present = total(present)
    return divide(2 * total(present & predicted), n_present + total(predicted), n_present > 0)


def _icc(truth: np.ndarray, level: np.ndarray, total: Total, *, absolute: bool) -> np.ndarray:
    """Shrout and Fleiss's ICC(3,1), or ICC(2,1) if `absolute`, for two raters."""
    n = total(np.ones(len(truth)))
    sum_t, sum_l, sum_tt = total(truth), total(level), total(truth**2)
    scatter_t = sum_tt - divide(sum_t**2, n)
    scatter = scatter_t + total(level**2) - divide(sum_l**2, n)
    shared = 2 * (total(truth * level) - divide(sum_t * sum_l, n))
    if absolute:
        scatter += divide((n - 1) * divide((sum_t - sum_l) ** 2, n) - (scatter - shared), n)
    return divide(shared, scatter, scatter_t > 1e-12 * sum_tt)


def _mae(truth: np.ndarray, level: np.ndarray, total: Total) -> np.ndarray:
    return divide(total(np.abs(truth - level)), total(np.ones(len(truth))))


def _kappa(truth: np.ndarray, level: np.ndarray, total: Total, *, power: int) -> np.ndarray:
    counts, cost = count_confusions(truth, level, total), _DISTANCE**power
    true, predicted = counts.sum(axis=2), counts.sum(axis=1)
    observed = (counts * cost).sum(axis=(1, 2)) * true.sum(axis=1)
    return 1 - divide(observed, np.vecdot(true @ cost, predicted), (true > 0).sum(axis=1) > 1)


def _rate(truth: np.ndarray, level: np.ndarray, total: Total, *, right: np.ndarray) -> np.ndarray:
    counts = count_confusions(truth, level, total)
    true = counts.sum(axis=2)
    by_level = (counts * right).sum(axis=2) / np.maximum(true, 1)
    return divide(by_level.sum(axis=1), (true > 0).sum(axis=1))


def _calibration_error(truth: np.ndarray, probability: np.ndarray, total: Total) -> np.ndarray:
    bins = np.minimum(probability * _N_CALIBRATION_BINS, _N_CALIBRATION_BINS - 1).astype(int)
    gaps = total.by_bin(bins, _N_CALIBRATION_BINS, probability - (truth > 0))
    return divide(np.abs(gaps).sum(axis=0), total(np.ones(len(truth))))


class Metric(NamedTuple):
    """A formula and how it is used."""

    formula: Callable[[np.ndarray, np.ndarray, Total], np.ndarray]
    response: str  # the field of `Predictions` that it judges
    no_skill: float  # what a scorer gives a fold that does not define it
    average: str = "macro"
    is_loss: bool = False
    of_intensity: bool = False  # it means nothing for a detector
    needs_levels: bool = False  # the labels must be whole levels from 0 to 5


_Intensity = partial(Metric, response="level", no_skill=0.0, of_intensity=True)
_Rate = partial(_Intensity, average="micro", needs_levels=True)

METRICS = {
    "roc_auc": Metric(_roc_auc, "score", 0.5),
    "weighted_roc_auc": Metric(_roc_auc, "score", 0.5, average="weighted"),
    "average_precision": Metric(_average_precision, "score", 0.0),
    "f1": Metric(_f1, "level", 0.0),
    "calibration_error": Metric(_calibration_error, "probability", 1.0, is_loss=True),
    "icc": _Intensity(partial(_icc, absolute=False)),
    "icc2": _Intensity(partial(_icc, absolute=True)),
    "mae": _Intensity(_mae, no_skill=float(LEVELS[-1]), is_loss=True),
    "kappa": _Intensity(partial(_kappa, power=2), needs_levels=True),
    "linear_kappa": _Intensity(partial(_kappa, power=1), needs_levels=True),
    "exact": _Rate(partial(_rate, right=_DISTANCE == 0)),
    "diff1": _Rate(partial(_rate, right=_DISTANCE <= 1)),
    "on_off": _Rate(partial(_rate, right=np.equal.outer(_IS_ON, _IS_ON))),
}


def pair(metric: Metric, y_true: Any, y_estimate: Any) -> tuple[Targets, np.ndarray]:
    """Return checked labels, and the estimates as floats in a table of the same shape."""
    targets = check_targets(y_true)
    check_same_rows(y_estimate, y_true)
    if metric.needs_levels:
        encode_levels(targets, LEVELS)
    targets.check_au_range()

    estimate = _to_table(y_estimate, targets, allow_distributions=metric.response != "level")
    if metric.response == "probability" and (np.abs(estimate - 0.5) > 0.5 + 1e-6).any():
        raise InputError("Probabilities must lie between 0 and 1.")
    if metric.response == "level" and np.isinf(estimate).any():
        raise InputError("A predicted level is infinite.")
    return targets, estimate


def measure(
    metric: Metric, truth: np.ndarray, estimate: np.ndarray, total: Total
) -> tuple[np.ndarray, np.ndarray]:
    """Return the metric of each AU (n_AUs, n_samples) and its average (n_samples,)."""
    check_option(metric.average, "average", ("macro", "weighted", "micro"))
    scored = ~np.isnan(truth + estimate)
    by_au, n_positives = [], []
    for labels, values, rows in zip(truth.T, estimate.T, scored.T, strict=True):
        by_au.append(metric.formula(labels[rows], values[rows], total.take(rows)))
        n_positives.append(total(rows & (labels > 0)) if metric.average == "weighted" else [1])
    table = np.array(by_au)
    if metric.average == "micro":
        frames = np.nonzero(scored)[0]
        return table, metric.formula(truth[scored], estimate[scored], total.take(frames))
    return table, average_defined(table, np.array(n_positives))


def average_defined(values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the mean over the first axis of the values that are not NaN."""
    return divide(np.nansum(values * weights, axis=0), (~np.isnan(values) * weights).sum(axis=0))


def _to_table(y_estimate: Any, targets: Targets, *, allow_distributions: bool) -> np.ndarray:
    if isinstance(y_estimate, pd.DataFrame):
        names = [str(name) for name in y_estimate]
        if set(targets.names) <= set(names) and not targets.is_1d:
            y_estimate = y_estimate.iloc[:, [names.index(name) for name in targets.names]]
        elif names != targets.names and all(any(map(au_number, s)) for s in (names, targets.names)):
            raise InputError(f"The predictions are of {names}, but y has {targets.names}.")
    try:
        if isinstance(y_estimate, pd.DataFrame | pd.Series):
            y_estimate = y_estimate.to_numpy(dtype=float, na_value=np.nan)
        if allow_distributions and isinstance(y_estimate, list) and np.ndim(y_estimate[0]) == 2:
            y_estimate = np.column_stack([1 - np.asarray(au)[:, 0] for au in y_estimate])
        estimate = np.asarray(y_estimate, dtype=float)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"The predictions must be a vector or table of numbers: {error}") from None
    if estimate.ndim == 1:
        estimate = estimate[:, None]
    if allow_distributions and targets.is_1d and _is_distribution(estimate):
        estimate = 1 - estimate[:, :1]
    if estimate.shape != targets.values.shape:
        raise InputError(
            f"y has the shape {targets.values.shape}, but the predictions have {estimate.shape}."
        )
    return estimate


def _is_distribution(table: np.ndarray) -> bool:
    return table.ndim == 2 and table.shape[1] > 1 and not (abs(table.sum(axis=1) - 1) > 1e-4).any()
