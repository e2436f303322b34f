"""The metrics as functions of labels and predictions."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from .._parameters import check_option
from ..targets import LEVELS, get_frame_weights
from ._formulas import METRICS, Total, count_confusions, divide, measure, pair


def roc_auc(y_true: Any, y_score: Any, *, average: str | None = "macro") -> Any:
    """Return the area under the ROC curve for telling any level above 0 from level 0.

    Frames where the label or the score is NaN are left out. An AU that is always or never present
    has no area: it is NaN, and the average is over the other AUs.

    Parameters
    ----------
    y_true : array-like of shape (n_frames,) or (n_frames, n_AUs)
        Levels, NaN where not coded.
    y_score : array-like of the same shape, or the output of `predict_proba`
        Higher where the AU is more likely. Rows are matched by position, and named columns by name.
    average : {"macro", "weighted", "micro"} or None, default="macro"
        The mean over AUs; the mean weighted by positive frames, as in the pain paper; the figure of
        all AUs' frames taken together; or one figure an AU.

    Returns
    -------
    float, or Series by AU if `average` is None

    Examples
    --------
    >>> from sklearn_aam.metrics import roc_auc
    >>> roc_auc([0, 0, 2, 5, float("nan")], [0.1, 0.4, 0.35, 0.8, 0.0])
    0.75
    """
    return _score("roc_auc", y_true, y_score, average)


def roc_curves(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> dict[str, np.ndarray]:
    """Return each AU's false and true positive rates, as (2, n_points); see `roc_auc`.

    An AU that is always or never present has no points. `sample_weight` is as in `make_report`.

    Examples
    --------
    >>> from sklearn_aam.metrics import roc_curves
    >>> roc_curves([0, 3], [0.1, 0.8])["0"].tolist()
    [[0.0, 0.0, 1.0], [0.0, 1.0, 1.0]]
    """
    targets, scores = pair(METRICS["roc_auc"], y_true, y_score)
    weights = get_frame_weights(sample_weight, ~np.isnan(targets.values).all(axis=1))
    curves = dict.fromkeys(targets.names, np.empty((2, 0)))
    for name, truth, score in zip(targets.names, targets.values.T, scores.T, strict=True):
        scored = ~np.isnan(truth + score)
        if 0 < (present := truth[scored] > 0).sum() < len(present):
            *rates, _ = roc_curve(present, score[scored], sample_weight=weights[scored])
            curves[name] = np.array(rates)
    return curves


def average_precision(y_true: Any, y_score: Any, *, average: str | None = "macro") -> Any:
    """Return the area under the precision-recall curve; the arguments are those of `roc_auc`.

    Chance is the AU's base rate.

    Examples
    --------
    >>> from sklearn_aam.metrics import average_precision
    >>> average_precision([0, 3, 0], [0.9, 0.5, 0.1])
    0.5
    """
    return _score("average_precision", y_true, y_score, average)


def expected_calibration_error(y_true: Any, y_proba: Any, *, average: str | None = "macro") -> Any:
    """Return the mean gap between the probability of presence and how often the AU is present.

    Frames are grouped into ten equal ranges of probability. `y_proba` is the probability of any
    level above 0, or the output of `predict_proba` with level 0 first. See `roc_auc` for the rest.

    Examples
    --------
    >>> from sklearn_aam.metrics import expected_calibration_error
    >>> expected_calibration_error([0, 0, 0, 4], [0.75, 0.75, 0.75, 0.75])
    0.5
    """
    return _score("calibration_error", y_true, y_proba, average)


def f1(y_true: Any, y_pred: Any, *, average: str | None = "macro") -> Any:
    """Return the F1 score of presence, which a prediction of 0.5 or more claims.

    It is NaN for an AU that is never present. See `icc` for the arguments.

    Examples
    --------
    >>> from sklearn_aam.metrics import f1
    >>> f1([0, 1, 3, 0], [0, 0.2, 1, 2])
    0.5
    """
    return _score("f1", y_true, y_pred, average)


def icc(y_true: Any, y_pred: Any, *, kind: str = "3,1", average: str | None = "macro") -> Any:
    """Return the intraclass correlation between coded and predicted levels.

    Frames where the label or the prediction is NaN are left out. An AU whose label never changes is
    NaN, and the average is over the other AUs.

    Parameters
    ----------
    y_true : array-like of shape (n_frames,) or (n_frames, n_AUs)
        Levels, NaN where not coded.
    y_pred : array-like of the same shape
        Levels, whole or not. Rows are matched by position, and named columns by name.
    kind : {"3,1", "2,1"}, default="3,1"
        Shrout and Fleiss's consistency, which forgives a constant offset, or absolute agreement.
    average : {"macro", "weighted", "micro"} or None, default="macro"
        See `roc_auc`.

    Returns
    -------
    float, or Series by AU if `average` is None

    Examples
    --------
    >>> from sklearn_aam.metrics import icc
    >>> icc([0, 1, 2], [2, 3, 4]), round(icc([0, 1, 2], [2, 3, 4], kind="2,1"), 2)
    (1.0, 0.33)
    """
    check_option(kind, "kind", ("3,1", "2,1"))
    return _score("icc" if kind == "3,1" else "icc2", y_true, y_pred, average)


def mean_absolute_error(y_true: Any, y_pred: Any, *, average: str | None = "macro") -> Any:
    """Return the mean distance between coded and predicted levels; see `icc` for the arguments.

    Examples
    --------
    >>> from sklearn_aam.metrics import mean_absolute_error
    >>> mean_absolute_error([0, 2, 5], [0.5, 2, float("nan")])
    0.25
    """
    return _score("mae", y_true, y_pred, average)


def weighted_kappa(
    y_true: Any, y_pred: Any, *, weights: str = "quadratic", average: str | None = "macro"
) -> Any:
    """Return Cohen's kappa with "quadratic" or "linear" `weights`, over the levels 0 to 5.

    Predictions are rounded. Levels 3 and 5 are two apart even if no frame has level 4. See `icc`
    for the other arguments.

    Examples
    --------
    >>> from sklearn_aam.metrics import weighted_kappa
    >>> weighted_kappa([0, 0, 4, 4], [0, 2, 2, 4], weights="linear")
    0.5
    """
    check_option(weights, "weights", ("quadratic", "linear"))
    return _score("kappa" if weights == "quadratic" else "linear_kappa", y_true, y_pred, average)


def recognition_rate(
    y_true: Any, y_pred: Any, *, measure: str = "exact", average: str | None = "micro"
) -> Any:
    """Return one of the intensity paper's average recognition rates.

    The share of right predictions is found for each true level, and these shares are averaged, so
    that level 0 does not swamp the rest. Predictions are rounded.

    Parameters
    ----------
    y_true, y_pred : array-like
        See `icc`.
    measure : {"exact", "diff1", "on_off"}, default="exact"
        A prediction is right if it is the true level, at most one level off, or right about
        presence. The paper's spelling "onOff" works too.
    average : {"micro", "macro", "weighted"} or None, default="micro"
        "micro" sums the AUs' confusion matrices first, as the paper does.

    Returns
    -------
    float, or Series by AU if `average` is None

    Examples
    --------
    >>> from sklearn_aam.metrics import recognition_rate
    >>> recognition_rate([0, 0, 0, 0, 3], [0, 0, 0, 0, 2])
    0.5
    >>> recognition_rate([0, 0, 0, 0, 3], [0, 0, 0, 0, 2], measure="diff1")
    1.0
    """
    check_option(measure, "measure", ("exact", "diff1", "on_off", "onOff"))
    return _score("on_off" if measure == "onOff" else measure, y_true, y_pred, average)


def confusion_matrix(y_true: Any, y_pred: Any) -> pd.DataFrame:
    """Count frames by true level (rows) and rounded prediction (columns), summed over the AUs.

    Examples
    --------
    >>> from sklearn_aam.metrics import confusion_matrix
    >>> confusion_matrix([0, 3, 3], [0, 2.2, 3]).loc[3].tolist()
    [0, 0, 1, 1, 0, 0]
    """
    targets, level = pair(METRICS["exact"], y_true, y_pred)
    scored = ~np.isnan(targets.values + level)
    counts = count_confusions(targets.values[scored], level[scored], Total())[0].astype(int)
    return pd.DataFrame(counts, pd.Index(LEVELS, name="true"), pd.Index(LEVELS, name="predicted"))


def scored_share(y_true: Any, y_pred: Any, *, average: str | None = "micro") -> Any:
    """Return the share of coded labels that have a prediction, and so count in the other metrics.

    `average` is "micro" for one figure, or None for one an AU.

    Examples
    --------
    >>> from sklearn_aam.metrics import scored_share
    >>> scored_share([0, 3, float("nan")], [0, float("nan"), 1])
    0.5
    """
    check_option(average, "average", ("micro", None))
    targets, estimate = pair(METRICS["roc_auc"], y_true, y_pred)
    coded = ~np.isnan(targets.values)
    n_coded, n_scored = coded.sum(axis=0), (coded & ~np.isnan(estimate)).sum(axis=0)
    if average is None:
        return pd.Series(divide(n_scored, n_coded), targets.names, name="scored_share")
    return float(n_scored.sum() / n_coded.sum())


def _score(name: str, y_true: Any, y_estimate: Any, average: str | None) -> Any:
    metric = METRICS[name]._replace(average="macro" if average is None else average)
    targets, estimate = pair(metric, y_true, y_estimate)
    by_au, overall = measure(metric, targets.values, estimate, Total())
    return pd.Series(by_au[:, 0], targets.names, name=name) if average is None else overall.item()
