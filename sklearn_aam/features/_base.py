"""What every feature step shares."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from ..exceptions import InputError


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
