"""Telling which regions of a face are hidden from a cascade."""

from dataclasses import dataclass

import numpy as np

from .._aam.cascade import Match
from .._geometry.procrustes import carry, nearest_pose
from .._geometry.sampling import Image
from ._fit import NOTHING_HIDDEN, PARTS, beyond_edge, by_region
from ._network_aligner import NetworkAligner, load_aligner


@dataclass(frozen=True, eq=False)
class OcclusionDetector:
    """Asks the starter about the parts whose landmarks match badly. It moves no landmark.

    Such a part may be covered, or only unlike the annotated faces, as a shut eye can be.
    """

    starter: NetworkAligner
    base: np.ndarray  # the cascade's
    starter_base: np.ndarray  # the starter's, laid over it
    parts: np.ndarray  # (5, n_points): weights that average over each brow, each eye and the lips
    suspect_match: float = 0.6  # under it, the starter is asked
    clear_match: float = 0.8  # from it on, a part is in plain view
    hidden_probability: float = 0.02  # lower than the starter's own, as the part is suspect
    most_error: float = 0.12  # the starter is ignored if it expects a larger error
    least_presence: float = 0.1  # or if it sees no face, lest clutter pass for a covered one
    lost_match: float = 0.3  # under it, a part is hidden whatever the starter says
    reach: float = 0.3  # in radii: a cover spoils the match of landmarks this near to it

    @classmethod
    def over(cls, base: np.ndarray, starter_base: np.ndarray) -> "OcclusionDetector":
        """Return the detector for a cascade's `base`, whose parts lie where the starter's do."""
        nearest = np.abs(starter_base[:, None] - base).argmin(axis=1)
        weights = np.eye(len(base), dtype=np.float32)[nearest]
        parts = np.array([weights[part].mean(axis=0) for part in PARTS])
        return cls(load_aligner(), base, starter_base, parts)

    def review(self, image: Image, match: Match) -> tuple[float, tuple[bool, ...]]:
        """Return the score of what is in plain view, and which regions are hidden."""
        matches = self.parts @ match.points
        if min(matches.tolist()) >= self.suspect_match or matches.max() < self.clear_match:
            return match.score, NOTHING_HIDDEN
        seen = self.starter.refine(image, carry(self.starter_base, self.base, match.shape))
        is_covered = seen.covered[[0, 0, 1, 1, 2]] > self.hidden_probability
        is_covered &= (seen.error < self.most_error) & (matches < self.clear_match)
        if is_covered.any():
            pose = nearest_pose(seen.shape, self.starter.base)
            is_covered &= self.starter.locate(image, *pose)[1] >= self.least_presence
        is_hidden = is_covered | (matches < self.lost_match)
        beyond = beyond_edge(match.shape, image)
        is_hidden |= self.parts @ (beyond > 0) > 0.5
        score = match.score
        if is_covered.any() and beyond.max() < self.reach * match.shape.std():
            covered = self.base[self.parts[is_covered].any(axis=0)]
            is_clear = np.abs(self.base[:, None] - covered).min(axis=1) > self.reach
            score = max(score, float(match.points[is_clear].sum()) / max(1, is_clear.sum()))
        return score, tuple(by_region(is_hidden).tolist())
