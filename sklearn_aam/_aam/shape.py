"""The shape model: a base shape, four similarity parameters and the object's own."""

from dataclasses import dataclass

import numpy as np

from .._geometry.procrustes import align, generalized_procrustes
from .subspace import Subspace


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Principal components of shapes, once translation, rotation and scale are removed."""

    base: np.ndarray  # (n_landmarks, 2), centred, of unit root-mean-square radius
    modes: Subspace  # of aligned shapes, flattened as x_0, y_0, x_1, ...

    @classmethod
    def fit(cls, shapes: np.ndarray, n_components: float | None = None) -> "ShapeModel":
        """Learn from shapes (n_frames, n_landmarks, 2); see `Subspace.fit` for `n_components`."""
        base = generalized_procrustes(shapes)
        return cls(base, Subspace.fit(align(shapes, base).reshape(len(shapes), -1), n_components))

    @property
    def similarity_basis(self) -> np.ndarray:
        """Orthonormal scale, rotation and two translations; orthogonal to the object's modes."""
        x, y = self.base.T
        one, zero = np.ones_like(x), np.zeros_like(x)
        basis = np.array([[x, y], [-y, x], [one, zero], [zero, one]]).transpose(0, 2, 1)
        return basis.reshape(4, -1) / np.sqrt(len(x))

    def project(self, shapes: np.ndarray) -> np.ndarray:
        """Return the object's own parameters of shapes (..., n_landmarks, 2)."""
        return self.modes.project(align(shapes, self.base).reshape(*shapes.shape[:-2], -1))

    def reconstruct(self, parameters: np.ndarray) -> np.ndarray:
        """Return the similarity-normalised shapes that parameters describe."""
        return self.modes.reconstruct(parameters).reshape(*parameters.shape[:-1], -1, 2)
