"""The squared-hinge linear SVM, by Newton's method in the primal.

It minimises `|w|² / 2 + sum(cost * max(0, 1 - sign * (x @ w[:-1] + w[-1]))²)`. That is least
squares on the active rows, those inside the margin, so the Hessian changes only by the rows that
enter or leave. Keeping it from one step, fold, AU and cost to the next saves most of the work.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from ._linalg import cholesky, chunks, solve

_NEAR = 0.5  # rows up to this far outside the margin are watched too
_PILOT_STEP = 6


class Problem(NamedTuple):
    """One SVM. Rows fall into parts, each with one cost; the Hessian is kept part by part."""

    signs: np.ndarray  # (n_rows,): 1 or -1
    parts: np.ndarray  # (n_rows,): -1 for a row that is left out
    costs: np.ndarray  # (n_parts,)

    def row_costs(self) -> np.ndarray:
        """Return the cost of each row."""
        return np.append(self.costs, 0)[self.parts]


class Solver:
    """Solves problems on the rows of one X, each from the state that the last one left."""

    def __init__(self, X: np.ndarray, n_parts: int, *, tol: float, max_iter: int) -> None:
        self.X, self.tol, self.max_iter = X, tol, max_iter
        size = X.shape[1] + 1
        self.grams = np.zeros((n_parts, size, size))  # upper triangles, of the rows of [X, 1]
        self.members = np.full(len(X), -1)  # the part in whose Gram matrix each row is

    def solve(self, problem: Problem, start: np.ndarray | None = None) -> tuple[np.ndarray, int]:
        """Return the weights, intercept last, and the steps: over `max_iter` is failure."""
        w = self._guess(problem) if start is None else start
        is_used, n_iter = problem.parts >= 0, 0
        watched = np.zeros(len(self.X), dtype=bool)
        while n_iter <= self.max_iter:
            slack = 1 - problem.signs * _score(self.X, w)
            if n_iter and not (is_used & ~watched & (slack > 0)).any():
                break
            watched |= is_used & (slack > -_NEAR)
            if watched.mean() > 0.5:  # copying them would cost more than it saves
                watched[:] = True
            w, n_iter = self._descend(problem, np.flatnonzero(watched), w, slack, n_iter)
            if watched.all():
                break
        return w, n_iter

    def score_held_out(self, problem: Problem, w: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """Score each row by the model without its block, as one Newton step from the solution.

        `blocks` gives the block of each part.
        """
        scores = _score(self.X, w)
        pull = 2 * problem.row_costs() * problem.signs * np.maximum(1 - problem.signs * scores, 0)
        row_blocks = np.append(blocks, -1)[problem.parts]
        for block in np.unique(blocks):
            if not (inside := np.flatnonzero(row_blocks == block)).size:
                continue
            span = slice(inside[0], inside[-1] + 1)
            is_inside = row_blocks[span] == block
            factor = self._factor(problem.costs * (blocks != block))
            step = solve(factor, _gather(self.X[span], pull[span] * is_inside))
            scores[inside] -= _score(self.X[span], step)[is_inside]
        return scores

    @cached_property
    def _pilot(self) -> "Solver":
        rows = np.ascontiguousarray(self.X[::_PILOT_STEP])
        return Solver(rows, len(self.grams), tol=1e-2, max_iter=self.max_iter)

    def _guess(self, problem: Problem) -> np.ndarray:
        """Return the solution for a sample of the rows if there are many, and otherwise zero."""
        if len(self.X) < max(5 * _PILOT_STEP * self.X.shape[1], 5000):
            return np.zeros(self.X.shape[1] + 1)
        sample = slice(None, None, _PILOT_STEP)
        return self._pilot.solve(
            Problem(problem.signs[sample], problem.parts[sample], problem.costs)
        )[0]

    def _descend(
        self, problem: Problem, rows: np.ndarray, w: np.ndarray, slack: np.ndarray, n_iter: int
    ) -> tuple[np.ndarray, int]:
        """Minimise over some rows alone, counting steps on from `n_iter`."""
        X = self.X if len(rows) == len(self.X) else self.X[rows]
        signs, parts, costs = problem.signs[rows], problem.parts[rows], problem.row_costs()[rows]
        slack, members = slack[rows], np.full(len(self.X), -1)
        while (n_iter := n_iter + 1) <= self.max_iter:
            members[rows] = np.where(slack > 0, parts, -1)
            self._update(members)
            hinge = np.maximum(slack, 0)
            descent = _gather(X, 2 * costs * signs * hinge) - w
            step = solve(self._factor(problem.costs), descent)
            if descent @ step <= self.tol * (w @ w + 2 * costs @ hinge**2):
                return w + step, n_iter
            move = signs * _score(X, step)
            length = _search_line(w, step, slack, move, costs)
            w, slack = w + length * step, slack - length * move
        return w, n_iter

    def _update(self, members: np.ndarray) -> None:
        """Bring the Gram matrices to new members, by differences or afresh, whichever is less."""
        changed = np.flatnonzero(members != self.members)
        for part, gram in enumerate(self.grams):
            entering = changed[members[changed] == part]
            leaving = changed[self.members[changed] == part]
            if len(entering) + len(leaving) > np.count_nonzero(members == part):
                gram[:], entering, leaving = 0, np.flatnonzero(members == part), leaving[:0]
            for sign, rows in [(1, entering), (-1, leaving)]:
                for chunk in chunks(len(rows)):
                    design = np.ones((len(rows[chunk]), len(gram)))
                    design[:, :-1] = self.X[rows[chunk]]
                    blas.dsyrk(sign, design.T, beta=1, c=gram.T, lower=True, overwrite_c=True)
        self.members = members.copy()

    def _factor(self, costs: np.ndarray) -> np.ndarray:
        hessian = np.tensordot(2 * costs, self.grams, axes=1)
        np.fill_diagonal(hessian, np.abs(hessian.diagonal()) + 1)
        return cholesky(hessian)


def _score(X: np.ndarray, w: np.ndarray) -> np.ndarray:
    return X @ w[:-1] + w[-1]


def _gather(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.append(weights @ X, weights.sum())


def _search_line(
    w: np.ndarray, step: np.ndarray, slack: np.ndarray, move: np.ndarray, costs: np.ndarray
) -> float:
    """Return the best length of a step: the root of a rising, piecewise linear derivative."""
    pull = 2 * costs * move
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(60):
        active = pull * (slack > length * move)
        root = (active @ slack - w @ step) / (active @ move + step @ step)
        if abs(root - length) <= 1e-6 * length:
            break
        low, high = (length, high) if root > length else (low, length)
        length = root if low < root < high else (low + high) / 2
    return length
