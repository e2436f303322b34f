"""The geometry of a drawn head: its curves, how action units move them, and the camera.

A curve is given for one half of the face, from the midline outwards, as (x, y, z) in decimetres:
y runs down from the eyes and z towards the camera. Posed curves have the shape
(n_frames, 2, n_points, 2), with the subject's right side first.
"""

import numpy as np
from scipy.spatial.transform import Rotation

AUS = (1, 2, 4, 6, 7, 9, 10, 12, 15, 17, 20, 25, 26, 43)

# fmt: off
_CURVES = {
    "jaw": [(0, 1.14, -.05), (.17, 1.11, -.08), (.33, 1.02, -.16), (.47, .9, -.26),
            (.58, .75, -.36), (.65, .57, -.43), (.69, .38, -.48), (.71, .19, -.5), (.72, 0, -.5)],
    "skull": [(0, -.95, -.4), (.4, -.84, -.45), (.66, -.5, -.5), (.72, 0, -.5)],
    "hairline": [(0, -.68, -.05), (.32, -.66, -.12), (.57, -.44, -.3), (.66, -.16, -.42),
                 (.7, .1, -.5)],
    "hair": [(0, -1.08, -.45), (.42, -.98, -.5), (.73, -.64, -.55), (.81, -.24, -.55),
             (.73, .1, -.52)],
    "ear": [(.66, .05, -.6), (.79, -.02, -.7), (.83, .14, -.72), (.77, .36, -.66), (.64, .44, -.6)],
    "brow": [(.11, -.17, .05), (.22, -.21, .04), (.34, -.235, .01), (.46, -.22, -.05),
             (.56, -.15, -.15)],
    "upper_lid": [(.17, .01, -.05), (.255, -.052, -.02), (.365, -.055, -.03), (.45, 0, -.1)],
    "lower_lid": [(.17, .01, -.05), (.26, .042, -.03), (.365, .043, -.04), (.45, 0, -.1)],
    "lid_fold": [(.16, -.02, -.05), (.245, -.1, -.02), (.375, -.1, -.03), (.475, -.02, -.1)],
    "eye_bag": [(.17, .04, -.05), (.26, .105, -.03), (.38, .105, -.04), (.47, .04, -.1)],
    "iris": [(.31, -.008, -.025)],
    "bridge": [(0, 0, .06), (0, .12, .13), (0, .24, .2), (0, .36, .27)],
    "nose_base": [(0, .485, .14), (.07, .47, .11), (.14, .445, .06)],
    "nose_wing": [(.14, .445, .06), (.172, .4, .04), (.14, .33, .05)],
    "nose_side": [(.14, .33, .05), (.1, .18, .03), (.09, .02, 0)],
    "upper_lip": [(0, .645, .13), (.06, .63, .12), (.16, .66, .08), (.26, .715, -.01)],
    "upper_gap": [(0, .712, .11), (.07, .707, .1), (.225, .715, 0)],
    "lower_gap": [(0, .718, .11), (.07, .713, .1), (.225, .715, 0)],
    "lower_lip": [(0, .81, .11), (.08, .803, .1), (.175, .77, .06), (.26, .715, -.01)],
    "cheek": [(.4, .32, -.05)],
    "chin": [(0, .9, .04), (.08, .905, .03), (.15, .94, 0)],
    "beard": [(0, .87, .05), (.22, .84, 0), (.36, .66, -.08), (.55, .5, -.25), (.71, .19, -.5)],
    "moustache": [(0, .53, .12), (.13, .53, .08), (.26, .6, 0), (.32, .74, -.05)],
    "smile_fold": [(.18, .37, .02), (.28, .5, 0), (.345, .66, -.05), (.34, .8, -.07)],
    "mouth_fold": [(.27, .72, -.02), (.31, .8, -.05), (.32, .92, -.08)],
    "dimple": [(.3, .64, -.03), (.325, .72, -.05), (.3, .8, -.04)],
    "frown": [(.04, -.08, .05), (.04, -.18, .06), (.06, -.29, .05)],
    "nose_fold": [(.02, .07, .09), (.08, .11, .05), (.13, .18, .01)],
    "crow_feet": [(.59, -.05, -.22), (.48, .02, -.12), (.6, .04, -.22), (.48, .045, -.12),
                  (.57, .13, -.19)],
    "inner_furrow": [(0, -.41, .03), (.11, -.41, .02), (.23, -.38, 0)],
    "outer_furrow": [(.25, -.4, -.01), (.38, -.41, -.07), (.5, -.34, -.17)],
}
_BROW = ("brow", "lid_fold", "inner_furrow", "outer_furrow", "frown")
_NOSE = ("nose_base", "nose_wing", "nose_side")
_UPPER = ("upper_lip", "upper_gap", "moustache")
_LOWER = ("lower_lip", "lower_gap", "chin", "beard")
_MOUTH = (*_UPPER, *_LOWER, "smile_fold", "mouth_fold", "dimple", "cheek")

