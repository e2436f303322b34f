"""Level probabilities from scores that another model gave."""

from typing import Any, Self

import numpy as np

from ..._named_matrix import split_score_name
from ...exceptions import InputError
from ...targets import au_number, standardize_au
from .base import OrdinalPredictor
from .clm import OrdinalCLM

_FAINT_SLOPE = 1e-3


class OrdinalCalibrator(OrdinalPredictor):
    """An `OrdinalCLM` for each AU on that AU's own scores.

    An AU's scores are the columns of X that carry its name, such as `AU12` and `AU12_over_0.1s`.
    Without names, column j belongs to output `j % n_outputs`. So no AU is inferred from those that
    went with it in training. Scores are never reversed: if they do not rise with an AU's level, it
    gets very nearly its base rates.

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
        names = getattr(X, "columns", getattr(X, "feature_names", None))
        X, targets, usable = self._check_training(X, y, allow_text=True)
        codes = self._encode(targets, y)
        n_outputs, n_levels = codes.shape[1], len(self._get_levels())
        owners = _match_scores(names, X.shape[1], targets.names)
        coef = np.zeros((n_outputs, X.shape[1]))
        thresholds = np.full((n_outputs, n_levels - 1), np.nan)
        model = OrdinalCLM(self.link, alpha=self.alpha, levels=range(n_levels))
        for column in np.flatnonzero(usable.any(axis=0)):
            rows, own = usable[:, column], owners == column
            scores, labels = X[np.ix_(rows, own)], codes[rows, column]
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


def _match_scores(names: Any, n_scores: int, outputs: list[str]) -> np.ndarray:
    """Return the output that each column of X belongs to, or -1."""
    stems = [] if names is None else [_get_stem(str(name)) for name in names]
    owners = np.array([_get_stem(output) for output in outputs])[:, None] == np.array(stems, str)
    if owners.any(axis=1).all() and not outputs[0].isdigit():  # a number is a position
        return np.where(owners.any(axis=0), owners.argmax(axis=0), -1)
    if all(any(au_number(name) is not None for name in side) for side in (stems, outputs)):
        raise InputError(f"X has no score of {outputs[owners.any(axis=1).argmin()]!r}.")
    if n_scores % len(outputs):
        raise InputError(f"The {len(outputs)} columns of y cannot share X's {n_scores} scores.")
    return np.arange(n_scores) % len(outputs)


def _get_stem(name: str) -> str:
    """Return the output that a score's name stands for: `AU04` for `union__AU4_left_over_1s`."""
    return standardize_au(split_score_name(name.rpartition("__")[2])[0])
