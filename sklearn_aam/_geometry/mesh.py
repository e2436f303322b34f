"""The canonical frame: a triangulated shape on a pixel grid, and the piecewise-affine warp."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, Delaunay

from .lanes import N_LANES, kernel, load, repeat, store
from .procrustes import to_complex
from .sampling import bounding_box, crop, interpolate

_RAMP = np.arange(N_LANES, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Mesh:
    """A shape whose triangles cover a mask. A texture is the mask's pixels, row by row."""

    shape: np.ndarray  # (n_landmarks, 2), in the mask's pixels
    triangles: np.ndarray  # (n_triangles, 3) landmark indices
    mask: np.ndarray  # (height, width)
    barycentric: np.ndarray  # (n_triangles, 3, 3): times (x, y, 1), the weights of the vertices
    runs: np.ndarray  # (n_runs, 4): triangle, x, y and length of each stretch of a row
    n_pixels: int  # the length of a texture

    def __post_init__(self) -> None:
        """Refuse arrays that disagree, as the kernel does not check bounds."""
        triangle, _, _, length = self.runs.T
        if not (
            self.shape.shape[1:] == (2,)
            and self.barycentric.shape == (*self.triangles.shape, 3) == (len(self.triangles), 3, 3)
            and np.isin(self.triangles, np.arange(len(self.shape))).all()
            and np.isin(triangle, np.arange(len(self.triangles))).all()
            and np.all((length > 0) & (length <= self.mask.size))
            and length.sum() == self.n_pixels == self.mask.sum()
        ):
            raise ValueError("the arrays of a Mesh do not belong together")

    @classmethod
    def from_shape(cls, shape: np.ndarray, size: tuple[int, int]) -> "Mesh":
        """Triangulate `shape` on a grid of `size` (height, width).

        Of coincident landmarks, one becomes the vertex.
        """
        delaunay = Delaunay(shape)
        rows, columns = np.indices(size)
        owner = delaunay.find_simplex(np.stack([columns, rows], axis=-1))
        changes = np.diff(owner, axis=1, prepend=-1, append=-1) != 0
        y, x = np.nonzero(changes)
        triangle = np.pad(owner, [(0, 0), (0, 1)], constant_values=-1)[y, x]
        runs = np.stack([triangle, x, y, np.diff(x, append=0)], axis=1)[triangle >= 0]
        corners = np.dstack([shape[delaunay.simplices], np.ones(delaunay.simplices.shape)])
        return cls(
            shape,
            np.ascontiguousarray(delaunay.simplices, np.int64),
            owner >= 0,
            np.ascontiguousarray(np.linalg.pinv(corners.transpose(0, 2, 1))),
            np.ascontiguousarray(runs, np.int64),
            int(runs[:, 3].sum()),
        )

    @classmethod
    def with_area(cls, shape: np.ndarray, n_pixels: int) -> "Mesh":
        """Scale `shape` to cover about `n_pixels`, and triangulate it."""
        scaled = (shape - shape.min(axis=0)) * np.sqrt(n_pixels / ConvexHull(shape).volume)
        width, height = np.ceil(scaled.max(axis=0)).astype(int) + 1
        return cls.from_shape(scaled, (height, width))

    def warp(self, image: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Return the float32 grey texture under `shape`, reducing large faces first."""
        patch = crop(image, bounding_box(shape), self.step_for(shape))
        return self.sample(patch.pixels, patch.from_image(shape))

    def step_for(self, shape: np.ndarray) -> float:
        """Return how many image pixels one of the mesh's spans under `shape`."""
        ours, theirs = to_complex(self.shape), to_complex(shape)
        ours, theirs = ours - ours.sum() / len(ours), theirs - theirs.sum() / len(ours)
        return float(np.vdot(theirs, theirs).real / np.vdot(ours, ours).real) ** 0.5

    def sample(self, pixels: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Return the texture under `shape` in a patch's pixels, by bilinear interpolation."""
        if shape.shape != self.shape.shape:
            raise ValueError(f"Expected a shape of {self.shape.shape}; got {shape.shape}.")
        texture = np.empty(self.n_pixels, np.float32)
        shape = np.array(shape, float, order="C")
        _warp(pixels, shape, self.triangles, self.barycentric, self.runs, texture)
        return texture

    def unmask(self, textures: np.ndarray) -> np.ndarray:
        """Turn textures (..., n_pixels) into pictures (..., height, width)."""
        pictures = np.zeros(textures.shape[:-1] + self.mask.shape, textures.dtype)
        for index in np.ndindex(textures.shape[:-1]):  # ten times as fast as one fancy index
            pictures[index][self.mask] = textures[index]
        return pictures

    def pixel_weights(self) -> np.ndarray:
        """Return how far each pixel moves with each landmark: (n_pixels, n_landmarks)."""
        triangle = np.repeat(self.runs[:, 0], self.runs[:, 3])
        y, x = np.nonzero(self.mask)
        weights = np.zeros((len(x), len(self.shape)), np.float32)
        local = np.einsum("pvk,kp->pv", self.barycentric[triangle], [x, y, np.ones(len(x))])
        np.put_along_axis(weights, self.triangles[triangle], local, axis=1)
        return weights


@kernel
def _warp(
    pixels: np.ndarray,
    shape: np.ndarray,
    triangles: np.ndarray,
    barycentric: np.ndarray,
    runs: np.ndarray,
    out: np.ndarray,
) -> None:
    affines = np.empty((len(triangles), 2, 3), np.float32)
    for t in range(len(triangles)):
        for axis in range(2):
            for k in range(3):
                value = 0.0
                for vertex in range(3):
                    value += shape[triangles[t, vertex], axis] * barycentric[t, vertex, k]
                affines[t, axis, k] = value
    # A run writes whole lanes; the next run overwrites the surplus.
    x, y = np.empty(len(out) + N_LANES, np.float32), np.empty(len(out) + N_LANES, np.float32)
    start = 0
    for run in range(len(runs)):
        t, row, length = runs[run, 0], np.float32(runs[run, 2]), runs[run, 3]
        x_offset = repeat(affines[t, 0, 1] * row + affines[t, 0, 2])
        y_offset = repeat(affines[t, 1, 1] * row + affines[t, 1, 2])
        columns = load(_RAMP, 0) + runs[run, 1]
        for i in range(start, start + length, N_LANES):
            store(x, i, columns * affines[t, 0, 0] + x_offset)
            store(y, i, columns * affines[t, 1, 0] + y_offset)
            columns = columns + N_LANES
        start += length
    interpolate(pixels, x, y, out)
