"""Scores that tell the next step of a pipeline which AUs they belong to.

A plain array would let a calibrator take a frozen step's scores for those of other AUs, and a
DataFrame cannot be indexed as the other feature steps' matrices are.
"""

import re
from typing import Any, Self

import numpy as np

_NAME = re.compile(r"(.*?)(?:_right|_left)?((?:_over_[^_]+s)*)", re.DOTALL)


def split_score_name(name: str) -> tuple[str, str]:
    """Return the parts around a score's side: `AU04` and `_over_1s` of `AU04_left_over_1s`."""
    return _NAME.fullmatch(name).groups()  # type: ignore[union-attr, return-value]


class NamedMatrix(np.ndarray):
    """A matrix with `feature_names`, which only a selection of its rows inherits."""

    feature_names: list[str] | None = None

    @classmethod
    def of(cls, values: np.ndarray, names: Any) -> Self:
        """Return a view of `values` with these names."""
        matrix = np.asarray(values).view(cls)
        matrix.feature_names = None if names is None else list(names)
        return matrix

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        takes_rows = np.ndim(part) == 2 and not (isinstance(key, tuple) and key[1:] != (...,))
        return self.of(part, self.feature_names) if takes_rows else part

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple:
        return self.of, (np.asarray(self), self.feature_names)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
