"""Training the network that scores AUs, from the codes, the teacher and the synthetic faces."""

import numpy as np
import torch
from scipy.special import expit

from sklearn_aam._starter.grid import FaceHalves, SamplingGrid
from sklearn_aam.action_units._network import AUNetwork

from .aligning import make_halves
from .aus import AUS, CUTS, REGION, SHUT, find_above
from .faces import Faces
from .networks import Net, cross_entropy, ordinal_loss, tensor
from .optimising import Round, Trainer
from .teacher import measure_rarity
from .views import Viewer, favour_rare, shake, share_of_regions, space_out

LEANING = np.where(np.equal(AUS, 43), -1, 0.4)
_PLAN = [(16, (4, 4), 2, 1), (32, (3, 3), 2, 1), (32, (3, 3), 1, 1), (96, (3, 3), 2, 1)]
_PLAN += [(96, (3, 3), 1, 1), (128, (3, 3), 2, 1), (128, (3, 3), 1, 1), (160, (3, 3), 2, 1)]
_PLAN += [(256, (4, 2), 1, 0)]
_GRID = SamplingGrid(  # finer than the aligner's, for wrinkles
    space_out([-1.35, -1.05, 0.15, 0.35], [7, 44, 4]),
    space_out([-1.6, -1.2, -0.35, 0.25, 0.95, 1.5], [11, 41, 20, 28, 11]),
    0.023,
    2.0,
)
_SYNTHETIC_SHARES = {"warped": 0.68, "palsy": 0.14, "posed": 0.18}
_HARD_SHARES = {"warped": 0.27, "pained": 0.08, "closed": 0.05, "tightened": 0.05, "slit": 0.15}
_HARD_SHARES |= {"palsy": 0.07, "posed": 0.09, "pointing": 0.07, "shut": 0.05, "lowered": 0.06}
_HARD_SHARES |= {"old": 0.07, "bowed": 0.07, "london": 0.02}
FIRST_ROUND = Round("reader", 16_000, 1, _SYNTHETIC_SHARES)
TAUGHT_ROUND = Round("reader_again", 33_000, 0.8, _HARD_SHARES)
_N_SPLICED = 5  # for each of two regions


def make_reader(net: Net, base: np.ndarray) -> AUNetwork:
    """Return the network as the package runs it, with no thresholds yet."""
    halves, empty = FaceHalves(_GRID, make_halves(base).framing), np.zeros(len(AUS))
    return AUNetwork(np.array(AUS), halves, net.export(), LEANING, empty, empty, empty, empty, 0)


def read_faces(reader: AUNetwork, faces: Faces, rows: np.ndarray) -> np.ndarray:
    """Return the scores of whole faces, which are NaN for those without landmarks."""
    scores, has_points = np.full((len(rows), len(AUS)), np.nan), faces.trust[rows, 0] > 0
    scores[has_points] = [
        reader.read(faces.images[row], faces.shapes[row])[0][0] for row in rows[has_points]
    ]
    return scores


