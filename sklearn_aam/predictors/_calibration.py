"""Platt scaling on held-out blocks of rows."""

import numpy as np
from scipy.special import expit, logit

from ._linalg import cholesky, solve

N_BLOCKS = 5
_BINS_PER_STD = 100


def split_blocks(present: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return each row's block: a run of whole groups or, without groups, of consecutive rows.

    Frame tables list one person after another, so such a block holds people whom the rest does not.
    If one block would take nearly all of a class, each class is split by itself.
    """
    if groups is None:
        blocks = np.arange(len(present)) * N_BLOCKS // len(present)
    else:
        found, codes = np.unique(groups, return_inverse=True)
        blocks = codes * N_BLOCKS // len(found)
    if max(np.bincount(blocks[side]).max() / side.sum() for side in (present, ~present)) > 0.8:
        for side in (present, ~present):
            blocks[side] = np.arange(side.sum()) * N_BLOCKS // side.sum()
    return blocks


def calibrate(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return the slope and offset that turn held-out scores into log odds.

    The offset stays 0, so that the probability agrees with the prediction, unless the scores call
    for one by the Bayesian information criterion.
    """
    n_present = present.sum()
    # Platt's targets keep the slope finite when the classes are separated.
    targets = np.where(present, 1 - 1 / (n_present + 2), 1 / (len(present) - n_present + 2))
    # Narrow bins make the cost of the fit independent of the number of rows.
    spread = np.arcsinh((scores - scores.mean()) / (scores.std() or 1))
    bins = (_BINS_PER_STD * (spread - spread.min())).astype(int)
    counts, sums, hits = (np.bincount(bins, values) for values in (None, scores, targets))
    design = np.stack([sums / np.maximum(counts, 1), np.ones(len(counts))])
    base_rate = np.array([1e-6, logit(targets.mean())])
    centred, centred_loss = _fit_logistic(design[:1], hits, counts, np.zeros(1))
    shifted, shifted_loss = _fit_logistic(design, hits, counts, base_rate)
    if shifted[0] <= 0:  # the scores say nothing about new rows
        shifted, shifted_loss = base_rate, _loss(base_rate @ design, hits, counts)
    if centred[0] > 0 and centred_loss - shifted_loss < np.log(len(scores)) / 2:
        return np.append(centred, 0)
    return shifted


def _loss(log_odds: np.ndarray, hits: np.ndarray, counts: np.ndarray) -> float:
    return counts @ np.logaddexp(0, log_odds) - hits @ log_odds


def _fit_logistic(
    design: np.ndarray, hits: np.ndarray, counts: np.ndarray, params: np.ndarray
) -> tuple[np.ndarray, float]:
    loss, ridge = _loss(params @ design, hits, counts), 1e-9 * np.eye(len(params))
    for _ in range(50):
        proba = expit(params @ design)
        descent = design @ (hits - counts * proba)
        step = solve(
            cholesky((design * (counts * proba * (1 - proba))) @ design.T + ridge), descent
        )
        if descent @ step < 1e-6:
            break
        while (trial := _loss((params + step) @ design, hits, counts)) > loss + 1e-9 * loss:
            step /= 2
        params, loss = params + step, trial
    return params, loss
