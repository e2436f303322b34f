"""Which recording each row of a trials sheet is about."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._parameters import check_option
from ..exceptions import InputError
from ..frames import CLIP_COLUMNS, check_frames
from ..io._cells import to_text
from ..io._headers import advise
from ..io._names import Names, list_owners, split_name
from ..io._reading import tell
from ..io.files import count, list_some

_OF_TRIALS = ["condition", "trial", "onset", "offset"]


def match_trials(
    trials: pd.DataFrame, recordings: pd.DataFrame, *, unmatched: str = "warn"
) -> list[np.ndarray]:
    """Return the positions of each recording's trials.

    A trial names its recording by the end of its path, with or without the suffix, or by
    `sequence`, `subject` or `face`. Where a recording has no `subject`, its folder or the start of
    its file's name stands in. Without any of these columns, every recording has all the trials;
    it is then an error if another column's values name recordings or people.

    Parameters
    ----------
    trials : DataFrame
        As from `io.read_trials`.
    recordings : DataFrame
        A row for each recording, with any of `image`, `sequence`, `subject` and `face`.
    unmatched : {"warn", "ignore"}, default="warn"
        With "warn", trials without a recording and recordings without a trial give a warning, and
        it is an error if nothing matches. Use "ignore" to go through a study file by file.

    Returns
    -------
    list of ndarray

    Examples
    --------
    >>> trials = pd.DataFrame({"subject": ["P01", "P02", "P02"]})
    >>> match_trials(trials, pd.DataFrame({"image": ["study/P02_heat.mp4", "study/P01/a.mp4"]}))
    [array([1, 2]), array([0])]
    """
    check_option(unmatched, "unmatched", ["warn", "ignore"])
    keys = _choose_keys(check_frames(trials), recordings)
    rows = recordings.filter(CLIP_COLUMNS).to_dict("records") or [{}] * len(recordings)
    index = _Index(rows, is_whole=unmatched == "warn")
    if not keys:
        _check_unused(trials, index)
        return [np.arange(len(trials))] * len(recordings)
    found: dict[int, np.ndarray] = {}
    spare, owners = [], dict[int, tuple]()
    for names, group in trials[keys].reset_index(drop=True).map(str).groupby(keys, sort=False):
        positions = group.index.to_numpy()
        trial = f"Row {trials.index[positions[0]]} of the trials"
        numbers = sorted(set.intersection(*map(index.find, keys, names)))
        files = list(dict.fromkeys(_describe(rows[number]) for number in numbers))
        if len(files) > 1 and keys != ["face"]:
            _check_unused(trials, index)
            advice = f"name its video in full, as with {advise('P{subject}_heat', 'image')}"
            raise InputError(f"{trial} fits {files[0]} and {files[1]}; {advice}.")
        if not numbers:
            spare.append(f"{trial} ({' '.join(map(str, trials[keys].iloc[positions[0]]))})")
        for number in numbers:
            owner = split_name(names[keys.index("subject")]) if "subject" in keys else ()
            if owners.setdefault(number, owner) != owner:
                raise InputError(f"{trial} fits {files[0]}, as another subject's do.")
            found[number] = np.union1d(found.get(number, positions), positions)
    if unmatched == "warn":
        idle = [_describe(row) for number, row in enumerate(rows) if number not in found]
        if not found:
            advice = f"If the column is about something else, pass {advise('HEADER', 'other')}"
            advice = next(_offer_unused(trials, index), ("", advice))[1]
            raise InputError(
                f"{spare[0]} fits no recording, such as {idle[0]}; nor does another. {advice}."
            )
        for names, problem in (spare, "fits no recording"), (idle, "has no trials"):
            if names:
                others = f" (and {len(names) - 1} more)" if len(names) > 1 else ""
                warnings.warn(f"{names[0]}{others} {problem}.", stacklevel=2)
        for number, own in sorted(found.items()):
            shown = f"  {_describe(rows[number])} has {count(len(own), 'trial')}."
            tell(shown, ("a recording's trials", min(number, 2)))
    return [found.get(number, np.arange(0)) for number in range(len(rows))]


def _choose_keys(trials: pd.DataFrame, recordings: pd.DataFrame) -> list[str]:
    """Return the columns to match. A subject that only labels a video is not among them."""
    keys = [key for key in CLIP_COLUMNS if key in trials and trials[key].notna().any()]
    check_frames(trials, needs=keys)
    others = [key for key in keys if key != "subject"]
    is_label = (
        "subject" in keys
        and "subject" not in recordings
        and not {"image", "sequence"}.isdisjoint(keys)
        and trials.groupby(others)["subject"].nunique().max() == 1
    )
    return others if is_label else keys


class _Index:
    """The numbers of recordings, by what a sheet may call them. Only all of them are `is_whole`."""

    def __init__(self, rows: list[dict[str, Any]], *, is_whole: bool) -> None:
        self._is_whole, self._numbers = is_whole, defaultdict[tuple, set[int]](set)
        for number, row in enumerate(rows):
            given = {k: str(v) for k, v in row.items() if np.ndim(v) == 0 and pd.notna(v)}
            paths = [given[key] for key in ("image", "sequence") if key in given]
            owners = {name for path in paths for name in list_owners(path)}
            owners = {split_name(given["subject"])} if "subject" in given else owners
            names = [("path", path) for path in paths] + [("subject", name) for name in owners]
            for name in (*names, ("face", split_name(given.get("face", 0)))):
                self._numbers[name].add(number)
        self.size = len(rows)
        self._paths = Names(name for key, name in self._numbers if key == "path")

    def find(self, key: str, name: str) -> set[int]:
        """Return the recordings that fit a cell of the column `key`."""
        if key in ("subject", "face"):
            return self._numbers[key, split_name(name)]
        paths = self._paths.find(name, may_have_moved=self._is_whole)
        return {number for path in paths for number in self._numbers["path", path]}


def _check_unused(trials: pd.DataFrame, index: _Index) -> None:
    """Refuse a column that would be carried along, although it names recordings or people."""
    for column, advice in _offer_unused(trials, index):
        other = f"{advise(column, None)} if every recording has all the trials"
        raise InputError(f"{advice}, or {other}.")


def _offer_unused(trials: pd.DataFrame, index: _Index) -> Iterator[tuple[str, str]]:
    """Yield each unused column that names recordings or people, with the advice on it."""
    for column in trials.columns.difference([*CLIP_COLUMNS, *_OF_TRIALS], sort=False):
        names = trials[column].dropna().map(to_text).unique()
        for key in "image", "subject":
            found = [name for name in names if 0 < len(index.find(key, name)) < max(index.size, 2)]
            are_numbers = all(name.isdecimal() for name in found)  # as ratings and blocks are too
            if found and (
                not are_numbers or (len(found) == len(names) and _heads_runs(trials, column))
            ):
                what = f"The trials' column {column!r} ({list_some(names)})"
                yield column, f"{what} names recordings or people. Pass {advise(column, key)}"


def _heads_runs(trials: pd.DataFrame, column: str) -> bool:
    """Tell whether each of a column's numbers has one run of rows, as a recording's number does.

    So has a block's, but blocks count from 0 or 1, and their onsets go on rising.
    """
    numbers = pd.to_numeric(trials[column]).ffill().bfill()
    is_new = ~numbers.duplicated()[1:]
    goes_back = trials.reindex(columns=["onset"])["onset"].diff()[1:] <= 0
    restarts = goes_back.any() and (goes_back == is_new).all()
    return restarts or (numbers.min() > 1 and numbers.is_monotonic_increasing)


def _describe(recording: dict[str, Any]) -> str:
    names = [name for key, name in recording.items() if key != "face" and np.ndim(name) == 0]
    return " of ".join(dict.fromkeys(repr(str(name)) for name in names if pd.notna(name)))
