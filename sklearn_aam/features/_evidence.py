"""A linear score for each AU, from many features."""

import re
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import ridge_regression
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..exceptions import InputError
from ..frames import check_frames, split_sequences
from ..targets import check_targets, encode_levels
from ._base import FeatureStep, get_training_shapes, spread_evenly
from ._gradients import CanonicalGradients

SIDES = ("right", "left")
_N_FOLDS = 5
_View = tuple[np.ndarray, np.ndarray]  # two lists of columns, whose mean a regression sees


class _Sample(NamedTuple):
    """The rows that are learnt from."""

    rows: np.ndarray
    features: np.ndarray
    levels: np.ndarray
    subjects: np.ndarray
    whole: _View


class AUEvidence(FeatureStep):
    """One score for each AU: a ridge regression of its level on a feature step's columns.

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
    alpha : float, default=2
        The penalty, relative to the mean variance of the features and to the number of rows.
    between_subjects : float, default=1
        The weight of differences between people, relative to those within a person. A low value
        suits scores from which a `NeutralBaseline` is then subtracted.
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
    feature_means_, level_means_ : ndarray
        A score is `level_means_ + coef_ @ (features - feature_means_)`.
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
        alpha: float = 2.0,
        between_subjects: float = 1.0,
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
        self._fit(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any) -> np.ndarray:
        """Fit, and score each row with a model that has not seen its subject."""
        sample, folds = self._fit(X, y)
        coef = np.repeat(self.coef_[None, : self._count_views()], folds.max() + 1, axis=0)
        for fold in range(len(coef)):
            weights = self._regress(sample, folds[sample.rows] != fold, [sample.whole])[0]
            # An AU that only this fold's people show cannot be learnt without them.
            learnt = weights.any(axis=1)
            coef[fold, 0, learnt] = weights[learnt]
        return self._score(X, coef).reshape(len(X), len(coef), -1)[np.arange(len(X)), folds]

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Return the scores, in levels, of shape (n_frames, n_outputs) or three times as wide."""
        check_is_fitted(self)
        return self._score(X, self.coef_[: self._count_views()])

    def _fit(self, X: pd.DataFrame, y: Any) -> tuple[_Sample, np.ndarray]:
        """Fit, and return the training sample and the fold of each row of `X`."""
        check_scalar(self.alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.between_subjects, "between_subjects", Real, min_val=0)
        check_scalar(self.max_samples, "max_samples", Integral, min_val=2)
        targets = check_targets(y, n_rows=len(check_frames(X)), allow_text=True)
        encode_levels(targets)  # refuses what is not a level before any pixel is read
        rows = get_training_shapes(X)[0]
        rows = rows[~np.isnan(targets.values[rows]).all(axis=1)]
        if len(rows) == 0:
            raise InputError("No row has both landmarks and a label.")
        rows = rows[spread_evenly(len(rows), self.max_samples)]
        self.step_ = clone(CanonicalGradients() if self.step is None else self.step)
        self.output_names_ = targets.names
        features = np.asarray(self.step_.fit_transform(X.iloc[rows]), dtype=np.float32)
        partners, is_left = _pair_columns(list(self.step_.get_feature_names_out()))
        own = np.arange(len(partners))
        right, left = own[~is_left], partners[~is_left]
        subjects = _number_subjects(X, rows)
        sample = _Sample(rows, features, targets.values[rows], subjects[rows], (right, left))
        everyone = np.ones(len(rows), bool)
        self.coef_ = self._regress(sample, everyone, [sample.whole])
        if is_left.any():
            halves = self._regress(sample, everyone, [(right, right), (left, left)])
            self.coef_ = np.concatenate([self.coef_, halves])
        self.feature_means_ = features.mean(axis=0, dtype=float)
        self.level_means_ = pd.DataFrame(sample.levels).mean().fillna(0).to_numpy(copy=True)
        if sample.subjects.max() > 0:
            return sample, subjects % _N_FOLDS
        return sample, rows.searchsorted(np.arange(len(X))).clip(
            max=len(rows) - 1
        ) * _N_FOLDS // len(rows)

    def _regress(self, sample: _Sample, chosen: np.ndarray, views: list[_View]) -> np.ndarray:
        """Fit one regression to all `views` of the chosen rows; return each view's weights."""
        coded = ~np.isnan(sample.levels) & chosen[:, None]
        coef = np.zeros((len(views), coded.shape[1], sample.features.shape[1]), np.float32)
        patterns = pd.factorize(pd.Series([column.tobytes() for column in coded.T]))[0]
        for pattern in np.unique(patterns[coded.any(axis=0)]):
            outputs = np.flatnonzero(patterns == pattern)
            rows = np.flatnonzero(coded[:, outputs[0]])
            subjects, features = sample.subjects[rows], sample.features[rows]
            means = ((features.take(a, axis=1) + features.take(b, axis=1)) / 2 for a, b in views)
            design = np.vstack([self._center(part, subjects) for part in means])
            levels = self._center(sample.levels[np.ix_(rows, outputs)], subjects)
            penalty = self.alpha * float(np.vdot(design, design)) / design.shape[1] + 1e-12
            weights = ridge_regression(
                design, np.tile(levels, (len(views), 1)), penalty, solver="cholesky"
            ).reshape(len(outputs), -1)
            for view, columns in enumerate(views):
                for half in columns:
                    coef[view, outputs[:, None], half] += weights / 2
        return coef

    def _center(self, values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """Remove the mean, and scale the differences between the subjects' means."""
        centred = values - values.mean(axis=0)
        if self.between_subjects != 1:
            for subject in np.unique(subjects):
                rows = subjects == subject
                centred[rows] -= (1 - self.between_subjects**0.5) * centred[rows].mean(axis=0)
        return centred

    def _score(self, X: pd.DataFrame, coef: np.ndarray) -> np.ndarray:
        """Apply weights of shape (..., n_outputs, n_features), and flatten the leading axes."""
        weights = np.ascontiguousarray(coef.reshape(-1, coef.shape[-1]).T)
        intercepts = (self.level_means_ - coef @ self.feature_means_).ravel()
        if isinstance(self.step_, CanonicalGradients):
            return self.step_.project(X, weights) + intercepts
        return np.asarray(self.step_.transform(X)) @ weights + intercepts

    def _count_views(self) -> int:
        if self.per_side and len(self.coef_) == 1:
            raise InputError("Scores for each side need landmarks that are left-right symmetric.")
        return 1 + len(SIDES) if self.per_side else 1

    def _name_features(self) -> list[str]:
        suffixes = ["", *(f"_{side}" for side in SIDES)][: self._count_views()]
        return [name + suffix for suffix in suffixes for name in self.output_names_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _pair_columns(names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each right column's partner (any other column is its own), and which are the left."""
    positions = {name: position for position, name in enumerate(names)}
    mirrored = (re.sub(r"(^|__)right_", r"\1left_", name) for name in names)
    partners = np.array([positions.get(name, own) for own, name in enumerate(mirrored)])
    own = np.arange(len(names))
    return partners, np.isin(own, partners[partners != own])


def _number_subjects(X: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Return a number from 0 for each person (or else clip) in `rows`; all others get 0."""
    if "subject" in X.columns:
        names = X["subject"].astype(str).to_numpy()
    else:
        names = np.empty(len(X), int)
        for number, clip in enumerate(split_sequences(X)):
            names[clip] = number
    return pd.Index(names[rows]).unique().sort_values().get_indexer(names).clip(min=0)
