"""What every feature step shares."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from ..exceptions import InputError
from ..frames import get_landmarks


class FeatureStep(TransformerMixin, BaseEstimator):
    """A transformer from a frame table to a matrix whose columns `_name_features` names."""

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


def get_training_shapes(X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the rows that have landmarks, and their shapes."""
    shapes = get_landmarks(X)
    rows = np.flatnonzero(~np.isnan(shapes[:, 0, 0]))
    if len(rows) == 0:
        raise InputError("No row of X has landmarks: none is annotated, or every fit failed.")
    return rows, shapes[rows]


def spread_evenly(n_rows: int, n_wanted: int) -> np.ndarray:
    """Return at most `n_wanted` positions, at equal steps through `n_rows`."""
    return np.linspace(0, n_rows - 1, min(n_rows, n_wanted)).round().astype(int)
