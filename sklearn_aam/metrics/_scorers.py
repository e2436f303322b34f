"""The metrics as scorers for scikit-learn's searches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._parameters import check_option
from .._predictions import Predictions
from .._steps import split_model
from ..exceptions import InputError
from ..frames import get_landmarks
from ..targets import LEVELS, check_same_rows, check_targets
from ._formulas import METRICS, Metric, Total, divide, measure, pair
from ._functions import scored_share
from ._landmarks import landmark_error
from ._responses import get_predictions

_LEAST_LIKELIHOOD = np.finfo(float).eps  # as in scikit-learn's log loss
_WORST_LANDMARK_ERROR = 0.2


def _log_loss(truth: np.ndarray, likelihood: np.ndarray, total: Total) -> np.ndarray:
    losses = -np.log(np.maximum(likelihood, _LEAST_LIKELIHOOD))
    return divide(total(losses), total(np.ones(len(truth))))


_LOG_LOSS = Metric(
    _log_loss, "distribution", -np.log(_LEAST_LIKELIHOOD), is_loss=True, needs_levels=True
)
_METRICS = {
    ("neg_" if metric.is_loss else "") + name: metric
    for name, metric in (METRICS | {"log_loss": _LOG_LOSS}).items()
}


class Scorer:
    """A metric of predictions, signed so that greater is better; see `get_scorer`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"get_scorer({self.name!r})"

    @property
    def kind(self) -> str:
        """The field of `Predictions` that is judged."""
        return _METRICS[self.name].response

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        """Return the score of a fitted estimator, which is never NaN."""
        check_same_rows(X, y)
        metric, score = _METRICS[self.name], np.nan
        if not pd.isna(np.asarray(y)).all():
            predictor, targets = split_model(estimator)[-1], check_targets(y)
            outputs = list(getattr(predictor, "output_names_", []))
            # A single vector is scored against a single output, whatever they are called.
            aus = None if targets.is_1d and len(outputs) == 1 else targets.names
            found = get_predictions(estimator, X, [self.kind], aus=aus)
            is_learnt = ~np.isin(targets.names, getattr(predictor, "never_coded_", []))
            _, score = self.judge(y, found, is_learnt)
        return score if np.isfinite(score) else metric.no_skill * (-1 if metric.is_loss else 1)

    def judge(self, y: Any, predictions: Predictions, due: Any = True) -> tuple[np.ndarray, float]:
        """Return the score of each AU and their average; NaN where the labels do not define it.

        A label without a prediction gets the worst answer where `due` is true, and is left out
        elsewhere. `due` broadcasts to (n_frames, n_AUs).
        """
        metric = _METRICS[self.name]
        if (estimate := getattr(predictions, self.kind)) is None:
            raise InputError(f"The scorer {self.name!r} needs an estimator with predict_proba.")
        if self.kind == "distribution":
            estimate = _get_likelihoods(check_targets(y).values, estimate)
        targets, estimate = pair(metric, y, estimate)
        truth = targets.values
        if (failed := due & np.isnan(estimate) & ~np.isnan(truth)).any():
            metric, estimate = _charge_failures(metric, truth, estimate, failed)
        by_au, overall = measure(metric, truth, estimate, Total())
        sign = -1 if metric.is_loss else 1
        return sign * by_au[:, 0], sign * overall.item()

    def compare(self, y: Any, candidates: Sequence[Predictions]) -> list[tuple[np.ndarray, float]]:
        """`judge` each candidate; a frame that all of them fail counts for none."""
        estimates = [getattr(each, self.kind) for each in candidates]
        due: Any = False
        for estimate in (each for each in estimates if each is not None):
            due = due | ~np.isnan(np.atleast_3d(estimate)[:, :, 0])
        return [self.judge(y, each, due) for each in candidates]


def _get_likelihoods(truth: np.ndarray, distribution: np.ndarray) -> np.ndarray:
    """Return the probability of each label; a detector's second column is for any level above 0."""
    if distribution.shape[:2] != truth.shape:
        raise InputError(f"y has the shape {truth.shape}; expected {distribution.shape[:2]}.")
    columns = np.nan_to_num(truth).clip(0, distribution.shape[2] - 1).astype(int)
    return np.take_along_axis(distribution, columns[..., None], axis=2)[..., 0]


def _charge_failures(
    metric: Metric, truth: np.ndarray, estimate: np.ndarray, failed: np.ndarray
) -> tuple[Metric, np.ndarray]:
    """Return a metric and estimates in which the `failed` labels do as badly as they can."""
    if metric.response == "score":
        return metric, np.where(failed, np.where(truth > 0, -np.inf, np.inf), estimate)
    if metric.response != "level":  # a loss of at most `no_skill` a frame

        def formula(labels: np.ndarray, values: np.ndarray, total: Total) -> np.ndarray:
            given = values >= 0
            loss = np.nan_to_num(metric.formula(labels[given], values[given], total))
            return divide(
                given.sum() * loss + (~given).sum() * metric.no_skill, np.array(len(given))
            )

        return metric._replace(formula=formula), np.where(failed, -1, estimate)
    # The worst levels are the top for labels under some cut and 0 for the rest: try every cut.
    cuts = range(len(LEVELS) + 1)
    options = np.array([np.where(failed, LEVELS[-1] * (truth < cut), estimate) for cut in cuts])
    figures = np.hstack([measure(metric, truth, option, Total())[0] for option in options])
    worst = figures.argmax(axis=1) if metric.is_loss else figures.argmin(axis=1)
    return metric, options[worst, :, np.arange(len(worst))].T


class ShareScorer:
    """The share of coded labels that get a prediction."""

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        """Return the score of a fitted estimator."""
        check_same_rows(X, y)
        return 1.0 if pd.isna(np.asarray(y)).all() else scored_share(y, estimator.predict(X))


class LandmarkScorer:
    """Minus a fitter's mean landmark error, in which giving up on a frame does not pay."""

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        """Return the score of a fitted estimator on the annotated rows of `X`."""
        true = get_landmarks(X)
        errors = landmark_error(true, estimator.transform(X))[~np.isnan(true[:, 0, 0])]
        if len(errors) == 0:
            return -_WORST_LANDMARK_ERROR
        return -float(np.fmin(errors, _WORST_LANDMARK_ERROR).mean())


_OTHERS = {"scored_share": ShareScorer, "neg_landmark_error": LandmarkScorer}


def get_scorer_names() -> list[str]:
    """Return the names that `get_scorer` takes."""
    return [*_METRICS, *_OTHERS]


def get_scorer(name: str) -> Any:
    """Return a scorer for `GridSearchCV`, `cross_validate` and the like, that is never NaN.

    It leaves out uncoded labels, and averages over the AUs that the fold defines. A label whose
    frame failed gets the worst answer, so that giving up on hard frames never raises the score.
    A fold that defines none gives every candidate the same score of no skill (0.5 for the ROC area,
    0 for ICC), which leaves their order alone. To report a figure, or to tune for one rare AU, pool
    the folds with `model_selection.evaluate` or `model_selection.PooledSearchCV`.

    Parameters
    ----------
    name : str
        One of `get_scorer_names()`. Losses start with `neg_`. In "neg_landmark_error", a frame's
        error is at most 0.2, and a failed frame has that error.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_aam.metrics import get_scorer
    >>> model = LinearRegression().fit([[0], [1]], [0, 4])
    >>> get_scorer("roc_auc")(model, [[0], [1], [2]], [0, 3, float("nan")])
    1.0
    """
    check_option(name, "scoring", get_scorer_names())
    return _OTHERS[name]() if name in _OTHERS else Scorer(name)
