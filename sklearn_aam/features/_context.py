"""Steps that wrap another and read `subject`, `neutral` or the time from the table."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._named_matrix import NamedMatrix
from ..facs import smooth
from ..facs._windows import REACH, check_widths
from ._base import WrappingStep
from ._baseline import check_baseline, find_rest
from ._shape import SimilarityNormalizedShape


class _Wrapper(WrappingStep):
    """Fits a clone of `step`, and passes its output through `_adjust`."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Fit the wrapped step."""
        self._check(X)
        self.step_ = clone(self._get_step()).fit(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> np.ndarray:
        """Fit and transform by the wrapped step's own `fit_transform`, which may cross-fit."""
        self._check(X)
        self.step_ = clone(self._get_step())
        return self._finish(self.step_.fit_transform(X, y), X)

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Return the wrapped step's features, adjusted by the other rows of `X`."""
        check_is_fitted(self)
        self._check(X)
        return self._finish(self.step_.transform(X), X)

    def _finish(self, features: Any, X: pd.DataFrame) -> np.ndarray:
        """Adjust the wrapped step's features, and pass on that they are named."""
        adjusted = self._adjust(np.asarray(features, dtype=float), X)
        is_named = isinstance(features, NamedMatrix)
        return NamedMatrix.of(adjusted, self._name_features()) if is_named else adjusted

    def _get_step(self) -> Any:
        return SimilarityNormalizedShape() if self.step is None else self.step

    def _check(self, X: pd.DataFrame) -> None:
        """Refuse bad parameters and tables before any pixel is read."""
        raise NotImplementedError

    def _adjust(self, features: np.ndarray, X: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = get_tags(self._get_step()).target_tags.required
        return tags


class NeutralBaseline(_Wrapper):
    """Features less those of the same person's face at rest.

    Each subject's baseline comes from all of their rows in the table being transformed, across
    clips; without a `subject`, each clip has its own. Labels play no part in it.

    Parameters
    ----------
    step : transformer, default=None
        A feature step or a union of them. None is `SimilarityNormalizedShape()`.
    baseline : {"neutral", "median", None}, default="neutral"
        - "neutral": the mean of the rows whose `neutral` is true. A subject without one is an
          error.
        - "median": the median of all rows. An expression that is held for more than half of the
          time is taken for the face at rest, which `AUPredictor` avoids. A subject with only one
          row is an error.
        - None: nothing is subtracted.

    Attributes
    ----------
    step_ : transformer
        The fitted clone of `step`.

    Examples
    --------
    >>> from sklearn_aam import NeutralBaseline, SimilarityNormalizedShape, datasets
    >>> X, _ = datasets.make_faces(n_subjects=2, n_frames=20, random_state=0)
    >>> change = NeutralBaseline(SimilarityNormalizedShape()).fit_transform(X)
    >>> np.allclose(change[X["neutral"]].mean(axis=0), 0)
    True
    """

    def __init__(self, step: Any = None, *, baseline: str | None = "neutral") -> None:
        self.step = step
        self.baseline = baseline

    def _check(self, X: pd.DataFrame) -> None:
        check_baseline(X, self.baseline)

    def _adjust(self, features: np.ndarray, X: pd.DataFrame) -> np.ndarray:
        return features - find_rest(features, X, self.baseline) if self.baseline else features

    def _context(self) -> tuple[float, float]:
        return (np.inf, np.inf) if self.baseline else (0, 0)

    def _name_features(self) -> list[str]:
        return list(self.step_.get_feature_names_out())


class TemporalContext(_Wrapper):
    """Features, followed by their averages over nearby frames.

    The averages are those of `facs.smooth`: over real time, and never across clips, gaps or failed
    frames. A still or an untimed frame is its own average. The columns are named like
    `AU12_over_0.1s`.

    Parameters
    ----------
    step : transformer, default=None
        A feature step or a union of them. None is `SimilarityNormalizedShape()`.
    seconds : float or sequence of float, default=0.1
        The standard deviation of each Gaussian window. An empty sequence adds nothing.
    causal : bool, default=False
        Use only the frame itself and earlier ones.

    Attributes
    ----------
    step_ : transformer
        The fitted clone of `step`.

    Examples
    --------
    >>> from sklearn_aam import SimilarityNormalizedShape, TemporalContext, datasets
    >>> X, _ = datasets.make_faces(n_subjects=2, n_frames=20, random_state=0)
    >>> TemporalContext(SimilarityNormalizedShape(), seconds=(0.1, 0.5)).fit_transform(X).shape
    (40, 408)
    """

    def __init__(
        self, step: Any = None, *, seconds: float | Sequence[float] = 0.1, causal: bool = False
    ) -> None:
        self.step = step
        self.seconds = seconds
        self.causal = causal

    def _check(self, X: pd.DataFrame) -> None:
        check_widths(self.seconds)

    def _context(self) -> tuple[float, float]:
        reach = REACH * max(check_widths(self.seconds), default=0)
        return reach, 0 if self.causal else reach

    def _adjust(self, features: np.ndarray, X: pd.DataFrame) -> np.ndarray:
        widths = check_widths(self.seconds)
        return np.hstack([features, *(smooth(features, X, w, causal=self.causal) for w in widths)])

    def _name_features(self) -> list[str]:
        suffixes = ["", *(f"_over_{width:g}s" for width in check_widths(self.seconds))]
        names = self.step_.get_feature_names_out()
        return [f"{name}{suffix}" for suffix in suffixes for name in names]
