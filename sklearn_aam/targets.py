"""The labels: one column an AU, with NaN where a frame is not coded."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .exceptions import InputError
from .limits import MAX_LEVELS

LEVELS = (0, 1, 2, 3, 4, 5)
_AU_NAME = re.compile(r"AU[ _]?(\d{1,2})", re.IGNORECASE)


def get_frame_weights(sample_weight: Any, is_coded: np.ndarray) -> np.ndarray:
    """Return how many frames each row stands for: 1 by default, and where it is not coded."""
    weights = np.ones(len(is_coded)) if sample_weight is None else np.asarray(sample_weight, float)
    if (
        weights.shape != is_coded.shape
        or not (np.isfinite(weights) & (weights >= 1))[is_coded].all()
    ):
        raise InputError(
            "sample_weight must be 1 or more in every coded row. Score picked frames apart from "
            "any other codes."
        )
    return np.where(is_coded, weights, 1)


def au_name(number: int) -> str:
    """Return the column name of an action unit: `AU04` for 4."""
    return f"AU{number:02d}"


def au_number(name: object) -> int | None:
    """Return 4 for `AU04`, `AU4` or `au 04`, and None for any other kind of name."""
    match = _AU_NAME.fullmatch(str(name).strip())
    return int(match[1]) if match else None


def standardize_au(name: Any) -> Any:
    """Return `AU04` for 4, `au4` or `AU04`, and any other name as it is."""
    number = int(name) if isinstance(name, Integral) else au_number(name)
    return name if number is None else au_name(number)


class Targets(NamedTuple):
    """Checked labels, always as a table."""

    values: np.ndarray  # floats, (n_frames, n_outputs); NaN where not coded
    names: list[str]  # y's own column names, or "0", "1", ...
    rows: Sequence[Any]  # the index labels, for messages
    is_1d: bool
    dtype: np.dtype  # of y's numbers
    categories: np.ndarray | None  # if y holds categories, `values` are positions among them

    def reject(self, bad: np.ndarray, reason: str) -> None:
        """Raise an error that names the first label where `bad` is true, if there is one."""
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            value = self.values[row, column]
            label = f"{value:g}" if self.categories is None else f"'{self.categories[int(value)]}'"
            where = "y" if self.is_1d else f"column {self.names[column]!r} of y"
            raise InputError(f"Row {self.rows[int(row)]} of {where} is {label}: {reason}.")

    def check_au_range(self, *, unnamed_too: bool = False) -> None:
        """Refuse a label outside 0 to 5 in a column that is named like an AU, or has no name."""
        is_au = [
            au_number(name) is not None or (unnamed_too and name == str(column))
            for column, name in enumerate(self.names)
        ]
        outside = (self.values < LEVELS[0]) | (self.values > LEVELS[-1])
        self.reject(outside & is_au, "an AU's levels run from 0 to 5, or NaN if not coded")

    def check_absent(self) -> None:
        """Refuse AUs to learn from that have gaps and no 0: the gaps must have meant absent."""
        values = self.values[:, [au_number(name) is not None for name in self.names]]
        if np.isnan(values).any() and (values > 0).any() and not (values == 0).any():
            raise InputError(
                "No AU in y has a 0, so a model would find every AU in every face. NaN means not "
                "coded; if it means absent, pass y.fillna(0), or blanks='absent' to load_study."
            )

    def select(self, names: list[str]) -> np.ndarray:
        """Return the columns `names`: by name, or by position if either side has no names."""
        if set(names) == set(self.names):
            return self.values[:, [self.names.index(name) for name in names]]
        positions = [str(column) for column in range(len(names))]
        if len(names) == len(self.names) and (self.is_1d or positions in (names, self.names)):
            return self.values
        raise InputError(f"y has the columns {self.names}; expected {names}.")


def check_targets(y: Any, *, X: Any = None, allow_text: bool = False) -> Targets:
    """Check labels of shape (n_frames,) or (n_frames, n_outputs).

    Parameters
    ----------
    y : array-like, Series or DataFrame
        The labels. NaN, None and `pd.NA` mean not coded.
    X : DataFrame or array, optional
        The rows that y labels, whose number and order it must match.
    allow_text : bool, default=False
        Accept text. An ordered categorical keeps its order; other text is sorted.
    """
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    is_pandas = isinstance(y, pd.Series | pd.DataFrame)
    has_categories = isinstance(y, pd.DataFrame) and (y.dtypes == "category").any()
    array = np.asarray(y.astype(object) if has_categories else y)  # else pandas casts NaN to int
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"y must be a vector or a table with some labels; got {array.shape}.")
    if X is not None:
        if (n_rows := X.shape[0] if hasattr(X, "shape") else len(X)) != len(array):
            raise InputError(f"X has {n_rows} rows, but y has {len(array)}.")
        check_same_rows(X, y)
    table = array.reshape(len(array), -1)
    names = [str(name) for name in (pd.DataFrame(y) if is_pandas else range(table.shape[1]))]
    if len(set(names)) < len(names):
        raise InputError(f"y has two columns named {max(names, key=names.count)!r}.")
    # Text in an AU's column is a mistyped number, not a category.
    allow_text = allow_text and all(au_number(name) is None for name in names)
    values, dtype, categories = _to_numbers(table, _get_order(y) if allow_text else None)
    rows = y.index if is_pandas else range(len(array))
    targets = Targets(values, names, rows, array.ndim == 1, dtype, categories)
    if categories is not None and not allow_text:
        numbers = pd.to_numeric(table.ravel(), errors="coerce").astype(float).reshape(table.shape)
        targets.reject(np.isnan(numbers) & ~np.isnan(values), "expected a number")
        targets = targets._replace(values=(values := numbers), categories=None)
    targets.reject(np.isinf(values), "expected a finite number, or NaN where it is not coded")
    if np.isnan(values).all():
        raise InputError("y has no coded label: every value is NaN.")
    return targets


def check_same_rows(X: Any, y: Any) -> None:
    """Refuse a y whose index shows that its rows are not in the order of X's.

    Rows are paired by position. Arrays have no index, and an index that was reset says nothing
    unless the other holds the very same labels.
    """
    if not all(isinstance(table, pd.Series | pd.DataFrame) for table in (X, y)):
        return
    if len(X) != len(y) or X.index.equals(y.index):
        return
    shared = y.index.isin(X.index)
    was_reset = any(table.index.equals(pd.RangeIndex(len(X))) for table in (X, y))
    if (shared.all() and X.index.isin(y.index).all()) or (shared.any() and not was_reset):
        at = (X.index.to_flat_index() != y.index.to_flat_index()).argmax()
        raise InputError(
            f"The rows of y are not in the order of X's: at position {at}, X has the index "
            f"{X.index[at]} and y has {y.index[at]}. Pass y.loc[X.index], or y.to_numpy() to pair "
            "them by position."
        )


def encode_levels(targets: Targets, levels: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return each label's position among the levels (-1 where not coded), and the levels.

    Without declared `levels`, they are the values that occur in any column, in order. These must be
    whole numbers, and from 0 to 5 in a column named like an AU or among several unnamed ones.
    """
    values, categories = targets.values, targets.categories
    coded = ~np.isnan(values)
    if levels is not None:
        levels = _check_levels(levels)
    elif categories is not None:
        levels = categories
    else:
        found = np.unique(values[coded])
        if (found % 1).any():
            targets.reject(values % 1 > 0, "expected whole levels, not a continuous target")
        if found[0] < LEVELS[0] or found[-1] > LEVELS[-1]:
            targets.check_au_range(unnamed_too=len(targets.names) > 1)
        if len(found) > MAX_LEVELS:
            raise InputError(f"y has {len(found)} levels; at most {MAX_LEVELS} are supported.")
        has_gaps = found[-1] - found[0] >= len(found)
        codes = found.searchsorted(values) if has_gaps else values - found[0]
        return np.where(coded, codes, -1).astype(int), found.astype(targets.dtype)
    index = pd.Index(
        levels.astype(float) if levels.dtype == bool and categories is None else levels
    )
    if categories is None:
        codes = index.get_indexer(values.ravel()).reshape(values.shape)
    else:
        codes = index.get_indexer(categories)[np.where(coded, values, 0).astype(int)]
    targets.reject(coded & (codes < 0), f"it is outside the levels {levels.tolist()}")
    return np.where(coded, codes, -1), levels


