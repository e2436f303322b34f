"""Standard errors and tests for a fitted cumulative link model."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import eigh
from scipy.special import chdtrc, stdtr, stdtrit

from ...exceptions import InputError
from ...limits import MAX_INFERENCE_TERMS
from .likelihood import Likelihood
from .links import between


class Inference:
    """The sampling distribution of one output's estimates.

    Parameters
    ----------
    likelihood : Likelihood
        Of the standardised columns.
    estimates : Series
        The thresholds and coefficients in the units of X, by name.
    alpha, log_likelihood : float
        Those of the fit.
    groups : ndarray, optional
        The independent units, if they are not the rows.
    counts : ndarray, optional
        How many observations each row stands for, if its weight is not just that.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        estimates: pd.Series,
        *,
        alpha: float,
        log_likelihood: float,
        groups: np.ndarray | None,
        counts: np.ndarray | None,
    ) -> None:
        check_size(len(estimates))
        self.likelihood, self.estimates, self.counts = likelihood, estimates, counts
        mean, scale = self.mean, self.scale = likelihood.Z.mean, likelihood.Z.scale
        self.groups = None if groups is None else pd.factorize(groups)[0]
        self.df = np.inf if self.groups is None else self.groups.max()
        if self.df < 1:
            raise InputError("groups must hold at least two subjects.")
        k = likelihood.n_thresholds
        cuts, coef = np.split(estimates.to_numpy(), [k])
        slopes = coef * np.where(np.isinf(scale), 0, scale)
        self.point = likelihood.at(np.append(cuts - mean @ coef, slopes))
        if not np.isclose(-self.point.loss, log_likelihood, rtol=1e-6):
            raise InputError("X, y and sample_weight must be those that the model was fitted on.")
        self.ridge = np.repeat([0, alpha * likelihood.weights.sum()], [k, len(coef)])
        self.inverse, self.null_space = _invert(
            likelihood.hessian(self.point) + np.diag(self.ridge)
        )

    def covariance(self) -> pd.DataFrame:
        """Return the covariance of the estimates, in the units of X."""
        k = self.likelihood.n_thresholds
        to_units = np.diag(np.append(np.ones(k), 1 / self.scale))
        to_units[:k, k:] = self.mean / self.scale
        if self._units is None:
            covariance = to_units @ self.inverse @ to_units.T
        else:
            scores = self._threshold_scores(self._units, np.ones((len(self.point.latent), 1)))
            lower, upper = self.point.ratios * self.likelihood.weights
            scores = np.hstack([scores, (self._units * (upper - lower)) @ self.likelihood.Z.rows()])
            if self.groups is not None:
                scores = (scores - scores.mean(axis=0)) * np.sqrt(1 + 1 / self.df)
            influence = scores @ self.inverse @ to_units.T
            covariance = influence.T @ influence
        aliased = np.linalg.norm(to_units @ self.null_space, axis=1)
        unknown = aliased >= 1e-6 * np.linalg.norm(to_units, axis=1)
        covariance[unknown] = covariance[:, unknown] = np.nan
        return pd.DataFrame(covariance, self.estimates.index, self.estimates.index)

    def summarize(self, level: float) -> pd.DataFrame:
        """Return the Wald tests and intervals."""
        return tabulate_wald(self.estimates, np.sqrt(np.diag(self.covariance())), self.df, level)

    def aic(self) -> float:
        """Return Akaike's criterion, with the effective number of parameters."""
        rank = len(self.inverse) - self.null_space.shape[1]
        return 2 * self.point.loss + 2 * (rank - self.ridge @ self.inverse.diagonal())

    def test_parallel(self) -> pd.DataFrame:
        """Return score tests against the model with its own coefficients at each threshold.

        That model adds `Z @ extra[j]` to each threshold j. The scores of the extra parameters are
        freed of what the fitted parameters explain, and compared with their own variance.
        """
        k, n_features = self.likelihood.n_thresholds, len(self.scale)
        check_size(k * n_features)
        design = np.column_stack([np.ones(len(self.point.latent)), self.likelihood.Z.rows()])
        information = self._threshold_information(design)
        # The fitted model, in terms of one intercept and one set of slopes for each threshold.
        shared = np.zeros((k, 1 + n_features, k + n_features))
        shared[np.arange(k), 0, np.arange(k)] = 1
        shared[:, 1:, k:] = -np.eye(n_features)
        fitted = shared.reshape(len(information), -1)
        inverse = _invert(fitted.T @ information @ fitted + np.diag(self.ridge))[0]
        free = np.eye(len(information)) - fitted @ inverse @ fitted.T @ information
        score = self._threshold_scores(sparse.csr_array(design[:, :1].T), design)[0] @ free
        if self._units is None:
            variance = free.T @ information @ free
        else:
            unit_scores = self._threshold_scores(self._units, design) @ free
            variance = unit_scores.T @ unit_scores
        extra = np.arange(len(information)).reshape(k, -1)[1:, 1:]
        rows = []
        for terms in [extra.ravel(), *extra.T]:
            precision, null_space = _invert(variance[np.ix_(terms, terms)])
            df = len(terms) - null_space.shape[1]
            statistic = score[terms] @ precision @ score[terms] if 0 < df <= self.df else np.nan
            rows.append((statistic, df, chdtrc(df, statistic)))
        index = pd.Index(["all", *self.estimates.index[k:]], name="term")
        return pd.DataFrame(rows, index, ["statistic", "df", "p_value"])

    @cached_property
    def _units(self) -> sparse.csr_array | None:
        """The matrix that sums rows into independent units, if a sandwich is needed."""
        if self.groups is not None:
            return sparse.csr_array(
                (np.ones(len(self.groups)), (self.groups, range(len(self.groups))))
            )
        if self.counts is not None:
            return sparse.diags_array(self.counts**-0.5, format="csr")
        return None

    def _threshold_scores(self, units: sparse.csr_array, design: np.ndarray) -> np.ndarray:
        """Return each unit's gradient, if each threshold were linear in the columns `design`."""
        codes = self.likelihood.codes
        lower, upper = self.point.ratios * self.likelihood.weights
        return np.hstack(
            [
                (units * (lower * (codes == j + 1) - upper * (codes == j))) @ design
                for j in range(self.likelihood.n_thresholds)
            ]
        )

    def _threshold_information(self, design: np.ndarray) -> np.ndarray:
        """Return the expected information, if each threshold were linear in `design`."""
        k, size = self.likelihood.n_thresholds, design.shape[1]
        edges = np.concatenate([[-np.inf], self.point.params[:k], [np.inf]])
        below, above, density = self.likelihood.link.tails(edges[:, None] - self.point.latent)
        per_level = self.likelihood.weights / np.maximum(between(below, above), 1e-150)
        information = np.zeros((k, size, k, size))
        for j in range(k):
            own = density[j + 1] ** 2 * (per_level[j] + per_level[j + 1])
            information[j, :, j] = (design.T * own) @ design
            if j:
                both = -density[j] * density[j + 1] * per_level[j]
                information[j, :, j - 1] = information[j - 1, :, j] = (design.T * both) @ design
        return information.reshape(k * size, k * size)


def tabulate_wald(estimates: pd.Series, errors: Any, df: Any, level: float) -> pd.DataFrame:
    """Return the tests and intervals of estimates, by Student's t."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1; got {level!r}.")
    statistic, margin = estimates / errors, stdtrit(df, (1 + level) / 2) * errors
    columns = {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistic,
        "p_value": 2 * stdtr(df, -np.abs(statistic)),
        "lower": estimates - margin,
        "upper": estimates + margin,
    }
    return pd.DataFrame(columns)


def _invert(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pseudo-inverse of a symmetric matrix, and a basis of its null space."""
    values, vectors = eigh(matrix, driver="evd")
    keep = values > 1e-13 * values.max(initial=0)
    return (vectors[:, keep] / values[keep]) @ vectors[:, keep].T, vectors[:, ~keep]


def check_size(n_terms: int) -> None:
    """Refuse a covariance matrix that is past the limit."""
    if n_terms > MAX_INFERENCE_TERMS:
        raise InputError(
            f"This needs {n_terms} terms; at most {MAX_INFERENCE_TERMS} are supported."
        )
