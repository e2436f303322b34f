"""The pain paper's appearance features: warped pixels and their discrete cosine transform."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.fft import dct

from .._aam.appearance import normalize_texture
from .._geometry.mesh import Mesh
from .._geometry.procrustes import fit_similarity, generalized_procrustes, to_complex, to_points
from .._parameters import check_count, check_option
from ..engine._extraction import Extractor
from ..frames import check_frames, get_training_shapes
from ..limits import MAX_TEXTURE_PIXELS
from ._base import PixelStep


class CanonicalAppearance(PixelStep):
    """The face's grey values, warped onto the base shape (CAPP).

    The columns are `pixel_<row>_<column>` for each pixel inside the base shape, as float32. At the
    default size that is 108 kB a frame: for long video, prefer `CanonicalAppearanceDCT`.

    Parameters
    ----------
    n_pixels : int, default=27000
        About how many pixels the base shape covers.
    warp : {"piecewise", "similarity"}, default="piecewise"
        "piecewise" moves every landmark to its place in the base shape. "similarity" removes only
        position, rotation and size, which the pain paper reports to work poorly.
    normalize : bool, default=True
        Give each frame zero mean and unit length, a scale that suits `SimilarityNormalizedShape`
        and a default `AUDetector`. Otherwise the values run from 0 to 255.
    memory : path or joblib.Memory, default=None
        Where to cache each sequence's features.
    n_jobs : int, default=None
        How many videos, or batches of images, to read at once.

    Attributes
    ----------
    mesh_ : Mesh
        The base `shape` in the picture's pixels, its `triangles` and its `mask`.

    Examples
    --------
    >>> from sklearn_aam import CanonicalAppearance, datasets
    >>> X, _ = datasets.make_faces(n_subjects=2, n_frames=5, random_state=0)
    >>> step = CanonicalAppearance(n_pixels=2000).fit(X)
    >>> pictures = step.inverse_transform(step.transform(X))
    >>> pictures.shape == (10, *step.mesh_.mask.shape)
    True
    """

    def __init__(
        self,
        *,
        n_pixels: int = 27_000,
        warp: str = "piecewise",
        normalize: bool = True,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_pixels = n_pixels
        self.warp = warp
        self.normalize = normalize
        self.memory = memory
        self.n_jobs = n_jobs

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the base shape from the rows of the frame table `X` that have landmarks."""
        check_option(self.warp, "warp", ["piecewise", "similarity"])
        shapes = get_training_shapes(check_frames(X, needs=["image"]))[1]
        self.mesh_ = make_mesh(shapes, self.n_pixels)
        return self

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return textures as pictures (n_frames, height, width), which are 0 outside the mask."""
        textures = self._check_output(X)
        return self.mesh_.unmask(textures)

    def _extractor(self) -> Extractor:
        read = read_texture if self.warp == "piecewise" else _read_rigid_texture
        mesh = self.mesh_
        return Extractor(
            partial(read, mesh, self.normalize), len(mesh.shape), mesh.n_pixels, np.float32
        )

    def _name_features(self) -> list[str]:
        return [f"pixel_{row}_{column}" for row, column in np.argwhere(self.mesh_.mask).tolist()]


class CanonicalAppearanceDCT(CanonicalAppearance):
    """The lowest frequencies of `CanonicalAppearance`'s pictures: the pain paper's APP.

    The columns are `dct_<row>_<column>`: the entries of `scipy.fft.dctn(picture, norm="ortho")` in
    JPEG's zigzag order, so the first 100 of 500 are those of `n_coefficients=100`.

    Parameters
    ----------
    n_coefficients : int, default=500
        How many to keep; capped at the picture's size.
    n_pixels, warp, normalize, memory, n_jobs
        As in `CanonicalAppearance`.

    Attributes
    ----------
    mesh_ : Mesh
        The base `shape` in the picture's pixels, its `triangles` and its `mask`.
    frequencies_ : ndarray of shape (n_coefficients, 2)
        The vertical and horizontal frequency of each column.

    Examples
    --------
    >>> from sklearn_aam import CanonicalAppearanceDCT, datasets
    >>> X, _ = datasets.make_faces(n_subjects=2, n_frames=5, random_state=0)
    >>> step = CanonicalAppearanceDCT(n_coefficients=100).fit(X)
    >>> step.transform(X).shape
    (10, 100)
    >>> step.get_feature_names_out()[:4].tolist()
    ['dct_0_0', 'dct_0_1', 'dct_1_0', 'dct_2_0']
    """

    def __init__(
        self,
        n_coefficients: int = 500,
        *,
        n_pixels: int = 27_000,
        warp: str = "piecewise",
        normalize: bool = True,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_pixels=n_pixels, warp=warp, normalize=normalize, memory=memory, n_jobs=n_jobs
        )
        self.n_coefficients = n_coefficients

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the base shape from the rows of the frame table `X` that have landmarks."""
        check_count(self.n_coefficients, "n_coefficients")
        super().fit(X)
        self.frequencies_ = _zigzag(*self.mesh_.mask.shape)[: self.n_coefficients].copy()
        return self

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the pictures (n_frames, height, width) that coefficients describe."""
        coefficients = self._check_output(X)
        vertical, horizontal = self._get_cosines()
        spectra = np.zeros((len(coefficients), len(vertical), len(horizontal)))
        spectra[:, *self.frequencies_.T] = coefficients
        return vertical.T @ spectra @ horizontal

    def _get_cosines(self) -> list[np.ndarray]:
        """Return the rows of the two DCT matrices that are needed: far less work than an FFT."""
        sizes = zip(self.mesh_.mask.shape, self.frequencies_.max(axis=0) + 1, strict=True)
        return [dct(np.eye(size), axis=0, norm="ortho")[:count] for size, count in sizes]

    def _extractor(self) -> Extractor:
        parts: tuple = self.mesh_.mask, *self._get_cosines(), self.frequencies_, self.normalize
        describe = partial(_read_spectrum, super()._extractor().extract, *parts)
        return Extractor(describe, len(self.mesh_.shape), len(self.frequencies_))

    def _name_features(self) -> list[str]:
        return [f"dct_{row}_{column}" for row, column in self.frequencies_.tolist()]


def make_mesh(shapes: np.ndarray, n_pixels: int) -> Mesh:
    """Triangulate the mean of `shapes`, at the size that the parameter `n_pixels` asks for."""
    check_count(n_pixels, "n_pixels", least=16, most=MAX_TEXTURE_PIXELS)
    return Mesh.with_area(generalized_procrustes(shapes), n_pixels)


def read_texture(mesh: Mesh, normalize: bool, image: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return the texture under `shape`."""
    texture = mesh.warp(image, shape)
    return normalize_texture(texture) / len(texture) ** 0.5 if normalize else texture


