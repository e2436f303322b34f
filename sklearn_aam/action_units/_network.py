"""The starter's network that scores the action units of each half of the face."""

from dataclasses import dataclass

import numpy as np

from .._geometry.procrustes import fit_similarity, nearest_pose, to_complex, to_points
from .._geometry.sampling import Image
from .._starter import read_weights
from .._starter.grid import FaceHalves
from .._starter.network import Network, run
from ..engine._extraction import Extractor
from ..landmarks._network_aligner import NetworkAligner, load_aligner

N_SIDES = 3  # the whole face, its right and its left
N_LANDMARKS = 68  # those that the network takes
_GUESSED_SIZES = (0.6, 0.8, 1, 1.25, 1.6)  # of the 68 points, relative to other landmarks


@dataclass(frozen=True, eq=False)
class AUNetwork:
    """A score is cut into levels by P(level <= j) = expit(thresholds[au, j] - score)."""

    aus: np.ndarray
    halves: FaceHalves
    network: Network
    leaning: np.ndarray  # (n_aus,): how far the whole face follows its stronger side
    thresholds: np.ndarray  # (n_aus, 5); infinite for the levels that an AU lacks
    rest: np.ndarray  # (n_aus,): the typical score of a face at rest
    rest_share: np.ndarray  # (n_aus,): how much of a person's difference from it is permanent
    rest_limits: np.ndarray  # (2, n_aus): the least and the most of that part among resting faces
    shared_error: float  # the correlation between the errors of the AUs in the pain score
    # A baseline fades out as a score rises this far above the person's rest: as far as from A to D.
    rest_reach: float = 8.0
    # If a table has other landmarks: the aligner that finds the 68, and their place on its base.
    aligner: NetworkAligner | None = None
    layout: np.ndarray | None = None

    def read(self, image: Image, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores of the whole face, its right and its left, and each half's features.

        The whole face has the mean of sides that agree, and nearly the higher of those that do not.
        A negative `leaning` takes the lower instead: a wink does not shut the eyes.
        """
        scores, features = run(self.network, self.halves.sample(image, shape)[0])
        sides = scores[:, 0, 0, : len(self.aus)]
        whole = (np.logaddexp(*self.leaning * sides) - np.log(2)) / self.leaning
        return np.array([whole, *sides]), features[:, 0, 0]

    def _extractor(self) -> Extractor:
        n_landmarks = N_LANDMARKS if self.layout is None else len(self.layout)
        n_features = N_SIDES * len(self.aus) + 2 * len(self.network[-2].bias)
        return Extractor(self._extract, n_landmarks, n_features, np.float32)

    def _extract(self, image: Image, landmarks: np.ndarray) -> np.ndarray:
        shape = to_complex(landmarks)
        if self.aligner is not None and self.layout is not None:
            pose = map(complex, fit_similarity(self.layout, landmarks))
            shape = self.aligner.refine(image, self.aligner.locate(image, *pose)[0]).shape
        return np.concatenate(self.read(image, shape), axis=None)


def load_au_network() -> AUNetwork:
    """Return the starter's network."""
    return read_weights(AUNetwork, "aus")


def locate_landmarks(image: Image, landmarks: np.ndarray) -> np.ndarray:
    """Return an upright face's landmarks, flat, in the coordinates of the starter's base."""
    aligner, given, fits = load_aligner(), to_complex(landmarks), []
    for size in _GUESSED_SIZES:
        pose: tuple = size * given.std(), given.mean()
        for _ in range(3):
            shape, presence = aligner.locate(image, *map(complex, pose))
            pose = nearest_pose(shape, aligner.base)
        fits.append((presence, pose))
    a, t = max(fits, key=lambda fit: fit[0])[1]
    return to_points((given - t) / a).ravel()
