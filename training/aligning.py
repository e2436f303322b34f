"""Training the two networks that place the landmarks."""

import numpy as np
import torch

from sklearn_aam._geometry.procrustes import generalized_procrustes, to_complex, to_points
from sklearn_aam._starter.grid import FaceHalves, SamplingGrid
from sklearn_aam._starter.network import run
from sklearn_aam.landmarks._network_aligner import NetworkAligner
from sklearn_aam.schemes import get_scheme

from .faces import MIRROR, Faces
from .finding import SHARES, Places, draw_faceless, keep_faceless, pick, pose_of
from .networks import Net, cross_entropy, tensor
from .optimising import Round, Trainer
from .views import Viewer, flip, shake, share_of_regions, space_out, to_frames

_SIDES = get_scheme("68").sides
HALF_POINTS = np.array([np.r_[_SIDES[side], _SIDES["midline"]] for side in ("right", "left")])
_GRID = np.linspace(-2, 2, 48)
WHOLE = SamplingGrid(_GRID, _GRID, 4 / 47, 2.0)
_TRUNK = [(16, (4, 4), 2, 1), (32, (3, 3), 2, 1), (32, (3, 3), 1, 1), (64, (3, 3), 2, 1)]
_TRUNK += [(64, (3, 3), 1, 1), (64, (3, 3), 2, 1)]
_COARSE_PLAN, _FINE_PLAN = [*_TRUNK, (128, (3, 3), 1, 0)], [*_TRUNK, (192, (6, 3), 1, 0)]
_IMPORTANCE = np.repeat([0.4, 1, 0.7, 2, 1.3], [17, 10, 9, 12, 20])  # jaw, brows, nose, eyes, lips
_GAPS = [(37, 41), (38, 40), (61, 67), (62, 66)]  # between the lids, and between the lips
_ERROR_OF_NO_FACE = 0.5
# The fine network's outputs, in the order that `NetworkAligner` reads, with sizes and scales.
_OUTPUTS = {"points": (2 * HALF_POINTS.shape[1], 0.05), "error": (1, 1), "hidden": (3, 2)}
_OUTPUTS |= {"iris": (2, 0.04), "iris_width": (1, 0.02), "iris_seen": (1, 2), "gaze": (2, 12)}
_FINE_SHARES = {"wide": 0.17, "tight": 0.13, "coded": 0.19, "london": 0.015, "pointing": 0.01}
_FINE_SHARES |= {"hidden": 0.04, "shut": 0.03, "squeezed": 0.03, "drawn": 0.015, "turned": 0.04}
_FINE_SHARES |= {"posed": 0.11, "warped": 0.1, "palsy": 0.13}
_HARD_SHARES = {"wide": 0.14, "coded": 0.24, "london": 0.015, "pointing": 0.01, "drawn": 0.015}
_HARD_SHARES |= {"hidden": 0.07, "shut": 0.04, "squeezed": 0.02, "lowered": 0.03, "raised": 0.04}
_HARD_SHARES |= {"posed": 0.12, "warped": 0.06, "palsy": 0.14, "closed": 0.06, "turned": 0.04}
_LID_SHARES = {"slit": 0.08, "palsy": 0.16, "lowered": 0.07, "closed": 0, "tightened": 0.03}
FINE_ROUNDS = [
    Round("fine", 30_000, 1, _FINE_SHARES),
    Round("fine_again", 7_000, 0.25, _HARD_SHARES, stress=2),
    Round("fine_lids", 3_300, 0.1, _HARD_SHARES | _LID_SHARES, stress=2),
]


def make_base(faces: Faces) -> np.ndarray:
    """Return the symmetric mean shape of the real training faces."""
    shapes, mirror = faces.shapes[faces.is_usable & faces.table["is_coded"]], MIRROR[:68]
    mean = to_complex(
        generalized_procrustes(to_points(np.vstack([shapes, -shapes[:, mirror].conj()])))
    )
    mean = mean - mean[mirror].conj()
    return mean / mean.std()


def make_halves(base: np.ndarray) -> FaceHalves:
    """Return a grid that is finest at the eye and the mouth, and how to lay it on a shape.

    The frame lies between the affine map of the half's steadiest points and the face's similarity,
    so that it undoes most of a head turn and never collapses.
    """
    columns = space_out([-1.55, -1.0, 0.15, 0.4], [9, 33, 5])
    rows = space_out([-1.65, -1.2, -0.35, 0.25, 0.95, 1.75], [9, 33, 14, 25, 14])
    weights = np.full(68, 0.02)
    weights[[36, 39]], weights[[27, 33, 31]], weights[[48, 51, 0, 2, 42, 45]] = 1, 0.5, 0.2
    design = np.array([base.real, base.imag, np.ones(68)])
    affine = np.linalg.solve((design * weights) @ design.T, design * weights)
    centred = base - np.average(base, weights=weights)
    a = weights * centred.conj() / (weights @ np.abs(centred) ** 2)
    similar = np.array([a, 1j * a, weights / weights.sum() - a * np.average(base, weights=weights)])
    right = 0.6 * affine + 0.4 * similar
    return FaceHalves(
        SamplingGrid(columns, rows, 0.028, 2.0), np.array([right, right.conj()[:, MIRROR[:68]]])
    )


