"""Fitting one output of a mixed model, and telling when the data do not allow it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...exceptions import InputError
from ...limits import MAX_SECOND_GROUPS
from .._design import Design
from .inference import check_size
from .likelihood import Likelihood, is_separated, maximize
from .links import Link
from .marginal import MarginalLikelihood, minimize

_NO_DEVIATION, _ENDLESS_DEVIATION = 1e-4, 30


class MixedFit(NamedTuple):
    """Estimates are the thresholds, the coefficients in the units of X, and the deviations."""

    estimates: np.ndarray
    errors: np.ndarray
    log_likelihood: float
    n_parameters: int
    effects: dict[str, pd.DataFrame]  # by grouping
    n_iter: int
    fault: str  # why the estimates are unsound, if they are


def fit_mixed(
    X: np.ndarray,
    codes: np.ndarray,
    table: pd.DataFrame,
    link: Link,
    n_nodes: int,
    tol: float,
    max_iter: int,
) -> MixedFit:
    """Maximise the likelihood. `table` has up to two groupings."""
    k, weights = len(np.unique(codes)) - 1, np.ones(len(codes))
    check_size(k + X.shape[1])
    Z, to_units, is_aliased = _whiten(X, k)
    rows = Likelihood(Z, codes, weights, link)
    plain = maximize(rows, 0, tol=1e-9)
    if table.empty:
        return MixedFit(plain.params, plain.params, -plain.loss, len(plain.params), {}, 1, "")
    numbered = {name: pd.factorize(table[name]) for name in table}
    groups = np.transpose([numbers for numbers, _ in numbered.values()])
    _check_groups(groups, codes, list(numbered))
    order = np.argsort(-groups.max(axis=0), kind="stable")  # which is its own inverse
    marginal, start = MarginalLikelihood(rows, groups[:, order], n_nodes), np.full(len(order), 0.7)
    fault = ""
    if Z.shape[1] and is_separated(rows, plain, 1e-9):
        fault, max_iter = "the features separate the levels, so no finite estimate exists", 1
    params, n_iter, has_converged = minimize(
        marginal, np.r_[plain.params, start], tol=tol, max_iter=max_iter
    )
    n_fixed, stds = len(plain.params), np.abs(params[len(plain.params) :])
    params[n_fixed:] = stds = stds * (stds > _NO_DEVIATION)
    if not fault and (not has_converged or stds.max() > _ENDLESS_DEVIATION):
        fault = "they go on growing, as when the features and groups together separate the levels"
    loss, gradient = marginal.at(params)
    mode = marginal.find_mode(params)
    assert mode is not None
    covariance = np.linalg.pinv(marginal.hessian(params, gradient))
    variances = np.sum(to_units @ covariance[:n_fixed, :n_fixed] * to_units, axis=1)
    variances = np.r_[variances, covariance.diagonal()[n_fixed:][order]]
    is_unknown = np.r_[is_aliased, stds[order] == 0] | (variances <= 0) | bool(fault)
    both = np.c_[mode.values, np.sqrt(mode.curvature.invert()[0])]
    parts = np.split(both, marginal.cells.sizes[:1])
    effects = {
        name: pd.DataFrame(stds[place] * parts[place], labels, ["estimate", "std_error"])
        for (name, (_, labels)), place in zip(numbered.items(), order, strict=True)
    }
    estimates = np.r_[to_units @ params[:n_fixed], stds[order]]
    errors = np.sqrt(np.where(is_unknown, np.nan, variances))
    return MixedFit(estimates, errors, -loss, len(params), effects, n_iter, fault)


def count_degrees(X: np.ndarray, table: pd.DataFrame, n_thresholds: int) -> np.ndarray:
    """Return each term's degrees of freedom: infinite unless it is constant in every group."""
    degrees = np.full(n_thresholds + X.shape[1], np.inf)
    for name in table:
        first_rows, groups = np.unique(pd.factorize(table[name])[0], True, True)[1:]
        is_between = (X[first_rows[groups]] == X).all(axis=0)
        own = max(len(first_rows) - 1 - is_between.sum(), 1)
        degrees = np.where(np.r_[[True] * n_thresholds, is_between], degrees.clip(max=own), degrees)
    return np.r_[degrees, [np.nan] * table.shape[1]]


def _whiten(X: np.ndarray, k: int) -> tuple[Design, np.ndarray, np.ndarray]:
    """Return uncorrelated columns, the map of parameters back to X, and which terms are aliased."""
    design = Design.standardize(X, np.ones(len(X))) if X.shape[1] else Design(X)
    standard = design.rows()
    values, vectors = np.linalg.eigh(standard.T @ standard / len(X))
    is_kept = values > 1e-10
    basis = vectors[:, is_kept] / np.sqrt(values[is_kept])
    slopes = basis / design.scale[:, None]
    to_units = np.block(
        [[np.eye(k), np.tile(design.mean @ slopes, (k, 1))], [np.zeros((len(slopes), k)), slopes]]
    )
    is_aliased = np.r_[[False] * k, np.linalg.norm(vectors[:, ~is_kept], axis=1) > 1e-6]
    return Design(standard @ basis), to_units, is_aliased


def _check_groups(groups: np.ndarray, codes: np.ndarray, names: list[str]) -> None:
    sizes = groups.max(axis=0) + 1
    for name, own, size in zip(names, groups.T, sizes, strict=True):
        if size < 3:
            raise InputError(f"{name!r} has under three groups; make it a feature instead.")
        if len(np.unique(own * (codes.max() + 1) + codes)) == size:
            raise InputError(
                f"No group of {name!r} has two different levels, so their deviation has no "
                "estimate. With one row for each group, use OrdinalCLM."
            )
    if len(names) == 2 and np.array_equal(*groups.T):
        raise InputError(f"{names[0]!r} and {names[1]!r} are the same grouping; leave one out.")
    if len(names) == 2 and sizes.min() > MAX_SECOND_GROUPS:
        raise InputError(f"One of two groupings may have {MAX_SECOND_GROUPS:,} groups at most.")
