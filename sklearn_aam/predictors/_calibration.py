"""Platt scaling on held-out blocks of rows."""

import numpy as np
from scipy.special import expit

N_BLOCKS = 5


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
    design = np.stack([scores, np.ones(len(scores))])
    centred, centred_loss = _fit_logistic(design[:1], targets)
    shifted, shifted_loss = _fit_logistic(design, targets)
    slope, offset = shifted
    if slope <= 0:  # the scores say nothing about new rows, so give the base rate
        slope, offset = 1e-6, np.log(targets.mean() / (1 - targets.mean()))
        shifted_loss = _loss(slope * scores + offset, targets)
    if centred[0] > 0 and centred_loss - shifted_loss < np.log(len(scores)) / 2:
        slope, offset = centred[0], 0
    return np.array([slope, offset])


def _loss(log_odds: np.ndarray, targets: np.ndarray) -> float:
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return softplus.sum() - targets @ log_odds


def _fit_logistic(design: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    params = np.zeros(len(design))
    loss = len(targets) * np.log(2)
    for _ in range(50):
        proba = expit(params @ design)
        descent = design @ (targets - proba)
        step = np.linalg.lstsq((design * (proba * (1 - proba))) @ design.T, descent)[0]
        if descent @ step < 1e-8:
            break
        while (trial := _loss((params + step) @ design, targets)) > loss + 1e-9 * loss:
            step /= 2
        params, loss = params + step, trial
    return params, loss
