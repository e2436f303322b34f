"""Ridge regression that learns from a few people to ignore what sets people apart.

Twenty people show twenty ways in which faces differ, and a plain regression learns to ignore only
those. But the next person may have one's brows and another's mouth. So the covariance between
people is tapered with distance on the face, which lets it stand for all such combinations.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

_TAPER_RADIUS = 0.8  # in root-mean-square radii of the face
_BETWEEN_TRUST = 0.05  # what an AU looks like is learnt within people, where the data allow it


def make_taper(positions: np.ndarray) -> np.ndarray:
    """Return the share of the covariance between people that each pair of features keeps."""
    distances = cdist(positions, positions, "sqeuclidean") / _TAPER_RADIUS**2
    return np.exp(-distances.clip(max=40) / 2, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class SubjectRidge:
    """A regression problem, to be solved on several subsets of its rows."""

    features: np.ndarray  # (n_rows, n_features), centred float32
    targets: np.ndarray  # (n_rows, n_outputs); NaN where not coded
    subjects: np.ndarray  # (n_rows,), numbered from 0
    alpha: float
    between: np.ndarray | float  # scales the covariance between people, entry by entry

    @cached_property
    def _gram(self) -> np.ndarray:
        return self.features.T @ self.features

    def solve(self, chosen: np.ndarray | bool = True) -> np.ndarray:
        """Return weights (n_outputs, n_features); 0 for a target constant in the chosen rows."""
        coded = ~np.isnan(self.targets.T) & chosen
        weights = np.zeros((len(coded), self.features.shape[1]), np.float32)
        varies = (pd.DataFrame(self.targets).where(coded.T).std() > 1e-9).to_numpy()
        patterns = pd.factorize(pd.Series([rows.tobytes() for rows in coded]))[0]
        for pattern in np.unique(patterns[varies]):
            outputs = np.flatnonzero((patterns == pattern) & varies)
            weights[outputs] = self._solve_rows(coded[outputs[0]], outputs).T
        return weights

    def _solve_rows(self, chosen: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(chosen)
        _, person, counts = np.unique(self.subjects[rows], return_inverse=True, return_counts=True)
        roots = np.sqrt(counts, dtype=np.float32)[:, None]
        # Each person's mean, times the root of their number of rows.
        averaging = csr_array((1 / roots[person, 0], (person, rows)), (len(roots), len(chosen)))
        targets = np.where(chosen[:, None], self.targets[:, outputs], 0).astype(np.float32)
        means, target_means = averaging @ self.features, averaging @ targets
        targets[rows] -= (target_means / roots)[person]

        is_most = 2 * len(rows) > len(chosen)
        part = self.features[~chosen if is_most else chosen]
        scatter = (self._gram - part.T @ part if is_most else part.T @ part) - means.T @ means
        cross = targets.T @ self.features
        means -= roots * (roots.T @ means) / len(rows)
        target_means -= roots * (roots.T @ target_means) / len(rows)
        penalty = self.alpha * (np.trace(scatter) + np.vdot(means, means)) / len(scatter)

        looks = np.linalg.pinv(
            targets.T @ targets + _BETWEEN_TRUST * target_means.T @ target_means, rcond=1e-4
        ) @ (cross + _BETWEEN_TRUST * target_means.T @ means)
        explained = target_means @ looks
        identities = means - explained
        scatter += explained.T @ explained + self.between * (identities.T @ identities)
        scatter[np.diag_indices_from(scatter)] += (
            penalty + 1e-5 * self._gram.diagonal().max() + 1e-12
        )
        factor = cho_factor(scatter.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, cross.T + explained.T @ target_means, check_finite=False)
