"""What the ordinal classifiers share: every output comes from one distribution over the levels."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from ..._parameters import check_option
from ..._predictions import Predictions
from ...exceptions import InputError
from ...targets import Targets, encode_levels
from .._base import Predictor, to_labels
from .._default_scores import score_accuracy, score_distributions
from .links import LINKS, between


class OrdinalPredictor(ClassifierMixin, Predictor):
    """Base of the models P(y ≤ j) = F((thresholds_[j] - latent) / spread)."""

    link: str
    levels: Any
    rule: str
    coef_: np.ndarray
    thresholds_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable level or, with `rule="median"`, the median; shaped like y."""
        scores = map(self._rank_levels, self._distributions(X))
        return self._like_y(to_labels(scores, self._get_levels()))

    def predict_proba(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Return P(y = level) as (n_frames, n_levels); for a 2-D y, a list of one for each AU."""
        return self._per_output(list(self._distributions(X)))

    def predict_cumulative(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Return P(y ≤ level), shaped like `predict_proba`; the last column is 1."""
        return self._per_output([p.cumsum(axis=1).clip(max=1) for p in self._distributions(X)])

    def predict_expected(self, X: Any) -> np.ndarray:
        """Return the expected level, shaped like y. Text levels count as 0, 1, 2, ..."""
        distributions, levels = self._distributions(X), self._get_levels()
        values = levels if levels.dtype.kind in "biuf" else np.arange(len(levels))
        expected = np.column_stack([proba @ values for proba in distributions])
        return self._like_y(expected.clip(values.min(), values.max()))

    def predict_latent(self, X: Any) -> np.ndarray:
        """Return the position on the scale that `thresholds_` cut into levels, shaped like y."""
        return self._like_y(self._latent(X)[0])

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a score of presence, positive where `predict` is above the lowest level.

        It is the log odds of the best higher level against the lowest or, with `rule="median"`,
        of all higher levels. It is shaped like y, except that a 1-D y with more than two levels
        follows scikit-learn: a column for each level, the highest of which is predicted.
        """
        distributions = self._distributions(X)
        if self.output_ndim_ == 1 and len(self.classes_) > 2:
            return floored_log(self._rank_levels(next(distributions)))
        return self._like_y(self._get_log_odds(distributions))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return one minus the ranked probability score or, for a 1-D y, the accuracy.

        The ranked probability score is the mean squared error of the cumulative probabilities. It
        is defined for a subject who never shows an AU. NaN labels are left out, and a failed frame
        counts as wholly wrong.
        """
        truth = self._check_truth(X, y, allow_text=True)
        if np.ndim(y) == 1:
            return score_accuracy(truth, self.predict(X).ravel(), sample_weight)
        return score_distributions(truth, self._distributions(X), self._get_levels(), sample_weight)

    def _predictions(self, X: Any, kinds: Collection[str]) -> Predictions:
        """Return every kind of answer from one call of `_distributions`."""
        distributions, levels = list(self._distributions(X)), self._get_levels()
        if levels.dtype.kind not in "biuf":
            raise InputError(f"Levels must be numbers; the model's are {levels.tolist()}.")
        found = Predictions.from_distributions(distributions, levels)
        return found._replace(
            level=to_labels(map(self._rank_levels, distributions), levels).astype(float),
            score=self._get_log_odds(distributions) if len(levels) == 2 else found.score,
        )

    def _get_log_odds(self, distributions: Iterable[np.ndarray]) -> np.ndarray:
        combine = np.max if self.rule == "mode" else np.sum
        odds = [
            floored_log(combine(proba[:, 1:], axis=1, initial=0)) - floored_log(proba[:, 0])
            for proba in distributions
        ]
        return np.column_stack(odds)

    def _latent(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the latent values, (n_frames, n_outputs), and the spread of the noise on them."""
        X, failed = self._check_features(X)
        latent = (np.atleast_2d(self.coef_) @ X.T).T
        latent[failed] = np.nan
        return latent, np.ones((1, latent.shape[1]))

    def _name_terms(self, levels: Iterable, *more: str) -> pd.Index:
        """Return the names of the thresholds between some levels, and then of the features."""
        labels = (f"{level:g}" if isinstance(level, float) else str(level) for level in levels)
        features = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        return pd.Index([*map("|".join, pairwise(labels)), *features, *more], name="term")

    def _join(self, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
        if self.output_ndim_ == 1:
            return tables[self.output_names_[0]]
        return pd.concat(tables, names=["output"])

    def _encode(self, targets: Targets, y: Any, levels: Any = None) -> np.ndarray:
        """Return the codes of the labels, and set `classes_`; `levels` overrides the parameter."""
        check_option(self.rule, "rule", ("mode", "median"))
        codes, levels = encode_levels(targets, self.levels if levels is None else levels)
        if self.levels is None and targets.categories is not None and len(levels) > 2:
            dtype = pd.DataFrame(y).dtypes.iloc[0]
            if not getattr(dtype, "ordered", False):
                warnings.warn(
                    f"y is text, so its levels are taken in the order {levels.tolist()}. "
                    "Declare their order with levels=.",
                    stacklevel=3,
                )
        self.classes_ = self._per_output(np.tile(levels, (codes.shape[1], 1)))
        return codes

    def _distributions(self, X: Any) -> Iterator[np.ndarray]:
        """Return the (n_frames, n_levels) probabilities of each output, one at a time."""
        latent, spread = self._latent(X)
        return map(self._distribution, np.atleast_2d(self.thresholds_), latent.T, spread.T)

    def _distribution(
        self, thresholds: np.ndarray, latent: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        edges = np.concatenate([[-np.inf], thresholds, [np.inf]])[:, None]
        below, above, _ = LINKS[self.link].tails((edges - latent) / spread)
        below[0], above[-1] = 0 * latent, 0 * latent  # links stop short of infinity
        return between(below, above).T

    def _rank_levels(self, proba: np.ndarray) -> np.ndarray:
        """Return scores whose first maximum is the predicted level."""
        if self.rule == "mode":
            return proba
        below = proba.cumsum(axis=1)
        return np.minimum(below, 1 - below + proba)  # only at the median are both at least 1/2


def floored_log(probability: np.ndarray) -> np.ndarray:
    """Return the logarithm, finite for an impossible level."""
    return np.log(np.maximum(probability, 1e-300))


def restore_absent(thresholds: np.ndarray, shown: np.ndarray, n_levels: int) -> np.ndarray:
    """Return the thresholds of all levels, from those between the levels `shown`."""
    n_below = shown.searchsorted(np.arange(1, n_levels))
    return np.concatenate([[-np.inf], thresholds, [np.inf]])[n_below]