def find_lures(viewer: Viewer, base: np.ndarray, coarse: Net, starts: Places) -> Places:
    """Return where the coarse network settles from faceless places and still sees some face."""
    network, found = coarse.export(), []
    for row, a, t in zip(*starts, strict=True):
        for _ in range(3):
            picture = WHOLE.sample(viewer.images[row], to_frames(a, t))
            outputs = run(network, picture)[0].ravel()
            if outputs[136] < -5 or abs(a) < 5:
                break
            found.append((row, a, t))
            a, t = pose_of(a * (base + outputs[:136].view(np.complex64)) + t, base)
    return keep_faceless(viewer, tuple(map(np.array, zip(*found, strict=True))))


def train_coarse(
    trainer: Trainer, viewer: Viewer, base: np.ndarray, mistakes: Places, start: Net | None = None
) -> Net:
    """Learn the whole shape from a rough pose, and whether an upright face is there at all."""
    rng, net = viewer.rng, start or Net(_COARSE_PLAN, np.r_[np.full(136, 0.1), 3])
    pool, elsewhere = viewer.draw_rows(SHARES), draw_faceless(viewer, 200_000)
    n_faces, n_turned = 92, 6

    def losses() -> dict[str, torch.Tensor]:
        rows = rng.choice(pool, n_faces + n_turned)
        a, t = pose_of(viewer.faces.shapes[rows], base)
        size, roll, right, down = rng.normal(0, [0.14, 0.25, 0.17, 0.17], (len(rows), 4)).T
        ease = rng.uniform(0.2, 1.4, len(rows))
        roll[n_faces:] = rng.uniform(1.5, 2 * np.pi - 1.5, n_turned) / ease[n_faces:]
        frames = to_frames(
            a * np.exp(ease * (size + 1j * roll)), t + a * ease * (right + 1j * down)
        )
        is_flipped = rng.random(len(rows)) < 0.5
        picked = pick(elsewhere, 8, rng), pick(mistakes, 22, rng)
        other_rows, other_a, other_t = map(np.concatenate, zip(*picked, strict=True))
        frames = np.vstack(
            [flip(shake(frames, 0.025, rng), is_flipped), to_frames(other_a, other_t)]
        )
        seen = viewer.view(np.r_[rows, other_rows], frames[:, None], WHOLE, bend=0.04, covers=0.3)
        outputs = net(WHOLE.standardize(seen.pictures[:, 0]))
        points = seen.points[:n_faces, 0]
        points = np.where(is_flipped[:n_faces, None], points[:, MIRROR], points)[:, :68]
        errors = _distances(outputs[:n_faces, :136], points - base)
        weights = tensor(viewer.faces.trust[rows[:n_faces], :68] * _IMPORTANCE)
        is_face = 1.0 * (np.arange(len(frames)) < n_faces)
        return {
            "points": 10 * (errors * weights).sum() / weights.sum(),
            "face": cross_entropy(outputs[:, 136], is_face).mean(),
        }

    if start is None:
        trainer.minimise("coarse", net, losses, 7_000)
    else:
        trainer.minimise("coarse_again", net, losses, 6_000, 0.4)
    return net


