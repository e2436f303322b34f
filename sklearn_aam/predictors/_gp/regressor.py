"""Gaussian process regression with one kernel for all outputs."""

from collections.abc import Collection
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..._parameters import check_count, check_number
from ..._predictions import Predictions
from ...targets import LEVELS, au_number
from .._base import Predictor, check_groups
from .._default_scores import score_variance
from .._linalg import chunks, group_columns, take_rows
from .kernel import build_basis, choose_inducing, choose_rows, drop_copies, embed, rbf
from .leave_out import leave_out
from .marginal_likelihood import (
    SEARCH_ROWS,
    Posterior,
    Problem,
    check_length_scale,
    search,
    standardize_outputs,
)


class GPIntensityRegressor(RegressorMixin, Predictor):
    """Gaussian process regression with one RBF kernel for all AUs.

    Each output is standardised, and has the covariance
    `signal_variance * exp(-|(x - x') / length_scale|² / 2)` plus white noise. Up to
    `max_exact_rows` this is scikit-learn's `GaussianProcessRegressor` with `alpha=0`,
    `normalize_y=True` and the kernel
    `signal_variance_ * RBF(length_scale_) + WhiteKernel(noise_variance_)`. With more rows it uses
    inducing points. Above 2,000 rows, the hyperparameters are learnt on a random sample.

    Parameters
    ----------
    length_scale : float or array-like of shape (n_features,), optional
        In the units of X. By default one length is learnt for the standardised columns, or for the
        columns as given if that has a clearly higher marginal likelihood.
    signal_variance, noise_variance : float, optional
        As shares of each output's variance. Learnt by marginal likelihood unless given. If y holds
        whole levels, the learnt noise is at least that of rounding them (up to a share of 0.1).
    clip : bool, default=True
        Keep predictions within 0 to 5, for outputs that are intensities: those whose labels are all
        among the levels 0 to 5, or lie between them in a column named like an AU.
    max_exact_rows : int, default=4000
        The most rows for the exact posterior. AUs that are coded on different rows each need their
        own matrix, so it is divided by the square root of the number of such patterns.
    n_inducing : int, default=1000
        The number of inducing points beyond that.
    random_state : int, RandomState or None, default=0
        Draws the samples of rows.

    Attributes
    ----------
    length_scale_ : ndarray of shape (n_features,)
        Infinite for a constant column.
    signal_variance_, noise_variance_ : float
    log_marginal_likelihood_value_ : float
        Of the standardised outputs, summed over them. Approximate with inducing points.
    output_names_ : list of str
        The columns of y.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_aam import GPIntensityRegressor
    >>> X = np.linspace(0, 10, 60)[:, None]
    >>> model = GPIntensityRegressor().fit(X, np.round(2.5 + 2.4 * np.sin(X[:, 0])))
    >>> model.predict_levels([[1.6], [4.7]])
    array([5., 0.])
    >>> mean, std = model.predict([[5.0], [50.0]], return_std=True)
    >>> bool(std[0] < 0.5 < std[1])
    True
    """

    __metadata_request__predict: ClassVar = {"return_std": True}

    def __init__(
        self,
        *,
        length_scale: Any = None,
        signal_variance: float | None = None,
        noise_variance: float | None = None,
        clip: bool = True,
        max_exact_rows: int = 4000,
        n_inducing: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.length_scale = length_scale
        self.signal_variance = signal_variance
        self.noise_variance = noise_variance
        self.clip = clip
        self.max_exact_rows = max_exact_rows
        self.n_inducing = n_inducing
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the hyperparameters that are not given, and condition each AU on its coded rows."""
        check_count(self.max_exact_rows, "max_exact_rows")
        check_count(self.n_inducing, "n_inducing")
        variances = {"signal_variance": self.signal_variance, "noise_variance": self.noise_variance}
        for name, variance in variances.items():
            if variance is not None:
                check_number(variance, name)
        X, targets, usable = self._check_training(X, y)
        Y, rows = np.where(usable, targets.values, np.nan), np.flatnonzero(usable.any(axis=1))
        is_au = np.array([au_number(name) is not None for name in targets.names])
        is_intensity = (LEVELS[0] <= Y) & (LEVELS[-1] >= Y) & (is_au | (Y % 1 == 0))
        self.is_intensity_ = (is_intensity | ~usable).all(axis=0)
        if self.noise_variance is None:
            rows = drop_copies(X, Y, rows)
        X, (Y, self.y_mean_, self.y_std_) = take_rows(X, rows), standardize_outputs(Y[rows])
        self.X_mean_ = X.mean(axis=0)
        n_patterns = len(group_columns(~np.isnan(Y)))
        is_exact = n_patterns * len(X) ** 2 <= self.max_exact_rows**2
        size = len(X) if is_exact and len(X) <= 2 * SEARCH_ROWS else SEARCH_ROWS
        sample = choose_rows(len(X), size, self.random_state)
        self.length_scale_, posterior = search(
            X[sample],
            Y[sample],
            length_scale=check_length_scale(self.length_scale, X.shape[1]),
            min_noise=self._get_rounding_noise(targets.values),
            random_state=self.random_state,
            **variances,
        )
        self.signal_variance_, self.noise_variance_ = posterior.signal, posterior.noise
        # Outputs that are coded on the same rows share a root; -1 is for those that are constant.
        self.root_index_ = np.full(Y.shape[1], -1)
        Z = (X - self.X_mean_) / self.length_scale_
        if is_exact:
            if len(sample) < len(X):
                posterior = Posterior(Problem(Z, Y), posterior.theta * [1, 0, 1])
            self._condition_exactly(Z, posterior)
        else:
            self._condition_on_inducing(Z, Y)
        return self

    def predict(
        self, X: Any, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return the predictive mean, shaped like y, and with `return_std` its standard deviation.

        The deviation is that of a new label: it includes the noise.
        """
        return self._finish(*self._get_posterior(X, with_variance=return_std), return_std)

    def predict_levels(self, X: Any) -> np.ndarray:
        """Return the predictions rounded to the levels 0 to 5, as floats; NaN if failed."""
        return np.rint(np.clip(self.predict(X), LEVELS[0], LEVELS[-1]))

    def predict_left_out(
        self, X: Any, y: Any, groups: Any = None, *, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Predict each training row from the other rows, or other `groups`, in closed form.

        The means equal those of refitting at the fitted hyperparameters. These have seen every
        training label, so fix them or cross-validate where three numbers are too much of a leak.
        The result is like `predict`'s, and NaN where the label is.
        """
        X, failed = self._check_features(X)
        Y = self._check_truth(X, y).values
        groups = np.arange(len(X)) if groups is None else check_groups(groups, len(X))
        mean, variance = np.full((2, *Y.shape), np.nan)
        Z = (X - self.X_mean_) / self.length_scale_
        basis = build_basis(self.points_)
        for rows, columns in group_columns(~np.isnan(Y) & ~failed[:, None]):
            cells = np.ix_(rows, columns)
            ratio = self.noise_variance_ / self.signal_variance_
            mean[cells], spread = leave_out(embed(Z[rows], *basis), Y[cells], groups[rows], ratio)
            variance[cells] = self.signal_variance_ * spread[:, None]
        return self._finish(mean, variance, return_std)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², with the sums of squares pooled over the AUs.

        So it is defined for a subject who never shows an AU. NaN labels are left out, and a failed
        frame gets the level that is furthest from its label.
        """
        predicted = np.reshape(self.predict(X), (-1, len(self.output_names_)))
        return score_variance(self._check_truth(X, y).values, predicted, sample_weight)

    def _predictions(self, X: Any, kinds: Collection[str]) -> Predictions:
        """Return every kind of answer. The score is not clipped, so that frames do not tie at 0."""
        mean, variance = self._get_posterior(X, with_variance="std" in kinds)
        level, std = (each.reshape(mean.shape) for each in self._finish(mean, variance, True))
        return Predictions(level, mean, expected=mean.clip(LEVELS[0], LEVELS[-1]), std=std)

    def _get_posterior(self, X: Any, *, with_variance: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean, and the variance as a share of each output's (or else the prior's)."""
        X, failed = self._check_features(X)
        mean, explained = np.zeros((2, len(X), len(self.output_names_)))
        for rows in chunks(len(X)):
            kernel = rbf((X[rows] - self.X_mean_) / self.length_scale_, self.points_)
            mean[rows] = kernel @ self.dual_coef_
            for index, root in enumerate(self.roots_ if with_variance else []):
                whitened = kernel @ root.T
                explained[rows, self.root_index_ == index] = np.vecdot(whitened, whitened)[:, None]
        mean[failed] = explained[failed] = np.nan
        variance = self.signal_variance_ * np.maximum(1 - explained, 0) + self.noise_variance_
        return self.y_mean_ + self.y_std_ * mean, variance

    def _get_rounding_noise(self, Y: np.ndarray) -> float:
        """Return the least noise that whole levels can have, as a share of their variance.

        Neighbouring video frames share their rounding error. So they look free of noise, and a
        model that believes it learns the training clips by heart.
        """
        variances = self.y_std_[self.y_std_ > 0] ** 2
        if not (len(variances) and self.is_intensity_.all()) or (Y % 1 > 0).any():
            return 0
        return min(1 / 12 / variances.mean(), 0.1)

    def _finish(
        self, mean: np.ndarray, variance: np.ndarray, return_std: bool
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        if self.clip:
            mean = np.where(self.is_intensity_, mean.clip(LEVELS[0], LEVELS[-1]), mean)
        if not return_std:
            return self._like_y(mean)
        return self._like_y(mean), self._like_y(self.y_std_ * np.sqrt(variance))

    def _condition_exactly(self, Z: np.ndarray, posterior: Posterior) -> None:
        self.points_, self.roots_ = Z, []
        self.dual_coef_ = np.zeros((len(Z), len(self.output_names_)))
        for index, (rows, columns) in enumerate(posterior.problem.groups):
            self.dual_coef_[np.ix_(rows, columns)] = posterior.duals[index]
            root = posterior.roots[index]
            if len(rows) < len(Z):
                root = np.zeros((len(rows), len(Z)))
                root[:, rows] = posterior.roots[index]
            self.roots_.append(root)
            self.root_index_[columns] = index
        self.log_marginal_likelihood_value_ = float(posterior.log_likelihood)

    def _condition_on_inducing(self, Z: np.ndarray, Y: np.ndarray) -> None:
        """Regress on Nyström features; the variance that they miss counts as further noise."""
        inducing = choose_inducing(Z, self.n_inducing, self.random_state)
        self.points_, whitener = build_basis(inducing)
        coded, Y = ~np.isnan(Y), np.nan_to_num(Y)
        groups, size = group_columns(coded), len(whitener)
        total, uncoded = np.zeros((size, size)), np.zeros((len(groups), size, size))
        moments = np.zeros((size, Y.shape[1]))
        for chunk in chunks(len(Z)):
            features = embed(Z[chunk], self.points_, whitener)
            total += features.T @ features
            moments += features.T @ Y[chunk]
            for gram, (_, columns) in zip(uncoded, groups, strict=True):
                if len(missing := features[~coded[chunk, columns[0]]]):
                    gram += missing.T @ missing
        self.roots_, self.dual_coef_, value = [], np.zeros_like(moments), 0.0
        for index, (rows, columns) in enumerate(groups):
            variances, axes = eigh(total - uncoded[index], driver="evd")
            variances = variances.clip(0)
            missed = max(1 - variances.sum() / len(rows), 0)
            ratio = self.noise_variance_ / self.signal_variance_ + missed
            projected = axes.T @ moments[:, columns]
            weights, axes = projected / (variances + ratio)[:, None], axes.T @ whitener
            self.dual_coef_[:, columns] = axes.T @ weights
            self.roots_.append(np.sqrt(variances / (variances + ratio))[:, None] * axes)
            self.root_index_[columns] = index
            noise = ratio * self.signal_variance_
            log_det = np.log1p(variances / ratio).sum() + len(rows) * np.log(2 * np.pi * noise)
            misfit = (np.sum(Y[:, columns] ** 2) - np.sum(projected * weights)) / noise
            value -= (len(columns) * log_det + misfit) / 2
        self.log_marginal_likelihood_value_ = float(value)
