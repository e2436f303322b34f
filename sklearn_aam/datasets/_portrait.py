"""Paint posed curves: flat colours and wrinkles, then soft light and sensor noise."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import CubicSpline

from ._head import AUS, across

_OVERSAMPLING = 3
_SKIN = [(230, 194, 172), (212, 164, 130), (172, 118, 84), (104, 68, 50)]
_HAIR = [(30, 24, 22), (58, 38, 28), (96, 62, 38), (128, 124, 122), (150, 112, 62)]
_IRIS = [(44, 28, 20), (74, 46, 26), (84, 62, 34), (66, 92, 70), (66, 98, 128)]


class Looks(NamedTuple):
    """What tells people apart, other than their proportions. Colours are RGB from 0 to 255."""

    skin: np.ndarray
    hair: np.ndarray
    iris: np.ndarray
    shirt: np.ndarray
    wall: np.ndarray
    brow_width: float
    hair_length: float
    beard: float  # opacity
    age: float  # how deep the wrinkles are at rest, from 0 to 1


class _Patch(NamedTuple):
    """A polygon in every frame."""

    outline: np.ndarray  # (n_frames, n_points, 2)
    colour: np.ndarray
    opacity: np.ndarray | float = 1.0


def make_looks(tone: float, rng: np.random.Generator) -> Looks:
    """Return the looks of a new person, whose skin runs from light (`tone` 0) to dark (1)."""
    knots = np.linspace(0, 1, len(_SKIN))
    n_shades = 1 + int(4.9 * (1 - tone))
    hair_length = rng.choice([0, rng.uniform(0.7, 1.3)])
    return Looks(
        skin=np.array([np.interp(tone, knots, channel) for channel in np.transpose(_SKIN)]),
        hair=np.array(_HAIR[rng.integers(n_shades)]),
        iris=np.array(_IRIS[rng.integers(n_shades)]),
        shirt=rng.uniform(40, 150, 3),
        wall=rng.uniform(130, 200) + rng.uniform(-12, 12, 3),
        brow_width=rng.uniform(0.022, 0.038),
        hair_length=hair_length,
        beard=rng.choice([0, rng.uniform(0.35, 0.8)]) * (hair_length == 0),
        age=rng.uniform(),
    )


def paint(
    curves: dict[str, np.ndarray],
    actions: np.ndarray,
    looks: Looks,
    *,
    unit: float,
    size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (n_frames, size, size, 3) pixels, from curves in pixels with `unit` to a decimetre."""
    n_frames = len(actions)
    patches = [
        *_head_patches(curves, looks, unit),
        *_eye_patches(curves, looks, unit),
        *_wrinkle_patches(curves, actions, looks, unit),
        *_nose_and_mouth_patches(curves, looks, unit),
    ]
    outlines = [
        ((patch.outline + 0.5) * _OVERSAMPLING).astype(np.float32, order="C") for patch in patches
    ]
    inks = np.empty((n_frames, len(patches), 4), dtype=np.uint8)
    for position, patch in enumerate(patches):
        inks[:, position, :3] = np.clip(patch.colour, 0, 255)
        inks[:, position, 3] = np.clip(patch.opacity, 0, 1) * 255

    noise = rng.normal(0.5, 2, (2 * size, 2 * size, 3)).astype(np.float32)
    images = np.empty((n_frames, size, size, 3), dtype=np.uint8)
    for frame, light in enumerate(_light(curves, actions, unit, size, rng)):
        canvas = Image.new("RGB", (size * _OVERSAMPLING,) * 2, tuple(looks.wall.astype(int)))
        opaque, blending = ImageDraw.Draw(canvas), ImageDraw.Draw(canvas, "RGBA")
        for outline, ink in zip(outlines, inks[frame].tolist(), strict=True):
            if ink[3]:
                draw = opaque if ink[3] == 255 else blending
                draw.polygon(outline[frame].ravel().tolist(), tuple(ink))
        top, left = rng.integers(size, size=2)
        pixels = np.asarray(canvas.reduce(_OVERSAMPLING)) * np.stack([light] * 3, axis=-1)
        pixels += noise[top : top + size, left : left + size]
        images[frame] = pixels.clip(0, 255, out=pixels)
    return images


