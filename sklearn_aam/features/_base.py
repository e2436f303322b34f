"""What every feature step shares."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from ..engine._extraction import PixelReader
from ..exceptions import InputError
from ..frames import number_subjects
from ..targets import check_same_rows


class FeatureStep(TransformerMixin, BaseEstimator):
    """A transformer from a frame table to a matrix whose columns `_name_features` names."""

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit and transform. The next step sees no table, so y's order is checked here."""
        check_same_rows(X, y)
        if "subject" in getattr(X, "columns", ()):
            number_subjects(X["subject"])  # refuses two spellings of one name
        return self.fit(X, y).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output's columns; `input_features` is ignored."""
        check_is_fitted(self)
        return np.array(self._name_features(), dtype=object)

    def _name_features(self) -> list[str]:
        raise NotImplementedError

    def _check_output(self, values: Any) -> np.ndarray:
        """Validate the argument of `inverse_transform`."""
        n_features = len(self.get_feature_names_out())
        values = check_array(values, dtype=float, ensure_all_finite="allow-nan")
        if values.shape[1] != n_features:
            raise InputError(f"X has {values.shape[1]} columns; expected {n_features}.")
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags


class PixelStep(PixelReader, FeatureStep):
    """A feature step whose row is its `_extractor`'s vector for that row's image and shape."""

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Return the features, of shape (n_frames, n_features)."""
        check_is_fitted(self)
        return self._read(X)


class WrappingStep(FeatureStep):
    """A feature step that fits a clone of its parameter `step`, as `step_`."""

    step: Any
    step_: Any
    _inner: Any = "step_"  # see `map_steps`

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `memory` and `n_jobs` change no result, so they need no new fit."""
        super().set_params(**params)
        for name, value in params.items():
            if name.endswith(("__memory", "__n_jobs")) and hasattr(self, "step_"):
                self.step_.set_params(**{name.removeprefix("step__"): value})
        return self
