"""Which landmark is the mirror image of which."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from .procrustes import align, to_complex


def derive_mirror(mean_shape: np.ndarray) -> np.ndarray | None:
    """Return the permutation that swaps left and right, or None if the shape is not symmetric.

    After reflecting x, `reflected[permutation]` lists the points in their usual order again.
    """
    points = to_complex(mean_shape)
    reflected = mean_shape * [-1, 1] + [2 * points.mean().real, 0]
    for _ in range(4):  # each match corrects the tilt of the axis for the next
        distances = np.abs(points[:, None] - to_complex(reflected))
        permutation = linear_sum_assignment(distances**2 + distances.T**2)[1]
        reflected = align(reflected[permutation], mean_shape)[np.argsort(permutation)]
    mismatch = np.abs(points - to_complex(reflected)[permutation]).max()
    return permutation if mismatch < 0.12 * points.std() else None
