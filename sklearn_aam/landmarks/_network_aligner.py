"""Placing the starter's 68 landmarks: roughly from the whole face, then finely from each half."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit

from .._geometry.kernels import kernel
from .._geometry.procrustes import nearest_pose, turn_in_box
from .._geometry.sampling import Image
from .._starter import read_weights
from .._starter.grid import FaceHalves, SamplingGrid
from .._starter.network import Network, run
from ._fit import (
    NO_FACE,
    OUT_OF_VIEW,
    PARTS,
    POOR_FIT,
    Fit,
    beyond_edge,
    by_region,
    conclude,
    to_quality,
)


class Alignment(NamedTuple):
    """What the fine network sees."""

    shape: np.ndarray
    error: float  # expected, in radii
    covered: np.ndarray  # the probability for the brows, the eyes and the mouth, on either side
    eyes: dict[str, float]  # the gaze and the irises, by the fields of `FrameFit`


@dataclass(frozen=True, eq=False)
class NetworkAligner:
    """Both networks give each landmark's offset from the base shape, and then their judgements.

    Only the place, size and roll of a start are used, so that errors cannot build up.
    """

    KIND: ClassVar = "network"
    base: np.ndarray  # (68,) complex: symmetric, centred and of unit radius
    grid: SamplingGrid
    coarse: Network
    halves: FaceHalves
    fine: Network
    half_points: np.ndarray  # (2, 39): the landmarks of each half, with those on the midline
    reads_eyes: bool  # whether the fine network goes on to the iris and the gaze
    # Presence is the coarse network's probability that a face is there.
    hopeless_presence: float = 0.1  # under it, a start is dropped at once
    least_presence: float = 0.5
    sure_presence: float = 0.98  # under it, a proposal is dropped, and a box tried at other turns
    settled: float = 0.1  # in radii: a pose that has moved less needs no further iteration
    max_iter: int = 3
    most_error: float = 0.12  # expected, in radii of the face
    hidden_probability: float = 0.03  # low, as a misread cover does more harm than a gap
    edge_margin: float = 0.3  # in radii: a point that is further beyond the edge is out of view
    most_out_of_view: float = 0.2  # as a share of the points
    # Clutter can pass for a face of few pixels, so a proposal that small must fit well.
    tiny_radius: float = 14.0
    tiny_quality: float = 0.72

    def from_proposal(self, image: Image, start: np.ndarray) -> Fit:
        """Fit where a detector has placed the mean shape; many such places show no face."""
        shape, presence = self._settle(image, start)
        fit = self._finish(image, shape, presence if presence >= self.sure_presence else 0.0)
        if fit.ok and fit.quality < self.tiny_quality and fit.shape.std() < self.tiny_radius:
            return fit.failed(NO_FACE)
        return fit

    def from_box(self, image: Image, start: np.ndarray) -> Fit:
        """Fit the face, of any quarter turn, that the mean shape was roughly placed on."""
        found = [self._settle(image, start)]
        if found[0][1] < self.sure_presence:
            found += [self._settle(image, turned) for turned in turn_in_box(start)]
        return self._finish(image, *max(found, key=lambda pair: pair[1]))

    def follow(self, image: Image, shape: np.ndarray, *, is_close: bool = True) -> Fit:
        """Fit the face that had `shape` in an earlier frame, or that is known to lie there."""
        return self._finish(image, *self._settle(image, shape))

    def assess(self, image: Image, shape: np.ndarray) -> Fit:
        """Judge a shape without moving it, by how near it is to the networks' own."""
        return self.follow(image, shape).vouch_for(shape, self.most_error)

    def locate(self, image: Image, a: complex, t: complex) -> tuple[np.ndarray, float]:
        """Return the coarse network's shape near the pose (a, t), and its presence."""
        outputs = run(self.coarse, self.grid.sample(image, np.array([[a, 1j * a, t]])))[0].ravel()
        count = 2 * len(self.base)
        offsets = outputs[:count].view(np.complex64)
        return a * (self.base + offsets) + t, float(expit(outputs[count]))

    def refine(self, image: Image, shape: np.ndarray) -> Alignment:
        """Return the fine network's shape, with all else that the halves show."""
        pictures, frames = self.halves.sample(image, shape)
        outputs = run(self.fine, pictures)[0].reshape(2, -1)
        count = 2 * self.half_points.shape[1]
        points = self.base[self.half_points[0]] + outputs[:, :count].view(np.complex64)
        right, left = outputs[:, count : count + 4].astype(float)
        error = (math.exp(right[0]) + math.exp(left[0])) / 2
        refined = np.empty_like(self.base)
        refined[self.half_points] = _leave_frames(points, frames, self.half_points)
        eyes = self._read_eyes(outputs[:, count + 4 :], frames) if self.reads_eyes else {}
        return Alignment(refined, error, expit(np.maximum(right, left)[1:]), eyes)

    def _read_eyes(self, outputs: np.ndarray, frames: np.ndarray) -> dict[str, float]:
        """Return the irises that are seen, and the mean gaze of those eyes."""
        middle, eyes, gazes = complex(self.base[36:42].sum()) / 6, {}, []
        halves = zip(("right", "left"), outputs[:, :6].tolist(), frames.tolist(), strict=True)
        for side, (x, y, width, log_odds_seen, yaw, pitch), (across, down, origin) in halves:
            if log_odds_seen > 0:
                centre = across * (middle.real + x) + down * (middle.imag + y) + origin
                eyes[f"iris_{side}_x"], eyes[f"iris_{side}_y"] = centre.real, centre.imag
                eyes[f"iris_{side}_width"] = width * abs(down)
                gazes.append(complex(-yaw if side == "left" else yaw, pitch))  # it is mirrored
        if gazes:
            gaze = sum(gazes) / len(gazes)
            eyes |= {"gaze_yaw": gaze.real, "gaze_pitch": gaze.imag}
        return eyes

    def _settle(self, image: Image, shape: np.ndarray) -> tuple[np.ndarray, float]:
        """Run the coarse network until the pose stops moving; return its shape and presence."""
        a, t = nearest_pose(shape, self.base)
        for _ in range(self.max_iter):
            shape, presence = self.locate(image, a, t)
            (old_a, old_t), (a, t) = (a, t), nearest_pose(shape, self.base)
            is_settled = abs(a - old_a) + abs(t - old_t) < self.settled * abs(a)
            if is_settled or presence < self.hopeless_presence:
                break
        return shape, presence

    def _finish(self, image: Image, shape: np.ndarray, presence: float) -> Fit:
        """Refine a coarse shape, and return the fit that the networks' outputs amount to."""
        if presence < self.hopeless_presence:
            return Fit(shape, presence, NO_FACE)
        shape, error, covered, eyes = self.refine(image, shape)
        hidden = covered > self.hidden_probability
        qualities = {
            NO_FACE: to_quality(presence, self.least_presence, 1),
            POOR_FIT: 1 / (1 + (error / self.most_error) ** 2),
        }
        if (beyond := beyond_edge(shape, image)).max() > 0:
            hidden |= by_region([(beyond[part] > 0).mean() > 0.5 for part in PARTS])
            share = (beyond > self.edge_margin * shape.std()).mean()
            qualities[OUT_OF_VIEW] = to_quality(1 - share, 1 - self.most_out_of_view, 1)
        reason = min(qualities, key=qualities.__getitem__)
        fit = conclude(shape, qualities[reason], reason, tuple(hidden.tolist()))
        return fit if hidden[1] else fit._replace(outputs=eyes)


def load_aligner() -> NetworkAligner:
    """Return the starter's aligner."""
    return read_weights(NetworkAligner, "aligner")


@kernel
def _leave_frames(points: np.ndarray, frames: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Move both halves' points to the image, in place. A landmark that both have gets the mean."""
    for i in range(points.shape[1]):
        for k in range(2):
            point = points[k, i]
            points[k, i] = frames[k, 0] * point.real + frames[k, 1] * point.imag + frames[k, 2]
        if numbers[0, i] == numbers[1, i]:
            points[0, i] = points[1, i] = (points[0, i] + points[1, i]) * 0.5
    return points
