"""Gradient histograms of each half of the face, in a canonical frame."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.interpolate import RBFInterpolator
from scipy.sparse import block_diag, csr_array
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_is_fitted

from .._aam.gradients import N_ORIENTATIONS, integrate_gradients, pool_histograms
from .._geometry.mesh import Mesh
from .._geometry.mirror import derive_mirror
from .._geometry.procrustes import generalized_procrustes, to_complex, to_points
from .._geometry.sampling import bounding_box, crop
from .._parameters import check_count, check_number
from ..engine._extraction import Extractor
from ..frames import check_frames, get_training_shapes
from ..schemes import find_scheme
from ._base import PixelStep

# Lengths are in root-mean-square radii of the base shape, from its centre.
_CORNER = np.array([-1.15, -1.76])  # of the half on the picture's left, with the forehead
_EXTENT = np.array([1.35, 3.35])  # it reaches a little over the midline
_N_VERTICES = (7, 13)
# Contrast is normalised within overlapping blocks of 2 x 2 cells. The cells of all blocks are then
# blended into the features' own grid, so that a histogram changes gently as an edge moves.
_CELL, _BLOCK_STEP = 0.21, 0.14
_GRID_STEP, _BLEND = 0.16, 0.05


class CanonicalGradients(PixelStep):
    """Square roots of histograms of gradient orientation, over each half of the face.

    A smoothing spline through the landmarks maps each half onto the same canonical half, one of
    them mirrored. The spline is stiff, so that it takes out head pose and proportions but leaves
    expression in the picture and passes little landmark error on. Unlike the mesh of
    `CanonicalAppearance`, it reaches the forehead.

    The columns come in pairs such as `right_cell_3_bin_0` and `left_cell_3_bin_0`, which trade
    places when the image is mirrored. If the landmarks are not symmetric, the halves are `first`
    and `second`. A frame takes 10 kB; `AUEvidence` reduces them as they are read.

    Parameters
    ----------
    stiffness : float, default=0.1
        Near 0 the spline moves every landmark to its place. From about 10 it is an affine map.
    radius : int, default=56
        The base shape's root-mean-square radius in the canonical frame's pixels.
    memory : path or joblib.Memory, default=None
        Where to cache each sequence's features.
    n_jobs : int, default=None
        How many videos, or batches of images, to read at once.

    Attributes
    ----------
    base_shape_ : ndarray of shape (n_points, 2)
        The mean of the landmarks `points_`: upright, centred and of unit radius.
    points_ : ndarray of shape (n_points,)
        The landmarks in use: all, less a named scheme's hair, ears and neck.
    is_symmetric_ : bool
        Whether the two halves are mirror images.
    positions_ : ndarray of shape (n_features, 2)
        Where each column's cell lies, in the coordinates of `base_shape_`.

    Examples
    --------
    >>> from sklearn_aam import CanonicalGradients, datasets
    >>> X, _ = datasets.make_faces(n_subjects=2, n_frames=5, random_state=0)
    >>> features = CanonicalGradients().set_output(transform="pandas").fit_transform(X)
    >>> features.filter(regex="^left").shape == features.filter(regex="^right").shape
    True
    """

    def __init__(
        self,
        *,
        stiffness: float = 0.1,
        radius: int = 56,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.stiffness = stiffness
        self.radius = radius
        self.memory = memory
        self.n_jobs = n_jobs

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the base shape from the rows of the frame table `X` that have landmarks."""
        check_number(self.stiffness, "stiffness")
        check_count(self.radius, "radius", least=10, most=500)
        shapes = get_training_shapes(check_frames(X, needs=["image"]))[1]
        self.n_landmarks_ = shapes.shape[1]
        self.points_, self.base_shape_, self.is_symmetric_ = _make_base_shape(shapes)
        grid = _cover_half(_GRID_STEP, margin=_CELL / 2)
        self.positions_ = np.vstack([grid, grid * [-1, 1]]).repeat(N_ORIENTATIONS, axis=0)
        blocks = _cover_half(_BLOCK_STEP, margin=_CELL)
        cells = blocks[:, None] + _make_grid(*2 * [np.array([-0.5, 0.5]) * _CELL])
        distances = cdist(grid, cells.reshape(-1, 2), "sqeuclidean") / _BLEND**2
        blend = np.exp(-distances / 2, dtype=np.float32) * (distances < 12)
        self.blend_ = blend / blend.sum(axis=1, keepdims=True)
        self.blocks_, self.cell_ = (blocks - _CORNER) * self.radius, _CELL * self.radius
        width, height = np.round(_EXTENT * self.radius).astype(int)
        vertices = _make_grid(*map(np.linspace, (-1, -1), (width, height), _N_VERTICES))
        self.mesh_ = Mesh.from_shape(vertices, (height, width))
        # A spline is linear in the landmarks, so the vertices are a matrix times a frame's shape.
        n_points = len(self.points_)
        spline = RBFInterpolator(
            self.base_shape_, np.eye(n_points), smoothing=self.stiffness * n_points
        )
        places = vertices / self.radius + _CORNER
        self.vertex_weights_ = np.stack([spline(places), spline(places * [-1, 1])])
        return self

    def project(self, X: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
        """Return `transform(X) @ weights`, holding only a few frames' features at a time."""
        check_is_fitted(self)
        return self._extract(X, self._extractor().weigh(weights))

    def _extractor(self) -> Extractor:
        blend = block_diag(2 * [csr_array(self.blend_)], format="csr")
        parts = self.points_, self.vertex_weights_, self.mesh_, self.blocks_, self.cell_
        describe = partial(_describe, *parts, blend)
        return Extractor(describe, self.n_landmarks_, len(self.positions_), np.float32)

    def _name_features(self) -> list[str]:
        halves = ["right", "left"] if self.is_symmetric_ else ["first", "second"]
        bins = list(np.ndindex(len(self.blend_), N_ORIENTATIONS))
        return [f"{half}_cell_{cell}_bin_{index}" for half in halves for cell, index in bins]


def _describe(
    points: np.ndarray,
    vertex_weights: np.ndarray,
    mesh: Mesh,
    blocks: np.ndarray,
    cell: float,
    blend: csr_array,
    image: np.ndarray,
    shape: np.ndarray,
) -> np.ndarray:
    vertices = vertex_weights @ shape[points]
    step = mesh.step_for(vertices[0]) / 2 + mesh.step_for(vertices[1]) / 2
    patch, cells = crop(image, bounding_box(vertices.reshape(-1, 2)), step), []
    for half in patch.from_image(vertices):
        canvas = mesh.sample(patch.pixels, half).reshape(mesh.mask.shape)
        cells.append(pool_histograms(integrate_gradients(canvas), blocks, cell, 2))
    # Roots even out the variance of full and empty bins; rounding can leave a bin below 0.
    return np.sqrt(np.maximum(blend @ np.reshape(cells, (-1, N_ORIENTATIONS)), 0)).ravel()


def _make_grid(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def _cover_half(step: float, margin: float) -> np.ndarray:
    """Return a grid over the canonical half, less the background beside the chin."""
    first, last = _CORNER + margin, _CORNER + _EXTENT - margin
    points = _make_grid(*map(np.linspace, first, last, ((last - first) / step + 1.5).astype(int)))
    x, y = points.T
    return points[(y < 0.6) | (np.hypot(x / 1.25, (y - 0.2) / 1.45) < 1)]


def _make_base_shape(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the points to use, their mean shape, and whether it is symmetric."""
    base = generalized_procrustes(shapes)
    scheme = find_scheme(base)
    mirror = derive_mirror(base, scheme.mirror if scheme else None)
    points = np.arange(len(base))
    if mirror is None:
        return points, base, False
    right = np.flatnonzero(base[:, 0] < base[mirror, 0])
    if scheme and mirror is scheme.mirror:
        points, right = np.unique(np.concatenate([*scheme.regions.values()])), scheme.sides["right"]
    return points, generalized_procrustes(_symmetrize(base, mirror, right)[None, points]), True


def _symmetrize(shape: np.ndarray, mirror: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Turn a centred shape upright, and average it with its mirror image."""
    points = to_complex(shape)
    points = points * np.exp(-1j * np.angle((points[mirror] - points)[right].sum()))
    return to_points((points - points[mirror].conj()) / 2)