def train_reader(
    trainer: Trainer,
    faces: Faces,
    base: np.ndarray,
    plan: Round,
    start: Net | None = None,
    teachers_scores: np.ndarray | None = None,
) -> Net:
    """Learn each half's AUs.

    The first round learns from the codes alone, so that its errors are not the teacher's. The
    second goes on from `start`, with the teacher's scores of the photographs.
    """
    rng, viewer, framing = trainer.rng, Viewer(faces, trainer.rng), make_halves(base).framing
    net, leaning = Net(_PLAN, np.full(len(AUS), 3), dropout=0.1), tensor(LEANING)
    net.head.bias.data[:] = -1
    net = start or net
    taught = np.full((len(faces.table), len(AUS)), np.nan)
    coded_rows, other_rows = favour_rare(faces), viewer.draw_rows(plan.shares)
    if teachers_scores is None:
        pools = [(coded_rows, 36), (other_rows, 12)]  # faces in a batch
    else:
        taught[: len(teachers_scores)] = teachers_scores
        _withhold(taught, faces)
        pools = [(coded_rows, 22), (other_rows, 20), (_favour_expressive(faces, taught), 22)]

    def losses() -> dict[str, torch.Tensor]:
        rows = rng.permutation(np.concatenate([rng.choice(*pool) for pool in pools]))
        frames = shake(np.einsum("hkp,np->nhk", framing, faces.shapes[rows]), 0.018, rng)
        seen = viewer.view(rows, frames, _GRID, bend=0.012, covers=0.07, spoils=0.25)
        _GRID.standardize(seen.pictures.reshape(-1, *seen.pictures.shape[2:]))
        is_unseen = (share_of_regions(seen.covered | seen.outside) > 0.3)[..., REGION]
        levels = np.where(is_unseen, np.nan, faces.levels[rows])
        scores = np.where(is_unseen.any(axis=1), np.nan, taught[rows])
        _splice(seen.pictures, [levels, scores], rng)
        sides = net(seen.pictures)
        whole = ((leaning * sides).logsumexp(dim=1) - np.log(2)) / leaning
        coded, hinted = find_above(levels), expit(scores[..., None] - CUTS)
        hinted[:, SHUT, 1:] = np.nan
        both = np.where(coded[:, 0] == coded[:, 1], coded[:, 0], np.nan)
        # Where a face has codes and the teacher's scores, each counts half.
        wanted = np.where(
            np.isnan(both), hinted, np.where(np.isnan(hinted), both, (both + hinted) / 2)
        )
        return {
            "whole": ordinal_loss(whole, wanted),
            "sides": 0.5
            * ordinal_loss(sides, np.where(np.isnan(wanted[:, None]), coded, wanted[:, None])),
            "ranks": 4 * cross_entropy(whole / 2.5, expit(scores / 2.5)).mean(),
        }

    trainer.minimise(plan.name, net, losses, plan.n_steps, plan.rate)
    return net


def _withhold(taught: np.ndarray, faces: Faces) -> None:
    """Drop some scores: the teacher knows no sides, and thinks that a lowered head frowns."""
    is_studio = faces.table["set"].isin(["london", "pointing"]).to_numpy()
    taught[np.ptp(np.nan_to_num(faces.levels, nan=-1), axis=1) > 0] = np.nan
    taught[is_studio[:, None] & ~np.isnan(faces.levels[:, 0])] = np.nan
    taught[faces.hidden[:, REGION] == 1] = np.nan


def _splice(pictures: np.ndarray, labels: list[np.ndarray], rng: np.random.Generator) -> None:
    """Give the first faces the brows, and the next the mouths, of others.

    An AU is then read in its own region: a smile does not predict a squint, nor a squint a frown.
    """
    x, y = _GRID.columns, _GRID.rows[:, None]
    shifts = rng.uniform(-1, 1, (_N_SPLICED, 1, 1, 1))
    above_eyes = -0.85 + 0.02 * shifts + 0.35 * expit((x + 0.25) / 0.04)  # it dips between them
    masks = {0: expit((above_eyes - y) / 0.025), 2: expit((y - 0.1 * shifts) / 0.05)}
    for first, (region, mask) in zip((0, _N_SPLICED), masks.items(), strict=True):
        own, other = (slice(start, start + _N_SPLICED) for start in (first, first + 2 * _N_SPLICED))
        pictures[own] += (pictures[other] - pictures[own]) * mask
        for values in labels:
            nose = values[own, ..., AUS.index(9)].copy()  # both cuts pass through its wrinkles
            values[own, ..., region == REGION] = values[other, ..., region == REGION]
            is_smooth = np.maximum(nose, values[other, ..., AUS.index(9)]) <= 0
            values[own, ..., AUS.index(9)] = np.where(is_smooth, nose, np.nan)


def _favour_expressive(faces: Faces, taught: np.ndarray) -> np.ndarray:
    """Return the uncoded photographs, and repeat those in which the teacher sees a rare AU."""
    rows = np.flatnonzero(
        faces.is_usable & ~faces.table["is_coded"] & ~np.isnan(taught).any(axis=1)
    )
    return rows.repeat(np.round(2 * measure_rarity(taught[rows]).clip(0.5, 3)).astype(int))
