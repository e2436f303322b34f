"""A linear score for each AU, from many features."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._named_matrix import NamedMatrix
from .._parameters import check_count, check_number
from ..engine._extraction import Extractor, PixelReader
from ..exceptions import InputError
from ..facs import SIDES, find_hidden_aus
from ..frames import check_frames, get_training_shapes, number_people, spread_evenly
from ..limits import MAX_EVIDENCE_FEATURES
from ..targets import check_targets, encode_levels
from ._base import WrappingStep
from ._gradients import CanonicalGradients
from ._ridge import Evidence, assign_folds, learn_evidence

NO_SIDES = "Scores for each side need landmarks that are left-right symmetric."


class AUEvidence(PixelReader, WrappingStep):
    """One score for each AU: a ridge regression of its level's root on a feature step's columns.

    `fit_transform` scores each training row with a model that has not seen its subject, so that a
    predictor further down learns how far to trust the scores of new people. It therefore differs
    from `fit().transform()`, as scikit-learn's `TargetEncoder` does. With one subject the folds are
    stretches of the table, and without a `subject` column each clip counts as one.

    Columns named `right_...` and `left_...` are taken as mirror images. Their mean is regressed on,
    which trains on every face and its mirror image at once. A second regression is trained on
    single halves with the same, two-sided labels, and scores each side by itself.

    Parameters
    ----------
    step : transformer, default=None
        A feature step or a union of them. None is `CanonicalGradients()`, whose features are
        reduced as they are read, so that long video needs little memory.
    alpha : float, default=0.3
        The penalty, relative to the mean variance of the features and to the number of rows.
    between_subjects : float, default=0.5
        How hard to ignore what sets people apart, relative to what varies within a person. A low
        value suits scores from which a `NeutralBaseline` is then subtracted.
    per_side : bool, default=False
        Follow the columns `AU04`, ... with `AU04_right`, ... and `AU04_left`, ... It can be changed
        after `fit`.
    max_samples : int, default=10000
        Learn from at most this many labelled rows, spread evenly over the table.

    Attributes
    ----------
    step_ : transformer
        The fitted clone of `step`.
    coef_ : ndarray of shape (n_views, n_outputs, n_features)
        The weights for the whole face and, if the features are paired, for the right and the left.
    feature_means_, score_means_ : ndarray
        A score is `score_means_ + coef_ @ (features - feature_means_)`.
    output_names_ : list of str
        The columns of y.

    Examples
    --------
    >>> from sklearn_aam import AUEvidence, datasets
    >>> X, y = datasets.make_faces(n_subjects=3, n_frames=20, random_state=0)
    >>> step = AUEvidence(per_side=True).fit(X, y[["AU12"]])
    >>> step.get_feature_names_out().tolist()
    ['AU12', 'AU12_right', 'AU12_left']
    """

    def __init__(
        self,
        step: Any = None,
        *,
        alpha: float = 0.3,
        between_subjects: float = 0.5,
        per_side: bool = False,
        max_samples: int = 10_000,
    ) -> None:
        self.step = step
        self.alpha = alpha
        self.between_subjects = between_subjects
        self.per_side = per_side
        self.max_samples = max_samples

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        """Learn from the rows that have landmarks and, for each AU, a label."""
        self._fit(X, y, cross_fit=False)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> np.ndarray:
        """Fit, and score each row with a model that has not seen its subject."""
        evidence, folds = self._fit(X, y, cross_fit=True)
        coef = np.concatenate([self.coef_, evidence.fill_folds()])
        scores = self._score(X, coef)
        scores[:, 0] = scores[np.arange(len(X)), len(self.coef_) + folds]
        return self._to_matrix(scores)

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Return the scores, of shape (n_frames, n_outputs) or three times as wide."""
        check_is_fitted(self)
        return self._to_matrix(self._score(X, self.coef_))

    def _fit(self, X: pd.DataFrame, y: Any, *, cross_fit: bool) -> tuple[Evidence, np.ndarray]:
        """Fit; return all that was learnt, and each row's fold."""
        check_ridge(self.alpha, self.between_subjects, self.max_samples)
        labels = check_targets(y, X=check_frames(X), allow_text=True)
        labels.check_absent()
        ranks, rows = choose_rows(X, encode_levels(labels)[0], labels.names, self.max_samples)
        self.output_names_ = labels.names
        self.step_ = clone(CanonicalGradients() if self.step is None else self.step).fit(X)
        pairs = _pair_columns(self.step_.get_feature_names_out())
        if pairs.shape[1] > MAX_EVIDENCE_FEATURES:
            raise InputError(
                f"step gives {pairs.shape[1]} features; at most {MAX_EVIDENCE_FEATURES} are "
                "supported. Use fewer pixels or CanonicalAppearanceDCT."
            )
        if self._can_project():
            features = np.asarray(self.step_.transform(X.iloc[rows]))
        else:  # it may read a row's neighbours, or its subject's face at rest
            features = np.asarray(self.step_.transform(X), dtype=np.float32)[rows]
        people = number_people(X)
        folds = assign_folds(people, rows)
        evidence = learn_evidence(
            features,
            ranks[rows],
            people[rows],
            folds[rows] if cross_fit else None,
            pairs=pairs,
            positions=getattr(self.step_, "positions_", None),
            alpha=self.alpha,
            between_subjects=self.between_subjects,
        )
        self.coef_, _, self.feature_means_, self.score_means_ = evidence
        return evidence, folds

    def _can_project(self) -> bool:
        """Tell whether the step reads each frame by itself, and can weigh it as it is read."""
        return hasattr(self.step_, "project")

    @property
    def _inner(self) -> str | None:
        return None if self._can_project() else "step_"

    def _extractor(self) -> Extractor:
        return self.step_._extractor().weigh(np.concatenate(self.coef_).T)

    def _score(self, X: pd.DataFrame, coef: np.ndarray) -> np.ndarray:
        """Apply weights of shape (n_sets, n_outputs, n_features) to each row."""
        weights = np.concatenate(coef).T
        if not self._can_project():
            sums = np.asarray(self.step_.transform(X)) @ weights
        else:
            sums = self.step_.project(X, weights) if self._features is None else self._features
        return sums.reshape(len(X), len(coef), -1) + self.score_means_ - coef @ self.feature_means_

    def _to_matrix(self, scores: np.ndarray) -> np.ndarray:
        """Flatten the sides that are asked for, with names by which a calibrator finds its AUs."""
        matrix = scores[:, : self._count_sides()].reshape(len(scores), -1)
        return NamedMatrix.of(matrix, self._name_features())

    def _count_sides(self) -> int:
        if self.per_side and len(self.coef_) == 1:
            raise InputError(NO_SIDES)
        return 1 + len(SIDES) if self.per_side else 1

    def _name_features(self) -> list[str]:
        suffixes = ["", *(f"_{side}" for side in SIDES)][: self._count_sides()]
        return [name + suffix for suffix in suffixes for name in self.output_names_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def check_ridge(alpha: Any, between_subjects: Any, max_samples: Any) -> None:
    """Refuse bad parameters of the regression."""
    check_number(alpha, "alpha")
    check_number(between_subjects, "between_subjects", allow_zero=True)
    check_count(max_samples, "max_samples", least=2)


def choose_rows(
    X: pd.DataFrame, ranks: np.ndarray, names: list[str], max_samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ranks, with -1 where an AU is not seen, and the rows to learn from."""
    is_seen = np.zeros(ranks.shape, bool)
    is_seen[get_training_shapes(X)[0]] = True
    ranks = np.where(is_seen & ~find_hidden_aus(X, names), ranks, -1)
    rows = np.flatnonzero((ranks >= 0).any(axis=1))
    if len(rows) == 0:
        raise InputError("No row has both landmarks and a label.")
    return ranks, rows[spread_evenly(len(rows), max_samples)]


def _pair_columns(names: np.ndarray) -> np.ndarray:
    """Return the `right_...` and unpaired columns and, in a second row, their partners."""
    positions = {f"__{name}": position for position, name in enumerate(names)}
    mirrored = (name.replace("__right_", "__left_") for name in positions)
    partners = np.array([positions.get(name, own) for own, name in enumerate(mirrored)])
    columns = np.arange(len(names))
    right = np.setdiff1d(columns, partners[partners != columns])
    return np.stack([right, partners[right]])
