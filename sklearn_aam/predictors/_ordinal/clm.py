"""The cumulative link model."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from ..._parameters import check_count, check_number, check_option
from ...exceptions import InputError
from ...targets import encode_levels
from .._base import check_groups, check_weights, weigh_classes
from .._design import Design
from .._linalg import group_columns, take_rows, to_row_space
from .base import OrdinalPredictor, restore_absent
from .inference import Inference
from .likelihood import Likelihood, is_separated, maximize
from .links import LINKS


class OrdinalCLM(OrdinalPredictor):
    """Cumulative link model: P(y ≤ j) = F(`thresholds_[j]` - x · `coef_`), one for each AU.

    It minimises the weighted mean of the negative log-likelihood plus `alpha / 2` times the sum of
    the squared coefficients of the standardised columns. The fit is therefore the same whatever the
    units of a column, with constant or repeated columns, and with every row repeated.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog", "loglog", "cauchit"}, default="logit"
        The distribution F. "logit" is the proportional-odds model.
    alpha : float, default=0.001
        The strength of the penalty. 0 is maximum likelihood.
    levels : array-like, optional
        All levels, from low to high. By default, the values in any column of y, or the categories
        of an ordered categorical. A level that an AU never shows has probability 0.
    class_weight : dict or "balanced", optional
        The weight of each level. "balanced" gives the levels of an AU equal totals.
    rule : {"mode", "median"}, default="mode"
        What `predict` returns. The median has the least absolute error, and is above the lowest
        level exactly when presence is more probable than not.
    tol : float, default=1e-9
        The Newton decrement, for each row, at which to stop.
    max_iter : int, default=200
        The most steps for one AU.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        In the units of X. Positive values push towards higher levels.
    thresholds_ : ndarray of shape (n_levels - 1,) or (n_outputs, n_levels - 1)
        Those around a level that never occurs are equal, or infinite at the ends.
    log_likelihood_ : float or ndarray of shape (n_outputs,)
        Summed over the weighted rows, without the penalty.
    classes_ : ndarray of shape (n_levels,) or (n_outputs, n_levels)
    output_names_ : list of str
        The columns of y.
    n_iter_ : int
        The most steps that an AU took.

    Examples
    --------
    >>> from sklearn_aam import OrdinalCLM
    >>> X = [[0.1], [0.4], [0.9], [1.1], [1.8], [2.2], [2.4], [3.0]]
    >>> model = OrdinalCLM(levels=[0, 1, 2, 3]).fit(X, [0, 0, 1, 0, 1, 3, 1, 3])
    >>> model.predict([[0.0], [3.0], [float("nan")]])
    array([ 0.,  3., nan])
    >>> model.predict_proba([[2.3]]).round(1)
    array([[0. , 0.5, 0. , 0.5]])
    """

    def __init__(
        self,
        link: str = "logit",
        *,
        alpha: float = 0.001,
        levels: Any = None,
        class_weight: Any = None,
        rule: str = "mode",
        tol: float = 1e-9,
        max_iter: int = 200,
    ) -> None:
        self.link = link
        self.alpha = alpha
        self.levels = levels
        self.class_weight = class_weight
        self.rule = rule
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each AU on its coded rows. A `sample_weight` of 3 is the same as three such rows."""
        check_option(self.link, "link", LINKS)
        check_number(self.alpha, "alpha", allow_zero=True)
        check_number(self.tol, "tol")
        check_count(self.max_iter, "max_iter")
        X, targets, usable = self._read_training(X, y, allow_text=True)
        codes = self._encode(targets, y)
        weights = check_weights(sample_weight, len(X))
        usable &= (weights > 0)[:, None]
        self._note_unknown_outputs(targets.values, usable)
        n_outputs, n_levels = codes.shape[1], len(self._get_levels())
        coef = np.full((n_outputs, X.shape[1]), np.nan)
        thresholds = np.full((n_outputs, n_levels - 1), np.nan)
        log_likelihood = np.full(n_outputs, np.nan)
        self.n_iter_ = 1
        for rows, columns in group_columns(usable):
            Z = Design.standardize(take_rows(X, rows), weights[rows])
            mean, scale, basis = Z.mean, Z.scale, None
            if X.shape[1] > len(rows):
                coordinates, basis = to_row_space(Z.rows())
                Z = Design(coordinates)
            for column in columns:
                likelihood = self._likelihood(Z, codes[rows, column], weights[rows])
                cuts, slopes, log_likelihood[column] = self._fit_output(likelihood, column)
                coef[column] = (slopes if basis is None else basis @ slopes) / scale
                cuts = cuts + mean @ coef[column]
                thresholds[column] = restore_absent(cuts, likelihood.shown, n_levels)
        self.coef_ = self._per_output(coef)
        self.thresholds_ = self._per_output(thresholds)
        self.log_likelihood_ = self._per_output(log_likelihood)
        return self

    def summary(
        self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the estimates with their standard errors, tests and confidence intervals.

        Parameters
        ----------
        X, y, sample_weight : array-like
            The data that the model was fitted on.
        groups : array-like of shape (n_frames,), optional
            The subject of each row. Standard errors then treat the subject as the unit, and tests
            use Student's t with one degree of freedom fewer than there are subjects.
        level : float, default=0.95
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            A row for each threshold (`0|1`) and feature, with `estimate`, `std_error`, `statistic`,
            `p_value`, `lower` and `upper`. For a 2-D y the index starts with the AU. A term that
            the data cannot tell from the others has no standard error.
        """
        inferences = self._infer(X, y, groups, sample_weight)
        return self._join({name: each.summarize(level) for name, each in inferences.items()})

    def covariance(
        self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None
    ) -> pd.DataFrame:
        """Return the covariance matrix of the estimates. The arguments are those of `summary`."""
        inferences = self._infer(X, y, groups, sample_weight)
        return self._join({name: each.covariance() for name, each in inferences.items()})

    def aic(self, X: Any, y: Any, *, sample_weight: Any = None) -> float | pd.Series:
        """Return Akaike's criterion on the training data; for a 2-D y, a Series by AU.

        With a penalty it counts the effective number of parameters.
        """
        inferences = self._infer(X, y, None, sample_weight)
        criteria = pd.Series({name: each.aic() for name, each in inferences.items()}, name="aic")
        return float(criteria.iloc[0]) if self.output_ndim_ == 1 else criteria

    def test_proportional_odds(
        self, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None
    ) -> pd.DataFrame:
        """Test that a feature has the same coefficient at every threshold (a score test).

        The arguments are those of `summary`. The table has `statistic`, `df` and `p_value` for all
        features at once (`all`) and for each. A small p-value speaks against the model. It is NaN
        if there are only two levels, or no more `groups` than degrees of freedom.
        """
        inferences = self._infer(X, y, groups, sample_weight)
        return self._join({name: each.test_parallel() for name, each in inferences.items()})

    def _likelihood(self, Z: Design, codes: np.ndarray, weights: np.ndarray) -> Likelihood:
        if self.class_weight is not None:
            totals = np.bincount(codes, weights, len(self._get_levels()))
            weights = weights * weigh_classes(self.class_weight, totals, self._get_levels())[codes]
        return Likelihood(Z, codes, weights, LINKS[self.link])

    def _fit_output(
        self, likelihood: Likelihood, column: int
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the thresholds, coefficients and log-likelihood of one output."""
        if (k := likelihood.n_thresholds) == 0:
            return np.empty(0), np.zeros(likelihood.Z.shape[1]), 0.0
        penalty = self.alpha * likelihood.totals.sum()
        solution = maximize(likelihood, penalty, tol=self.tol, max_iter=self.max_iter)
        self.n_iter_ = max(self.n_iter_, solution.n_iter)
        cause = "" if solution.converged else f"it stopped after {solution.n_iter} steps"
        if self.alpha == 0 and solution.converged and is_separated(likelihood, solution, self.tol):
            cause = "the features seem to separate the levels, so no finite estimate exists"
        if cause:
            output = f" for {self.output_names_[column]!r}" if self.output_ndim_ == 2 else ""
            message = f"OrdinalCLM did not converge{output}: {cause}. Raise alpha or max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return solution.params[:k], solution.params[k:], -solution.loss

    def _infer(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> dict[str, Inference]:
        """Rebuild the likelihood of each output that shows two levels or more."""
        X, failed = self._check_features(X)
        levels = self._get_levels()
        codes = encode_levels(self._check_truth(X, y, allow_text=True), levels)[0]
        weights = check_weights(sample_weight, len(X))
        groups = None if groups is None else check_groups(groups, len(X))
        inferences = {}
        usable = (codes >= 0) & (~failed & (weights > 0))[:, None]
        for rows, columns in group_columns(usable):
            Z = Design.standardize(take_rows(X, rows), weights[rows])
            for column in columns:
                likelihood = self._likelihood(Z, codes[rows, column], weights[rows])
                if len(shown := likelihood.shown) < 2:
                    continue
                cuts = np.atleast_2d(self.thresholds_)[column, shown[:-1]]
                estimates = np.append(cuts, np.atleast_2d(self.coef_)[column])
                inferences[self.output_names_[column]] = Inference(
                    likelihood,
                    pd.Series(estimates, self._name_terms(levels[shown])),
                    alpha=self.alpha,
                    log_likelihood=np.atleast_1d(self.log_likelihood_)[column],
                    groups=None if groups is None else groups[rows],
                    counts=None if self.class_weight is None else weights[rows],
                )
        if not inferences:
            raise InputError("y shows only one level, so the model has no parameters.")
        return {name: inferences[name] for name in self.output_names_ if name in inferences}
