"""Level probabilities from scores that another model gave."""

from typing import Any, Self

import numpy as np

from ..exceptions import InputError
from ._clm import OrdinalCLM
from ._links import LINKS, Link
from ._ordinal import OrdinalPredictor

_FAINT_SLOPE = 1e-3


class OrdinalCalibrator(OrdinalPredictor):
    """An `OrdinalCLM` for each AU on that AU's own scores.

    Column j of X belongs to output `j % n_outputs`, which is how `AUEvidence` and `TemporalContext`
    lay them out. So no AU is inferred from those that went with it in training. Scores are never
    reversed: if they do not rise with an AU's level, it gets very nearly its base rates.

    Parameters
    ----------
    link, alpha, levels, rule
        As in `OrdinalCLM`.
    steady : bool, default=False
        Also learn from a copy of each row in which an AU's first score stands in for its others.
        That is what `TemporalContext` gives for a photograph or a held expression, which a model
        that has seen only brief ones would underrate.

    Attributes
    ----------
    coef_, thresholds_, classes_, output_names_
        As in `OrdinalCLM`; an AU's coefficients are 0 for the columns of the others.

    Examples
    --------
    >>> from sklearn_aam import OrdinalCalibrator
    >>> scores = [[0.1, 2.1], [0.4, 0.2], [1.3, 0.9], [1.9, 0.1]]
    >>> model = OrdinalCalibrator().fit(scores, [[0, 2], [0, 0], [1, 1], [2, 0]])
    >>> model.predict([[2.0, 0.0]])
    array([[2, 0]])
    """

    def __init__(
        self,
        link: str = "logit",
        *,
        alpha: float = 0.001,
        levels: Any = None,
        rule: str = "mode",
        steady: bool = False,
    ) -> None:
        self.link = link
        self.alpha = alpha
        self.levels = levels
        self.rule = rule
        self.steady = steady

    def fit(self, X: Any, y: Any) -> Self:
        """Fit each AU on its coded rows."""
        X, targets, usable = self._check_training(X, y, allow_text=True)
        codes = self._encode(targets, y)
        n_outputs, n_levels = codes.shape[1], len(self._get_levels())
        if X.shape[1] < n_outputs:
            raise InputError(f"y has {n_outputs} columns, but X has only {X.shape[1]} scores.")
        coef = np.zeros((n_outputs, X.shape[1]))
        thresholds = np.full((n_outputs, n_levels - 1), np.nan)
        model = OrdinalCLM(self.link, alpha=self.alpha, levels=range(n_levels))
        for rows, columns in self._group_outputs(usable):
            for column in columns:
                own = slice(column, None, n_outputs)
                scores, labels = X[rows, own], codes[rows, column]
                if self.steady:
                    scores = np.vstack([scores, np.broadcast_to(scores[:, :1], scores.shape)])
                    labels = np.tile(labels, 2)
                model.fit(scores, labels)
                coef[column, own], thresholds[column] = model.coef_, model.thresholds_
                if model.coef_.sum() <= 0:
                    coef[column, own] = _FAINT_SLOPE / (scores.std() or 1)
                    base_rates = model.fit(np.zeros_like(scores), labels).thresholds_
                    thresholds[column] = base_rates + scores.mean(axis=0) @ coef[column, own]
        self.coef_, self.thresholds_ = self._per_output(coef), self._per_output(thresholds)
        return self

    def _get_link(self) -> Link:
        return LINKS[self.link]

    _latent = OrdinalCLM._latent
