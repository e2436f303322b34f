"""Any single-output estimator, once for each AU."""

from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import ClassifierTags, RegressorTags, Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed

from ..targets import encode_levels
from ._base import Predictor, to_labels
from ._default_scores import score_accuracy, score_distributions, score_variance
from ._linalg import take_rows
from ._ordinal.base import floored_log

_NEVER = -1e6  # the score of a level that an AU never shows


def _estimator_has(*methods: str) -> Callable[["PerAU"], bool]:
    return lambda self: any(hasattr(self.estimator, method) for method in methods)


class PerAU(MetaEstimatorMixin, Predictor):
    """Fit a clone of a single-output estimator to each AU, on the rows where it is coded.

    Failed frames are left out and predict NaN. For a classifier, every AU gets a column for every
    level, and an AU that shows only one level predicts that level. An estimator that declares no
    type, like mord's, is taken for a classifier that needs its levels numbered 0, 1, 2, ...

    Parameters
    ----------
    estimator : estimator
        A classifier or a regressor.
    levels : array-like, optional
        A classifier's levels, from low to high. By default, the values in any column of y.
    n_jobs : int, optional
        The number of AUs to fit at once.

    Attributes
    ----------
    estimators_ : list of estimators
        One for each output; None if it shows a classifier fewer than two levels, or has no label.
    classes_ : ndarray of shape (n_levels,) or (n_outputs, n_levels)
        Only for a classifier.
    output_names_ : list of str
        The columns of y.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn_aam import PerAU
    >>> y = pd.DataFrame({"AU04": [0, None, 3], "AU09": [0, 0, 0]})
    >>> model = PerAU(KNeighborsClassifier(1)).fit([[0.0], [1.0], [2.0]], y)
    >>> model.predict([[0.2], [1.9]])
    array([[0., 0.],
           [3., 0.]])
    """

    def __init__(self, estimator: Any, *, levels: Any = None, n_jobs: int | None = None) -> None:
        self.estimator = estimator
        self.levels = levels
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.target_tags.required = True
        if is_regressor(self.estimator):
            tags.estimator_type = "regressor"
            tags.regressor_tags = inner.regressor_tags or RegressorTags()
            tags.target_tags.multi_output = True
        else:
            tags.estimator_type = "classifier"
            is_poor = inner.classifier_tags is None or inner.classifier_tags.poor_score
            tags.classifier_tags = ClassifierTags(poor_score=is_poor)
        return tags

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        """Fit each AU. `params` go to the estimator's `fit`, cut to the rows that it is given."""
        values, targets, usable = self._check_training(X, y, allow_text=is_classifier(self))
        if is_classifier(self):
            codes, levels = encode_levels(targets, self.levels)
            self.classes_ = self._per_output(np.tile(levels, (codes.shape[1], 1)))
            self.shown_ = np.zeros((codes.shape[1], len(levels)), dtype=bool)
        tasks = {}
        for column in np.flatnonzero(usable.any(axis=0)).tolist():
            rows = np.flatnonzero(usable[:, column])
            labels = targets.values[rows, column]
            if is_classifier(self):
                shown, numbered = np.unique(codes[rows, column], return_inverse=True)
                self.shown_[column, shown] = True
                if len(shown) == 1:
                    continue
                labels = self._inner_labels(column)[numbered]
            tasks[column] = rows, labels
        table = X if isinstance(X, pd.DataFrame) else values
        fitted = Parallel(n_jobs=self.n_jobs)(
            delayed(clone(self.estimator).fit)(
                _take(table, rows),
                labels,
                **{name: _take_param(param, rows, len(values)) for name, param in params.items()},
            )
            for rows, labels in tasks.values()
        )
        by_column = dict(zip(tasks, fitted, strict=True))
        self.estimators_: list[Any] = [by_column.get(column) for column in range(usable.shape[1])]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each AU's prediction, shaped like y."""
        if is_regressor(self):
            return self._like_y(np.hstack(list(self._call("predict", X))))
        return self._like_y(to_labels(self._call("predict", X), self._get_levels()))

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Return P(y = level) as (n_frames, n_levels); for a 2-D y, a list of one for each AU."""
        return self._per_output(list(self._call("predict_proba", X)))

    @available_if(_estimator_has("decision_function", "predict_proba"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return a score of presence: that of the best higher level less that of the lowest.

        It is shaped like y, except that a 1-D y with more than two levels follows scikit-learn and
        has a column for each level. Scores are the estimator's own, or else log probabilities.
        """
        if hasattr(self.estimator, "decision_function"):
            scores = list(self._call("decision_function", X))
        else:
            scores = [floored_log(proba) for proba in self._call("predict_proba", X)]
        if self.output_ndim_ == 1 and len(self.classes_) > 2:
            return scores[0]
        margins = [score[:, 1:].max(axis=1, initial=_NEVER) - score[:, 0] for score in scores]
        return self._like_y(np.column_stack(margins))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score a regressor like `GPIntensityRegressor`, and a classifier like `OrdinalCLM`."""
        truth = self._check_truth(X, y, allow_text=is_classifier(self))
        if is_regressor(self):
            return score_variance(truth.values, np.c_[self.predict(X)], sample_weight)
        if np.ndim(y) == 1:
            return score_accuracy(truth, self.predict(X).ravel(), sample_weight)
        outputs = self._call("predict_proba" if hasattr(self, "predict_proba") else "predict", X)
        return score_distributions(truth, outputs, self._get_levels(), sample_weight)

    def _inner_labels(self, column: int) -> np.ndarray:
        """Return what the estimator calls the levels that an output shows."""
        shown = self._get_levels()[self.shown_[column]]
        return shown if is_classifier(self.estimator) else np.arange(len(shown))

    def _call(self, method: str, X: Any) -> Iterator[np.ndarray]:
        """Return each output's result: one column for a regressor, or else one a level."""
        values, failed = self._check_features(X)
        rows = np.flatnonzero(~failed)
        table = _take(X if isinstance(X, pd.DataFrame) else values, rows)
        width = 1 if is_regressor(self) else self.shown_.shape[1]

        def call(column: int) -> np.ndarray:
            result = np.full((len(values), width), np.nan)
            if len(rows) and is_classifier(self) and self.shown_[column].any():
                result[rows] = self._per_level(method, column, table)
            elif len(rows) and self.estimators_[column] is not None:
                result[rows] = np.reshape(self.estimators_[column].predict(table), (-1, 1))
            return result

        return map(call, range(len(self.estimators_)))

    def _per_level(self, method: str, column: int, X: Any) -> np.ndarray:
        """Return a classifier's result with a column for every level; `predict` is one-hot."""
        estimator, labels = self.estimators_[column], self._inner_labels(column)
        is_score = method == "decision_function"
        result = np.full((len(X), self.shown_.shape[1]), _NEVER if is_score else 0.0)
        if estimator is None:
            output = np.full((len(X), 1), float(not is_score))
        elif method == "predict":
            output = estimator.predict(X)[:, None] == labels
        else:
            output = getattr(estimator, method)(X)
            if output.ndim == 1:
                output = np.column_stack([np.zeros(len(X)), output])
            output = output[:, pd.Index(getattr(estimator, "classes_", labels)).get_indexer(labels)]
        result[:, self.shown_[column]] = output
        return result


def _take(X: np.ndarray | pd.DataFrame, rows: np.ndarray) -> np.ndarray | pd.DataFrame:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else take_rows(X, rows)


def _take_param(param: Any, rows: np.ndarray, n_rows: int) -> Any:
    return np.asarray(param)[rows] if np.shape(param)[:1] == (n_rows,) else param
