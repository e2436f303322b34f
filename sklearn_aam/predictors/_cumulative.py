"""The likelihood of a cumulative link model, and its maximisation.

Parameters are one vector: the thresholds, then the coefficients. Every level occurs in `codes`.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs

from ._linalg import cholesky, chunks, solve
from ._links import Link, between

_EDGE = 1e100  # the bound of the lowest and highest level
_SINGLE_PRECISION_WORK = 2e7  # rows times columns squared, from which float32 pays


class Point(NamedTuple):
    """The likelihood at some parameters. Pairs are for each row's lower and upper bound."""

    params: np.ndarray
    latent: np.ndarray
    loss: float  # the negative log-likelihood
    bounds: np.ndarray  # (2, n_rows), less the latent value
    ratios: np.ndarray  # (2, n_rows): the density at the bound over the row's probability


class Likelihood:
    """The weighted likelihood of ordinal `codes` given the columns `Z`."""

    def __init__(self, Z: np.ndarray, codes: np.ndarray, weights: np.ndarray, link: Link) -> None:
        self.Z, self.codes, self.weights, self.link = Z, codes, weights, link
        self.n_thresholds = int(codes.max())
        self._edges = np.stack([codes, codes + 1])

    def start(self) -> np.ndarray:
        """Return the best parameters that have no coefficients."""
        totals = np.bincount(self.codes, self.weights).cumsum()
        return np.append(self.link.quantile(totals[:-1] / totals[-1]), np.zeros(self.Z.shape[1]))

    def at(self, params: np.ndarray, latent: np.ndarray | None = None) -> Point:
        """Evaluate the likelihood; the loss is infinite where thresholds are out of order."""
        if latent is None:
            latent = self.Z @ params[self.n_thresholds :]
        bounds = np.concatenate([[-_EDGE], params[: self.n_thresholds], [_EDGE]]).take(self._edges)
        bounds -= latent
        below, above, density = self.link.tails(bounds)
        probability = between(below, above)[0]
        if not probability.min(initial=1) > 0:
            return Point(params, latent, np.inf, bounds, density)
        density /= probability
        return Point(params, latent, -self.weights @ np.log(probability), bounds, density)

    def gradient(self, point: Point) -> np.ndarray:
        """Return the gradient of the loss."""
        lower, upper = point.ratios * self.weights
        return np.concatenate([self._per_threshold(lower, -upper), (upper - lower) @ self.Z])

    def curvatures(self, point: Point, *, convex: bool = False) -> tuple[np.ndarray, ...]:
        """Return each row's second derivatives in its lower bound, its upper bound, and both.

        With `convex`, a link that is not log-concave gives the outer product of the gradient.
        """
        lower, upper = point.ratios
        slopes = (0, 0)
        if self.link.is_log_concave or not convex:
            slopes = self.link.log_slope(point.bounds)
        weighted_lower, weighted_upper = point.ratios * self.weights
        return (
            weighted_lower * (lower + slopes[0]),
            weighted_upper * (upper - slopes[1]),
            -weighted_lower * upper,
        )

    def hessian(self, point: Point, *, convex: bool = False, dtype: type = float) -> np.ndarray:
        """Return the Hessian of the loss."""
        lower, upper, both = self.curvatures(point, convex=convex)
        k, n_features = self.n_thresholds, self.Z.shape[1]
        hessian = np.zeros((k + n_features, k + n_features), dtype)
        diagonal = np.arange(k)
        hessian[diagonal, diagonal] = self._per_threshold(lower, upper)
        neighbours = np.bincount(self.codes, both)[1:-1]
        hessian[diagonal[1:], diagonal[:-1]] = hessian[diagonal[:-1], diagonal[1:]] = neighbours
        lower, upper = lower + both, upper + both
        latent = lower + upper
        for rows in chunks(len(self.Z)):
            Z, codes = self.Z[rows], self.codes[rows]
            cross = np.zeros((k + 2, len(Z)))
            cross[self._edges[:, rows], np.arange(len(codes))] = lower[rows], upper[rows]
            hessian[:k, k:] -= cross[1:-1] @ Z
            if convex or self.link.is_log_concave:
                # A symmetric product is half the work. The floor keeps float32 from underflowing.
                scaled = Z.astype(dtype)
                scaled *= np.sqrt(np.maximum(latent[rows, None], 1e-20), dtype=dtype)
                hessian[k:, k:] += scaled.T @ scaled
            else:
                hessian[k:, k:] += (Z.T * latent[rows]) @ Z
        hessian[k:, :k] = hessian[:k, k:].T
        return hessian

    def _per_threshold(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Sum the values of the rows that have each threshold as their lower or upper bound."""
        return np.bincount(self.codes, lower)[1:] + np.bincount(self.codes, upper)[:-1]


class Solution(NamedTuple):
    """The result of `maximize`."""

    point: Point
    n_iter: int
    converged: bool
    last_move: float  # the largest change of a latent value in the last step


def maximize(
    likelihood: Likelihood,
    penalty: float,
    *,
    start: np.ndarray | None = None,
    tol: float = 1e-10,
    max_iter: int = 200,
) -> Solution:
    """Minimise `loss + penalty / 2 * |coefficients|²`, to a Newton decrement of `tol` a row.

    A Hessian costs as much as several gradients, so it is kept, with BFGS corrections, until it
    has paid for itself and progress is slow. Gradients are exact, so the optimum is too.
    """
    Z, k, total = likelihood.Z, likelihood.n_thresholds, likelihood.weights.sum()
    ridge = np.repeat([0, penalty], [k, Z.shape[1]])
    point = likelihood.at(likelihood.start() if start is None else start)
    if np.isinf(point.loss):
        point = likelihood.at(likelihood.start())
    gradient = likelihood.gradient(point) + ridge * point.params
    inverse = _InverseHessian(likelihood, ridge + 1e-12 * total)
    inverse.refresh(point)
    patience = 2 + Z.shape[1] // 100 + 4 * (not likelihood.link.is_log_concave)
    previous, length = np.inf, 1.0
    for n_iter in range(1, max_iter + 1):
        step = -inverse.times(gradient)
        if length < 1 or (inverse.age >= patience and -gradient @ step > 0.05 * previous):
            inverse.refresh(point)
            step = -inverse.times(gradient)
        decrement, move = -gradient @ step, Z @ step[k:]
        objective = point.loss + ridge @ point.params**2 / 2
        for length in 0.5 ** np.arange(40):
            trial = likelihood.at(point.params + length * step, point.latent + length * move)
            gain = objective - trial.loss - ridge @ trial.params**2 / 2
            if gain >= 1e-4 * length * decrement - 1e-14 * objective:
                break
        else:
            break
        if decrement <= tol * total:
            return Solution(trial, n_iter, True, np.abs(move).max())
        trial_gradient = likelihood.gradient(trial) + ridge * trial.params
        inverse.correct(length * step, trial_gradient - gradient)
        point, gradient, previous = trial, trial_gradient, decrement
    return Solution(point, n_iter, False, np.abs(move).max())


class _InverseHessian:
    """A factored Hessian from an earlier point, and the BFGS corrections since."""

    def __init__(self, likelihood: Likelihood, ridge: np.ndarray) -> None:
        self.likelihood, self.ridge = likelihood, ridge
        self.is_single = likelihood.Z.size * likelihood.Z.shape[1] > _SINGLE_PRECISION_WORK

    def refresh(self, point: Point) -> None:
        self.pairs: list[tuple[np.ndarray, np.ndarray, float]] = []
        self.age = 0
        dtype = np.float32 if self.is_single else np.float64
        hessian = self.likelihood.hessian(point, convex=True, dtype=dtype)
        hessian.flat[:: len(hessian) + 1] += self.ridge
        self.factor = cholesky(hessian)
        if self.is_single:
            # The diagonal stands in for the norm: it is the size of the rounding errors.
            pocon = get_lapack_funcs("pocon", (hessian,))
            if pocon(self.factor, hessian.diagonal().mean(), uplo="L")[0] < 1e-5:
                self.is_single = False
                self.refresh(point)

    def correct(self, step: np.ndarray, change: np.ndarray) -> None:
        self.age += 1
        if (curvature := step @ change) > 0:
            self.pairs.append((step, change, curvature))

    def times(self, vector: np.ndarray) -> np.ndarray:
        shares = []
        for step, change, curvature in reversed(self.pairs):
            shares.append(step @ vector / curvature)
            vector = vector - shares[-1] * change
        vector = solve(self.factor, vector)
        for step, change, curvature in self.pairs:
            vector = vector + (shares.pop() - change @ vector / curvature) * step
        return vector
