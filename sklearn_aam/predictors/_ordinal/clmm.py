"""The cumulative link model with random intercepts."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import chdtrc
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..._parameters import check_count, check_number, check_option
from ...exceptions import InputError
from ...targets import check_same_rows, encode_levels
from .base import OrdinalPredictor, restore_absent
from .inference import tabulate_wald
from .links import LINKS
from .mixed import MixedFit, count_degrees, fit_mixed

_DEFAULT_NODES, _MAX_NODES, _PREDICTION_NODES = 10, 100, 61


class _Grouped(NamedTuple):
    """Rows to predict, with their groups."""

    X: Any
    groups: Any


class OrdinalCLMM(OrdinalPredictor):
    """Cumulative link mixed model: P(y ≤ j) = F(`thresholds_[j]` - x · `coef_` - intercepts).

    Each group, such as a person or a stimulus, has an intercept from a normal distribution whose
    deviation is estimated. The fit is by maximum likelihood, like that of R's `ordinal::clmm`.

    Parameters
    ----------
    link, levels, rule
        As in `OrdinalCLM`.
    n_nodes : int, optional
        The nodes of adaptive quadrature (R's `nAGQ`): by default 10. One node is Laplace's
        approximation, which two groupings always use.
    tol : float, default=1e-10
        The Newton decrement at which to stop.
    max_iter : int, default=200
        The most steps for one column of y.

    Attributes
    ----------
    coef_, thresholds_, log_likelihood_, classes_, output_names_, n_iter_
        As in `OrdinalCLM`. The coefficients compare rows within a group.
    group_std_ : float or ndarray
        The deviation of the intercepts: one for each column, if `groups` is a table.
    group_effects_ : DataFrame
        Each group's likeliest intercept, with its `std_error`, by grouping and group.

    Examples
    --------
    >>> from sklearn_aam import OrdinalCLMM
    >>> rng = np.random.default_rng(0)
    >>> people, heat = np.arange(2000) // 20, rng.random((2000, 1))
    >>> pain = 2 * heat[:, 0] + rng.normal(0, 1.5, 100)[people] + rng.logistic(size=2000)
    >>> model = OrdinalCLMM().fit(heat, np.digitize(pain, [0, 1, 3]), groups=people)
    >>> model.summary().index.tolist(), model.coef_.round().tolist()
    (['0|1', '1|2', '2|3', 'x0', 'std(group)'], [2.0])
    """

    def __init__(
        self,
        link: str = "logit",
        *,
        n_nodes: int | None = None,
        levels: Any = None,
        rule: str = "mode",
        tol: float = 1e-10,
        max_iter: int = 200,
    ) -> None:
        self.link = link
        self.n_nodes = n_nodes
        self.levels = levels
        self.rule = rule
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit each column of y on its coded rows.

        `groups` has each row's group, or two columns of them, which may be crossed or nested. A
        label means the same group wherever it occurs, so nested groups need labels of their own.
        """
        check_option(self.link, "link", LINKS)
        check_number(self.tol, "tol")
        check_count(self.max_iter, "max_iter")
        values, targets, usable = self._check_training(X, y, allow_text=True)
        codes, table = self._encode(targets, y), _read_groups(groups, X, len(values))
        self.grouping_names_, levels, self.n_iter_ = table.columns.tolist(), self._get_levels(), 1
        n_nodes, fitted, terms, self._effects = self._count_nodes(table), [], {}, []
        for name, column, rows in zip(self.output_names_, codes.T, usable.T, strict=True):
            if len(shown := np.unique(column[rows])) < 2:
                raise InputError(f"{name!r} has one class or none; a mixed model needs two levels.")
            fit = self._maximize(name, values[rows], column[rows], table[rows], n_nodes)
            cuts, coef, stds = np.split(fit.estimates, [len(shown) - 1, -table.shape[1]])
            stds = stds if np.ndim(groups) == 2 else stds[0]
            fitted.append(
                (coef, restore_absent(cuts, shown, len(levels)), stds, fit.log_likelihood)
            )
            df = count_degrees(values[rows], table[rows], len(cuts))
            index = self._name_terms(levels[shown], *self._name_deviations())
            terms[name] = pd.DataFrame(
                {"estimate": fit.estimates, "error": fit.errors, "df": df}, index
            )
            self._effects.append(fit.effects)
            self.n_iter_ = max(self.n_iter_, fit.n_iter)
        self.coef_, self.thresholds_, self.group_std_, self.log_likelihood_ = (
            self._per_output(np.array(part)) for part in zip(*fitted, strict=True)
        )
        self._terms = self._join(terms)
        return self

    @property
    def group_effects_(self) -> pd.DataFrame:
        """Each group's likeliest intercept."""
        tables = (pd.concat(own, names=["grouping", "group"]) for own in self._effects)
        return self._join(dict(zip(self.output_names_, tables, strict=True)))

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """Return the table of `OrdinalCLM.summary`, with a row for each grouping's deviation.

        A term that only varies between groups is tested by Student's t, on the number of groups.
        A deviation's interval is that of its logarithm; `test_likelihood_ratio` gives its test.
        """
        check_is_fitted(self)
        estimates, errors, df = (self._terms[name] for name in ("estimate", "error", "df"))
        table = tabulate_wald(estimates, errors, df.fillna(np.inf), level)
        deviations, ends = table[df.isna()], ["lower", "upper"]
        factors = np.exp(deviations[ends].div(deviations["estimate"], axis=0) - 1)
        table.loc[df.isna(), ends] = factors.mul(deviations["estimate"], axis=0)
        table.loc[df.isna(), ["statistic", "p_value"]] = np.nan
        return table

    def test_likelihood_ratio(
        self, X: Any, y: Any, groups: Any, *, terms: Sequence | None = None
    ) -> pd.DataFrame:
        """Return the `statistic`, `df` and `p_value` of leaving out each term, on training data.

        `terms` are names from `summary`, by default those of every feature and grouping. A list
        among them is left out together, as the columns of one factor should be. A deviation cannot
        be negative, so its p-value is halved.
        """
        values, failed = self._check_features(X)
        codes = encode_levels(self._check_truth(X, y, allow_text=True), self._get_levels())[0]
        table = _read_groups(groups, X, len(values), self.grouping_names_)
        names, n_nodes = self._name_terms([], *self._name_deviations()), self._count_nodes(table)
        wanted = [np.atleast_1d(term).tolist() for term in (names if terms is None else terms)]
        if unknown := [name for term in wanted for name in term if name not in names]:
            raise InputError(f"terms names {unknown}, which are not among {names.tolist()}.")
        tables = {}
        for name, column in zip(self.output_names_, codes.T, strict=True):
            rows, tests = (column >= 0) & ~failed, {}
            full = self._maximize(name, values[rows], column[rows], table[rows], n_nodes)
            for term in wanted:
                features, groupings = np.split(~names.isin(term), [values.shape[1]])
                kept = values[rows][:, features], column[rows], table.loc[rows, groupings]
                fewer = self._maximize(name, *kept, n_nodes)
                gain = max(2 * (full.log_likelihood - fewer.log_likelihood), 0)
                df = full.n_parameters - fewer.n_parameters
                chances = [chdtrc(n, gain) if n else gain < 1e-6 for n in (df, max(df - 1, 0))]
                tests[" + ".join(term)] = gain, df, np.mean(chances[: 2 - groupings.all()])
            index = pd.Index(tests, name="term")
            tables[name] = pd.DataFrame(tests.values(), index, ["statistic", "df", "p_value"])
        return self._join(tables)

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return the level that `rule` picks from `predict_proba`, shaped like y."""
        return super().predict(_Grouped(X, groups))

    def predict_proba(self, X: Any, groups: Any = None) -> np.ndarray | list[np.ndarray]:
        """Return P(y = level), averaged over what is not known of each row's intercepts.

        A group that `fit` has seen gets its own intercept. A new or empty one, or any row without
        `groups`, stands for the whole population.
        """
        return super().predict_proba(_Grouped(X, groups))

    def predict_expected(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return the mean level under `predict_proba`, shaped like y."""
        return super().predict_expected(_Grouped(X, groups))

    def _distributions(self, X: Any) -> Iterator[np.ndarray]:
        X, groups = X if isinstance(X, _Grouped) else (X, None)
        latent, names = self._latent(X)[0].T, self.grouping_names_
        table = None if groups is None else _read_groups(groups, X, latent.shape[1], names)
        stds = np.reshape(self.group_std_, (len(latent), -1))
        average = partial(self._average_over_groups, table)
        return map(average, latent, np.atleast_2d(self.thresholds_), stds, self._effects)

    def _average_over_groups(
        self,
        table: pd.DataFrame | None,
        latent: np.ndarray,
        thresholds: np.ndarray,
        stds: np.ndarray,
        effects: dict[str, pd.DataFrame],
    ) -> np.ndarray:
        """Return one output's probabilities, with a normal distribution for each intercept."""
        variance = np.zeros(len(latent))
        for (name, known), std in zip(effects.items(), stds, strict=True):
            own, error = np.nan, np.nan
            if table is not None:
                own, error = known.reindex(table[name]).to_numpy().T
            latent = latent + np.nan_to_num(own)
            variance += np.nan_to_num(error, nan=std) ** 2
        nodes, weights = hermegauss(_PREDICTION_NODES)
        shifted = (latent + node * np.sqrt(variance) for node in nodes)
        parts = (self._distribution(thresholds, values, np.ones(1)) for values in shifted)
        return reduce(np.add, map(np.multiply, weights / weights.sum(), parts))

    def _name_deviations(self) -> list[str]:
        return [f"std({name})" for name in self.grouping_names_]

    def _count_nodes(self, table: pd.DataFrame) -> int:
        most = _MAX_NODES if table.shape[1] == 1 else 1
        n_nodes = min(_DEFAULT_NODES, most) if self.n_nodes is None else self.n_nodes
        check_count(n_nodes, "n_nodes")
        if n_nodes > most:
            raise InputError(f"n_nodes is {n_nodes}; with these groups it can be {most} at most.")
        return n_nodes

    def _maximize(
        self, name: str, X: np.ndarray, codes: np.ndarray, table: pd.DataFrame, n_nodes: int
    ) -> MixedFit:
        fit = fit_mixed(X, codes, table, LINKS[self.link], n_nodes, self.tol, self.max_iter)
        if fit.fault:
            message = f"OrdinalCLMM has no sound estimates for {name!r}: {fit.fault}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return fit


def _read_groups(groups: Any, X: Any, n_rows: int, names: list[str] | None = None) -> pd.DataFrame:
    """Return a column for each grouping. With the `names` of a fit, labels may be missing."""
    if groups is None:
        raise InputError("A mixed model needs groups=, such as each row's subject.")
    check_same_rows(X, groups)
    table = pd.DataFrame(groups).reset_index(drop=True)
    if len(table) != n_rows or table.shape[1] not in ([len(names)] if names else [1, 2]):
        wanted = len(names) if names else "one or two"
        raise InputError(f"groups has shape {table.shape}; it needs {n_rows} rows of {wanted}.")
    if not all(isinstance(name, str) for name in table):
        table.columns = names or ["group", "second group"][: table.shape[1]]
    if names is None and (is_empty := table.isna().any(axis=1)).any():
        raise InputError(f"groups is empty at position {is_empty.argmax()}.")
    if names and len(names) == 2 and set(names) != set(table):
        raise InputError(f"groups has the columns {table.columns.tolist()}, and not {names}.")
    return table.set_axis(names, axis=1) if names and len(names) == 1 else table
