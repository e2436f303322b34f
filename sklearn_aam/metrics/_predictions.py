"""Read levels, scores and probabilities of presence from any fitted estimator."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline


class Predictions(NamedTuple):
    """What a system says about each frame, as arrays of shape (n_frames, n_AUs).

    A failed frame is NaN, and a kind of answer that the system does not give is None.
    """

    level: Any = None
    """The predicted level, or 0 and 1 from a detector."""
    score: Any = None
    """Higher where the AU is more likely to be present."""
    probability: Any = None
    """The probability of any level above 0."""


def get_predictions(
    estimator: Any, X: Any, kinds: Collection[str] = Predictions._fields
) -> Predictions:
    """Ask a fitted estimator for some `kinds` of prediction; a pipeline's steps run only once.

    The score is a two-class model's `decision_function`, or else the probability of presence, or
    else a `decision_function` with one value an AU, or else the predicted level.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn_aam.metrics import get_predictions
    >>> model = LinearRegression().fit([[0], [1]], [0, 4])
    >>> get_predictions(model, [[0.5]])
    Predictions(level=array([[2.]]), score=array([[2.]]), probability=None)
    """
    *steps, model = unwrap(estimator)
    for step in steps:
        X = step.transform(X)
    has_proba = hasattr(model, "predict_proba")
    level = score = probability = None
    if "score" in kinds and _ranks_by_decision(model):
        score = _as_table(model.decision_function(X))
    needs_score = "score" in kinds and score is None
    if has_proba and ("probability" in kinds or needs_score):
        probability = _get_presence(model.predict_proba(X), model.classes_)
    if "level" in kinds or (needs_score and not has_proba):
        level = _as_table(model.predict(X))
    if needs_score:
        score = probability if has_proba else level
    return Predictions(level, score, probability)


def unwrap(estimator: Any) -> list[Any]:
    """Return the transformers and the predictor within pipelines and fitted searches."""
    if "best_estimator_" in vars(estimator):
        return unwrap(estimator.best_estimator_)
    if type(estimator) is not Pipeline:
        return [estimator]
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return [*steps[:-1], *unwrap(steps[-1])]


def _ranks_by_decision(model: Any) -> bool:
    if not (hasattr(model, "decision_function") and hasattr(model, "classes_")):
        return False
    # With one output and many classes, a decision_function has a column a class.
    has_outputs = np.ndim(model.classes_[0]) == 1
    n_classes = max(map(len, model.classes_)) if has_outputs else len(model.classes_)
    return n_classes == 2 or (has_outputs and not hasattr(model, "predict_proba"))


def _as_table(values: Any) -> np.ndarray:
    return np.asarray(values, dtype=float).reshape(len(values), -1)


def _get_presence(proba: Any, classes: Any) -> np.ndarray:
    if not isinstance(proba, list):
        if np.ndim(classes[0]) == 1:  # scikit-learn's chains give presence directly
            return _as_table(proba)
        proba, classes = [proba], [classes]
    present = [au @ (np.asarray(levels) > 0) for au, levels in zip(proba, classes, strict=True)]
    return np.column_stack(present).clip(0, 1)
