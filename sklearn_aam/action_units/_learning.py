"""Learning from coded frames, with the starter as the point of departure.

Up to three learners score each AU: the starter, a ridge regression on its last layer, and one on
gradient histograms. Their scores for people whom they have not seen decide how they are mixed, and
then how the mix is followed over time and cut into levels.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..facs import PSPI_AUS, Timeline, pspi
from ..facs._pain import MAX_CORRELATION, combine_pain
from ..features._baseline import find_rest, take_median
from ..frames import number_people
from ..predictors import OrdinalCalibrator
from ..targets import LEVELS, au_number
from ._head import AUHead
from ._stacking import ALPHA, Coded, mix_learners, revise, temper, weigh_frames
from ._temporal import BLINK

_WINDOW_SPREAD = 10.0  # for `revise`, in log odds, over the number of coded frames a person
_LEAST_FOR_SHARED_ERROR = 30  # independent frames
_ONE_PERSON = (
    "One person's codes cannot show what holds for others, so the starter's AUs stay as they are. "
    "Code more people or, for a model of this person alone, pass pretrained=False."
)


class BaseLearners(NamedTuple):
    """Scores that are linear in a frame's description. The first learner is the starter."""

    coef: np.ndarray  # (learner, side, AU, feature)
    offsets: np.ndarray  # (learner, side, AU)
    held_out: np.ndarray  # (frame, learner, AU): by regressions that have not seen the person


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Coded frames, and how they will be rated."""

    X: pd.DataFrame
    ranks: np.ndarray  # (frame, AU): positions among `levels`; -1 where not coded or not seen
    levels: np.ndarray
    baseline: str | None
    causal: bool

    @cached_property
    def _people(self) -> np.ndarray:
        return number_people(self.X)

    def fit(self, start: AUHead, learners: BaseLearners) -> AUHead:
        """Return the head that the frames make of `start`."""
        is_one_person = np.ptp(self._people[(self.ranks >= 0).any(axis=1)]) == 0
        if is_one_person and np.isfinite(start.rest).any():
            warnings.warn(_ONE_PERSON, stacklevel=3)
        (head, scores), rest = self._mix(start, learners), None
        if self.baseline is not None:
            rest = find_rest(scores, self.X, self.baseline, head.take_resting_median)
            head = _widen_baseline(head, rest, is_starters=np.isfinite(start.rest))
        head, latent = self._follow_time(head, scores, rest)
        return replace(head, shared_error=self._find_shared_error(head, latent))

    def _select(self, au: int, inputs: np.ndarray) -> Coded | None:
        """Return an AU's usable frames, if its level varies; `inputs` has the AUs last."""
        inputs = inputs[..., au]
        rows = (self.ranks[:, au] >= 0) & ~np.isnan(inputs.reshape(len(inputs), -1)).any(axis=1)
        if len(np.unique(self.ranks[rows, au])) < 2:
            return None
        people = self._people[rows]
        return Coded(inputs[rows], self.ranks[rows, au], weigh_frames(people), people)

    def _mix(self, start: AUHead, learners: BaseLearners) -> tuple[AUHead, np.ndarray]:
        """Weigh the learners; also return the held-out scores of their mix."""
        scores = learners.held_out
        typical = np.nan_to_num(take_median(np.where(self.ranks[:, None] == 0, scores, np.nan)))
        typical[0] = np.nan_to_num(start.rest)
        if self.baseline is not None:
            scores = scores - find_rest(scores, self.X, self.baseline) + typical
        coded = {au: rows for au in range(len(start.rest)) if (rows := self._select(au, scores))}
        mix, thresholds = np.zeros(typical.shape), start.thresholds.copy()
        mix[0] = 1
        if known := [au for au in coded if np.isfinite(thresholds[au]).any()]:
            aus = [coded[au] for au in known]
            mix.T[known], thresholds[known] = mix_learners(aus, thresholds[known])
        for au in coded.keys() - known:
            model = OrdinalCalibrator(alpha=ALPHA, levels=range(len(self.levels)))
            model.fit(coded[au].inputs, coded[au].ranks)
            mix[:, au], thresholds[au] = model.coef_, model.thresholds_
        # The first threshold becomes 0, so that a score is the log odds of presence.
        finite = np.where(np.isfinite(thresholds), thresholds, np.nan)
        zero = np.fmin.reduce(finite, axis=1, initial=np.nan)
        head = replace(
            start,
            coef=np.einsum("ea,esaf->saf", mix.astype(np.float32), learners.coef),
            offsets=np.einsum("ea,esa->sa", mix, learners.offsets) - zero,
            rest=(mix * typical).sum(axis=0) - zero,
            thresholds=thresholds - zero[:, None],
            mix=mix,
        )
        return head, (mix * learners.held_out).sum(axis=1) - zero

    def _follow_time(
        self, head: AUHead, scores: np.ndarray, rest: np.ndarray | None
    ) -> tuple[AUHead, np.ndarray]:
        """Weigh the windows and set the thresholds; also return the held-out latent values.

        Each frame counts once more as a still, lest photographs and held expressions be underrated.
        """
        timeline = Timeline.of(self.X)
        clocks = timeline.clock, timeline.clock._replace(joins=np.zeros(len(scores), bool))
        ordered = scores[timeline.rows, None], None if rest is None else rest[timeline.rows, None]
        windows = [head.make_windows(*ordered, clock, causal=self.causal) for clock in clocks]
        both = np.concatenate(windows, axis=1)[np.argsort(timeline.rows)]
        coef, thresholds = np.zeros(both.shape[2:]), head.thresholds.copy()
        coef[0], revised = 1, {}
        for au, believed in enumerate(head.thresholds):
            n_copies = 1 if head.temporal.aus[au] == BLINK else 2  # a still never blinks
            if coded := self._select(au, both[:, :n_copies]):
                inputs = np.concatenate(coded.inputs.swapaxes(0, 1))
                ranks, weights, people = (np.tile(part, n_copies) for part in coded[1:])
                # The longer the clips, the freer the windows: scattered frames say little of time.
                spread = _WINDOW_SPREAD * np.mean(weights**2)
                revised[au] = Coded(inputs, ranks, weights / n_copies, people)
                model = revise(revised[au], believed, spread)
                coef[:, au], thresholds[au] = model.coef_, model.thresholds_
        if aus := list(revised):
            fits = coef.T[aus], thresholds[aus]
            coef.T[aus], thresholds[aus] = temper([*revised.values()], head.thresholds[aus], *fits)
        latent = (coef * both[:, 0]).sum(axis=1)
        return replace(head, window_coef=coef, thresholds=thresholds), latent

    def _find_shared_error(self, head: AUHead, latent: np.ndarray) -> float:
        """Return the correlation of errors that makes the coded PSPI likeliest."""
        aus, wanted = head.temporal.aus.tolist(), list(map(au_number, PSPI_AUS))
        if not (set(wanted) <= set(aus) and set(self.levels) <= set(LEVELS)):
            return head.shared_error
        columns = [aus.index(au) for au in wanted]
        ranks, latent = self.ranks[:, columns], latent[:, columns]
        rows = ((ranks >= 0) & ~np.isnan(latent)).all(axis=1)
        weights = weigh_frames(self._people[rows])
        if weights.sum() < _LEAST_FOR_SHARED_ERROR:
            return head.shared_error
        edges = head.edges[columns][:, self.levels.searchsorted(LEVELS[:-1], side="right")]
        pain = pspi(pd.DataFrame(self.levels[ranks[rows]], columns=PSPI_AUS)).to_numpy(int)
        below = expit(edges - latent[rows, :, None])

        def measure(correlation: float) -> float:
            chances = combine_pain(below, correlation)[0, np.arange(len(pain)), pain]
            return weights @ np.log(chances.clip(min=1e-6))

        return float(max(np.linspace(0, MAX_CORRELATION, 9), key=measure))


def _widen_baseline(head: AUHead, rest: np.ndarray, is_starters: np.ndarray) -> AUHead:
    """Remove all of a person's rest from the regressions' AUs, within the range of these people.

    A regression that is trained for a baseline learns changes, and leaves its zero to the person.
    """
    is_starters = is_starters & ~head.mix[1:].any(axis=0)
    lowest, highest = np.fmin.reduce(rest - head.rest), np.fmax.reduce(rest - head.rest)
    margin = np.maximum(highest - lowest, head.rest_margin)
    return replace(
        head,
        rest_share=np.where(is_starters, head.rest_share, 1),
        rest_limits=np.where(is_starters, head.rest_limits, [lowest - margin, highest + margin]),
        rest_reach=np.where(is_starters, head.rest_reach, np.inf),
    )
