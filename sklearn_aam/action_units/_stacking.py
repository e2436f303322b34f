"""Ordinal regressions that start from a belief, and leave it as far as the labels justify.

The belief enters as made-up frames, which are labelled as it would label them. A few real frames
hardly move the fit, and many outvote it.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..predictors import OrdinalCLM

ALPHA = 1e-4
_BELIEF = 25.0  # in independent frames
# Spreads for `revise`: of a regression's score, which is the root of a level; of an AU's flag; and
# of the three learners when one AU departs from the mix that all share.
_REGRESSION_SPREAD, _SHIFT_SPREAD, _OWN_SPREADS = 0.15, 0.5, (4.0, 1.0, 1.0)
_DOUBT = 2.0  # a change is dropped if its gain is under the root of this many standard errors
_POOLING = 3.0  # how much the mean gain of all AUs counts beside one AU's own
_EVIDENCE = 1.7  # the log-likelihood that a regression must add, per root of the number of AUs


class Coded(NamedTuple):
    """The frames in which one AU is coded."""

    inputs: np.ndarray  # (frame, input)
    ranks: np.ndarray
    weights: np.ndarray  # what each is worth, in independent frames
    people: np.ndarray


def weigh_frames(people: np.ndarray) -> np.ndarray:
    """Return each frame's worth: one person's n frames say as much as √n people's single ones."""
    return np.bincount(people)[people] ** -0.5


def revise(coded: Coded, thresholds: np.ndarray, spread: Any) -> OrdinalCLM:
    """Return a fitted model, from the belief that the first input and `thresholds` suffice.

    The other inputs vary by `spread` in the made-up frames, so more holds them nearer to 0.
    """
    n_inputs, n_levels = coded.inputs.shape[1], len(thresholds) + 1
    finite = thresholds[np.isfinite(thresholds)]
    believed = np.linspace(finite[0] - 4, finite[-1] + 2, 7)[:, None, None] * np.eye(n_inputs)[0]
    steps = np.diag(np.r_[0, np.broadcast_to(spread, n_inputs - 1)] * np.sqrt(n_inputs))
    made_up = (believed + np.vstack([steps, -steps])).reshape(-1, n_inputs)
    shares = _distribute(made_up[:, 0], thresholds)
    return OrdinalCLM(alpha=ALPHA, levels=range(n_levels)).fit(
        np.vstack([coded.inputs, made_up.repeat(n_levels, axis=0)]),
        np.r_[coded.ranks, np.tile(np.arange(n_levels), len(made_up))],
        np.r_[coded.weights, shares.ravel() * _BELIEF / len(made_up)],
    )


def temper(
    aus: list[Coded], believed: np.ndarray, coef: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each AU's fit back to the belief, as far as people disagree that it is better.

    The change is shrunk by the noise in people's gains from it. A camera or a coder's habit acts on
    all AUs alike, so each is also credited with their mean gain. An AU that only one person shows
    keeps the belief, however many frames they have.
    """
    gains = pd.DataFrame(map(_measure_gains, aus, believed, coef, thresholds)).fillna(0)
    gains += _POOLING * gains.mean()
    total, noise = gains.sum(axis=1), _DOUBT * gains.shape[1] * gains.var(axis=1)
    is_better = (total > noise**0.5) & np.array([np.ptp(au.people[au.ranks > 0]) > 0 for au in aus])
    undone = np.where(is_better, (noise / total**2) ** 2, 1)[:, None]
    with np.errstate(invalid="ignore"):
        between = thresholds + undone * (believed - thresholds)
    thresholds = np.select([undone == 1, np.isfinite(between)], [believed, between], thresholds)
    coef = (1 - undone) * coef + undone * np.eye(coef.shape[1])[0]
    return coef, np.maximum.accumulate(thresholds, axis=1)


def _measure_gains(
    coded: Coded, believed: np.ndarray, coef: np.ndarray, thresholds: np.ndarray
) -> pd.Series:
    """Return each person's gain of log-likelihood from a fit.

    A level that is n times rarer counts √n times as much. The starter's thresholds favour rare
    levels on purpose, and a fit that only undoes that is likelier but agrees less with the coder.
    """
    new, old = (
        _distribute(*model)[range(len(coded.ranks)), coded.ranks].clip(min=1e-9)
        for model in [(coded.inputs @ coef, thresholds), (coded.inputs[:, 0], believed)]
    )
    rarity = (np.bincount(coded.ranks, coded.weights)[coded.ranks] + 2) ** -0.5
    weights = coded.weights * rarity / np.average(rarity, weights=coded.weights)
    return pd.Series(weights * np.log(new / old)).groupby(coded.people).sum()


def _distribute(latent: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return each frame's probability of each level."""
    return np.diff(expit(thresholds - latent[:, None]), prepend=0, append=1)


def mix_learners(aus: list[Coded], thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each AU's weights (AU, learner) and thresholds, from a belief in the first of three.

    One AU's few codes cannot tell whom to trust, but those of all AUs together can. So a shared
    mix is found first, and each AU then starts from that. If no regression earns a place in it,
    the first learner stays alone.
    """
    # A regression's mean is the AU's base rate, which must not pass for skill.
    means = np.array([au.inputs.mean(axis=0) for au in aus]) * [0, 1, 1]
    centred = [au._replace(inputs=au.inputs - mean) for au, mean in zip(aus, means, strict=True)]
    shared, shifts = _share_mix(centred)
    if not shared[1:].any():
        return np.tile([1.0, 0, 0], (len(aus), 1)), thresholds
    mixes, cuts = np.empty(means.shape), np.empty(thresholds.shape)
    for au, coded in enumerate(centred):
        inputs = np.c_[coded.inputs @ shared, coded.inputs]
        model = revise(coded._replace(inputs=inputs), thresholds[au] - shifts[au], _OWN_SPREADS)
        mixes[au] = model.coef_[0] * shared + model.coef_[1:]
        cuts[au] = model.thresholds_ + mixes[au] @ means[au]
    return temper(aus, thresholds, mixes, cuts)


def _share_mix(aus: list[Coded]) -> tuple[np.ndarray, np.ndarray]:
    """Return the learners' weights that tell presence best over all AUs, and each AU's shift."""
    inputs, ranks, weights, people = map(np.concatenate, zip(*aus, strict=True))
    flags = np.eye(len(aus)).repeat([len(au.ranks) for au in aus], axis=0)
    spread = [_REGRESSION_SPREAD] * 2 + [_SHIFT_SPREAD] * len(aus)
    # Whom to trust shows within a person too, so their frames are worth more than for thresholds.
    weights, price, candidates = np.sqrt(weights), _EVIDENCE * np.sqrt(len(aus)), []
    for is_used in np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1]]):
        pooled = Coded(np.c_[inputs * is_used, flags], ranks.clip(max=1), weights, people)
        model = revise(pooled, np.zeros(1), spread)
        mix, shifts = model.coef_[:3] * is_used, model.coef_[3:] - model.thresholds_
        if (mix[1:] >= 0).all():
            candidates.append((model.log_likelihood_ - price * is_used.sum(), mix, shifts))
    return max(candidates, key=lambda candidate: candidate[0])[1:]
