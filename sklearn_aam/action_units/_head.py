"""From linear scores of each frame to the scale that thresholds cut into levels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..exceptions import InputError
from ..facs._aus import locate_aus
from ..facs._windows import Clock
from ..features._baseline import take_median, take_quantiles
from ..features._evidence import NO_SIDES
from ._temporal import TemporalFilter


@dataclass(frozen=True, eq=False)
class AUHead:
    """All that an `AUPredictor` has learnt. A score is the log odds that its AU is present."""

    coef: np.ndarray  # (side, AU, feature), on a frame's features; whole face, right, left
    offsets: np.ndarray  # (side, AU); NaN for an AU that cannot be rated
    mix: np.ndarray  # (learner, AU): the weights that went into `coef`
    rest: np.ndarray  # (AU,): a typical face's score at rest
    rest_share: np.ndarray  # (AU,): how much of a person's difference from it a baseline removes
    rest_limits: np.ndarray  # (2, AU): the least and the most that it removes
    temporal: TemporalFilter
    window_coef: np.ndarray  # (window, AU)
    thresholds: np.ndarray  # (AU, level - 1): P(level ≤ j) = expit(thresholds[j] - latent)
    shared_error: float  # the correlation of the errors of PSPI's AUs
    rest_reach: np.ndarray | float = np.inf  # so far above a person's rest, it removes nothing
    # A frame may be at rest if it lies above its person's 5th percentile by at most `rest_margin`,
    # or by `rest_spreads` times the distance from there to the 15th.
    rest_margin: float = 2.0
    rest_spreads: float = 8.0
    edges: np.ndarray = field(init=False, repr=False)  # `thresholds`, between -inf and inf
    _regions: np.ndarray = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_regions", locate_aus(self.temporal.aus.tolist()))
        edges = np.pad(self.thresholds, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
        object.__setattr__(self, "edges", edges)

    def score(self, sums: np.ndarray, hidden: np.ndarray, per_side: bool) -> np.ndarray:
        """Return scores with axes (frame, side, AU), from features times the flattened `coef`.

        `hidden` tells which regions of each frame are hidden; their AUs are NaN.
        """
        if per_side and len(self.coef) == 1:
            raise InputError(NO_SIDES)
        scores = sums.reshape(-1, *self.offsets.shape) + self.offsets
        scores = scores if per_side else scores[:, :1]
        return np.where((hidden @ self._regions)[:, None], np.nan, scores)

    def take_resting_median(self, scores: np.ndarray) -> np.ndarray:
        """Return the median of a person's scores, less those that stand clear of the lowest."""
        lowest, low = take_quantiles(scores, [0.05, 0.15])
        limit = lowest + np.maximum(self.rest_spreads * (low - lowest), self.rest_margin)
        return take_median(np.where(scores <= limit, scores, np.nan))

    def find_offset(self, rest: np.ndarray) -> np.ndarray:
        """Return as much of a person's `rest` as may be their own features."""
        return (self.rest_share * (rest - self.rest)).clip(*self.rest_limits)

    def find_unrest(self, rest: np.ndarray) -> np.ndarray:
        """Tell which AUs are still present in a person's resting scores after their baseline."""
        return rest - self.find_offset(rest) > self.thresholds[:, 0].clip(min=0)

    def make_windows(
        self, scores: np.ndarray, rest: np.ndarray | None, clock: Clock, **options: Any
    ) -> np.ndarray:
        """Return the `temporal` windows, less the baseline of a person who has this `rest`."""
        if rest is None:
            return self.temporal.apply(scores, clock, **options)
        offset = self.find_offset(rest)
        windows = self.temporal.apply(scores - offset, clock, **options)
        rise = windows[:, :, 0] + offset - rest
        windows[:, :, 0] += offset * (rise / self.rest_reach).clip(0, 1)
        return windows

    def rate(
        self, scores: np.ndarray, rest: np.ndarray | None, clock: Clock, **options: Any
    ) -> np.ndarray:
        """Return the latent values, with axes (frame, side, AU)."""
        return (self.make_windows(scores, rest, clock, **options) * self.window_coef).sum(axis=2)
