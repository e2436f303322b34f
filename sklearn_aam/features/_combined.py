"""The intensity paper's features: combined parameters of shape and texture."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt, map_coordinates

from .._aam.appearance import AppearanceModel
from .._aam.subspace import Subspace
from .._geometry.mesh import Mesh
from .._geometry.procrustes import align
from .._parameters import check_count, check_number
from ..engine._extraction import Extractor
from ..exceptions import InputError
from ..frames import get_training_shapes, spread_evenly, with_landmarks
from ._appearance import make_mesh, read_texture
from ._base import PixelStep

_ENLARGEMENT = 1.8  # of a synthesised face over the mesh, so that reading it back blurs little
_GREY_MEAN, _GREY_STD = 128, 36


class CombinedAAMParams(PixelStep):
    """The parameters of a combined model of shape and texture, as in the intensity paper.

    Shape parameters are weighted to the texture parameters' total variance, and a further principal
    component analysis joins the two. The columns are `aam_0`, `aam_1`, ... by falling variance.
    A fitted step can reconstruct the faces that it was trained on.

    Parameters
    ----------
    n_components : float, int or None, default=0.95
        The share of the variance to keep, or a number of parameters, or None for all. A number
        above what the training faces span is lowered, with a warning.
    n_pixels : int, default=8000
        About how many pixels a texture has.
    max_samples : int, default=1000
        The model is learnt from at most this many rows, spread evenly over the table. That bounds
        the memory and the arithmetic of `fit`.
    memory : path or joblib.Memory, default=None
        Where to cache each sequence's features.
    n_jobs : int, default=None
        How many videos, or batches of images, to read at once.

    Attributes
    ----------
    n_components_ : int
        The number of parameters.
    explained_variance_ : ndarray of shape (n_components_,)
        The variance of each parameter over the training faces.
    base_shape_ : ndarray of shape (n_landmarks, 2)
        The mean shape, of unit root-mean-square radius.
    mesh_ : Mesh
        The frame of the textures.
    shape_weight_ : float
        The factor that gives shape the variance of texture.
    model_ : Subspace
        The linear model of an aligned shape, times `shape_weight_`, followed by its texture.

    Examples
    --------
    >>> from sklearn_aam import CombinedAAMParams, datasets
    >>> X, _ = datasets.make_faces(n_subjects=3, n_frames=5, random_state=0)
    >>> step = CombinedAAMParams(n_components=4).fit(X)
    >>> step.transform(X).shape
    (15, 4)
    >>> mean_face = step.inverse_transform([[0, 0, 0, 0]])
    >>> mean_face["image"][0].dtype
    dtype('uint8')
    """

    def __init__(
        self,
        n_components: float | None = 0.95,
        *,
        n_pixels: int = 8000,
        max_samples: int = 1000,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_pixels = n_pixels
        self.max_samples = max_samples
        self.memory = memory
        self.n_jobs = n_jobs

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the model from the rows of the frame table `X` that have landmarks."""
        n_components = _check_n_components(self.n_components)
        check_count(self.max_samples, "max_samples", least=2)
        rows, shapes = get_training_shapes(X)
        chosen = spread_evenly(len(rows), self.max_samples)
        rows, shapes = rows[chosen], shapes[chosen]
        mesh = make_mesh(shapes, self.n_pixels)
        read = partial(read_texture, mesh, True)
        textures = self._extract(
            X.iloc[rows], Extractor(read, shapes.shape[1], mesh.n_pixels, np.float32)
        )
        model = AppearanceModel.fit(shapes, textures, mesh, n_components)
        if len(model.combined.variances) == 0:
            raise InputError("CombinedAAMParams needs at least two different faces with landmarks.")
        if isinstance(n_components, int) and len(model.combined.variances) < n_components:
            warnings.warn(
                f"n_components is {n_components}, but the {len(shapes)} training faces span only "
                f"{len(model.combined.variances)}; that many are kept.",
                stacklevel=2,
            )
        self.mesh_, self.base_shape_ = mesh, model.shape.base
        self.shape_weight_ = model.shape_weight
        self.explained_variance_ = model.combined.variances
        self.n_components_ = len(self.explained_variance_)
        # Multiplied out, the three analyses are one small matrix, quicker to apply and to store.
        faces = _join(self.shape_weight_, *model.reconstruct(np.eye(self.n_components_ + 1)[:, 1:]))
        self.model_ = Subspace(faces[0].copy(), faces[1:] - faces[0], self.explained_variance_)
        return self

    def inverse_transform(self, X: Any) -> pd.DataFrame:
        """Synthesise a face from each row of parameters.

        Returns
        -------
        DataFrame
            A frame table: `image` holds grey uint8 pictures, black around the face, and the
            landmarks are in their pixels. A row of NaN gives a black picture and no landmarks.
        """
        parameters = self._check_output(X)
        faces = self.model_.reconstruct(parameters)
        shapes, textures = np.split(faces, [self.base_shape_.size], axis=1)
        radius = _ENLARGEMENT / self.mesh_.step_for(self.base_shape_)
        size = round(2.4 * radius * np.abs(self.base_shape_).max())
        shapes = shapes.reshape(len(faces), -1, 2) * (radius / self.shape_weight_) + size / 2
        greys = self.mesh_.unmask(_GREY_MEAN + _GREY_STD * textures.shape[1] ** 0.5 * textures)
        images = [_draw(self.mesh_, *face, size) for face in zip(greys, shapes, strict=True)]
        return with_landmarks(pd.DataFrame({"image": images}), shapes)

    def _extractor(self) -> Extractor:
        return Extractor(
            partial(read_texture, self.mesh_, True),
            len(self.base_shape_),
            self.n_components_,
            reduce=partial(_project, self.model_, self.base_shape_, self.shape_weight_),
        )

    def _name_features(self) -> list[str]:
        return [f"aam_{component}" for component in range(self.n_components_)]