def train_fine(
    trainer: Trainer,
    viewer: Viewer,
    base: np.ndarray,
    mistakes: Places,
    plan: Round,
    start: Net | None = None,
) -> Net:
    """Learn each half's landmarks, their error, what is hidden, the iris and the gaze."""
    rng, faces, halves = viewer.rng, viewer.faces, make_halves(base)
    sizes, scales = zip(*_OUTPUTS.values(), strict=True)
    net = Net(_FINE_PLAN, np.repeat(scales, sizes))
    net.head.bias.data[sizes[0] : sizes[0] + 4] = torch.tensor([-3, -1, -1, -1])
    net.head.bias.data[-4] = 0.23 / 0.02
    net, pool, stress = start or net, viewer.draw_rows(plan.shares), plan.stress
    upper, lower = np.transpose([[HALF_POINTS[0].tolist().index(p) for p in gap] for gap in _GAPS])
    is_gaze_coded = ~faces.table["set"].isin(["tight", "wide"]) | faces.table["is_coded"]
    gaze_weights, n_faces, n_others = np.where(is_gaze_coded, 1, 0.4), 45, round(3 * stress)

    def losses() -> dict[str, torch.Tensor]:
        rows, (other_rows, a, t) = rng.choice(pool, n_faces), pick(mistakes, n_others, rng)
        shapes = np.vstack([faces.shapes[rows], a[:, None] * base + t[:, None]])
        frames = shake(np.einsum("hkp,np->nhk", halves.framing, shapes), 0.028, rng)
        options = {"bend": 0.02, "covers": 0.18, "bumps": 0.2}
        seen = viewer.view(np.r_[rows, other_rows], frames, halves.grid, **options)
        halves.grid.standardize(seen.pictures.reshape(-1, *seen.pictures.shape[2:]))
        everything = net(seen.pictures)
        found = dict(zip(_OUTPUTS, everything[:n_faces].split(sizes, dim=2), strict=True))
        points, is_unseen = seen.points[:n_faces], (seen.covered | seen.outside)[:n_faces]

        wanted = np.take_along_axis(points, HALF_POINTS[None], 2) - base[HALF_POINTS[0]]
        errors, trust = _distances(found["points"], wanted), faces.trust[rows]
        weights = tensor(((trust * (1 - 0.6 * is_unseen))[:, :68] * _IMPORTANCE)[:, HALF_POINTS])
        heights = found["points"][..., 1::2] - tensor(wanted.imag)
        gaps = (heights[..., upper] - heights[..., lower]).abs()
        error = (errors.detach() * tensor(_IMPORTANCE[HALF_POINTS] / _IMPORTANCE.mean())).mean(2)
        error = torch.cat([error, torch.full((n_others, 2), _ERROR_OF_NO_FACE)])

        covered, outside = (share_of_regions(f[:n_faces]).max(axis=1) for f in seen[2:])
        hidden = np.where((covered > 0.15) | (outside > 0.15), np.nan, faces.hidden[rows])
        hidden[covered > 0.7] = 1
        # Fingers at the root of the nose hide a frown, though not the brows themselves.
        hidden[seen.covered[:n_faces, [27, 30]].all(axis=1), 0] = 1

        is_eye_clear = share_of_regions(is_unseen)[..., 1] == 0
        iris = points[:, [0, 1], [68, 69]] - base[36:42].mean()
        iris_errors = _distances(found["iris"], iris[..., None])[..., 0]
        widths = np.where(
            is_eye_clear, faces.iris_widths[rows] / np.abs(frames[:n_faces, :, 1]), np.nan
        )
        iris_seen = np.where(is_eye_clear, faces.iris_seen[rows], np.nan)
        gaze = np.where(is_eye_clear.all(axis=1, keepdims=True), faces.gaze[rows], np.nan)
        sides = found["gaze"] * tensor([[1, 1], [-1, 1]])  # the left half is mirrored
        misses = _misses(sides.mean(dim=1), gaze, 3) + 0.3 * _misses(sides, gaze[:, None], 3).mean(
            1
        )
        return {
            "points": 25 * (errors * weights).sum() / weights.sum(),
            "gaps": 10 * stress * (gaps * weights[..., upper]).sum() / weights[..., upper].sum(),
            "error": 0.2 * (everything[..., sizes[0]] - error.log()).abs().mean(),
            "hidden": 1.5 * stress * cross_entropy(found["hidden"].amax(1), hidden).mean(),
            "iris": 3 * (iris_errors * tensor(trust[:, 68:] * is_eye_clear)).mean(),
            "iris_width": 2 * _misses(found["iris_width"][..., 0], widths, 0.002).mean(),
            "iris_seen": 0.5 * stress * cross_entropy(found["iris_seen"][..., 0], iris_seen).mean(),
            "gaze": 0.03 * stress * (misses * tensor(gaze_weights[rows, None])).mean(),
        }

    trainer.minimise(plan.name, net, losses, plan.n_steps, plan.rate)
    return net


def assemble(base: np.ndarray, coarse: Net, fine: Net) -> NetworkAligner:
    parts = base, WHOLE, coarse.export(), make_halves(base), fine.export(), HALF_POINTS
    return NetworkAligner(*parts, reads_eyes=True)


def _misses(outputs: torch.Tensor, wanted: np.ndarray, softness: float) -> torch.Tensor:
    """Return absolute errors that are rounded off near 0, and 0 where nothing is wanted."""
    errors = (outputs - tensor(np.nan_to_num(wanted))) * tensor(~np.isnan(wanted))
    return (errors.square() + softness**2).sqrt() - softness


def _distances(outputs: torch.Tensor, wanted: np.ndarray) -> torch.Tensor:
    return ((outputs.unflatten(-1, (-1, 2)) - tensor(wanted)).square().sum(dim=-1) + 1e-6).sqrt()