def _read_rigid_texture(
    mesh: Mesh, normalize: bool, image: np.ndarray, shape: np.ndarray
) -> np.ndarray:
    """Return the texture under the base shape, in the pose of `shape`."""
    a, b = fit_similarity(mesh.shape, shape)
    return read_texture(mesh, normalize, image, to_points(a * to_complex(mesh.shape) + b))


def _read_spectrum(
    read: Callable,
    mask: np.ndarray,
    vertical: np.ndarray,
    horizontal: np.ndarray,
    frequencies: np.ndarray,
    is_normalized: bool,
    image: np.ndarray,
    shape: np.ndarray,
) -> np.ndarray:
    picture = np.zeros(mask.shape, np.float32)
    picture[mask] = read(image, shape)
    coefficients = (vertical @ picture @ horizontal.T)[*frequencies.T]
    if is_normalized:  # the mean is zero but for rounding, which a scaler would amplify
        coefficients[0] = 0
    return coefficients


def _zigzag(height: int, width: int) -> np.ndarray:
    """Return every (row, column) by anti-diagonals, which are walked down and up in turn."""
    rows, columns = np.indices((height, width)).reshape(2, -1)
    diagonals = rows + columns
    order = np.lexsort((np.where(diagonals % 2, rows, columns), diagonals))
    return np.stack([rows[order], columns[order]], axis=1)
