"""What all predictors share: failed frames, uncoded labels, and the shapes of their outputs."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._parameters import check_number
from ..exceptions import InputError
from ..targets import Targets, au_number, check_targets


class Predictor(BaseEstimator):
    """Base of the estimators that take NaN in X as a failed frame and NaN in y as not coded."""

    never_coded_: Sequence[str] = ()  # the outputs without a label in training, which predict NaN
    never_present_: Sequence[str] = ()  # the AUs whose labels were all 0, which predict 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_features(self, X: Any, *, reset: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return X as floats, and which of its rows failed."""
        if not reset:
            check_is_fitted(self)
        # Converting what needs no conversion would take a tenth of a small fit.
        is_ready = type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size > 0
        values = validate_data(
            self, X, reset=reset, skip_check_array=is_ready, dtype=float, ensure_all_finite=False
        )
        with np.errstate(invalid="ignore", over="ignore"):
            failed = ~np.isfinite(values @ np.ones(values.shape[1]))
        if failed.any() and (infinite := np.argwhere(np.isinf(values[failed]))).size:
            row, column = np.flatnonzero(failed)[infinite[0, 0]], infinite[0, 1]
            if isinstance(X, pd.DataFrame):
                row, column = X.index[row], repr(X.columns[column])
            raise InputError(f"Row {row} of X is infinite in column {column}.")
        return values, failed

    def _check_training(
        self, X: Any, y: Any, *, allow_text: bool = False
    ) -> tuple[np.ndarray, Targets, np.ndarray]:
        """Return X, the labels, and a mask like them of those that can be learnt from."""
        values, targets, usable = self._read_training(X, y, allow_text=allow_text)
        self._note_unknown_outputs(targets.values, usable)
        return values, targets, usable

    def _read_training(
        self, X: Any, y: Any, *, allow_text: bool
    ) -> tuple[np.ndarray, Targets, np.ndarray]:
        values, failed = self._check_features(X, reset=True)
        targets = check_targets(
            y, X=X if isinstance(X, pd.DataFrame) else values, allow_text=allow_text
        )
        targets.check_absent()
        self.output_names_ = targets.names
        self.output_ndim_ = 1 if targets.is_1d else 2
        is_column = len(targets.names) == 1 and not (targets.is_1d or isinstance(y, pd.DataFrame))
        if is_column and not get_tags(self).target_tags.multi_output:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected. It is read as a table "
                "of one AU, so predictions are 2-D too. Pass y.ravel() or a DataFrame.",
                DataConversionWarning,
                stacklevel=4,
            )
        return values, targets, ~np.isnan(targets.values) & ~failed[:, None]

    def _note_unknown_outputs(self, labels: np.ndarray, usable: np.ndarray) -> None:
        """Set `never_coded_` and `never_present_`."""
        if not usable.any():
            raise InputError("No row has both a label and features without NaN.")
        self.never_coded_, self.never_present_ = [], []
        for name, column, rows in zip(self.output_names_, labels.T, usable.T, strict=True):
            if not rows.any():
                warnings.warn(f"Column {name!r} of y has no label; it predicts NaN.", stacklevel=4)
                self.never_coded_.append(name)
            elif au_number(name) is not None and not column[rows].any():
                self.never_present_.append(name)

    def _get_levels(self) -> np.ndarray:
        """Return a classifier's levels, which all its outputs share."""
        return np.atleast_2d(self.classes_)[0]

    def _like_y(self, table: np.ndarray) -> np.ndarray:
        """Return an (n_frames, n_outputs) array, as a vector if y was one."""
        return table[:, 0] if self.output_ndim_ == 1 else table

    def _per_output(self, items: Any) -> Any:
        """Return an array or a list with an item for each output; if y was 1-D, the only item."""
        return items[0] if self.output_ndim_ == 1 else items

    def _check_truth(self, X: Any, y: Any, *, allow_text: bool = False) -> Targets:
        """Return the labels to score against, in the columns of `fit`, less the `never_coded_`."""
        check_is_fitted(self)
        if isinstance(y, pd.DataFrame) and set(y.columns) < set(self.output_names_):
            y = y.reindex(columns=self.output_names_)  # the others count as not coded
        if y is not None and pd.isna(np.asarray(y)).all() and len(y) == len(X):
            # A fold may hold no coded frame, and still needs a score.
            empty = np.full((len(y), len(self.output_names_)), np.nan)
            return Targets(empty, self.output_names_, range(len(y)), False, empty.dtype, None)
        targets = check_targets(y, X=X, allow_text=allow_text)
        is_learnt = ~np.isin(self.output_names_, self.never_coded_)
        values = np.where(is_learnt, targets.select(self.output_names_), np.nan)
        return targets._replace(values=values, names=self.output_names_)


def to_labels(scores: Iterable[np.ndarray], levels: np.ndarray) -> np.ndarray:
    """Return the level with the first highest score for each output; NaN where scores are NaN."""
    codes = np.column_stack([np.where(np.isnan(s[:, 0]), -1, s.argmax(axis=1)) for s in scores])
    if (codes >= 0).all():
        return levels[codes]
    return np.append(levels.astype(float if levels.dtype.kind in "biuf" else object), np.nan)[codes]


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return a weight for each row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; expected ({n_rows},).")
    if (weights < 0).any() or not weights.any():
        raise InputError("sample_weight must not be negative, or zero in every row.")
    return weights


def check_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Return the groups numbered from 0 in order of appearance."""
    array = np.asarray(groups)
    if array.shape != (n_rows,):
        raise InputError(f"groups has shape {array.shape}; expected ({n_rows},).")
    codes = pd.factorize(array)[0]
    if (codes < 0).any():
        raise InputError(f"groups is empty at position {codes.argmin()}.")
    return codes


def weigh_classes(class_weight: Any, totals: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the weight of each level, given how often each occurs."""
    if class_weight is None:
        return np.ones(len(levels))
    if isinstance(class_weight, Mapping):
        for weight in class_weight.values():
            check_number(weight, "each class_weight")
        labels = levels.tolist()
        if set(class_weight) - set(labels) and set(labels) - set(class_weight):
            raise InputError(f"class_weight names {list(class_weight)}; the classes are {labels}.")
        return np.array([class_weight.get(label, 1) for label in labels], dtype=float)
    if not isinstance(class_weight, str) or class_weight != "balanced":
        raise InputError(f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}.")
    return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
