"""A grid search that selects on pooled out-of-fold predictions."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import clone, config_context
from sklearn.model_selection import ParameterGrid
from sklearn.utils.validation import check_is_fitted

from ..exceptions import InputError
from ..metrics import scored_share
from ._base import Chooser
from ._folds import check_data, fit_in_place


class PooledSearchCV(Chooser):
    """Search a grid by subject, and score each candidate once on all its out-of-fold predictions.

    A mean of the folds' scores is undefined or noisy when few subjects show an AU; the pooled score
    is neither. Within a fold, candidates share the pipeline steps that they start with, so a search
    over the last step tracks and warps once a fold. A frame that one candidate fails and another
    predicts counts as a wrong answer, so giving up on hard frames does not pay.

    Parameters
    ----------
    estimator : estimator or Pipeline
        The system to tune.
    param_grid : dict or list of dicts
        As in `GridSearchCV`.
    scoring : str, optional
        A metric of AUs from `metrics.get_scorer_names()`. By default "icc" for a regressor, and
        "roc_auc" for anything else.
    cv : int, splitter or list of (train, test), optional
        An int is that many folds by subject; the default is five.
    n_jobs : int, optional
        The number of folds to fit at once, through joblib.

    Attributes
    ----------
    best_estimator_ : estimator
        The best candidate, fitted on all rows.
    best_params_ : dict
    best_index_ : int
    best_score_ : float
        Its pooled score. Having won a search, this is optimistic: report `evaluate(search, X, y)`.
    cv_results_ : dict
        `params`, `pooled_test_score`, `rank_test_score` and `scored_share` of each candidate.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn_aam.model_selection import PooledSearchCV
    >>> X, y = [[0], [3], [0], [4], [1], [5]], [0, 3, 0, 5, 0, 4]
    >>> search = PooledSearchCV(Ridge(), {"alpha": [1000, 0.1]})
    >>> search.fit(X, y, groups=["a", "a", "b", "b", "c", "c"]).best_params_
    {'alpha': 0.1}
    """

    __metadata_request__predict = {"return_std": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Score the candidates and refit the best; `groups` is by default `X["subject"]`."""
        scorer, data = self._get_scorer(), check_data(X, y, groups)
        grid = list(ParameterGrid(self.param_grid))
        candidates = [clone(self.estimator).set_params(**clone(one, safe=False)) for one in grid]
        labels, pooled = self._cross_validate(candidates, data)
        scores = pd.Series([overall for _, overall in scorer.compare(labels, pooled)])
        if scores.isna().all():
            raise InputError(
                f"{scorer.name!r} is undefined for every candidate: no AU's label varies among "
                "the frames that have a prediction."
            )
        estimates = (np.atleast_3d(getattr(one, scorer.kind))[:, :, 0] for one in pooled)
        shares = [scored_share(labels, estimate) for estimate in estimates]
        ranks = scores.rank(method="min", ascending=False, na_option="bottom")
        self.cv_results_ = {
            "params": grid,
            "pooled_test_score": scores.to_numpy(copy=True),
            "rank_test_score": ranks.to_numpy(dtype=int),
            "scored_share": np.array(shares),
        }
        self.best_index_ = int(scores.idxmax())
        self.best_params_, self.best_score_ = grid[self.best_index_], float(scores.max())
        self.best_estimator_ = fit_in_place(candidates[self.best_index_], data)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """The levels of the best candidate."""
        return self.best_estimator_.classes_

    def predict(self, X: Any, **params: Any) -> Any:
        """Return the best candidate's prediction; `params`, such as `return_std`, go to it."""
        return self._ask("predict", X, **params)

    def _ask(self, method: str, X: Any, **params: Any) -> Any:
        check_is_fitted(self)
        with config_context(enable_metadata_routing=False):  # so that no step has to request them
            return getattr(self.best_estimator_, method)(X, **params)
