"""Telling whether two fits in one recording show the same person. This is not face recognition."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .cascade import Cascade, Fit
from .examples import Examples
from .subspace import Subspace

_N_NUISANCES = 30
_TONE_WEIGHT = 0.5


class Look(NamedTuple):
    """How a fitted face looks; or several, with one more leading axis."""

    histograms: np.ndarray  # flat, less what changes within a person
    tones: np.ndarray  # the skin's log brightness: as it is, and against the whole image's

    def distance(self, other: "Look") -> np.ndarray:
        """Return how unlike the looks are: mostly under 0.45 for one person, and over for two."""
        difference = self.histograms - other.histograms
        # Exposure changes one tone and a passer-by the other; another skin changes both.
        tone = np.abs(self.tones - other.tones).min(axis=-1)
        return np.sqrt(np.vecdot(difference, difference)) + _TONE_WEIGHT * tone


@dataclass(frozen=True, eq=False)
class Identity:
    """The directions in which one person's histograms change with pose, expression and light."""

    nuisances: np.ndarray  # (n_nuisances, n_points * N_BINS), orthonormal

    @classmethod
    def fit(cls, examples: Examples, cascade: Cascade, rng: np.random.Generator) -> "Identity":
        """Learn from the differences within each group of examples."""
        drawn = examples.draw(300, rng)
        pairs = zip(drawn.patches, drawn.shapes, strict=True)
        seen = np.array([cascade.judge(*pair).histograms.ravel() for pair in pairs])
        for group in np.unique(drawn.groups):
            seen[drawn.groups == group] -= seen[drawn.groups == group].mean(axis=0)
        return cls(Subspace.fit(seen, _N_NUISANCES).components)

    def look(self, image: np.ndarray, fit: Fit) -> Look:
        """Return the look of a fit."""
        seen = fit.histograms.ravel()
        own = (seen - (self.nuisances @ seen) @ self.nuisances) * (10 / len(seen) ** 0.5)
        height, width = image.shape[:2]
        inner = (fit.shape + fit.shape.sum() / len(fit.shape)) / 2  # halfway to the centre
        rows, columns = inner.imag.astype(int), inner.real.astype(int)
        skin = image.reshape(height * width, -1).take(rows * width + columns, axis=0, mode="clip")
        scene = image[:: 1 + height // 16, :: 1 + width // 16]
        tone, light = (np.log(10 + int(pixels.sum()) / pixels.size) for pixels in (skin, scene))
        return Look(own, np.array([tone, tone - light]))
