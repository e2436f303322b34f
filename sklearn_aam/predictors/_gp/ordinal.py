"""A Gaussian process with an ordinal likelihood."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import blas

from ..._parameters import check_count, check_number
from .._design import Design
from .._linalg import cholesky, chunks, invert_factor, take_rows
from .._ordinal.base import OrdinalPredictor, restore_absent
from .._ordinal.likelihood import Likelihood, maximize
from .._ordinal.links import LINKS
from .kernel import build_basis, choose_inducing, choose_rows, drop_copies, embed
from .marginal_likelihood import SEARCH_ROWS, check_length_scale, search, standardize_outputs

_SEARCH_POINTS = 300


class GPOrdinalClassifier(OrdinalPredictor):
    """Gaussian process with an ordinal likelihood (Chu and Ghahramani, 2005), one for each AU.

    A latent function with the covariance `signal_variance * exp(-|(x - x') / length_scale|² / 2)`,
    plus standard normal noise, is cut into levels by `thresholds_`. The posterior is Laplace's
    approximation, and the probabilities include its uncertainty. The AUs share the length scale.

    Parameters
    ----------
    length_scale : float or array-like of shape (n_features,), optional
        In the units of X. By default it is learnt, in the units that `GPIntensityRegressor` picks.
    signal_variance : float, optional
        The prior variance of the latent function. By default it is learnt for each AU.
    levels : array-like, optional
        All levels, from low to high, as for `OrdinalCLM`.
    rule : {"mode", "median"}, default="mode"
        What `predict` returns, as for `OrdinalCLM`.
    n_inducing : int, default=1000
        With more rows than this, the latent function is spanned by that many of them.
    random_state : int, RandomState or None, default=0
        Draws the inducing points, and the rows on which hyperparameters are learnt.

    Attributes
    ----------
    length_scale_ : ndarray of shape (n_features,)
    signal_variance_ : float or ndarray of shape (n_outputs,)
    thresholds_ : ndarray of shape (n_levels - 1,) or (n_outputs, n_levels - 1)
    log_marginal_likelihood_value_ : float
        Laplace's approximation, summed over the outputs.
    classes_ : ndarray of shape (n_levels,) or (n_outputs, n_levels)
    output_names_ : list of str
        The columns of y.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_aam import GPOrdinalClassifier
    >>> X = np.linspace(-3, 3, 90)[:, None]
    >>> model = GPOrdinalClassifier().fit(X, np.digitize(np.abs(X[:, 0]), [1, 2]))
    >>> model.predict([[-2.5], [0.0], [1.5]])
    array([2, 0, 1])
    """

    link = "probit"

    def __init__(
        self,
        *,
        length_scale: Any = None,
        signal_variance: float | None = None,
        levels: Any = None,
        rule: str = "mode",
        n_inducing: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.length_scale = length_scale
        self.signal_variance = signal_variance
        self.levels = levels
        self.rule = rule
        self.n_inducing = n_inducing
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the hyperparameters that are not given, and fit each AU on its coded rows."""
        check_count(self.n_inducing, "n_inducing")
        if self.signal_variance is not None:
            check_number(self.signal_variance, "signal_variance")
        X, targets, usable = self._check_training(X, y, allow_text=True)
        codes = np.where(usable, self._encode(targets, y), -1)
        rows = drop_copies(X, codes, np.flatnonzero(usable.any(axis=1)))
        X, codes = take_rows(X, rows), codes[rows]
        self.X_mean_ = X.mean(axis=0)
        sample = choose_rows(len(X), SEARCH_ROWS, self.random_state)
        self.length_scale_, signals = self._search(X[sample], codes[sample])
        Z = (X - self.X_mean_) / self.length_scale_
        inducing = choose_inducing(Z, self.n_inducing, self.random_state)
        self.points_, self.whitener_ = build_basis(inducing)
        features = embed(Z, self.points_, self.whitener_)

        n_outputs, n_levels, size = codes.shape[1], len(self._get_levels()), len(self.points_)
        thresholds = np.full((n_outputs, n_levels - 1), np.nan)
        self.weights_ = np.full((n_outputs, size), np.nan)
        self.roots_ = np.zeros((n_outputs, size, size))
        self.log_marginal_likelihood_value_ = 0.0
        for column in np.flatnonzero(usable.any(axis=0)):
            likelihood = _get_likelihood(features, codes[:, column])
            posterior = _approximate(likelihood, signals[column], None, tol=1e-9)
            cuts, self.weights_[column] = np.split(posterior.params, [likelihood.n_thresholds])
            thresholds[column] = restore_absent(cuts, likelihood.shown, n_levels)
            self.roots_[column] = invert_factor(posterior.factor).T
            self.log_marginal_likelihood_value_ += posterior.evidence
        self.thresholds_ = self._per_output(thresholds)
        self.signal_variance_ = self._per_output(signals)
        return self

    def _latent(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        X, failed = self._check_features(X)
        mean, variance = np.empty((2, len(X), len(self.weights_)))
        for rows in chunks(len(X)):
            Z = (X[rows] - self.X_mean_) / self.length_scale_
            features = embed(Z, self.points_, self.whitener_)
            mean[rows] = features @ self.weights_.T
            missed = np.maximum(1 - np.vecdot(features, features), 0)
            variance[rows] = missed[:, None] * self.signal_variance_
            for column, root in enumerate(self.roots_):
                spread = blas.dtrmm(1, root.T, features.T, lower=True).T
                variance[rows, column] += np.vecdot(spread, spread)
        mean[failed] = np.nan
        return mean, np.sqrt(1 + variance)

    def _search(self, X: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the length scales and signal variances that maximise Laplace's evidence.

        The search starts from regression on the codes, which is much cheaper.
        """
        given = check_length_scale(self.length_scale, X.shape[1])
        Y = standardize_outputs(np.where(codes < 0, np.nan, codes))[0]
        lengths, regression = search(X, Y, length_scale=given, random_state=self.random_state)
        guess = np.clip(regression.signal / regression.noise, 0.1, 100)
        signals = np.full(Y.shape[1], self.signal_variance or guess, dtype=float)
        Z = (X - self.X_mean_) / lengths
        inducing = choose_inducing(Z, min(self.n_inducing, _SEARCH_POINTS), self.random_state)
        varied = np.flatnonzero(~np.isnan(Y).all(axis=0))

        @cache
        def tune(stretch: float) -> tuple[float, np.ndarray]:
            features = embed(Z / stretch, *build_basis(inducing / stretch))
            evidence, tuned = 0.0, signals.copy()
            for column in varied:
                likelihood = _get_likelihood(features, codes[:, column])
                if self.signal_variance is None:
                    best, tuned[column] = _tune_signal(likelihood, guess * stretch**2)
                else:
                    best = _approximate(likelihood, self.signal_variance, None).evidence
                evidence += best
            return evidence, tuned

        stretch = 1.0 if given is not None else _climb(lambda s: tune(s)[0], 1.0, 1.6, 6)[1]
        return lengths * stretch, tune(stretch)[1]


class _Laplace(NamedTuple):
    params: np.ndarray  # the mode
    factor: np.ndarray  # of the precision of the weights
    evidence: float


def _get_likelihood(features: np.ndarray, codes: np.ndarray) -> Likelihood:
    rows = np.flatnonzero(codes >= 0)
    design = Design(take_rows(features, rows))
    return Likelihood(design, codes[rows], np.ones(len(rows)), LINKS[GPOrdinalClassifier.link])


def _approximate(
    likelihood: Likelihood, signal: float, start: np.ndarray | None, tol: float = 1e-6
) -> _Laplace:
    """Return Laplace's approximation for weights with the prior variance `signal`."""
    k, size = likelihood.n_thresholds, likelihood.Z.shape[1]
    if k == 0:
        return _Laplace(np.zeros(size), np.eye(size) / np.sqrt(signal), 0.0)
    point = likelihood.at(maximize(likelihood, 1 / signal, start=start, tol=tol).params)
    factor = cholesky(likelihood.hessian(point)[k:, k:] + np.eye(size) / signal)
    log_det = np.log(factor.diagonal() ** 2 * signal).sum()
    evidence = -point.loss - (np.sum(point.params[k:] ** 2) / signal + log_det) / 2
    return _Laplace(point.params, factor, float(evidence))


def _tune_signal(likelihood: Likelihood, guess: float) -> tuple[float, float]:
    """Return the highest evidence, and the signal variance that gives it."""
    start = None

    def evidence(signal: float) -> float:
        nonlocal start
        start, _, value = _approximate(likelihood, signal, start)
        return value

    return _climb(evidence, guess, 3.0, 6)


def _climb(
    function: Callable[[float], float], start: float, factor: float, max_steps: int
) -> tuple[float, float]:
    """Step by `factor` up to a peak; return the height and place of a parabola through it."""
    height = cache(lambda step: function(start * factor**step))
    step = 0
    direction = 1 if height(0) < height(1) else -1
    while height(step + direction) > height(step) + 0.01:
        step += direction
        if abs(step) == max_steps:
            return height(step), start * factor**step
    left, peak, right = height(step - 1), height(step), height(step + 1)
    shift = np.clip((right - left) / (2 * max(2 * peak - left - right, 0.01)), -0.5, 0.5)
    return peak + (right - left) * shift / 4, start * factor ** (step + shift)
