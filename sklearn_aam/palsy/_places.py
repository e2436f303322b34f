"""Where the brow, lids and lips lie on each side, and the measures that follow from that.

Places are an array (..., 2, n_places). Its sides are right and left, each seen as a left side: x
runs outwards from the midline and y up from the eye line.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._aam.pose import find_axes, head_pose
from .._geometry.procrustes import to_complex, to_points
from ..facs import SIDES
from ..frames import REGIONS, get_hidden, get_landmarks, get_numbers, reject_rows
from ..schemes import Scheme, check_scheme, convert_landmarks, get_scheme

REGION_OF = {
    "brow_height": "brows",
    "eye_opening": "eyes",
    "mouth_corner_height": "mouth",
    "mouth_corner_excursion": "mouth",
    "smile_angle": "mouth",
    "upper_lip_height": "mouth",
    "lower_lip_height": "mouth",
    "dental_show": "mouth",
    "mouth_corner_offset": "mouth",
    "margin_reflex_1": "eyes",
    "margin_reflex_2": "eyes",
}
MEASURES = tuple(REGION_OF)
# The places are the measures, then the lower lip's middle, and then points that show the pose.
_BROW_Y, _, _CORNER_Y, _EXCURSION, _ANGLE, _UPPER_LIP_Y, _LOWER_LIP_Y, _, _CORNER_X = range(9)
_LIP_MIDDLE_Y, _NOSE_Y, _NOSE_X, _EAR_X, _EAR_Y, _CHIN_X = range(len(MEASURES), len(MEASURES) + 6)
_HEIGHTS = [_BROW_Y, _CORNER_Y, _UPPER_LIP_Y, _LOWER_LIP_Y, _LIP_MIDDLE_Y, _NOSE_Y]
TURNING = [_BROW_Y, _CORNER_Y, _UPPER_LIP_Y, _LOWER_LIP_Y, _CORNER_X]  # a turn makes these uneven
# A small nod of the head shifts what stands before the eyes, in proportion to its depth.
_BROW_DEPTH, _CORNER_DEPTH, _EAR_DEPTH = 0.4, 0.5, -2  # in depths of the nose's bridge
_MIN_GAP_FOR_IRIS, _USUAL_CORNER_X = 0.03, 0.3  # of the distance between the outer eye corners


def get_irises(X: pd.DataFrame) -> np.ndarray:
    """Return each iris's x, y and width, as (n_frames, 2, 3), from our columns or Emotrics'."""
    ours, theirs = (
        np.hstack([get_numbers(X, [form.format(side, part)]) for side in SIDES for part in parts])
        for form, parts in (
            ("iris_{}_{}", ("x", "y", "width")),
            ("{}_iris_{}", ("x", "y", "radius")),
        )
    )
    irises = np.where(np.isnan(theirs), ours, theirs * [1, 1, 2, 1, 1, 2]).reshape(-1, 2, 3)
    return np.where(irises[..., 2:] <= 0, np.nan, irises)


def get_places(X: pd.DataFrame) -> np.ndarray:
    """Return `find_places` of a frame table in any named scheme."""
    shapes = get_landmarks(X)
    scheme = check_scheme(shapes)
    right, left = shapes[:, scheme.eye_corners].swapaxes(0, 1)
    reject_rows(X, (right == left).all(axis=1), "the outer eye corners coincide")
    if "inner_lips" in scheme.regions:  # so that the number of points on a lid changes nothing
        shapes = convert_landmarks(shapes, 68 if "jaw" in scheme.regions else 51)
    return find_places(shapes, get_irises(X), get_hidden(X))


def estimate_yaw(shapes: np.ndarray) -> np.ndarray:
    """Return the head's turn in degrees, from landmarks alone."""
    scheme = check_scheme(shapes)
    points = _align_on_eyes(to_complex(shapes), scheme)
    if not len(found := points[~np.isnan(points[:, 0])]):
        return np.full(len(shapes), np.nan)
    mean = found.mean(axis=0)
    frontal = (mean - mean[scheme.mirror].conj()) / 2
    return head_pose(to_points(points), find_axes(to_points(frontal), scheme))[:, 1]


