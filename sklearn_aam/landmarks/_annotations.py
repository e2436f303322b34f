"""Reading annotated frames: their faces, the starter's own view of each, and the checks on both."""

import numpy as np

from .._aam.examples import Examples, cut_out
from .._geometry.procrustes import fit_similarity, to_complex, to_points
from .._geometry.sampling import Image
from ..exceptions import InputError
from ..frames import Sources
from ..io import iter_images
from ..schemes import Scheme, get_scheme
from ._model import load_starter_model
from ._network_aligner import load_aligner

# Distances are in radii of the face, and between the corners of the eyes and of the mouth.
_SAME_PLACE = 0.3
_SAME_WHEN_RESIZED = 0.1
_NO_FACE_QUALITY = 0.1  # a face that is only hard to fit gets more


def read_annotated(
    sources: Sources, shapes: np.ndarray, groups: np.ndarray, scheme: Scheme | None, radius: float
) -> tuple[Examples, np.ndarray]:
    """Return each face, reduced towards `radius`, and the starter's fit of it there, or NaN.

    Landmarks that lie on no face are refused.
    """
    points, count = to_complex(shapes), len(shapes)
    patches: list = [None] * count
    placed, seen = np.empty_like(points), np.empty((count, 68), complex)
    is_astray = np.zeros(count, bool)
    for i, image in iter_images(sources):
        _check_inside(shapes[i], image, sources.row[i])
        if scheme is None:
            seen[i] = _find_face_under(image, points[i])
        else:
            seen[i], is_astray[i] = _compare(image, points[i], scheme, sources.row[i])
        patches[i], placed[i] = cut_out(image, shapes[i], radius)
    if is_astray.mean() > 0.5:
        raise InputError(
            f"Row {sources.row[is_astray.argmax()]}: the landmarks do not lie on the face in the "
            f"image, as in {is_astray.sum()} of {count} annotated rows. Were they made on a "
            "resized, cropped or turned copy, or for other images?"
        )
    scale = (placed.std(axis=1) / points.std(axis=1))[:, None]
    return Examples(patches, placed, groups), placed[:, :1] + scale * (seen - points[:, :1])


def lay_starter_over(shape: np.ndarray, scheme: Scheme) -> np.ndarray:
    """Return the starter's base with its eye and mouth corners nearest to a complex shape's."""
    base = load_aligner().base
    a, t = fit_similarity(to_points(_corners(base)), to_points(_corners(shape, scheme)))
    return a * base + t


def _compare(
    image: Image, shape: np.ndarray, scheme: Scheme, row: object
) -> tuple[np.ndarray, bool]:
    """Return the starter's fit of an annotated face, and whether the face is plainly elsewhere."""
    corners = _corners(shape, scheme)
    here = load_aligner().follow(image, lay_starter_over(shape, scheme))
    if _distance(corners, here.shape) < _SAME_PLACE and here.quality > _NO_FACE_QUALITY:
        return here.shape if here.ok else np.full(68, np.nan), False
    if here.quality > _NO_FACE_QUALITY and not here.ok:
        return np.full(68, np.nan), False
    faces = [fit.shape for fit in load_starter_model().search(image, quick=True)]
    for face in faces:
        if _distance(corners, face) < _SAME_PLACE:
            return face, False
        factor = np.vdot(corners, _corners(face)).real / np.vdot(corners, corners).real
        if _distance(factor * corners, face) < _SAME_WHEN_RESIZED:
            raise InputError(
                f"Row {row}: the landmarks do not lie on the face in the image, but would if they "
                f"were multiplied by {factor:.2f}. Were they made on a resized copy?"
            )
    return np.full(68, np.nan), bool(faces)


def _find_face_under(image: Image, shape: np.ndarray) -> np.ndarray:
    """Return the starter's fit of the face that landmarks of an unknown scheme lie on, or NaN."""
    for face in load_starter_model().search(image, quick=True):
        radius = face.shape.std()
        if abs(shape.mean() - face.shape.mean()) < radius and shape.std() < 2 * radius:
            return face.shape
    return np.full(68, np.nan)


def _corners(shape: np.ndarray, scheme: Scheme | None = None) -> np.ndarray:
    scheme = scheme or get_scheme(68)
    return shape[[*scheme.eye_corners, *scheme.mouth_corners]]


def _distance(corners: np.ndarray, face: np.ndarray) -> float:
    return np.abs(corners - _corners(face)).mean() / face.std()


def _check_inside(shape: np.ndarray, image: Image, row: object) -> None:
    height, width = image.shape[:2]
    if ((shape >= -1) & (shape <= [width, height])).all(axis=1).mean() < 0.5:
        raise InputError(f"Row {row}: most landmarks are outside the {width} x {height} image.")
    if to_complex(shape).std() < 2:
        raise InputError(f"Row {row}: the landmarks span a few pixels. They must be in pixels.")
