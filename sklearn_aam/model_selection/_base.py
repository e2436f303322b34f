"""What the estimators that choose by cross-validation share."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..exceptions import InputError
from ..metrics import Predictions, Scorer, get_predictions, get_scorer
from ..targets import check_targets
from ._folds import Data, ask_folds, get_tested, make_splits, take
from ._out_of_fold import pool_folds


def _chosen_has(method: str) -> Callable[[Any], bool]:
    """Return the check for `available_if`: of the best candidate, if a search has found one."""
    return lambda chooser: hasattr(getattr(chooser, "best_estimator_", chooser.estimator), method)


class Chooser(MetaEstimatorMixin, BaseEstimator):
    """An estimator that wraps `estimator` and chooses by `scoring` on folds of subjects."""

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    estimator: Any
    scoring: Any
    cv: Any
    n_jobs: int | None
    _ask: Callable[[str, Any], Any]  # calls a method of what was chosen

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags = inner.input_tags
        return tags

    @available_if(_chosen_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Return the probabilities of what was chosen."""
        return self._ask("predict_proba", X)

    @available_if(_chosen_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Return the scores of what was chosen."""
        return self._ask("decision_function", X)

    def score(self, X: Any, y: Any) -> float:
        """Return the metric that `scoring` names; see `metrics.get_scorer`."""
        return self._get_scorer()(self, X, y)

    def _cross_validate(self, candidates: list[Any], data: Data) -> tuple[Any, list[Predictions]]:
        """Return the labels of the tested rows, and each candidate's predictions there."""
        splits, aus = make_splits(self.cv, data), check_targets(data.y).names
        ask = partial(get_predictions, kinds=[self._get_scorer().kind], aus=aus)
        answers = ask_folds(candidates, data, splits, ask, self.n_jobs)
        labels = take(data.y, np.sort(get_tested(splits)))
        return labels, [pool_folds(folds, splits) for folds in answers]

    def _get_scorer(self) -> Scorer:
        scoring = self.scoring or ("icc" if is_regressor(self.estimator) else "roc_auc")
        scorer = scoring if isinstance(scoring, Scorer) else get_scorer(scoring)
        if not isinstance(scorer, Scorer):
            raise InputError(f"scoring must be a metric of AUs; use GridSearchCV for {scoring!r}.")
        return scorer