def _align_on_eyes(points: np.ndarray, scheme: Scheme) -> np.ndarray:
    """Return complex points with the eye line as the real axis, in eye-corner units."""
    eyes = [scheme.regions[f"{side}_eye"] for side in SIDES]
    right, left = (points[:, eye[[0, len(eye) // 2]]] for eye in eyes)
    centre = (right + left).mean(axis=1) / 2
    direction, span = (left - right).sum(axis=1), np.abs(left[:, 0] - right[:, 0])
    turn = np.exp(-1j * np.angle(direction)) * (1 / span)
    return (points - centre[:, None]) * turn[:, None]


def find_places(shapes: np.ndarray, irises: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Return the places, in distances between the outer eye corners; NaN where failed or hidden."""
    scheme = get_scheme(shapes.shape[1])
    points = _align_on_eyes(np.hstack([to_complex(shapes), irises[..., :2] @ [1, 1j]]), scheme)
    halves = np.stack([-points[:, np.r_[scheme.mirror, -1, -2]], points.conj()], axis=1)
    parts = {name: halves[..., own] for name, own in scheme.regions.items()}
    eye, nose, iris = parts["left_eye"], parts["nose"], halves[..., -1]
    lids, lips = _split_outline(eye), _split_outline(parts["outer_lips"])
    corner = halves[..., scheme.mouth_corners[1]]

    middle = np.mean([lid[..., 1:-1].real.mean(axis=-1) for lid in lids], axis=0)
    gap = (_follow_lid(lids[0], middle) - _follow_lid(lids[1], middle)).clip(min=0)
    is_in_eye = (abs(iris - eye.mean(axis=-1)) < 0.15) & (gap > _MIN_GAP_FOR_IRIS)
    iris = np.where(is_in_eye, iris, np.nan)
    # The lips are measured where the upper one is half as far from the corner as the midline is.
    lip_x = _find_height(abs(lips[0] - corner[..., None]) + 1j * lips[0].real, abs(corner.real) / 2)
    inner = _split_outline(parts.get("inner_lips", np.nan * parts["outer_lips"]))
    height = (nose.imag - nose.imag.mean(axis=-1, keepdims=True)).clip(min=0)
    bridge = (nose * height).sum(axis=-1) * (1 / height.sum(axis=-1))
    jaw = parts.get("jaw", _EAR_DEPTH * bridge.real[..., None] * [0, 0, 0, 0, 0, 1, 1])
    ear, chin = jaw[..., -2:].mean(axis=-1), jaw[..., len(jaw.T) // 2 - 1 :][..., :3].mean(axis=-1)
    lip_middle = _find_height(lips[1], np.zeros(corner.shape))
    places = [
        _find_height(parts["left_brow"], lids[0][..., [0, -1]].real.mean(axis=-1)),
        gap,
        corner.imag,
        *_find_reach(corner.real, corner.imag - lip_middle),
        _find_height(lips[0], lip_x),
        _find_height(lips[1], lip_x),
        (_find_height(inner[0], lip_x) - _find_height(inner[1], lip_x)).clip(min=0),
        corner.real,
        _follow_lid(lids[0], iris.real) - iris.imag,
        iris.imag - _follow_lid(lids[1], iris.real),
        *(lip_middle, bridge.imag, bridge.real, ear.real, ear.imag, chin.real),
    ]
    regions = [REGIONS.index(region) for region in REGION_OF.values()]
    is_hidden = np.c_[hidden[:, regions], np.zeros((len(shapes), 6))] == 1
    return np.where(is_hidden[:, None], np.nan, np.stack(places, axis=-1))


def describe_turn(places: np.ndarray) -> np.ndarray:
    """Return signs of the head's pose that a palsy hardly moves. A frontal, even face has none."""
    signs = places[..., _NOSE_X:] - places[..., _NOSE_X:].mean(axis=-2, keepdims=True)
    # A turn does more with a nod, and with a narrow mouth, whose corners stand further forward.
    width = np.nan_to_num(places[..., [_CORNER_X]].mean(axis=-2, keepdims=True) - _USUAL_CORNER_X)
    turn = signs[..., [0]] - signs[..., [1]]
    return np.concatenate([signs, turn * places[..., [_NOSE_Y]], turn * width], axis=-1)


def remove_turn(places: np.ndarray, yaw: np.ndarray, slopes: ArrayLike) -> np.ndarray:
    """Return places without the asymmetry that `describe_turn` predicts in healthy faces."""
    frontal = places.copy()
    frontal[..., TURNING] -= describe_turn(places) @ np.asarray(slopes)
    # A turn shortens the distance between the eyes, which is the unit.
    frontal[..., _HEIGHTS] *= np.cos(np.radians(np.nan_to_num(yaw)))[:, None, None]
    x, y = frontal[..., _CORNER_X], frontal[..., _CORNER_Y] - frontal[..., _LIP_MIDDLE_Y]
    frontal[..., _EXCURSION], frontal[..., _ANGLE] = _find_reach(x, y)
    return frontal


def measure(places: np.ndarray, scale: ArrayLike) -> np.ndarray:
    """Return the `MEASURES`, given the distance between the outer eye corners in some unit."""
    scales = np.where(np.arange(len(MEASURES)) == _ANGLE, 1, np.asarray(scale)[..., None, None])
    return places[..., : len(MEASURES)] * scales


def subtract_rest(places: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Return how far the places are from those at `rest`.

    The lower lip's middle is held where it was: the jaw and the healthy side move it, which would
    pass for a movement of the weak corner. A corner that is dragged towards the midline would gain
    angle, so the angle counts only its rise.
    """
    moved = places - rest
    moved[..., _CORNER_Y] -= _CORNER_DEPTH * moved[..., _NOSE_Y]
    moved[..., _BROW_Y] -= _BROW_DEPTH * moved[..., _NOSE_Y]
    x, y = rest[..., _CORNER_X], rest[..., _CORNER_Y] - rest[..., _LIP_MIDDLE_Y]
    (excursion, angle), risen = _find_reach(x, y), y + moved[..., _CORNER_Y]
    moved[..., _EXCURSION] = _find_reach(places[..., _CORNER_X], risen)[0] - excursion
    moved[..., _ANGLE] = _find_reach(x, risen)[1] - angle
    return moved


def average(values: np.ndarray, function: Callable[..., np.ndarray]) -> np.ndarray:
    """Apply `np.nanmean` or `np.nanmedian` over frames; without any value it is quietly NaN."""
    if len(values) < 2:
        return values[0].astype(float) if len(values) else np.full(values.shape[1:], np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return function(values, axis=0)


def _find_reach(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the excursion and the smile angle of a corner at (x, y) from the lip's middle."""
    return np.hypot(x, y), 90 + np.degrees(np.arctan2(y, x))


def _split_outline(outline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the upper and lower edge of an eye or of the lips, each with both corners."""
    half = outline.shape[-1] // 2
    return outline[..., : half + 1], np.roll(outline, -1, axis=-1)[..., half - 1 :]


def _follow_lid(lid: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the y at `x` of the cubic through a lid's complex points (..., n_points)."""
    powers = np.nan_to_num(10 * (lid.real - x[..., None]))[..., None] ** np.arange(4)
    heights = np.vecdot(np.linalg.pinv(powers)[..., 0, :], lid.imag)
    return np.where(np.isnan(x), np.nan, heights)


def _find_height(line: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the y at which a line of complex points (..., n_points) passes `x`."""
    line = np.take_along_axis(line, np.argsort(line.real, axis=-1), -1)
    after = (line.real < x[..., None]).sum(axis=-1, keepdims=True).clip(1, line.shape[-1] - 1)
    start, end = (np.take_along_axis(line, at, -1)[..., 0] for at in (after - 1, after))
    share = (x - start.real) / np.maximum((end - start).real, 1e-9)
    return (start + share.clip(0, 1) * (end - start)).imag