# Each muscle pulls some curves, most near one spot: (AU, curves, spot, reach, pull).
_MUSCLES = [
    (1, _BROW, (.1, -.25), .17, (0, -.12)),
    (2, _BROW, (.48, -.27), .16, (.01, -.12)),
    (4, _BROW, (.15, -.22), .22, (-.05, .075)),
    (6, ("lower_lid", "eye_bag", "cheek"), (.38, .2), .17, (.01, -.05)),
    (7, ("lower_lid",), (.3, .04), .08, (0, -.026)),
    (7, ("upper_lid",), (.31, -.05), .08, (0, .022)),
    (9, _NOSE + _UPPER, (.12, .42), .17, (.015, -.07)),
    (10, (*_UPPER, "smile_fold"), (.1, .63), .09, (0, -.075)),
    (12, _MOUTH, (.3, .7), .14, (.08, -.11)),
    (15, _MOUTH, (.28, .73), .11, (0, .09)),
    (17, (*_UPPER, *_LOWER, "jaw"), (0, .88), .17, (0, -.075)),
    (20, _MOUTH, (.3, .73), .17, (.1, .015)),
    (25, _LOWER, (0, .76), .13, (0, .07)),
    (26, (*_LOWER, "jaw", "mouth_fold"), (0, 1.05), .45, (0, .15)),
]
# fmt: on


def make_head(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return the curves of a new person at rest."""
    head = {name: np.array(points, dtype=float) for name, points in _CURVES.items()}
    eyes = ("upper_lid", "lower_lid", "lid_fold", "eye_bag", "iris")
    for names, centre, spread in [
        (eyes, (0.31, 0), (0.06, 0.14)),
        (("brow",), (0.3, 0), (0.05, 0.1)),
        ((*_NOSE, "bridge"), (0, 0), (0.12, 0.05)),
        ((*_UPPER, *_LOWER), (0, 0.715), (0.08, 0.16)),
        (("hairline",), (0, 0.1), (0.02, 0.09)),
        (("hair",), (0, 0.1), (0.02, 0.04)),
    ]:
        stretch = 1 + np.multiply(spread, rng.uniform(-1.5, 1.5, 2))
        for name in names:
            head[name][:, :2] = centre + (head[name][:, :2] - centre) * stretch
    width, height, taper = rng.uniform(-1, 1, 3) * (0.06, 0.06, 0.12)
    for points in head.values():
        points[:, 0] *= 1 + width + taper * np.clip(points[:, 1], 0, 1) ** 2
        points[:, 1] *= 1 + height
    return head


def pose_head(
    head: dict[str, np.ndarray], actions: np.ndarray, angles: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the curves as the camera sees them, in decimetres.

    `actions` (n_frames, 2, n_AUs) runs from 0 to 1 for each side; `angles` (n_frames, 3) is pitch,
    yaw and roll in degrees.
    """
    curves = {name: np.tile(points, (len(actions), 2, 1, 1)) for name, points in head.items()}
    for au, names, spot, reach, pull in _MUSCLES:
        action = actions[:, :, AUS.index(au), None, None]
        for name in names:
            distance = np.linalg.norm(np.array(_CURVES[name])[:, :2] - spot, axis=1, keepdims=True)
            curves[name][..., :2] += action * np.exp(-0.5 * (distance / reach) ** 2) * pull
    _join(curves, "upper_lip", "lower_lip", [-1])
    _join(curves, "upper_gap", "lower_gap", [-1])
    _join(curves, "upper_lid", "lower_lid", [0, -1])
    for upper, lower in [("upper_lid", "lower_lid"), ("upper_gap", "lower_gap")]:
        curves[upper][..., 1] = np.minimum(curves[upper][..., 1], curves[lower][..., 1])
    closure = 0.92 * actions[:, :, AUS.index(43), None, None]
    curves["upper_lid"] += closure * (curves["lower_lid"] - curves["upper_lid"])

    camera = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()[:, None, :2]
    for name, points in curves.items():
        points[:, 0, :, 0] *= -1
        on_midline = head[name][:, 0] == 0
        points[:, :, on_midline] = points[:, :, on_midline].mean(axis=1, keepdims=True)
    pivot = np.array([0, 0.3, -0.4])
    return {name: (points - pivot) @ camera.mT for name, points in curves.items()}


def across(curve: np.ndarray) -> np.ndarray:
    """Join the halves of a curve that starts on the midline, from the image's left to its right."""
    return np.concatenate([curve[:, 0, :0:-1], curve[:, 1]], axis=1)


def get_ibug_landmarks(curves: dict[str, np.ndarray]) -> np.ndarray:
    """Return the 68 landmarks, each of which is a point that a drawn curve passes through."""
    brow, upper, lower = curves["brow"], curves["upper_lid"], curves["lower_lid"]
    parts = [
        across(curves["jaw"]),
        *(brow[:, 0, ::-1], brow[:, 1]),
        *(curves["bridge"][:, 0], across(curves["nose_base"])),
        *(upper[:, 0, ::-1], lower[:, 0, 1:3], upper[:, 1], lower[:, 1, 2:0:-1]),
        *(across(curves["upper_lip"]), across(curves["lower_lip"])[:, -2:0:-1]),
        *(across(curves["upper_gap"]), across(curves["lower_gap"])[:, -2:0:-1]),
    ]
    return np.concatenate(parts, axis=1)


def _join(curves: dict[str, np.ndarray], upper: str, lower: str, corners: list[int]) -> None:
    """Make two curves meet again at their corners."""
    middle = (curves[upper][:, :, corners] + curves[lower][:, :, corners]) / 2
    curves[upper][:, :, corners] = curves[lower][:, :, corners] = middle
