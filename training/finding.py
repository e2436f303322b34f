"""Training the finder, and collecting the places that it mistakes for faces."""

import numpy as np
import torch

from sklearn_aam._starter.grid import SamplingGrid
from sklearn_aam.landmarks._face_detector import WINDOW, FaceDetector

from .networks import Net, cross_entropy, tensor
from .optimising import Trainer
from .views import Viewer, flip, to_frames

SHARES = {"wide": 0.43, "tight": 0.13, "hidden": 0.03, "london": 0.03, "pointing": 0.02}
SHARES |= {"posed": 0.12, "warped": 0.07, "palsy": 0.06, "drawn": 0.03, "turned": 0.08}
_PLAN = [(16, (4, 4), 2, 0), (32, (3, 3), 2, 0), (32, (3, 3), 1, 0), (32, (3, 3), 1, 0)]
_PLAN += [(64, (3, 3), 1, 0)]
_RADIUS = 7.0
_PIXELS = (np.arange(WINDOW) - (WINDOW - 1) / 2) / _RADIUS
_GRID = SamplingGrid(_PIXELS, _PIXELS, 1 / _RADIUS, 0.0)
_N_FACES, _N_OTHERS = 96, 160  # in a batch

Places = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, and the a and t of a pose in each


def train_finder(trainer: Trainer, viewer: Viewer, base: np.ndarray) -> FaceDetector:
    """Learn in rounds, each with the mistakes of the one before."""
    rng, net = viewer.rng, Net(_PLAN, np.array([3, 0.3, 0.3, 0.3, 1, 1]))
    net.trunk[0].ignores_brightness = True
    tones = (2 * np.log((np.arange(256) + 8) / 100)).astype(np.float32)
    pool, elsewhere = viewer.draw_rows(SHARES), draw_faceless(viewer, 300_000)
    mistakes = draw_faceless(viewer, 1_000)

    def losses() -> dict[str, torch.Tensor]:
        rows = rng.choice(pool, _N_FACES)
        a, t = pose_of(viewer.faces.shapes[rows], base)
        spread = np.where(rng.random(_N_FACES) < 0.6, 0.6, np.pi)
        size, roll = rng.uniform(-0.45, 0.47, _N_FACES), spread * rng.uniform(-1, 1, _N_FACES)
        offset = rng.uniform(-0.45, 0.45, (_N_FACES, 2)) @ [1, 1j]
        turn, is_flipped = np.exp(size + 1j * roll), rng.random(_N_FACES) < 0.5
        faces = flip(to_frames(a / turn, t - a / turn * offset), is_flipped)
        picked = [pick(places, _N_OTHERS // 2, rng) for places in (elsewhere, mistakes)]
        other_rows, other_a, other_t = map(np.concatenate, zip(*picked, strict=True))
        frames = np.vstack([faces, to_frames(other_a, other_t)])[:, None]
        seen = viewer.view(np.r_[rows, other_rows], frames, _GRID, bend=0.04, covers=0.1)
        outputs = net(tones[seen.pictures[:, 0].round().astype(int)])
        sign = np.where(is_flipped, -1, 1)
        wanted = np.c_[sign * offset.real, offset.imag, size, np.cos(roll), sign * np.sin(roll)]
        return {
            "face": 2
            * cross_entropy(outputs[:, 0], 1.0 * (np.arange(len(frames)) < _N_FACES)).mean(),
            "pose": 3 * (outputs[:_N_FACES, 1:] - tensor(wanted)).abs().mean(),
        }

    for number, (n_steps, rate) in enumerate([(1_000, 1), (1_500, 0.8), (2_500, 0.6)]):
        trainer.minimise(f"finder{number}", net, losses, n_steps, rate)
        finder = FaceDetector(net.export(), tones, _RADIUS, 0.3)
        mistakes = propose_faceless(viewer, finder, 15)
    return finder


def draw_faceless(viewer: Viewer, count: int) -> Places:
    """Return up to `count` random places without a face of their size."""
    rng = viewer.rng
    a = np.exp(rng.uniform(np.log(7), np.log(110), count) + 1j * rng.uniform(-np.pi, np.pi, count))
    places = rng.choice(viewer.scenes, count), a, rng.uniform(0, 320, (count, 2)) @ [1, 1j]
    return keep_faceless(viewer, places)


def pick(places: Places, count: int, rng: np.random.Generator) -> Places:
    """Return some places, each moved a little."""
    rows, a, t = (
        part[index] for index in [rng.integers(len(places[0]), size=count)] for part in places
    )
    turn, shift = rng.normal(0, 0.1, (2, count, 2)) @ [1, 1j]
    return rows, a * np.exp(turn), t + a * shift


def pose_of(shapes: np.ndarray, base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pose (a, t) nearest to each shape."""
    return shapes @ base.conj() / len(base), shapes.mean(axis=-1)


def propose_faceless(viewer: Viewer, finder: FaceDetector, smallest: float) -> Places:
    """Return the finder's mistakes."""
    found = [finder.detect(viewer.images[row], smallest, 160) for row in viewer.scenes]
    rows = viewer.scenes.repeat([len(a) for a, _, _ in found])
    a, t, _ = map(np.concatenate, zip(*found, strict=True))
    return keep_faceless(viewer, (rows, a, t))


def keep_faceless(viewer: Viewer, places: Places) -> Places:
    """Return the places of scenes that show no face of about their size."""
    rows, a, t = places
    keep, order = np.ones(len(rows), bool), np.argsort(rows, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1):
        if (row := rows[group[0]]) < len(viewer.faces.table):
            squares, shape = viewer.faces.bystanders[row], viewer.faces.shapes[row]
            centres = np.r_[shape.mean(), squares[:, 0]]
            radii = np.r_[shape.std(), np.abs(squares[:, 1]) / 4]
            sizes = np.abs(a[group, None])
            is_near = np.abs(t[group, None] - centres) < np.maximum(radii, sizes)
            keep[group] = ~(is_near & (np.abs(np.log(sizes / radii)) < 0.8)).any(axis=1)
    return rows[keep], a[keep], t[keep]