def _head_patches(curves: dict[str, np.ndarray], looks: Looks, unit: float) -> Iterator[_Patch]:
    jaw, hair, hairline = (across(curves[name]) for name in ("jaw", "hair", "hairline"))
    neck = jaw[:, [2, -3]].mean(axis=1, keepdims=True)
    if looks.hair_length:
        drop = unit * looks.hair_length * np.array([0, 1])
        ends = hair[:, [-1, 0]] + drop + unit * np.array([(0.1, 0), (-0.1, 0)])
        yield _Patch(np.concatenate([_smooth(hair), ends], axis=1), looks.hair * 0.8)
    shoulders = [(-1.7, 3), (-1.5, 1.15), (-0.45, 0.75), (0.45, 0.75), (1.5, 1.15), (1.7, 3)]
    yield _Patch(neck + unit * np.array(shoulders), looks.shirt)
    throat = [(-0.44, -0.3), (-0.43, 0.3), (-0.45, 0.77), (0, 1)]
    throat += [(-x, y) for x, y in throat[2::-1]]
    yield _Patch(neck + unit * _smooth(np.array(throat)), looks.skin * 0.76)
    for side in range(2):
        yield _Patch(_smooth(curves["ear"][:, side]), looks.skin * (0.88, 0.8, 0.8))
    yield _Patch(_between(across(curves["skull"]), jaw), looks.skin)
    yield _Patch(_between(hair, hairline), looks.hair)
    for share in (0.3, 0.55, 0.8):
        strand = (share * hair + (1 - share) * hairline)[:, 1:-1]
        yield _Patch(_stroke(strand, 0.015 * unit), looks.hair * 1.3 + 10, 0.4)
    beard = _between(across(curves["beard"]), jaw[:, 1:-1])
    moustache = _between(across(curves["moustache"]), across(curves["upper_lip"]))
    yield from (_Patch(outline, looks.hair, looks.beard) for outline in (beard, moustache))


def _eye_patches(curves: dict[str, np.ndarray], looks: Looks, unit: float) -> Iterator[_Patch]:
    dark = np.array([22, 16, 16])
    for side in range(2):
        upper, lower, fold, bag, iris, brow = (
            curves[name][:, side]
            for name in ("upper_lid", "lower_lid", "lid_fold", "eye_bag", "iris", "brow")
        )
        yield _Patch(_between(upper, lower), 150 + looks.skin.mean() * np.array([0.4, 0.38, 0.36]))
        yield _Patch(_disc(iris, 0.058 * unit), looks.iris)
        yield _Patch(_disc(iris, 0.028 * unit), dark)
        yield _Patch(_disc(iris - 0.018 * unit, 0.009 * unit), np.full(3, 255))
        # The lids are painted over the iris, which crops it.
        yield _Patch(_between(fold, upper), looks.skin * 0.88)
        yield _Patch(_between(bag, lower), looks.skin * 0.98)
        yield _Patch(_stroke(fold, 0.006 * unit), looks.skin * 0.6, 0.6)
        yield _Patch(_stroke(lower, 0.006 * unit), looks.skin * 0.5)
        yield _Patch(_stroke(upper, 0.013 * unit), dark)
        yield _Patch(_stroke(brow, looks.brow_width * unit), looks.hair * 0.7)


def _wrinkle_patches(
    curves: dict[str, np.ndarray], actions: np.ndarray, looks: Looks, unit: float
) -> Iterator[_Patch]:
    # (curve, its depth at rest in old age, the depth that AUs add, copies above it)
    for name, at_rest, by_au, n_copies in [
        ("inner_furrow", 0.12, {1: 0.6}, 2),
        ("outer_furrow", 0.12, {2: 0.6}, 2),
        ("frown", 0.12, {4: 0.8}, 1),
        ("crow_feet", 0.1, {6: 0.8}, 1),
        ("eye_bag", 0.15, {6: 0.3, 7: 0.5}, 1),
        ("nose_fold", 0, {9: 0.8}, 2),
        ("smile_fold", 0.25, {10: 0.55, 12: 0.45}, 1),
        ("mouth_fold", 0.08, {15: 0.7}, 1),
        ("dimple", 0, {20: 0.7}, 1),
        ("chin", 0.15, {17: 0.8}, 1),
    ]:
        depth = at_rest * looks.age + actions @ [by_au.get(au, 0) for au in AUS]
        for side in range(2):
            outline = _stroke(curves[name][:, side], 0.011 * unit)
            for copy in range(n_copies):
                yield _Patch(outline - (0, 0.07 * unit * copy), looks.skin * 0.45, depth[:, side])