def _join(shape_weight: float, aligned: np.ndarray, textures: np.ndarray) -> np.ndarray:
    return np.hstack([shape_weight * aligned.reshape(len(aligned), -1), textures])


def _project(
    model: Subspace, base: np.ndarray, shape_weight: float, textures: np.ndarray, shapes: np.ndarray
) -> np.ndarray:
    return model.project(_join(shape_weight, align(shapes, base), textures))


def _check_n_components(value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, Integral):
        check_count(value, "n_components")
        return int(value)
    check_number(value, "n_components", most=1)
    return float(value)


def _draw(mesh: Mesh, picture: np.ndarray, shape: np.ndarray, size: int) -> np.ndarray:
    """Warp a picture of the canonical frame onto `shape`, by the mesh's own triangles."""
    canvas = np.zeros((size, size), np.uint8)
    if np.isnan(shape).any():
        return canvas
    sources = np.full((size, size, 2), np.nan)  # where in `picture` each pixel comes from
    for triangle in mesh.triangles:
        corners = shape[triangle]
        left, top = np.clip(corners.min(axis=0), 0, size).astype(int)
        right, bottom = np.clip(corners.max(axis=0) + 1, 0, size).astype(int)
        y, x = np.mgrid[top:bottom, left:right]
        weights = np.dstack([x, y, np.ones_like(x)]) @ np.linalg.pinv(np.c_[corners, np.ones(3)])
        inside = (weights >= -1e-9).all(axis=-1)
        sources[y[inside], x[inside]] = weights[inside] @ mesh.shape[triangle]
    face = ~np.isnan(sources[..., 0])
    greys = np.zeros(face.shape)
    greys[face] = map_coordinates(
        _extend(picture, mesh.mask), sources[face].T[::-1], mode="nearest"
    )
    return np.clip(_extend(greys, face, reach=3).round(), 0, 255).astype(np.uint8)


def _extend(picture: np.ndarray, mask: np.ndarray, reach: float = np.inf) -> np.ndarray:
    """Continue the values at the mask's edge outwards, so that interpolation there stays clean."""
    distances, nearest = distance_transform_edt(~mask, return_indices=True)
    return np.where(distances <= reach, picture[*nearest], 0)
