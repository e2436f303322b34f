"""Steps that wrap another and read `subject`, `neutral` or the time from the table."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._parameters import check_option
from ..exceptions import InputError
from ..facs import smooth
from ..frames import check_frames, get_flags
from ._base import FeatureStep
from ._shape import SimilarityNormalizedShape


class _Wrapper(FeatureStep):
    """Fits a clone of `step`, and passes its output through `_adjust`."""

    step: Any

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Fit the wrapped step."""
        self._check(X)
        self.step_ = clone(self._get_step()).fit(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> np.ndarray:
        """Fit and transform by the wrapped step's own `fit_transform`, which may cross-fit."""
        self._check(X)
        self.step_ = clone(self._get_step())
        return self._adjust(np.asarray(self.step_.fit_transform(X, y), dtype=float), X)

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Return the wrapped step's features, adjusted by the other rows of `X`."""
        check_is_fitted(self)
        self._check(X)
        return self._adjust(np.asarray(self.step_.transform(X), dtype=float), X)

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
    clips. Nothing about it is stored, and labels play no part in it.

    Parameters
    ----------
    step : transformer, default=None
        A feature step or a union of them. None is `SimilarityNormalizedShape()`.
    baseline : {"neutral", "median", None}, default="neutral"
        - "neutral": the mean of the rows whose `neutral` is true. A subject without one is an
          error.
        - "median": the median of all rows. An expression that is held for more than half of the
          time is taken for the face at rest.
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

    BASELINES = (None, "neutral", "median")

    def __init__(self, step: Any = None, *, baseline: str | None = "neutral") -> None:
        self.step = step
        self.baseline = baseline

    def _check(self, X: pd.DataFrame) -> None:
        check_option(self.baseline, "baseline", self.BASELINES)
        check_frames(X, needs=["subject"] if self.baseline else [])
        if self.baseline == "neutral":
            neutral = get_flags(X, "neutral", default=False)
            _require_each_subject(X, np.ones(len(X), bool), neutral, "has no row marked 'neutral'")

    def _adjust(self, features: np.ndarray, X: pd.DataFrame) -> np.ndarray:
        if self.baseline is None:
            return features
        subjects = pd.factorize(X["subject"])[0]
        if self.baseline == "median":
            return features - pd.DataFrame(features).groupby(subjects).median().to_numpy()[subjects]
        fitted = ~np.isnan(features).any(axis=1)
        at_rest = fitted & get_flags(X, "neutral", default=False)
        _require_each_subject(X, fitted, at_rest, "has no landmarks in any row marked 'neutral'")
        means = pd.DataFrame(features[at_rest]).groupby(subjects[at_rest]).mean()
        return features - means.reindex(subjects).to_numpy()

    def _name_features(self) -> list[str]:
        return list(self.step_.get_feature_names_out())


class TemporalContext(_Wrapper):
    """Features, followed by their averages over nearby frames.

    The averages are those of `facs.smooth`: over real time, and never across clips, gaps or failed
    frames. A still is its own average. Their columns are named like `AU12_over_0.1s`.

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
        if not all(isinstance(width, Real) and float(width) > 0 for width in self._get_widths()):
            raise InputError(f"seconds must be one or more numbers above 0; got {self.seconds!r}.")

    def _get_widths(self) -> list[Any]:
        return np.ravel(self.seconds).tolist()

    def _adjust(self, features: np.ndarray, X: pd.DataFrame) -> np.ndarray:
        averages = [smooth(features, X, width, causal=self.causal) for width in self._get_widths()]
        return np.hstack([features, *averages])

    def _name_features(self) -> list[str]:
        suffixes = ["", *(f"_over_{width:g}s" for width in self._get_widths())]
        names = self.step_.get_feature_names_out()
        return [f"{name}{suffix}" for suffix in suffixes for name in names]


def _require_each_subject(
    X: pd.DataFrame, needing: np.ndarray, giving: np.ndarray, reason: str
) -> None:
    """Raise if a subject has rows that need a baseline, and none that give one."""
    lacking = needing & ~X["subject"].isin(X["subject"][giving].unique()).to_numpy()
    if lacking.any():
        raise InputError(
            f"Subject {X['subject'].iloc[lacking.argmax()]} {reason}. Mark frames in which the "
            "face is at rest, or choose another baseline."
        )
