"""A feature set for each AU: the pain paper's conclusion."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import clone
from sklearn.base import BaseEstimator
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..exceptions import InputError
from ..metrics import Predictions, get_predictions
from ..targets import check_targets
from ._base import Chooser
from ._folds import check_data, fit_in_place


class FeatureSetPerAU(Chooser):
    """Predict each AU from the feature set that suits it: one part of a union, or all the parts.

    The choice is made on pooled out-of-fold predictions of the training subjects, so
    cross-validating this estimator shows what choosing is really worth.

    Parameters
    ----------
    features : FeatureUnion
        The feature steps to choose among, such as shape and appearance.
    estimator : estimator
        A predictor of many AUs at once.
    scoring, cv, n_jobs
        As in `PooledSearchCV`.

    Attributes
    ----------
    choices_ : dict
        For each AU, the name of its part, or all the names joined by "+". An AU whose score is
        undefined gets all the parts.
    cv_scores_ : dict of dicts
        The score of each feature set and AU; `pandas.DataFrame` makes a table of it.
    estimators_ : dict
        The predictor of each chosen feature set.
    output_names_ : list of str
        The columns of y.

    Examples
    --------
    >>> from sklearn.pipeline import FeatureUnion
    >>> from sklearn_aam import AUDetector, CanonicalAppearanceDCT, SimilarityNormalizedShape
    >>> from sklearn_aam.datasets import make_faces
    >>> from sklearn_aam.model_selection import FeatureSetPerAU
    >>> X, y = make_faces(n_subjects=3, n_frames=30, random_state=0)
    >>> parts = [("shape", SimilarityNormalizedShape()), ("look", CanonicalAppearanceDCT(20))]
    >>> model = FeatureSetPerAU(FeatureUnion(parts), AUDetector()).fit(X, y[["AU25", "AU43"]])
    >>> list(model.cv_scores_), list(model.choices_)
    (['shape', 'look', 'shape+look'], ['AU25', 'AU43'])
    """

    _inner = "parts_"  # see `map_steps`

    def __init__(
        self,
        features: FeatureUnion,
        estimator: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.features = features
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose the feature sets and fit; `groups` is by default `X["subject"]`."""
        if not isinstance(self.features, FeatureUnion):
            raise InputError(f"features must be a FeatureUnion; got {self.features!r}.")
        scorer, data = self._get_scorer(), check_data(X, y, groups)
        names = [name for name, step in self.features.transformer_list if step != "drop"]
        sets = {name: [name] for name in names} | {"+".join(names): names}
        candidates = [
            make_pipeline(_SeparateParts(self.features), _Join(parts), self.estimator)
            for parts in sets.values()
        ]
        labels, pooled = self._cross_validate(candidates, data)
        scores = np.array([by_au for by_au, _ in scorer.compare(labels, pooled)])
        best = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0)
        best[np.isnan(scores).all(axis=0)] = -1

        self.output_names_ = aus = check_targets(y).names
        self.choices_ = {au: list(sets)[number] for au, number in zip(aus, best, strict=True)}
        self.cv_scores_ = {
            name: dict(zip(aus, row, strict=True))
            for name, row in zip(sets, scores.tolist(), strict=True)
        }
        self.joins_ = {name: _Join(sets[name]) for name in self.choices_.values()}
        self.parts_ = _SeparateParts(self.features)
        parts = self.parts_.fit_transform(data.X, data.y)
        # Each predictor learns every AU, so that all of them know the same levels.
        self.estimators_ = {
            name: fit_in_place(clone(self.estimator), data._replace(X=join.transform(parts)))
            for name, join in self.joins_.items()
        }
        for name in "never_coded_", "never_present_":
            setattr(self, name, getattr(next(iter(self.estimators_.values())), name, []))
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The levels of the predictors."""
        return next(iter(self.estimators_.values())).classes_

    def predict(self, X: Any) -> Any:
        """Return each AU's prediction from its own feature set."""
        return self._ask("predict", X)

    def _predictions(self, X: Any, kinds: Collection[str]) -> Predictions:
        """Return several kinds of answer from one computation of the features."""
        answers = self._ask_each(X, partial(get_predictions, kinds=kinds))
        return Predictions(
            *(None if kind[0] is None else _pick(kind) for kind in zip(*answers, strict=True))
        )

    def _ask(self, method: str, X: Any) -> Any:
        answers = self._ask_each(X, lambda model, features: getattr(model, method)(features))
        if len(self.estimators_) == 1:
            return answers[0]
        if isinstance(answers[0], list):
            return [answer[au] for au, answer in enumerate(answers)]
        return _pick(answers)

    def _ask_each(self, X: Any, ask: Callable[[Any, np.ndarray], Any]) -> list[Any]:
        """Return, for each AU, the whole answer of the predictor that was chosen for it."""
        check_is_fitted(self)
        parts = self.parts_.transform(X)
        answers = {
            name: ask(model, self.joins_[name].transform(parts))
            for name, model in self.estimators_.items()
        }
        return [answers[name] for name in self.choices_.values()]


def _pick(tables: Any) -> np.ndarray:
    """Return the table whose column for each AU is that of the AU's own table."""
    return np.stack([table[:, au] for au, table in enumerate(tables)], axis=1)


class _SeparateParts(BaseEstimator):
    """A union whose parts come out in a dict, so that each is computed once for all its sets."""

    _inner = "steps_"  # see `map_steps`

    def __init__(self, union: FeatureUnion) -> None:
        self.union = union

    def fit_transform(self, X: Any, y: Any) -> dict[str, np.ndarray]:
        parts = self.union.transformer_list
        self.steps_ = {name: clone(make_pipeline(step)) for name, step in parts if step != "drop"}
        return self._weigh({name: step.fit_transform(X, y) for name, step in self.steps_.items()})

    def transform(self, X: Any) -> dict[str, np.ndarray]:
        return self._weigh({name: step.transform(X) for name, step in self.steps_.items()})

    def _weigh(self, parts: dict[str, Any]) -> dict[str, np.ndarray]:
        weights = self.union.transformer_weights or {}
        return {name: np.asarray(part) * weights.get(name, 1) for name, part in parts.items()}


class _Join(BaseEstimator):
    """Put some of the parts side by side."""

    def __init__(self, names: list[str]) -> None:
        self.names = names

    def fit(self, parts: Any, y: Any) -> Self:
        return self

    def transform(self, parts: dict[str, np.ndarray]) -> np.ndarray:
        return np.hstack([parts[name] for name in self.names])
