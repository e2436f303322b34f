"""The predictors' default scores.

Each is finite on every fold, since one NaN makes `GridSearchCV` return its first candidate. A fold
that cannot tell models apart gives all of them the same score. A label without a prediction gets
the worst answer, so that giving up on hard frames never wins a search.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..metrics._formulas import METRICS, Total, measure
from ..targets import LEVELS, Targets, encode_levels
from ._base import check_weights


def score_accuracy(truth: Targets, predicted: np.ndarray, sample_weight: Any) -> float:
    """Return the share of right labels of one output."""
    labels = truth.values[:, 0]
    weights = check_weights(sample_weight, len(labels)) * ~np.isnan(labels)
    if truth.categories is not None:
        labels = truth.categories[np.nan_to_num(labels).astype(int)]
    return float(weights @ (labels == predicted) / weights.sum()) if weights.any() else 0.0


def score_ranking(truth: np.ndarray, scores: np.ndarray, sample_weight: Any) -> float:
    """Return the mean ROC area for `truth > 0`, over the outputs that show both classes."""
    total = Total(weights=check_weights(sample_weight, len(truth)))
    worst = np.where(truth > 0, -np.inf, np.inf)
    filled = np.where(np.isnan(scores), worst, scores)
    area = measure(METRICS["roc_auc"], truth, filled, total)[1].item()
    return 0.5 if np.isnan(area) else area


def score_distributions(
    truth: Targets, probabilities: Iterable[np.ndarray], levels: np.ndarray, sample_weight: Any
) -> float:
    """Return one minus the ranked probability score, over all labels."""
    if truth.categories is None and levels.dtype.kind in "biuf":
        # A level that training never showed counts as the nearest one.
        codes = np.array([np.abs(y[:, None] - levels).argmin(axis=1) for y in truth.values.T])
    else:
        codes = encode_levels(truth, levels)[0].T
    errors = [
        np.mean((proba.cumsum(axis=1) - (code[:, None] <= np.arange(len(levels)))) ** 2, axis=1)
        for code, proba in zip(codes, probabilities, strict=True)
    ]
    # The last cumulative probability is always right, so it does not count.
    error = np.nan_to_num(np.transpose(errors) * len(levels) / max(len(levels) - 1, 1), nan=1)
    weights = check_weights(sample_weight, len(error))[:, None] * ~np.isnan(truth.values)
    return float(1 - np.sum(weights * error) / weights.sum()) if weights.any() else 0.0


def score_variance(truth: np.ndarray, predicted: np.ndarray, sample_weight: Any) -> float:
    """Return R², with the sums of squares pooled over the outputs."""
    weights = check_weights(sample_weight, len(truth))[:, None] * ~np.isnan(truth)
    totals = weights.sum(axis=0)
    mean = np.nansum(weights * truth, axis=0) / np.where(totals > 0, totals, 1)
    spread = np.nansum(weights * (truth - mean) ** 2)
    if spread <= 1e-24 * (totals @ mean**2):
        return 0.0
    low = np.fmin.reduce(np.fmin(truth, predicted), initial=LEVELS[0])
    high = np.fmax.reduce(np.fmax(truth, predicted), initial=LEVELS[-1])
    errors = np.where(np.isnan(predicted), np.maximum(truth - low, high - truth), truth - predicted)
    return float(1 - np.nansum(weights * errors**2) / spread)
