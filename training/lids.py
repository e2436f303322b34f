"""Shutting a real eye, and opening one to a slit of white with the iris rolled out of sight."""

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d, map_coordinates
from scipy.special import expit

from .faces import LOWER_LIDS, UPPER_LIDS
from .warping import Warped

_OVERSAMPLING = 3
_ALONG = np.linspace(0, 1, 41)


class _Eye:
    """One eye's surroundings. `u` runs along it from 0 to 1, and `v` down, in its widths."""

    def __init__(self, face: Warped, side: int) -> None:
        self._face, self._side, (upper, lower) = face, side, face.lids[side]
        self._outer, self._axis = upper[0], upper[-1] - upper[0]
        self.width, self._down = abs(self._axis), 1j * self._axis * (1 - 2 * side)
        self.top, self.bottom = (
            gaussian_filter1d(np.interp(_ALONG, *self._locate(lid)), 1.5) for lid in (upper, lower)
        )
        centre, reach = self._outer + self._axis / 2, round(0.8 * self.width)
        self._window = tuple(
            slice(max(0, round(at) - reach), min(size, round(at) + reach))
            for at, size in zip((centre.imag, centre.real), face.image.shape, strict=True)
        )
        y, x = (
            (np.arange(part.start * _OVERSAMPLING, part.stop * _OVERSAMPLING) + 0.5) / _OVERSAMPLING
            - 0.5
            for part in self._window
        )
        self._places = x + 1j * y[:, None]
        self.u, self.v = self._locate(self._places)

    def sample(self, shift: np.ndarray) -> np.ndarray:
        """Return the picture with its skin moved down."""
        source = self._places - self._down * shift
        return map_coordinates(self._face.image, [source.imag, source.real], float, 1, "nearest")

    def replace(self, picture: np.ndarray, top: np.ndarray, bottom: np.ndarray) -> None:
        """Give the face this picture, and these edges of the lids."""
        blocks = picture.reshape(len(picture) // _OVERSAMPLING, _OVERSAMPLING, -1, _OVERSAMPLING)
        self._face.image[self._window] = blocks.mean(axis=(1, 3)).round().clip(0, 255)
        points, upper, lower = self._face.points, UPPER_LIDS[self._side], LOWER_LIDS[self._side]
        at = self._locate((points[upper] + points[lower]) / 2)[0]
        for lid, edge in (upper, top), (lower, bottom):
            points[lid] = self._outer + self._axis * at + self._down * np.interp(at, _ALONG, edge)

    def _locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        offsets = points - self._outer
        return (offsets / self._axis).real, (offsets / self._down).real


def shut_eye(face: Warped, side: int, rising: float, rng: np.random.Generator) -> None:
    """Draw a narrow eye's lids together, in place. The lower one goes `rising` of the way."""
    eye, bow = _Eye(face, side), np.sin(np.pi * _ALONG).clip(0) ** 0.4
    # The mesh's edges err, so a little of each lid goes too.
    top, bottom = eye.top - rng.uniform(0, 0.025) * bow, eye.bottom + rng.uniform(0.02, 0.04) * bow
    seam = bottom + rising * (top - bottom)
    below = eye.v - np.interp(eye.u, _ALONG, seam)
    fall, rise = (np.interp(eye.u, _ALONG, seam - edge, 0, 0) for edge in (top, bottom))
    # The lashes keep their thickness, and the skin beyond them is stretched.
    shift = np.where(
        below < 0,
        fall * np.interp(-below / (0.14 + fall), [0.25, 1.2], [1, 0]),
        rise * np.interp(below, [0.04, 0.45], [1, 0]),
    )
    line = np.exp(-((below / rng.uniform(0.012, 0.035)) ** 2)) * np.interp(eye.u, _ALONG, bow)
    eye.replace(eye.sample(shift) * (1 - rng.uniform(0.1, 0.55) * line), seam, seam)


def paint_slit(face: Warped, side: int, gap: float, rng: np.random.Generator) -> None:
    """Open one shut or lowered eye to `gap` pixels and paint its white, in place."""
    eye, along = _Eye(face, side), _ALONG
    u, v, top, bottom = eye.u, eye.v, eye.top, eye.bottom
    # The real opening is painted over, and the lower lid sags as far as the gap needs.
    bow = np.sin(np.pi * along ** rng.uniform(0.75, 1.15)).clip(0) ** rng.uniform(0.6, 1)
    wanted, middle = gap / eye.width * bow, top + rng.uniform(0.3, 1) * (bottom - top)
    top = np.maximum(top, middle - wanted)
    real_bottom, bottom = bottom, top + wanted

    below_top, below_bottom = (v - np.interp(u, along, edge) for edge in (top, bottom))
    in_eye = expit(60 * u) * expit(60 * (1 - u))
    sag = np.interp(u, along, bottom - real_bottom) * np.exp(-((below_bottom / 0.25) ** 2))
    picture = eye.sample(sag * (below_top > 0))

    skin = np.median(picture[v > 0.2]) if (v > 0.2).any() else picture.mean()
    white = min(245, (skin + 15) * np.exp(rng.uniform(-0.4, 0.3 + 0.5 * (skin < 100))))
    sclera = white * (1 - rng.uniform(0.1, 0.55) * (2 * u - rng.uniform(0.7, 1.2)) ** 2)
    sclera *= 1 - rng.uniform(0.2, 0.7) * np.exp(-below_top.clip(0) / rng.uniform(0.02, 0.08))
    sclera *= 1 + 0.5 * gaussian_filter(rng.normal(0, 1, u.shape), 2.5)
    if rng.random() < 0.25:  # the iris's lower rim still shows
        rim = np.hypot(u - rng.uniform(0.35, 0.6), below_top + rng.uniform(0.14, 0.2))
        sclera *= 1 - rng.uniform(0.5, 0.85) * expit(80 * (0.21 - rim))
    glint = np.hypot(u - rng.uniform(0.3, 0.7), 2 * below_bottom + rng.uniform(0, 0.1))
    sclera += rng.choice([0, 90]) * np.exp(-((glint / 0.04) ** 2))
    sharpness, thickness = rng.uniform(60, 130), rng.uniform(0.02, 0.08)
    margin = expit(sharpness * below_bottom) * expit(50 * (thickness - below_bottom)) * in_eye
    picture += margin * (skin * rng.uniform(0.6, 1.2) - picture) * np.interp(u, along, bow)
    picture += (
        (sclera - picture)
        * expit(sharpness * below_top)
        * expit(-sharpness * below_bottom)
        * in_eye
    )
    strands = np.interp(u + 0.6 * (0.5 - u) * -below_top, np.linspace(0, 1, 45), rng.random(45))
    lashes = np.exp(-((below_top / (0.015 + rng.uniform(0.01, 0.07) * strands)) ** 2))
    picture *= 1 - rng.uniform(0.3, 0.8) * lashes * in_eye
    picture *= (
        1 - rng.uniform(0, 0.35) * np.exp(-(((below_bottom - thickness) / 0.025) ** 2)) * in_eye
    )
    eye.replace(picture, top, bottom)
