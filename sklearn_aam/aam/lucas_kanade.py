"""The pain paper's solver: inverse compositional gradient descent on grey pixels.

Matthews and Baker (2004), "Active appearance models revisited". Each iteration finds the small
warp of the mean texture that best explains the image, and composes its inverse with the shape.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.ndimage import binary_erosion

from ..geometry.lanes import N_LANES, kernel, load, load_halves, repeat, to_halves, total
from ..geometry.mesh import Mesh
from ..geometry.procrustes import to_complex, to_points
from ..geometry.sampling import bounding_box, crop
from .appearance import normalize_texture
from .examples import Examples
from .shape import ShapeModel
from .subspace import Subspace

# Coarse to fine: the share of the pixels, shape modes, texture modes and most iterations.
_LEVELS = ((1 / 16, 2, 10, 15), (1 / 4, 6, 30, 10), (1, 16, 50, 8))
_TOLERANCE = 0.1  # of the mesh's pixels: a smaller step ends the level


@dataclass(frozen=True, eq=False)
class LucasKanade:
    """One level of detail."""

    mesh: Mesh
    shape: ShapeModel
    texture: Subspace
    basis: np.ndarray  # (n_parameters, n_points, 2): the similarity's modes, then the object's
    slopes: np.ndarray  # (2, n_points, n_points): times a shape, d(image)/d(mesh x, y) per point
    update: np.ndarray  # (n_parameters + 1, n_pixels) halves: a texture to parameters and contrast
    max_iter: int
    solves_appearance: bool

    def __post_init__(self) -> None:
        if self.update.shape[1] != self.mesh.n_pixels + -self.mesh.n_pixels % N_LANES:
            raise ValueError("the arrays of a LucasKanade do not belong together")

    @classmethod
    def fit_levels(
        cls, examples: Examples, n_pixels: int, *, solves_appearance: bool
    ) -> list["LucasKanade"]:
        """Learn every level. Without `solves_appearance`, appearance is projected out once."""
        levels = []
        for share, n_shape, n_texture, max_iter in _LEVELS:
            shape = ShapeModel.fit(to_points(examples.shapes), n_shape)
            mesh = Mesh.with_area(shape.base, max(200, round(share * n_pixels)))
            textures = normalize_texture(np.array([mesh.warp(*pair) for pair in examples.pairs()]))
            texture = Subspace.fit(textures, n_texture)
            basis = np.vstack([shape.similarity_basis, shape.modes.components]).reshape(
                -1, *shape.base.shape
            )
            weights = mesh.pixel_weights()
            descent = _steepest_descent(mesh, _motion(weights, basis), texture.mean)
            # Brightness and contrast are projected out too, so that raw pixels can be used.
            lighting = np.vstack([np.ones_like(texture.mean), texture.mean, texture.components])
            update = _least_squares(descent, np.linalg.qr(lighting.T)[0].T)
            contrast = texture.mean / max(texture.mean @ texture.mean, 1e-6)
            update = to_halves(
                np.pad(np.vstack([update, contrast]), [(0, 0), (0, -len(contrast) % N_LANES)])
            )
            slopes = _slopes(mesh)
            levels.append(
                cls(mesh, shape, texture, basis, slopes, update, max_iter, solves_appearance)
            )
        return levels

    def refine(self, image: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Descend from a complex shape until the steps are small."""
        points = to_points(shape)
        patch = crop(image, bounding_box(points, 0.5 * shape.std()), self.mesh.step_for(points))
        points = patch.from_image(points)
        motion = _motion(self.mesh.pixel_weights(), self.basis) if self.solves_appearance else None
        for _ in range(self.max_iter):
            points, length = self.iterate(patch.pixels, points, motion)
            if length < _TOLERANCE:
                break
        return to_complex(patch.to_image(points))

    def iterate(
        self, pixels: np.ndarray, points: np.ndarray, motion: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """Take one step; return the new points and the step's root-mean-square length."""
        sampled = self.mesh.sample(pixels, points)
        if motion is None:
            result = _multiply(self.update, sampled)
            parameters = result[:-1] / max(result[-1], 1)
        else:
            sampled = normalize_texture(sampled)
            template = self.texture.reconstruct(self.texture.project(sampled))
            descent = _steepest_descent(self.mesh, motion, template)
            parameters = _least_squares(descent, self.texture.components) @ (sampled - template)
        step = (parameters @ self.basis.reshape(len(parameters), -1)).reshape(-1, 2)
        along_x, along_y = self.slopes @ points
        moved = points - step[:, :1] * along_x - step[:, 1:] * along_y
        return self.shape.constrain(moved), float(parameters @ parameters / len(points)) ** 0.5


@kernel
def _multiply(halves: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Return a matrix of halves, padded to whole lanes, times a vector."""
    n_rows, width = halves.shape
    padded, out = np.zeros(width, np.float32), np.empty(n_rows)
    for i in range(len(vector)):
        padded[i] = vector[i]
    for row in range(n_rows):
        a = b = c = d = repeat(0)  # four running sums, so that no addition waits for the last
        for i in range(0, width, N_LANES):
            a, b, c, d = b, c, d, a + load(padded, i) * load_halves(halves, row * width + i)
        out[row] = total(a + b + c + d)
    return out


def _motion(weights: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return how each parameter moves each pixel: (2, n_parameters, n_pixels)."""
    return basis.transpose(2, 0, 1).astype(np.float32) @ weights.T


def _steepest_descent(mesh: Mesh, motion: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Return how the template changes with each parameter: (n_parameters, n_pixels)."""
    inner = binary_erosion(mesh.mask)[mesh.mask]  # the mask's edge is no gradient
    down, across = (slope[mesh.mask] * inner for slope in np.gradient(mesh.unmask(template)))
    return across * motion[0] + down * motion[1]


def _least_squares(descent: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """Return the matrix from a texture error to parameters, blind to orthonormal `ignored` rows."""
    descent = descent - (descent @ ignored.T) @ ignored
    hessian = (descent @ descent.T).astype(float)
    hessian[np.diag_indices_from(hessian)] += 1e-3 * hessian.diagonal().mean() + 1e-9
    return solve(hessian, np.eye(len(hessian)), assume_a="pos").astype(np.float32) @ descent


def _slopes(mesh: Mesh) -> np.ndarray:
    """Average the affine maps of the triangles at each point, by area."""
    n_points = len(mesh.shape)
    areas = np.bincount(mesh.runs[:, 0], mesh.runs[:, 3], len(mesh.triangles))
    slopes, totals = np.zeros((2, n_points, n_points)), np.zeros(n_points)
    for corners, barycentric, area in zip(mesh.triangles, mesh.barycentric, areas, strict=True):
        slopes[:, corners[:, None], corners] += area * barycentric.T[:2, None]
        totals[corners] += area
    # A point that owns no pixel follows the affine map of the whole shape.
    whole = np.linalg.pinv(np.c_[mesh.shape, np.ones(n_points)])[:2, None]
    return (slopes + whole) / (totals[:, None] + 1)
