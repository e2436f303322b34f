"""Gradient histograms of each half of the face, in a canonical frame."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.interpolate import RBFInterpolator
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from ..aam.gradients import N_ORIENTATIONS, integrate_gradients, pool_histograms
from ..frames import check_frames, get_landmarks
from ..geometry.mesh import Mesh
from ..geometry.mirror import derive_mirror
from ..geometry.procrustes import align, generalized_procrustes, to_complex, to_points
from ..schemes import scheme_for
from ._base import FeatureStep, get_training_shapes
from ._pixels import describe_frames

# Lengths are in root-mean-square radii of the base shape, from its centre.
_CORNER = np.array([-1.25, -1.5])  # of the half on the picture's left, with some forehead
_EXTENT = np.array([1.4, 3.0])  # it reaches a little over the midline
_N_VERTICES = (7, 13)
_BLOCK_STEP, _CELL, _N_CELLS = 0.3, 0.225, 2
_SHAPE_WEIGHT = 10  # lets a landmark's coordinate vary about as much as a histogram's bin


class CanonicalGradients(FeatureStep):
    """Histograms of gradient orientation, and the landmarks, of each half of the face.

    A smoothing spline through the landmarks maps each half onto the same canonical half, one of
    them mirrored. The spline is stiff, so that it takes out head pose and proportions but leaves
    expression in the picture and passes little landmark error on. Unlike the mesh of
    `CanonicalAppearance`, it reaches the forehead.

    The columns come in pairs such as `right_block_3_bin_0` and `left_block_3_bin_0`, or
    `right_shape_x_17` and `left_shape_x_17` (numbered as on the right), which trade places when the
    image is mirrored. If the landmarks are not symmetric, the halves are `first` and `second`.
    A frame takes about 10 kB; `AUEvidence` reduces them as they are read.

    Parameters
    ----------
    stiffness : float, default=0.1
        Near 0 the spline moves every landmark to its place. From about 10 it is an affine map.
    radius : int, default=40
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
    mirror_ : ndarray of shape (n_points,) or None
        Each point's partner.
    blocks_ : ndarray of shape (n_blocks, 2)
        The centre of each block on the subject's right, in the coordinates of `base_shape_`.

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
        radius: int = 40,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.stiffness = stiffness
        self.radius = radius
        self.memory = memory
        self.n_jobs = n_jobs

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the base shape from the rows of the frame table `X` that have landmarks."""
        check_scalar(self.stiffness, "stiffness", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.radius, "radius", Integral, min_val=10, max_val=500)
        shapes = get_training_shapes(check_frames(X, needs=["image"]))[1]
        self.n_landmarks_ = shapes.shape[1]
        self.points_, self.base_shape_, self.mirror_ = _make_base_shape(shapes)
        self.blocks_ = _place_blocks()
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

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Return the features as float32, of shape (n_frames, n_features)."""
        return self.project(X, None)

    def project(self, X: pd.DataFrame, weights: np.ndarray | None) -> np.ndarray:
        """Return `transform(X) @ weights`, holding only a few frames' features at a time."""
        check_is_fitted(self)

        def reduce(histograms: np.ndarray, shapes: np.ndarray) -> np.ndarray:
            features = np.hstack([histograms, self._describe_shapes(shapes)], dtype=np.float32)
            return features if weights is None else features @ weights

        return describe_frames(
            X,
            get_landmarks(X, n_landmarks=self.n_landmarks_)[:, self.points_],
            self._describe_image,
            reduce,
            n_features=len(self._name_features()) if weights is None else weights.shape[1],
            dtype=np.float32 if weights is None else float,
            model=("gradients", self.base_shape_, self.vertex_weights_, self.mesh_, weights),
            memory=self.memory,
            n_jobs=self.n_jobs,
        )

    def _describe_image(self, image: np.ndarray, shape: np.ndarray) -> np.ndarray:
        centres, halves = (self.blocks_ - _CORNER) * self.radius, []
        for vertices in self.vertex_weights_ @ shape:
            canvas = self.mesh_.warp(image, vertices).reshape(self.mesh_.mask.shape)
            table = integrate_gradients(canvas)
            halves.append(pool_histograms(table, centres, _CELL * self.radius, _N_CELLS))
        return np.concatenate(halves, axis=None)

    def _describe_shapes(self, shapes: np.ndarray) -> np.ndarray:
        aligned = _SHAPE_WEIGHT * align(shapes, self.base_shape_)
        if self.mirror_ is not None:
            right = self._get_right_points()
            aligned = np.hstack([aligned[:, right], aligned[:, self.mirror_[right]] * [-1, 1]])
        return aligned.reshape(len(shapes), -1)

    def _get_right_points(self) -> np.ndarray:
        """Return the positions in `points_` of the right half, with the midline."""
        return np.flatnonzero(self.base_shape_[:, 0] <= self.base_shape_[self.mirror_, 0])

    def _name_features(self) -> list[str]:
        is_symmetric = self.mirror_ is not None
        halves = ["right_", "left_"] if is_symmetric else ["first_", "second_"]
        points = self.points_[self._get_right_points()] if is_symmetric else self.points_
        bins = np.ndindex(len(self.blocks_), _N_CELLS**2 * N_ORIENTATIONS)
        histograms = [f"block_{block}_bin_{index}" for block, index in bins]
        coordinates = [f"shape_{axis}_{point}" for point in points for axis in "xy"]
        return [half + name for half in halves for name in histograms] + [
            half + name for half in (halves if is_symmetric else [""]) for name in coordinates
        ]


def _make_grid(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def _place_blocks() -> np.ndarray:
    """Return a grid of centres, less those that would see only the background beside the chin."""
    centres = _make_grid(np.arange(-1, 0, _BLOCK_STEP), np.arange(-1.25, 1.35, _BLOCK_STEP))
    x, y = centres.T
    return centres[(y < 0.6) | (np.hypot(x / 1.25, (y - 0.2) / 1.45) < 1)]


def _make_base_shape(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return the points to use, their mean shape and their mirror map."""
    points, scheme = np.arange(shapes.shape[1]), scheme_for(shapes.shape[1])
    if scheme is not None:
        face = np.unique(np.concatenate(list(scheme.regions.values())))
        base = generalized_procrustes(shapes[:, face])
        mirror = face.searchsorted(scheme.mirror[face])
        symmetric = _symmetrize(base, mirror, np.isin(face, scheme.sides["right"]))
        # Another layout may have as many points as the scheme.
        if symmetric.std() > 0.95 * base.std():
            return face, symmetric, mirror
    base = generalized_procrustes(shapes)
    derived = derive_mirror(base)
    if derived is None:
        return points, base, None
    return points, _symmetrize(base, derived, base[:, 0] < base[derived, 0]), derived


def _symmetrize(shape: np.ndarray, mirror: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Turn a centred shape upright, and average it with its mirror image."""
    points = to_complex(shape)
    points = points * np.exp(-1j * np.angle((points[mirror] - points)[right].sum()))
    return to_points((points - points[mirror].conj()) / 2)
