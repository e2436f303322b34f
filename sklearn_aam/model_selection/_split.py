"""Splitters that keep each person on one side."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, GroupKFold, LeaveOneGroupOut

from .._parameters import check_count
from ..exceptions import InputError
from ..frames import check_frames, number_subjects


def get_subjects(X: Any, groups: Any) -> np.ndarray | None:
    """Return `groups`, or else `X["subject"]`, or else None."""
    if groups is None:
        if "subject" not in getattr(X, "columns", ()):
            return None
        groups = check_frames(X, needs=["subject"])["subject"]
    groups = np.asarray(groups)
    if groups.ndim != 1 or (X is not None and len(groups) != np.shape(X)[0]):
        raise InputError(f"groups must name one subject a row of X; got the shape {groups.shape}.")
    if (empty := number_subjects(groups)[0] < 0).any():
        raise InputError(f"groups is empty at position {empty.argmax()}.")
    return groups


class _SubjectSplitter(BaseCrossValidator):
    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Any, Any]]:
        """Yield the positions of the training and test rows of each fold.

        `groups` stands in for the `subject` column where X has none.
        """
        codes = self._number_subjects(X, groups)
        yield from self._make_splitter(self.get_n_splits(X, y, groups)).split(codes, groups=codes)

    def _make_splitter(self, n_splits: int) -> BaseCrossValidator:
        return LeaveOneGroupOut()

    def _number_subjects(self, X: Any, groups: Any) -> np.ndarray:
        subjects = get_subjects(X, None if "subject" in getattr(X, "columns", ()) else groups)
        if subjects is None:
            raise InputError("To split by subject, X needs a 'subject' column, or pass groups=.")
        codes, people = number_subjects(subjects)
        if len(people) < 2:
            raise InputError(f"To split by subject, X needs two or more; it has {people.tolist()}.")
        return codes


class LeaveOneSubjectOut(_SubjectSplitter):
    """Hold out each person of `X["subject"]` in turn, in sorted order.

    It needs no `groups`, so it works inside a nested search with metadata routing on or off.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_aam.model_selection import LeaveOneSubjectOut
    >>> X = pd.DataFrame({"subject": ["b", "a", "b"]})
    >>> [test.tolist() for _, test in LeaveOneSubjectOut().split(X)]
    [[1], [0, 2]]
    """

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of subjects."""
        return int(self._number_subjects(X, groups).max()) + 1


class SubjectKFold(_SubjectSplitter):
    """Share the people of `X["subject"]` among folds of about equal numbers of frames.

    It needs no `groups`, so it works inside a nested search with metadata routing on or off.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds. With fewer subjects, each is a fold.
    random_state : int, optional
        Deal the subjects out at random, in equal numbers.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_aam.model_selection import SubjectKFold
    >>> X = pd.DataFrame({"subject": ["a", "b", "b", "c"]})
    >>> [test.tolist() for _, test in SubjectKFold(2).split(X)]
    [[1, 2], [0, 3]]
    """

    def __init__(self, n_splits: int = 5, *, random_state: int | None = None) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        check_count(self.n_splits, "n_splits", least=2)
        if X is None and groups is None:
            return self.n_splits
        return min(self.n_splits, int(self._number_subjects(X, groups).max()) + 1)

    def _make_splitter(self, n_splits: int) -> BaseCrossValidator:
        shuffle = self.random_state is not None
        return GroupKFold(n_splits, shuffle=shuffle, random_state=self.random_state)
