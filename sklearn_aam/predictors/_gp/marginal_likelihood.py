"""The marginal likelihood of a Gaussian process with a shared RBF kernel, and its maximisation.

Hyperparameters are the logarithms of the signal variance, the length scale and the noise variance.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from ...exceptions import InputError
from ...metrics._formulas import average_defined
from .._design import Design
from .._linalg import cholesky, group_columns, invert_factor, solve
from .kernel import choose_rows, correlate, half_squared_distances

_UPPER = np.log([1e4, 1e4, 10])
# Without the last guess, noisy labels start at the shortest length, where no two rows are
# correlated and the gradient is flat.
_GUESSES = [(1, 1 / 16, 0.2), (1, 1 / 4, 0.2), (1, 1, 0.2), (0.3, 1, 0.8)]
_PILOT_ROWS = 250
SEARCH_ROWS = 1000  # for the hyperparameters of an approximate model


class Problem:
    """Standardised outputs `Y`, with NaN where not coded, at the centred rows `Z`."""

    def __init__(self, Z: np.ndarray, Y: np.ndarray) -> None:
        self.distances = half_squared_distances(Z, Z)
        np.fill_diagonal(self.distances, 0)
        self.Y = Y
        self.groups = group_columns(~np.isnan(Y))
        self.n_labels = np.sum(~np.isnan(Y))


class Posterior:
    """The exact posterior at some hyperparameters; lists have an item for each group of outputs."""

    def __init__(self, problem: Problem, theta: np.ndarray) -> None:
        self.problem, self.theta = problem, theta
        self.signal, self.noise = np.exp(theta[[0, 2]])
        self.rate = np.exp(-2 * theta[1])
        # The signal variance is factored out of the matrices, which saves passes over them.
        self.kernel = correlate(problem.distances, self.rate)
        np.fill_diagonal(self.kernel, 1 + self.noise / self.signal)
        self.factors, self.duals, self.log_likelihood = [], [], 0.0
        for rows, columns in problem.groups:
            Y = problem.Y[np.ix_(rows, columns)]
            factor = cholesky(_submatrix(self.kernel, rows))
            dual = solve(factor, Y)
            self.factors.append(factor)
            self.duals.append(dual)
            self.log_likelihood -= len(columns) * np.log(factor.diagonal()).sum()
            self.log_likelihood -= (
                np.sum(Y * dual) / self.signal + Y.size * np.log(2 * np.pi * self.signal)
            ) / 2

    @cached_property
    def roots(self) -> list[np.ndarray]:
        """The inverses of `factors`."""
        return [invert_factor(factor) for factor in self.factors]

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient, and the average of the observed and expected information.

        Unlike either of them, their average needs no product of two large matrices.
        """
        gradient, information = np.zeros(3), np.zeros((3, 3))
        stretch = self.kernel * self.problem.distances
        ratio = self.noise / self.signal
        for (rows, columns), root, dual in zip(
            self.problem.groups, self.roots, self.duals, strict=True
        ):
            Y, slope = self.problem.Y[np.ix_(rows, columns)], _submatrix(stretch, rows)
            triangle = lapack.dlauum(root, lower=True)[0]  # of the inverse; `slope` has no diagonal
            noise_trace = ratio * triangle.trace()
            traces = [
                len(rows) - noise_trace,
                4 * self.rate * np.vdot(triangle.T, slope),
                noise_trace,
            ]
            changes = np.stack([Y - ratio * dual, 2 * self.rate * (slope @ dual), ratio * dual])
            gradient += (
                np.tensordot(changes, dual) / self.signal - len(columns) * np.array(traces)
            ) / 2
            whitened = blas.dtrmm(1, root, np.hstack(list(changes)), lower=True).T.reshape(3, -1)
            information += whitened @ whitened.T / (2 * self.signal)
        return gradient, information