def _nose_and_mouth_patches(
    curves: dict[str, np.ndarray], looks: Looks, unit: float
) -> Iterator[_Patch]:
    yield _Patch(_stroke(across(curves["nose_base"]), 0.012 * unit), looks.skin * 0.58)
    for side in range(2):
        yield _Patch(_stroke(curves["nose_wing"][:, side], 0.009 * unit), looks.skin * 0.62)
        nostril = curves["nose_base"][:, side, 1:2] - (0, 0.014 * unit)
        yield _Patch(_disc(nostril, unit * np.array([0.036, 0.019])), looks.skin * 0.28)
    upper, top, bottom, lower = (
        across(curves[name]) for name in ("upper_lip", "upper_gap", "lower_gap", "lower_lip")
    )
    lips = looks.skin * (0.84, 0.6, 0.64)
    yield _Patch(_between(upper, lower), lips)
    yield _Patch(_between(upper, top), lips * 0.86)
    yield _Patch(_between(top, bottom), np.array([48, 18, 22]))
    gap = np.linalg.norm(bottom - top, axis=-1, keepdims=True) + 1e-9
    teeth = top + (bottom - top) * np.minimum(0.6, 0.05 * unit / gap)
    yield _Patch(_between(top, teeth), np.array([226, 220, 208]), gap[:, 2, 0] / unit * 30 - 0.3)
    yield _Patch(_stroke(top, 0.007 * unit), lips * 0.4)


def _light(
    curves: dict[str, np.ndarray],
    actions: np.ndarray,
    unit: float,
    size: int,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Yield each frame's gain for every pixel: a lamp to one side, times soft spots on the face."""
    lamp = rng.uniform(-1, 1)
    lit_side = lamp * np.array([-1, 1])[:, None]
    cheek_raise = actions[:, :, AUS.index(6), None]
    spots = [  # (centres, radius, gain)
        (_smooth(curves["jaw"])[:, :, ::2], 0.13, -0.035 + 0.02 * lit_side),
        (curves["hairline"], 0.17, -0.05),
        (curves["lid_fold"], 0.085, -0.13),
        (_smooth(curves["nose_side"]), 0.04, -0.04 + 0.025 * lit_side),
        (_smooth(curves["bridge"]), 0.035, 0.02),
        (curves["bridge"][:, :, -1:], 0.04, 0.04),
        (curves["nose_base"], 0.05, -0.05),
        (curves["cheek"], 0.15, 0.08 + 0.1 * cheek_raise),
        (curves["inner_furrow"], 0.2, 0.02),
        (curves["chin"], 0.055, -0.04),
        (curves["lower_lip"][:, :, -1:], 0.04, -0.15),
    ]
    n_frames = len(actions)
    table = np.concatenate(
        [
            np.stack(np.broadcast_arrays(at[..., 0], at[..., 1], radius * unit, gain), axis=-1)
            for at, radius, gain in spots
        ],
        axis=2,
    ).reshape(n_frames, -1, 4, 1)
    pixels = np.arange(size, dtype=np.float32)
    ramp = np.float32(rng.uniform(0.9, 1.05)) + np.float32(0.25 * lamp) * (pixels / size - 0.5)
    for frame in table.astype(np.float32):
        # A round Gaussian is a column times a row, so all the spots are one matrix product.
        bells = np.exp(-0.5 * np.minimum(((pixels - frame[:, :2]) / frame[:, 2:3]) ** 2, 40))
        yield (1 + (frame[:, 3] * bells[:, 1]).T @ bells[:, 0]) * ramp


@cache
def _spline_weights(n_points: int) -> np.ndarray:
    knots = np.arange(n_points)
    return CubicSpline(knots, np.eye(n_points))(np.linspace(0, n_points - 1, 3 * n_points - 2))


def _smooth(points: np.ndarray) -> np.ndarray:
    """Return a finer curve through the same points."""
    return _spline_weights(points.shape[-2]) @ points


def _between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the outline of the area between two curves that run the same way."""
    return np.concatenate([_smooth(first), _smooth(second)[:, ::-1]], axis=1)


def _stroke(points: np.ndarray, half_width: float) -> np.ndarray:
    """Return the outline of a brush stroke that thins towards its ends."""
    normals = np.gradient(points, axis=1)[..., ::-1] * (1, -1)
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    normals[:, [0, -1]] *= 0.4
    return _between(points + half_width * normals, points - half_width * normals)


def _disc(centre: np.ndarray, radius: np.ndarray | float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])
