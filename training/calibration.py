"""Turning the reader's scores into levels for a study's faces, on held-out photographs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit, ndtri

from sklearn_aam.action_units._network import AUNetwork

from .aus import AUS, CUTS, SHUT, find_above
from .faces import Faces, join_sides
from .reading import read_faces

# Flickr's faces are mostly at rest or faint, and a study's are not. So what is n times rarer counts
# n to a power times as much: presence against absence, and a level against the commonest one.
_PRESENCE_POWER, _LEVEL_POWER = 0.25, 0.6
# A baseline removes this share of what a person's rest has above most resting faces, but no more
# than it would from the highest of them. It never adds to a score.
_REST_SHARE, _REST_QUANTILES = 0.6, (0.75, 0.99)
_LOWERED_AS_SHUT = 0.04  # at most, because false pain would follow a study's conditions
_PAIN_AUS = np.isin(AUS, (4, 6, 7, 9, 10))


class Scale(NamedTuple):
    slope: float  # from a network's scores to log odds
    thresholds: np.ndarray  # (n_aus, 5)


def calibrate(reader: AUNetwork, faces: Faces) -> AUNetwork:
    """Return the reader whose scores are log odds, with its thresholds and its baseline."""
    rows = list_tuning_rows(faces)
    scores, levels = read_faces(reader, faces, rows), join_sides(faces.levels[rows])
    slope, thresholds = fit_scale(scores, levels, faces.table["gaze"].iloc[rows])
    scores, (*trunk, head) = slope * scores, reader.network
    usual, highest = np.quantile(scores[(levels == 0).all(axis=1)], _REST_QUANTILES, axis=0)
    share = _REST_SHARE * (np.arange(len(AUS)) != SHUT)  # shut eyes are shut on anyone
    head = replace(head, weights=slope * head.weights, bias=slope * head.bias)
    return replace(
        reader,
        network=(*trunk, head),
        leaning=reader.leaning / slope,
        thresholds=thresholds,
        rest=usual,
        rest_share=share,
        rest_limits=np.array([0 * share, share * (highest - usual)]),
        shared_error=_measure_shared_error(scores, levels, thresholds),
    )


def list_tuning_rows(faces: Faces) -> np.ndarray:
    """Return the held-out photographs of `tight` and `wide` that have codes and landmarks."""
    table = faces.table
    return np.flatnonzero(table["held_out"] & table["is_coded"] & (faces.trust[:, 0] > 0))


def fit_scale(scores: np.ndarray, levels: np.ndarray, gaze: pd.Series) -> Scale:
    """Fit one slope and each AU's cuts. One that few faces pass follows the one below it."""
    signs = np.nan_to_num(2 * find_above(levels) - 1)
    weights = _weigh_for_a_study(levels) * signs**2

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, cuts = parameters[0], parameters[1:].reshape(len(AUS), -1)
        margins = signs * (slope * scores[..., None] - cuts)
        pull, steps = weights * signs * expit(-margins), np.diff(cuts - slope * CUTS, prepend=0)
        gaps = -np.diff(steps, append=0)
        gradient = np.r_[
            -(pull * scores[..., None]).sum() - (gaps * CUTS).sum(),
            (pull.sum(axis=0) + gaps).ravel(),
        ]
        return -(weights * log_expit(margins)).sum() + (steps**2).sum() / 2, gradient

    best = minimize(loss, np.r_[1, np.tile(CUTS, len(AUS))], jac=True, method="L-BFGS-B").x
    thresholds = np.sort(best[1:].reshape(len(AUS), -1), axis=1)
    is_lowered = gaze.str.startswith("down", na=False).to_numpy() & (levels[:, SHUT] == 0)
    lowest = np.quantile(best[0] * scores[is_lowered, SHUT], 1 - _LOWERED_AS_SHUT)
    thresholds[SHUT, 0], thresholds[SHUT, 1:] = max(thresholds[SHUT, 0], lowest), np.inf
    return Scale(float(best[0]), thresholds)


def _weigh_for_a_study(levels: np.ndarray) -> np.ndarray:
    """Return how much each face counts at each cut of each AU."""
    counts = (levels[..., None] == np.arange(len(CUTS) + 1)).sum(axis=0) + 5
    absent, present = counts[:, :1], counts[:, 1:]
    by_level = np.c_[
        np.ones(len(AUS)), (present.max(axis=1, keepdims=True) / present) ** _LEVEL_POWER
    ]
    by_level = by_level[..., None].repeat(len(CUTS), axis=2)
    by_level[:, 1:, 0] = (absent / present.sum(axis=1, keepdims=True)) ** _PRESENCE_POWER
    return by_level[np.arange(len(AUS)), np.nan_to_num(levels).astype(int)]


def _measure_shared_error(scores: np.ndarray, levels: np.ndarray, thresholds: np.ndarray) -> float:
    """Return the correlation that explains how the pain score's AUs err together.

    An error is the normal deviate's mean within the coded level, so its products understate the
    correlation by the two variances.
    """
    scores, levels, thresholds = scores[:, _PAIN_AUS], levels[:, _PAIN_AUS], thresholds[_PAIN_AUS]
    below = np.pad(expit(thresholds - scores[..., None]), [(0, 0), (0, 0), (1, 1)])
    below[..., -1] = 1
    density = np.exp(-(ndtri(below) ** 2) / 2) / np.sqrt(2 * np.pi)
    means = -np.diff(density) / np.diff(below).clip(min=1e-9)
    errors = np.take_along_axis(means, np.nan_to_num(levels).astype(int)[..., None], 2)[..., 0]
    variances = (np.diff(below) * means**2).sum(axis=2)
    is_coded, pairs = ~np.isnan(levels), np.triu_indices(levels.shape[1], 1)
    errors, variances = errors * is_coded, variances * is_coded
    return float(
        np.clip((errors.T @ errors)[pairs].sum() / (variances.T @ variances)[pairs].sum(), 0, 0.9)
    )