def maximize(posterior: Posterior, free: np.ndarray, lower: np.ndarray, *, tol: float) -> Posterior:
    """Take Newton steps in the `free` hyperparameters, up to one that promises under `tol` nats."""
    if not free.any():
        return posterior
    for _ in range(50):
        theta = posterior.theta
        gradient, information = posterior.derivatives()
        moves = free & np.where(gradient > 0, theta < _UPPER, theta > lower)
        step, damping = np.zeros(3), 1e-3
        for _ in range(12):
            damped = information[np.ix_(moves, moves)] + damping * np.eye(moves.sum())
            step[moves] = np.linalg.solve(damped, gradient[moves])
            step /= max(1, np.abs(step).max() / 3)
            bounded = np.where(moves, np.clip(theta + step, lower, _UPPER), theta)
            trial = Posterior(posterior.problem, bounded)
            if trial.log_likelihood >= posterior.log_likelihood:
                break
            if gradient @ step < 1e-2 * tol:
                return posterior
            damping = max(8 * damping, np.abs(gradient[moves]).max() / 3)
        else:
            return posterior
        gain, posterior = trial.log_likelihood - posterior.log_likelihood, trial
        if max(gradient @ step / 2, gain) < tol:
            break
    return posterior


def search(
    X: np.ndarray,
    Y: np.ndarray,
    *,
    length_scale: np.ndarray | None = None,
    signal_variance: float | None = None,
    noise_variance: float | None = None,
    min_noise: float = 0,
    random_state: Any,
) -> tuple[np.ndarray, Posterior]:
    """Learn the hyperparameters that are None; return the length scales and the posterior.

    A pilot on a few rows of X finds the region of the optimum. It also chooses between
    standardised columns and, if they fit clearly better, the columns' own units.
    """
    given = [signal_variance, None if length_scale is None else 1, noise_variance]
    theta = np.log(np.array(given, dtype=float))
    free, lower = np.isnan(theta), np.log([1e-4, 1e-4, max(min_noise, 1e-6)])
    candidates = _get_units(X) if length_scale is None else [length_scale]
    X = X - X.mean(axis=0)
    guesses = np.where(free, np.log(_GUESSES), theta)
    rows = choose_rows(len(X), _PILOT_ROWS, random_state)
    pilots = []
    for units in candidates:
        problem = Problem(X[rows] / units, Y[rows])
        start = max(
            (Posterior(problem, guess) for guess in guesses), key=lambda each: each.log_likelihood
        )
        pilots.append(maximize(start, free, lower, tol=1.0))
    choice = (
        -1
        if pilots[-1].log_likelihood > pilots[0].log_likelihood + 2 + 0.01 * problem.n_labels
        else 0
    )
    white = -np.nansum(problem.Y**2 + np.log(2 * np.pi)) / 2
    # A pilot that is no better than white noise may have missed what more rows can show.
    theta = pilots[choice].theta if pilots[choice].log_likelihood > white + 5 else guesses[-1]
    start = Posterior(Problem(X / candidates[choice], Y), theta)
    posterior = maximize(start, free, lower, tol=1e-3 + 2e-5 * start.problem.n_labels)
    return candidates[choice] * np.exp(posterior.theta[1]), posterior


def check_length_scale(length_scale: Any, n_features: int) -> np.ndarray | None:
    """Return a length for each feature, or None if they are to be learnt."""
    if length_scale is None:
        return None
    lengths = np.asarray(length_scale)
    if lengths.dtype.kind not in "iuf" or lengths.shape not in ((), (n_features,)):
        raise InputError(f"length_scale must be one number or {n_features}; got {length_scale!r}.")
    if not (lengths > 0).all():
        raise InputError(f"length_scale must be above 0; got {length_scale!r}.")
    return np.full(n_features, lengths, dtype=float)


def standardize_outputs(Y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `(Y - mean) / std`, `mean` and `std`. A constant output is all NaN."""
    mean = average_defined(Y)
    std = np.sqrt(average_defined((Y - mean) ** 2))
    std[std <= 1e-13 * np.abs(mean)] = 0
    return (Y - mean) / np.where(std > 0, std, np.nan), mean, std


def _get_units(X: np.ndarray) -> list[np.ndarray]:
    """Return the divisors that give X a total variance of 1: with equal columns, and as it is."""
    design = Design.standardize(X, np.ones(len(X)))
    scale = design.scale
    varies = np.isfinite(scale)
    if varies.sum() < 2:
        return [scale]
    own = np.where(varies, np.sqrt(X.var(axis=0) @ varies), np.inf)
    return [scale * np.linalg.norm(design.rows()) / np.sqrt(len(X)), own]


def _submatrix(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return matrix if len(rows) == len(matrix) else matrix[rows].take(rows, axis=1)
