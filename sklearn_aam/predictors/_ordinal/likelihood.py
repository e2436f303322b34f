"""The likelihood of a cumulative link model, and its maximisation.

Parameters are one vector: the thresholds, then the coefficients. A level that does not occur has no
threshold.
"""

from typing import NamedTuple

import numpy as np

from .._design import Design
from .._linalg import cholesky, chunks, is_well_conditioned, solve
from .links import Link, between

_EDGE = 1e100  # the bound of the lowest and highest level
_NO_CHANCE = 1e-300
_SMALL_WORK = 5e5  # rows times columns squared, up to which a full Hessian is cheap
_STEP_LENGTHS = [0.5**halvings for halvings in range(40)]


class Point(NamedTuple):
    """The likelihood at some parameters. Pairs are for each row's lower and upper bound."""

    params: np.ndarray
    latent: np.ndarray
    loss: float  # the negative log-likelihood
    bounds: np.ndarray  # (2, n_rows), less the latent value
    ratios: np.ndarray  # (2, n_rows): the density at the bound over the row's probability


class Likelihood:
    """The weighted likelihood of ordinal `codes` given the columns `Z`."""

    def __init__(self, Z: Design, codes: np.ndarray, weights: np.ndarray, link: Link) -> None:
        self.Z, self.weights, self.link = Z, weights, link
        totals = np.bincount(codes, weights)
        self.shown = np.flatnonzero(totals)  # the levels that occur, which `codes` then numbers
        self.totals, self.n_thresholds = totals[self.shown], len(self.shown) - 1
        self.codes = codes if totals.all() else self.shown.searchsorted(codes)
        self._edges = self.codes + np.array([[0], [1]])

    def start(self, penalty: float | None = None) -> np.ndarray:
        """Return the best parameters without coefficients or, given a `penalty`, a step beyond.

        That step is least squares on a score for each level, so it needs one pass over the rows.
        """
        total, n_columns = self.totals.sum(), self.Z.shape[1]
        cuts = self.link.quantile(self.totals[:-1].cumsum() / total)
        if penalty is None:
            return np.append(cuts, np.zeros(n_columns))
        density = self.link.tails(np.concatenate([[-_EDGE], cuts, [_EDGE]]))[2]
        scores = (density[:-1] - density[1:]) * total / self.totals
        pull, curvature = self.Z.gather(self.weights * scores[self.codes]), self.totals @ scores**2
        # The covariance is that of a sample, in which a rare column may not vary.
        missed = (1.01 - self.Z.covariance.diagonal()).clip(min=0.01)
        slopes = solve(cholesky(self.Z.covariance + np.diag(missed + penalty / curvature)), pull)
        slopes /= curvature
        # The latent variance has counted as noise, which shrinks the scale by about √(1 - R²).
        explained = min(pull @ slopes / total, 0.8) if penalty < 0.01 * total else 0
        return np.append(cuts, slopes) / np.sqrt(1 - explained)

    def at(self, params: np.ndarray, latent: np.ndarray | None = None) -> Point:
        """Evaluate the likelihood; the loss is infinite where thresholds are out of order."""
        if latent is None:
            latent = self.Z.times(params[self.n_thresholds :])
        bounds = np.concatenate([[-_EDGE], params[: self.n_thresholds], [_EDGE]]).take(self._edges)
        bounds -= latent
        chances, ratios = self.find_chances(bounds)
        loss = -self.weights @ np.log(chances) if chances.min(initial=1) > _NO_CHANCE else np.inf
        return Point(params, latent, loss, bounds, ratios)

    def find_chances(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probability between its bounds, and the `ratios` of a `Point`."""
        below, above, density = self.link.tails(bounds)
        chances = between(below, above)[0]
        np.maximum(chances, _NO_CHANCE, out=chances)
        return chances, np.divide(density, chances, out=density)

    def gradient(self, point: Point) -> np.ndarray:
        """Return the gradient of the loss."""
        lower, upper = point.ratios * self.weights
        return np.concatenate([self.per_threshold(lower, -upper), self.Z.gather(upper - lower)])

    def hessian(self, point: Point, *, dtype: type = float) -> np.ndarray:
        """Return the Hessian of the loss."""
        hessian, lower, upper = self._start_hessian(point, dtype)
        k, latent = self.n_thresholds, lower + upper
        # Rows far inside their level have next to no curvature.
        curved = np.flatnonzero(np.abs(latent) > 1e3 * np.finfo(dtype).eps * np.abs(latent).mean())
        for chunk in chunks(len(curved)):
            rows = chunk if len(curved) == len(latent) else curved[chunk]
            Z = self.Z.rows(rows, dtype)
            cross: np.ndarray = np.zeros((k + 2, len(Z)), dtype)
            cross[self._edges[:, rows], np.arange(len(Z))] = lower[rows], upper[rows]
            hessian[:k, k:] -= cross[1:-1] @ Z
            if self.link.is_log_concave:
                Z *= np.sqrt(np.abs(latent[rows, None]), dtype=dtype)  # symmetric: half the work
                hessian[k:, k:] += Z.T @ Z
            else:
                hessian[k:, k:] += (Z.T * latent[rows]) @ Z
        hessian[k:, :k] = hessian[:k, k:].T
        return hessian

    def sketch_hessian(self, point: Point) -> np.ndarray:
        """Return what the Hessian would be for Gaussian columns, without a pass over them.

        A row's curvature depends on its latent value alone. So the Hessian is exact along that
        direction, and a multiple of the covariance across it.
        """
        hessian, lower, upper = self._start_hessian(point, float)
        k, total = self.n_thresholds, lower.sum() + upper.sum()
        hessian[k:, k:] = total * self.Z.covariance
        along = self.Z.covariance @ point.params[k:]
        if (variance := along @ point.params[k:]) > 0:
            lower, upper = lower * point.latent, upper * point.latent
            along /= variance
            hessian[:k, k:] = -self.per_threshold(lower, upper)[:, None] * along
            hessian[k:, :k] = hessian[:k, k:].T
            hessian[k:, k:] += (
                ((lower + upper) @ point.latent - total * variance) * along[:, None] * along
            )
        return hessian

    def _start_hessian(
        self, point: Point, dtype: type
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a Hessian with only the thresholds' block, and each row's curvature by bound."""
        weighted = point.ratios * self.weights
        both = weighted[0] * point.ratios[1]
        slopes = self.link.log_slope(point.bounds)
        lower = weighted[0] * (point.ratios[0] + slopes[0])
        upper = weighted[1] * (point.ratios[1] - slopes[1])
        k, size = self.n_thresholds, len(point.params)
        hessian: np.ndarray = np.zeros((size, size), dtype)
        diagonal = np.arange(k)
        hessian[diagonal, diagonal] = self.per_threshold(lower, upper)
        neighbours = -np.bincount(self.codes, both)[1:-1]
        hessian[diagonal[1:], diagonal[:-1]] = hessian[diagonal[:-1], diagonal[1:]] = neighbours
        return hessian, lower - both, upper - both

    def per_threshold(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Sum the values of the rows that have each threshold as their lower or upper bound."""
        return np.bincount(self.codes, lower)[1:] + np.bincount(self.codes, upper)[:-1]


class Solution(NamedTuple):
    """The result of `maximize`."""

    params: np.ndarray
    loss: float
    n_iter: int
    converged: bool
    last_step: np.ndarray


def maximize(
    likelihood: Likelihood,
    penalty: float,
    *,
    start: np.ndarray | None = None,
    tol: float,
    max_iter: int = 200,
) -> Solution:
    """Minimise `loss + penalty / 2 * |coefficients|²`, to a Newton decrement of `tol` a row.

    The gradient is exact, so the optimum is too, however rough the Hessian.
    """
    k, total = likelihood.n_thresholds, likelihood.totals.sum()
    ridge = np.repeat([0, penalty], [k, likelihood.Z.shape[1]])
    may_sketch = start is None and likelihood.Z.is_standardized and likelihood.link.is_log_concave
    start = likelihood.start(penalty) if may_sketch else start
    loss_without_slopes = -likelihood.totals @ np.log(likelihood.totals / total)
    if start is None or (point := likelihood.at(start)).loss > loss_without_slopes:
        point = likelihood.at(likelihood.start(), np.zeros(len(likelihood.codes)))
    gradient = likelihood.gradient(point) + ridge * point.params
    inverse = _InverseHessian(likelihood, ridge + 1e-12 * total, point, may_sketch)
    previous, length = np.inf, 1.0
    for n_iter in range(1, max_iter + 1):
        step = -inverse.times(gradient)
        decrement = -gradient @ step
        is_far = decrement > 30 * tol * total
        if is_far and inverse.review(point, decrement / total, decrement / previous, length < 1):
            step = -inverse.times(gradient)
            decrement = -gradient @ step
        # A sketch converges at a steady rate, which tells what the last step will leave.
        left = max(decrement / previous, 1 / 30) if inverse.is_sketch and inverse.age else 1
        if left * decrement <= tol * total:
            loss = point.loss - decrement / 2 - ridge @ (step * (point.params + step / 2))
            return Solution(point.params + step, loss, n_iter, True, step)
        move = likelihood.Z.times(step[k:])
        objective = point.loss + ridge @ point.params**2 / 2
        for length in _STEP_LENGTHS:
            trial = likelihood.at(point.params + length * step, point.latent + length * move)
            gain = objective - trial.loss - ridge @ trial.params**2 / 2
            if gain >= 1e-4 * length * decrement - 1e-14 * objective:
                break
        else:
            break
        trial_gradient = likelihood.gradient(trial) + ridge * trial.params
        inverse.correct(length * step, trial_gradient - gradient)
        point, gradient, previous = trial, trial_gradient, decrement
    return Solution(point.params, point.loss, n_iter, False, step)


def is_separated(likelihood: Likelihood, solution: Solution, tol: float) -> bool:
    """Tell whether unpenalised estimates go on growing when the tolerance is tightened."""
    k = likelihood.n_thresholds
    if np.abs(solution.last_step[k:]).max() < 1e-3:
        return False
    further = maximize(likelihood, 0, start=solution.params, tol=tol / 100)
    return np.abs(likelihood.Z.times((further.params - solution.params)[k:])).max() > 0.1


class _InverseHessian:
    """The cheapest Hessian that keeps progress fast, factored, with BFGS corrections since.

    It starts as a sketch, then becomes a full one in float32, and in float64 if that is too coarse.
    """

    def __init__(
        self, likelihood: Likelihood, ridge: np.ndarray, point: Point, may_sketch: bool
    ) -> None:
        self.likelihood, self.ridge = likelihood, ridge
        n_rows, n_columns = likelihood.Z.shape
        self.is_single = n_rows * n_columns**2 > _SMALL_WORK
        is_tall = 16 <= n_columns <= n_rows / 20  # which makes the sketch a good one
        self.is_sketch = may_sketch and (self.is_single or is_tall)
        # A full Hessian costs about this many steps.
        self.patience = 2 + n_columns // 100
        self._refresh(point)

    def review(self, point: Point, decrement: float, ratio: float, was_cut: bool) -> bool:
        """Renew the Hessian if the progress of the last step calls for it; tell whether it did."""
        if self.is_sketch and self.age and decrement > 5e-4 and not was_cut and ratio < 0.5:
            self._refresh(point)  # the curvature is still changing
        elif was_cut or (self.age >= self.patience and ratio > 0.05 * (1 + self.is_sketch)):
            self.is_sketch = False
            self._refresh(point)
        else:
            return False
        return True

    def _refresh(self, point: Point) -> None:
        self.pairs: list[tuple[np.ndarray, np.ndarray, float]] = []
        self.age = 0
        if self.is_sketch:
            hessian = self.likelihood.sketch_hessian(point)
        else:
            dtype = np.float32 if self.is_single else np.float64
            hessian = self.likelihood.hessian(point, dtype=dtype)
        hessian.flat[:: len(hessian) + 1] += self.ridge
        if not self.likelihood.link.is_log_concave:  # go downhill where the curvature is negative
            values, vectors = np.linalg.eigh(hessian)
            hessian = (vectors * np.abs(values)) @ vectors.T
        self.factor = cholesky(hessian)
        if (self.is_single or self.is_sketch) and not is_well_conditioned(hessian, self.factor):
            self.is_single = self.is_sketch = False
            self._refresh(point)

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