def _check_levels(levels: Any) -> np.ndarray:
    array = np.array(levels)
    if array.ndim != 1 or array.size == 0 or pd.isna(array).any() or len(set(array)) < len(array):
        raise InputError(f"levels must list distinct labels from low to high; got {levels!r}.")
    return array


def _get_order(y: Any) -> np.ndarray | None:
    """Return the categories of y, if all its columns are the same ordered categorical."""
    dtypes = set(y.dtypes) if isinstance(y, pd.DataFrame) else {getattr(y, "dtype", None)}
    dtype = dtypes.pop()
    if not dtypes and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return dtype.categories.to_numpy()
    return None


def _to_numbers(
    table: np.ndarray, order: np.ndarray | None = None
) -> tuple[np.ndarray, np.dtype, np.ndarray | None]:
    """Return the labels as floats, the dtype of their numbers, and their categories."""
    if order is None and table.dtype.kind in "biuf":
        return table.astype(float), table.dtype, None
    if table.dtype.kind == "c":
        raise InputError("Complex data not supported in y.")
    codes, found = pd.factorize(table.ravel())
    if order is None and not any(isinstance(label, str) for label in found):
        numbers = np.array(found.tolist())
        return np.append(numbers, np.nan)[codes].reshape(table.shape), numbers.dtype, None
    if order is None:
        order = found[np.argsort(found.astype(str))]
    positions = np.append(pd.Index(order).get_indexer(found), np.nan)
    return positions[codes].reshape(table.shape), np.dtype(float), order
