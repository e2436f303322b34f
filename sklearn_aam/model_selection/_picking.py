"""Which frames are worth a coder's time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from .._parameters import check_count
from .._predictions import column_name
from ..exceptions import InputError
from ..facs import Timeline, name_aus
from ..facs.notation import check_aus
from ..frames import get_numbers, number_people
from ..targets import au_name

_AT_RANDOM = 0.3  # the share of the frames that the model has no say in, which finds its misses


def pick_frames(
    results: pd.DataFrame,
    n_frames: int = 300,
    *,
    aus: Iterable[int | str] | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Draw frames to be coded, across people and time, with more of those that show a rare AU.

    Every frame has a known chance, so `evaluate` can estimate the scores of all frames from those
    of the few. Frames without results are left out, and so are blinks, which a still cannot show.

    Parameters
    ----------
    results : DataFrame
        From `predict_frames`, with probabilities.
    n_frames : int, default=300
        How many to draw; all, if there are no more.
    aus : list of int or str, optional
        The AUs that will be coded. By default, all that `results` has.
    random_state : int, RandomState or None, default=0
        Fixes the draw.

    Returns
    -------
    DataFrame
        Rows of `results` in random order, so that a coder may stop at any row. `sample_weight` is
        the number of frames that each stands for.

    Examples
    --------
    >>> results = pd.DataFrame({"AU09": 0, "AU09_probability": [0.9] * 10 + [0.001] * 990})
    >>> picked = pick_frames(results, 10)
    >>> int((picked.index < 10).sum()) > 3
    True
    """
    check_count(n_frames, "n_frames")
    random, rows = check_random_state(random_state), Timeline.of(results).rows
    names = name_aus(results.columns) if aus is None else map(au_name, check_aus(aus))
    columns = [column_name(au, "probability") for au in names if au != "AU45"]
    likely = get_numbers(results, results.columns.intersection(columns).tolist() or ["AU00"])
    is_usable = ~np.isnan(likely).all(axis=1) & ~(get_numbers(results, ["AU45"])[:, 0] > 0)
    if not is_usable.any():
        raise InputError("No frame has a probability of these AUs; is a face tracked in any?")
    people = number_people(results)
    rows = rows[np.argsort(people[rows], kind="stable")]
    rows = rows[is_usable[rows]]
    wanted = pd.DataFrame(np.c_[np.ones(len(rows)), np.nan_to_num(likely[rows])])
    # Someone who shows an AU for four times as long gets only twice as many frames of it.
    wanted /= wanted.groupby(people[rows]).transform("sum").clip(lower=1) ** 0.5
    shares = (wanted / wanted.sum()).fillna(0).to_numpy()
    chances = _scale(_AT_RANDOM * shares[:, 0] + (1 - _AT_RANDOM) * shares[:, 1:].mean(1), n_frames)
    # Even steps through the summed chances spread the draw over people and time.
    steps = np.floor(np.r_[0, chances.cumsum()] + random.uniform())
    picked = random.permutation(np.flatnonzero(np.diff(steps)))
    return results.iloc[rows[picked]].assign(sample_weight=1 / chances[picked])


def _scale(shares: np.ndarray, total: int) -> np.ndarray:
    """Return chances in proportion to `shares` that add up to `total`, with none above 1."""
    chances, is_open = np.ones(len(shares)), np.full(len(shares), total < len(shares))
    while is_open.any():
        chances[is_open] = shares[is_open] * (total - (~is_open).sum()) / shares[is_open].sum()
        if chances.max() <= 1:
            break
        is_open, chances = chances < 1, chances.clip(max=1)
    return chances
