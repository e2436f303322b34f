"""Per-AU, pooled and per-subject figures, with intervals that treat the subject as the unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit
from sklearn.utils import check_random_state, check_scalar

from .._parameters import check_count, check_option
from .._predictions import Predictions
from ..exceptions import InputError
from ..frames import number_subjects
from ..targets import LEVELS, get_frame_weights
from ._formulas import METRICS, Metric, Total, average_defined, divide, measure, pair

_SUBJECTS_AT_ONCE = 64
_SAMPLES_AT_ONCE = 250


@dataclass(frozen=True, repr=False)
class Report:
    """The figures of one system. Print it, or read its tables.

    Attributes
    ----------
    summary : DataFrame, one row a metric
        `pooled`: over all frames, averaged over AUs, with its interval from `low` to `high`.
        `per_subject`: the mean of the subjects' own figures. `always_zero`: the pooled figure of
        predicting level 0 on the same frames.
    per_au : DataFrame, one row an AU
        `n_coded`, `scored_share`, `base_rate` (the share of coded frames above level 0) and each
        pooled metric.
    per_subject : DataFrame, one row a subject
        The same columns, averaged over the AUs that the subject's labels define.
    details : DataFrame, one row a metric and AU
        The columns of `summary`.
    y : DataFrame
        The labels that were scored.
    predictions : Predictions
        The predictions that were scored, as DataFrames like `y`.
    starter : Predictions or None
        The same of the starter, if the system was compared with it.
    subjects, weights : ndarray
        Each frame's row in `per_subject`, and how many frames it stands for.
    """

    summary: pd.DataFrame
    per_au: pd.DataFrame
    per_subject: pd.DataFrame
    details: pd.DataFrame
    y: pd.DataFrame
    predictions: Predictions
    subjects: np.ndarray
    weights: np.ndarray
    starter: Predictions | None = None

    def __repr__(self) -> str:
        counts = self.per_au["n_coded"]
        share = (counts * self.per_au["scored_share"]).sum() / counts.sum()
        shown = ["n_coded", "base_rate", "roc_auc", "average_precision", "f1", "icc", "mae"]
        tables = [self.per_au.filter([*shown, "starter_roc_auc", "starter_icc"]), self.summary]
        frames = f"{self.y.notna().any(axis=1).sum()} frames of {len(self.per_subject)} subjects"
        texts = (table.to_string(float_format="{:.3f}".format) for table in tables)
        return "\n\n".join([f"{frames}; {share:.1%} scored", *texts])


def make_report(
    y_true: Any,
    predictions: Predictions,
    subjects: Any,
    *,
    sample_weight: Any = None,
    metrics: Sequence[str] | None = None,
    is_detector: bool | None = None,
    n_resamples: int = 1000,
    confidence: float = 0.95,
    random_state: int | np.random.RandomState | None = 0,
) -> Report:
    """Score predictions by AU, pooled and by subject, beside base rates and the always-zero score.

    Parameters
    ----------
    y_true : array-like of shape (n_frames,) or (n_frames, n_AUs)
        Levels, NaN where not coded.
    predictions : Predictions
        From `get_predictions`, or made from any other tool's output.
    subjects : array-like of shape (n_frames,)
        The person in each frame.
    sample_weight : array-like of shape (n_frames,), optional
        How many frames each stands for, as from `model_selection.pick_frames`. All figures but
        `n_coded` are then estimates for all frames.
    metrics : list of str, optional
        Some of "roc_auc", "weighted_roc_auc", "average_precision", "f1", "calibration_error",
        "icc", "icc2", "mae", "kappa", "linear_kappa", "exact", "diff1" and "on_off". By default,
        all that the predictions allow.
    is_detector : bool, optional
        A detector gets no metrics of intensity. By default, it is one that predicts only 0 and 1.
    n_resamples, confidence, random_state
        See `bootstrap_interval`. With `n_resamples=0` the intervals are NaN.

    Returns
    -------
    Report

    Examples
    --------
    >>> from sklearn_aam.metrics import Predictions, make_report
    >>> report = make_report([0, 2, 0, 4], Predictions(level=[0, 2, 1, 3]), ["a", "a", "b", "b"])
    >>> report.summary.loc["mae", ["pooled", "low", "high", "always_zero"]].tolist()
    [0.5, 0.0, 1.0, 1.5]
    """
    if not isinstance(predictions, Predictions) or all(kind is None for kind in predictions):
        raise InputError("predictions must be a Predictions with a level, score or probability.")
    if predictions.score is None:
        has_probability = predictions.probability is not None
        fallback = predictions.probability if has_probability else predictions.level
        predictions = predictions._replace(score=fallback)
    checked = {
        metric.response: pair(metric, y_true, estimate)
        for metric in (METRICS["f1"], METRICS["roc_auc"], METRICS["calibration_error"])
        if (estimate := getattr(predictions, metric.response)) is not None
    }
    estimates = {kind: estimate for kind, (_, estimate) in checked.items()}
    targets = checked["score"][0]
    truth, aus = targets.values, pd.Index(targets.names, name="AU")
    codes, people = _number_subjects(subjects, len(truth))
    samples, tail = resample(len(people), n_resamples, confidence, random_state)

    coded = ~np.isnan(truth)
    weights = get_frame_weights(sample_weight, coded.any(axis=1))
    total, whole = Total(codes, samples, weights), Total(weights=weights)
    counts = np.stack([coded, coded & ~np.isnan(estimates["score"]), truth > 0]) * weights[:, None]
    counts = np.concatenate([coded[None], counts])
    per_au = _describe(counts.sum(axis=1), aus)
    per_subject = _describe([np.bincount(codes, count.sum(axis=1)) for count in counts], people)
    figures = {}
    for name in _choose_metrics(truth, estimates, is_detector) if metrics is None else metrics:
        check_option(name, "metrics", METRICS)
        metric = METRICS[name]
        if metric.response not in estimates:
            raise InputError(f"The metric {name!r} needs predictions with a {metric.response}.")
        _, estimate = pair(metric, y_true, estimates[metric.response])
        by_subject = _measure_subjects(metric, truth, estimate, total)
        low, high = _measure_interval(metric, truth, estimate, total, tail)
        zeros = np.where(np.isnan(estimate), np.nan, 0)
        figures[name] = pd.DataFrame(
            {
                "pooled": np.vstack(measure(metric, truth, estimate, whole))[:, 0],
                "low": low,
                "high": high,
                "per_subject": average_defined(by_subject.T),
                "always_zero": np.vstack(measure(metric, truth, zeros, whole))[:, 0],
            }
        )
        per_au[name], per_subject[name] = figures[name]["pooled"].to_numpy()[:-1], by_subject[-1]
    details = {name: table[:-1].set_axis(aus) for name, table in figures.items()}
    tables = {kind: pd.DataFrame(values, targets.rows, aus) for kind, values in estimates.items()}
    return Report(
        summary=pd.DataFrame({name: table.iloc[-1] for name, table in figures.items()}).T,
        per_au=per_au,
        per_subject=per_subject,
        details=pd.concat(details, names=["metric"]),
        y=pd.DataFrame(truth, targets.rows, aus),
        predictions=Predictions(**tables),
        subjects=codes,
        weights=weights,
    )


def bootstrap_interval(
    metric: str,
    y_true: Any,
    y_pred: Any,
    subjects: Any,
    *,
    n_resamples: int = 1000,
    confidence: float = 0.95,
    random_state: int | np.random.RandomState | None = 0,
) -> tuple[float, float]:
    """Return a confidence interval of a pooled metric, from resampling whole subjects.

    A person's frames are far from independent, so resampling frames gives intervals that are much
    too narrow. The percentiles are widened as Student's t widens a normal interval, which matters
    with few subjects. The interval covers the choice of test subjects, not that of training ones.

    Parameters
    ----------
    metric : str
        A name that `make_report` takes.
    y_true, y_pred : array-like of shape (n_frames,) or (n_frames, n_AUs)
        Labels, and the levels, scores or probabilities that the metric judges.
    subjects : array-like of shape (n_frames,)
        The person in each frame. With one person the interval is NaN.
    n_resamples : int, default=1000
        The number of bootstrap samples.
    confidence : float, default=0.95
        The level of the interval.
    random_state : int, RandomState or None, default=0
        Fixes the samples.

    Examples
    --------
    >>> from sklearn_aam.metrics import bootstrap_interval
    >>> bootstrap_interval("mae", [0, 2, 0, 4], [0, 2, 1, 3], ["a", "a", "b", "b"])
    (0.0, 1.0)
    """
    check_option(metric, "metric", METRICS)
    targets, estimate = pair(METRICS[metric], y_true, y_pred)
    codes, people = _number_subjects(subjects, len(estimate))
    samples, tail = resample(len(people), n_resamples, confidence, random_state)
    ends = _measure_interval(METRICS[metric], targets.values, estimate, Total(codes, samples), tail)
    return float(ends[0, -1]), float(ends[1, -1])


def _choose_metrics(
    truth: np.ndarray, estimates: dict[str, np.ndarray], is_detector: bool | None
) -> list[str]:
    level = estimates.get("level", np.zeros(1))
    if is_detector is None:
        is_detector = not ((level > 0) & (level != 1)).any()
    is_graded = (truth > 1).any() and not is_detector
    is_whole = np.isin(truth[~np.isnan(truth)], LEVELS).all()
    return [
        name
        for name, metric in METRICS.items()
        if metric.response in estimates
        and (is_graded or not metric.of_intensity)
        and (is_whole or not metric.needs_levels)
    ]


def _number_subjects(subjects: Any, n_frames: int) -> tuple[np.ndarray, pd.Index]:
    if np.shape(subjects) != (n_frames,):
        raise InputError(f"y has {n_frames} rows, but subjects has the shape {np.shape(subjects)}.")
    codes, people = number_subjects(subjects)
    if (codes < 0).any():
        raise InputError(f"The subject at position {codes.argmin()} is empty.")
    return codes, pd.Index(people, name="subject")


def _describe(counts: Any, index: pd.Index) -> pd.DataFrame:
    n_coded, coded, scored, present = counts
    shares = {"scored_share": divide(scored, coded), "base_rate": divide(present, coded)}
    return pd.DataFrame({"n_coded": n_coded.astype(int), **shares}, index)


def _measure_subjects(
    metric: Metric, truth: np.ndarray, estimate: np.ndarray, total: Any
) -> np.ndarray:
    """Return (n_AUs + 1, n_subjects) figures, with the average over AUs last."""
    blocks, places = np.divmod(total.subjects, _SUBJECTS_AT_ONCE)
    parts = []
    for rows in pd.Series(blocks).groupby(blocks).indices.values():
        each_alone = Total(places[rows], np.eye(places[rows].max() + 1), total.weights[rows])
        parts.append(np.vstack(measure(metric, truth[rows], estimate[rows], each_alone)))
    return np.hstack(parts)


def resample(
    n_subjects: int, n_resamples: int, confidence: float, random_state: Any
) -> tuple[np.ndarray, float]:
    """Return how often each sample holds each subject, and the share to cut off either end."""
    check_count(n_resamples, "n_resamples", least=0)
    check_scalar(confidence, "confidence", Real, min_val=0, max_val=1, include_boundaries="neither")
    if n_subjects < 2:
        return np.empty((0, 1)), 0.0
    chances = np.full(n_subjects, 1 / n_subjects)
    samples = check_random_state(random_state).multinomial(n_subjects, chances, n_resamples)
    z = np.sqrt(n_subjects / (n_subjects - 1)) * stdtrit(n_subjects - 1, (1 - confidence) / 2)
    return samples.astype(float), ndtr(z)


def _measure_interval(
    metric: Metric, truth: np.ndarray, estimate: np.ndarray, total: Any, tail: float
) -> np.ndarray:
    """Return (2, n_AUs + 1) ends, with those of the average over AUs last."""
    parts = [np.full((truth.shape[1] + 1, 1), np.nan)]
    for start in range(0, len(total.samples), _SAMPLES_AT_ONCE):
        some = total._replace(samples=total.samples[start : start + _SAMPLES_AT_ONCE])
        parts.append(np.vstack(measure(metric, truth, estimate, some)))
    return pd.DataFrame(np.hstack(parts).T).quantile([tail, 1 - tail]).to_numpy()
