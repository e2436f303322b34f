"""The starter's own head, and the regressions that a lab's codes set beside it."""

from typing import Any

import numpy as np

from ..features._ridge import learn_evidence
from ..targets import LEVELS, au_number
from ._head import AUHead
from ._network import N_SIDES, AUNetwork
from ._temporal import BLINK, CLOSURE, TemporalFilter

_LAYER_ALPHA = 0.3


def start_head(
    network: AUNetwork | None, names: list[str], levels: np.ndarray, seconds: tuple[float, ...] = ()
) -> AUHead:
    """Return the starter's head of some outputs, with NaN for those that it lacks."""
    aus = np.array([au_number(name) or 0 for name in names])
    known = [] if network is None or not set(levels) <= set(LEVELS) else list(network.aus)
    n_scores = 0 if network is None else len(network.aus)
    coef = np.zeros((N_SIDES, len(aus), N_SIDES * n_scores), np.float32)
    offsets, rest = np.full((2, len(aus)), np.nan)
    rest_share, rest_limits = np.ones(len(aus)), np.outer([-np.inf, np.inf], np.ones(len(aus)))
    thresholds = np.full((len(aus), len(levels) - 1), np.nan)
    for output, au in enumerate(np.where(aus == BLINK, CLOSURE, aus)):
        if network is not None and au in known:
            row = known.index(au)
            coef[range(N_SIDES), output, row + n_scores * np.arange(N_SIDES)] = 1
            offsets[output] = -network.thresholds[row, 0]
            rest[output] = network.rest[row] + offsets[output]
            rest_share[output] = network.rest_share[row]
            rest_limits[:, output] = network.rest_limits[:, row]
            thresholds[output] = network.thresholds[row, levels[:-1].astype(int)] + offsets[output]
    return AUHead(
        coef=coef,
        offsets=np.tile(offsets, (N_SIDES, 1)),
        mix=np.ones((1, len(aus))),
        rest=rest,
        rest_share=rest_share,
        rest_limits=rest_limits,
        temporal=TemporalFilter(aus, seconds),
        window_coef=np.ones((1, len(aus))),
        thresholds=thresholds,
        shared_error=0.0 if network is None else float(network.shared_error),
        rest_reach=np.inf if network is None else network.rest_reach,
    )


def regress(
    extracted: np.ndarray, start: AUHead, gradients: Any, *, alpha: float, **problem: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return all learners' coefficients and offsets, for each side and then for each fold.

    The axes are (learner, side or fold, AU, feature). `problem` is for `learn_evidence`.
    """
    n_scores, n_features = start.coef.shape[2], extracted.shape[1]
    split = n_features - len(gradients.positions_)
    blocks = [(slice(split, None), gradients.is_symmetric_, gradients.positions_, alpha)]
    if n_scores:
        blocks.insert(0, (slice(n_scores, split), True, None, _LAYER_ALPHA))
    n_sides, n_folds = N_SIDES if gradients.is_symmetric_ else 1, problem["folds"].max() + 1
    sets = [*range(n_sides), *[0] * n_folds]
    coef = np.zeros((1 + len(blocks), len(sets), len(start.rest), n_features), np.float32)
    offsets = np.zeros(coef.shape[:3])
    coef[0, ..., :n_scores], offsets[0] = start.coef[sets], np.nan_to_num(start.offsets[sets])
    for learner, (columns, is_paired, positions, penalty) in enumerate(blocks, start=1):
        features = extracted[:, columns]
        order = np.arange(features.shape[1])
        pairs = order.reshape(2, -1) if is_paired else np.stack([order, order])
        found = learn_evidence(features, pairs=pairs, positions=positions, alpha=penalty, **problem)
        # Only held-out scores may be compared with the starter's, as others are too good.
        own = np.concatenate([found.coef[:n_sides], found.fill_folds(np.isnan(start.rest))])
        coef[learner, ..., columns] = own
        offsets[learner] = found.score_means - own @ found.feature_means
    return coef, offsets
