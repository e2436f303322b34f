"""Similarity alignment of shapes, as arrays of shape (..., n_landmarks, 2)."""

import numpy as np


def to_complex(shapes: np.ndarray) -> np.ndarray:
    """Return points as x + iy, in which a similarity transform is `a * z + b`."""
    return np.ascontiguousarray(shapes, dtype=float).view(complex)[..., 0]


def to_points(shapes: np.ndarray) -> np.ndarray:
    """Undo `to_complex`."""
    return np.ascontiguousarray(shapes, dtype=complex)[..., None].view(float)


def fit_similarity(reference: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return complex (a, b) such that `a * reference + b` is nearest to each shape.

    `abs(a)` is the scale and `np.angle(a)` the clockwise rotation.
    """
    source, targets = to_complex(reference), to_complex(shapes)
    centred = source - source.mean()
    a = np.vecdot(centred, targets) / np.vecdot(centred, centred).real
    return a, targets.mean(axis=-1) - a * source.mean()


def nearest_pose(shape: np.ndarray, base: np.ndarray) -> tuple[complex, complex]:
    """Return `fit_similarity` of one complex shape, for a centred base of unit radius."""
    return np.vdot(base, shape) / len(base), shape.sum() / len(base)


def align(shapes: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Remove translation, rotation and scale relative to `reference`; NaN shapes stay NaN.

    What remains of `aligned - reference` is orthogonal to the reference's similarity transforms.
    """
    a, b = fit_similarity(reference, shapes)
    with np.errstate(invalid="ignore"):
        return to_points((to_complex(shapes) - b[..., None]) / a[..., None])


def generalized_procrustes(shapes: np.ndarray) -> np.ndarray:
    """Return the mean shape: centred, of unit root-mean-square radius, at the average rotation."""
    points = to_complex(shapes)
    points = points - points.mean(axis=1, keepdims=True)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    mean = points[0]
    for _ in range(100):  # power iteration: align to the mean, then average
        previous, mean = mean, np.vecdot(points, mean) @ points
        mean /= np.linalg.norm(mean)
        if np.linalg.norm(mean - previous) < 1e-12:
            break
    rotation = np.angle(np.vecdot(mean, points).sum())
    return to_points(mean * np.exp(1j * rotation) * np.sqrt(len(mean)))


def carry(points: np.ndarray, base: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Move complex `points` as the centred `base`, of unit radius, moves onto one `shape`."""
    return (np.vdot(base, shape) * points + shape.sum()) / len(base)


def turn_in_box(shape: np.ndarray) -> list[np.ndarray]:
    """Return a complex shape at the three other quarter turns about the middle of its box."""
    middle = complex(shape.real.min() + shape.real.max(), shape.imag.min() + shape.imag.max()) / 2
    return [middle + turn * (shape - middle) for turn in (1j, -1j, -1)]


def place_in_boxes(shape: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return copies of `shape` with the centre and area of each (left, top, right, bottom) box."""
    low, high = shape.min(axis=0), shape.max(axis=0)
    scale = np.sqrt(np.prod((boxes[:, 2:] - boxes[:, :2]) / (high - low), axis=1))
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return (shape - (low + high) / 2) * scale[:, None, None] + centres[:, None]
