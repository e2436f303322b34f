"""The teacher: DINOv2, a small network on the face mesh's shapes, and the reader's first round.

They err differently, so their blend is better than each. It is far too slow to ship, so the reader
learns its scores of photographs, coded or not.
"""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.decomposition import PCA
from torch import nn

from sklearn_aam._geometry.procrustes import nearest_pose
from sklearn_aam._starter.grid import SamplingGrid

from .aus import AUS, CUTS, REGION, find_above
from .faces import Faces, join_sides
from .networks import ordinal_loss, tensor
from .optimising import Muon, Trainer, quick_precision
from .photographs import Mark
from .solids import Solids
from .views import Viewer, favour_rare, flip, shake, share_of_regions, space_out, to_frames

PRETRAINED = "facebook/dinov2-small"  # Apache 2.0
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_N_BLOCKS, _N_FROZEN = 8, 2  # of its twelve
_PATCH = 14
_GRID = SamplingGrid(  # half a face, which teaches nearly as much as a whole one in half the time
    space_out([-1.2, -0.9, 0.18], [10, 59]),
    space_out([-1.5, -1.2, -0.4, 0.25, 0.95, 1.45], [13, 54, 28, 42, 16]),
    0.017,
    2.0,
)
_LID_SHARES = {"warped": 0.4, "pained": 0.15, "shut": 0.2, "squeezed": 0.1, "lowered": 0.15}


class Transformer(nn.Module):
    """DINOv2's first blocks. Each AU is read from the patches that it attends to."""

    def __init__(self) -> None:
        from transformers import Dinov2Model  # slow to import

        super().__init__()
        dino = Dinov2Model.from_pretrained(
            PRETRAINED, revision=REVISION, attn_implementation="eager"
        )  # quicker
        height, width, size = len(_GRID.rows), len(_GRID.columns), dino.config.hidden_size
        blank = torch.zeros(1, 3, height, width)
        self.register_buffer("start", dino.embeddings(blank).detach())
        colours = dino.embeddings.patch_embeddings.projection.weight.detach()
        self.register_buffer("patches", colours.sum(dim=1).flatten(1).T.contiguous())
        self.blocks = dino.encoder.layer[:_N_BLOCKS]
        self.blocks[:_N_FROZEN].requires_grad_(False)
        self.places = nn.Parameter(torch.zeros(self.start.shape[1], len(AUS)))
        self.head = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 2 * len(AUS)))
        self.head[1].weight.data *= 0.1
        self.head[1].bias.data[len(AUS) :] = -1

    def forward(self, pictures: np.ndarray) -> torch.Tensor:
        patches = torch.from_numpy(pictures).unfold(1, _PATCH, _PATCH).unfold(2, _PATCH, _PATCH)
        with quick_precision():
            tokens = 0.8 * patches.flatten(3).flatten(1, 2) @ self.patches
            tokens = self.start + nn.functional.pad(tokens, (0, 0, 1, 0))
            for block in self.blocks:
                tokens = block(tokens)
        attention, votes = self.head(tokens.float()).chunk(2, dim=2)
        return 2 * ((attention + 5 * self.places).softmax(dim=1) * votes).sum(dim=1)

    def make_optimisers(self, rate: float) -> list[torch.optim.Optimizer]:
        tuned = list(self.blocks[_N_FROZEN:].parameters())
        groups = [
            {"params": [p for p in tuned if p.ndim != 2], "lr": 5e-4 * rate},
            {"params": [self.places, *self.head.parameters()], "lr": 3e-3 * rate},
        ]
        return [
            Muon([p for p in tuned if p.ndim == 2], lr=0.003 * rate, weight_decay=0.01),
            torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True),
        ]


class Perceptron(nn.Sequential):
    def __init__(self, n_inputs: int, width: int = 384) -> None:
        hidden = [(nn.Linear(n, width), nn.GELU(), nn.Dropout(0.3)) for n in (n_inputs, width)]
        super().__init__(nn.Dropout(0.1), *hidden[0], *hidden[1], nn.Linear(width, len(AUS)))

    def make_optimisers(self, rate: float) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.parameters(), 2e-3 * rate, weight_decay=0.2, fused=True)]


def train_transformer(trainer: Trainer, faces: Faces, base: np.ndarray) -> Transformer:
    """Tune DINOv2 on the codes."""
    rng, net, viewer = trainer.rng, Transformer(), Viewer(faces, trainer.rng)
    pools = [(favour_rare(faces), 70), (viewer.draw_rows(_LID_SHARES), 10)]  # faces in a batch

    def losses() -> dict[str, torch.Tensor]:
        rows = np.concatenate([rng.choice(*pool) for pool in pools])
        frames = flip(shake(_frame(faces, rows, base), 0.025, rng), rng.random(len(rows)) < 0.5)
        seen = viewer.view(rows, frames[:, None], _GRID, bend=0.01, covers=0.05, spoils=0.15)
        is_unseen = (share_of_regions(seen.covered | seen.outside) > 0.3).any(axis=1)[:, REGION]
        levels = np.where(is_unseen, np.nan, join_sides(faces.levels[rows]))
        scores = net(_GRID.standardize(seen.pictures[:, 0]))
        return {"levels": ordinal_loss(scores, find_above(levels))}

    trainer.minimise("transformer", net, losses, 1_700, 0.9)
    return net


@torch.no_grad()
def score_pictures(net: Transformer, faces: Faces, base: np.ndarray, count: int) -> np.ndarray:
    """Return the mean of both halves' scores for the first `count` faces, if they have points."""
    rows, scores = np.flatnonzero(faces.trust[:count, 0] > 0), np.full((count, len(AUS)), np.nan)
    for part in np.array_split(rows, 1 + len(rows) // 16):
        halves = [flip(np.array([f, f]), np.array([0, 1])) for f in _frame(faces, part, base)]
        pictures = [_GRID.sample(faces.images[r], h) for r, h in zip(part, halves, strict=True)]
        scores[part] = net(np.vstack(pictures)).view(len(part), 2, -1).mean(dim=1).numpy()
    return scores


def measure_rarity(scores: np.ndarray) -> np.ndarray:
    """Return how surely each face shows an AU that few of these faces show."""
    chances = expit(scores)
    return (chances * np.sqrt(0.3 / chances.mean(axis=0))).max(axis=1)


def score_meshes(trainer: Trainer, faces: Faces, meshes: np.ndarray) -> np.ndarray:
    """Learn the codes from the mesh's outputs, and return the scores of every photograph."""
    rng, features = trainer.rng, tensor(meshes)
    net, pool = Perceptron(features.shape[2]), favour_rare(faces)
    above = find_above(join_sides(faces.levels))

    def losses() -> dict[str, torch.Tensor]:
        rows = rng.choice(pool, 256)
        scores = 2 * net(features[rows, rng.integers(2, size=len(rows))])
        return {"levels": ordinal_loss(scores, above[rows])}

    trainer.minimise("perceptron", net, losses, 2_000)
    return 2 * net(features).mean(dim=1).detach().numpy()


def describe_meshes(marks: list[Mark], solids: Solids) -> np.ndarray:
    """Return (n, 2, n_features): the shape, pose and blendshapes of each face and its mirror."""
    shapes = np.stack([solids.frontal, solids.mirrored], axis=1).reshape(2 * len(marks), -1)
    pca = PCA(120, random_state=0).fit(shapes[:12_000])
    modes = (pca.transform(shapes) / pca.explained_variance_**0.4).reshape(len(marks), 2, -1)
    roots = np.sqrt([mark.blendshapes for mark in marks])
    roots = (roots - roots.mean(axis=(0, 1))) / (roots.std(axis=(0, 1)) + 0.03)
    angles = solids.angles[:, None] * [[1, 1], [-1, 1]] / 15
    return np.concatenate([modes / modes.std(), roots, angles], axis=2, dtype=np.float32)


def blend(members: list[np.ndarray], faces: Faces) -> np.ndarray:
    """Return the sum of the members' scores that best tells the held-out codes."""
    rows = np.flatnonzero(faces.table["held_out"] & faces.table["is_coded"])
    above, scores = find_above(join_sides(faces.levels[rows])), np.stack(members, axis=-1)

    def loss(weights: np.ndarray) -> float:
        chances = expit((scores[rows] @ weights[1:] + weights[0])[..., None] - CUTS)
        return -np.nanmean(np.log(np.abs(1 - above - chances) + 1e-9))

    weights = minimize(loss, np.r_[0, np.full(len(members), 0.5)], method="Nelder-Mead").x
    print(f"the teacher's offset and weights: {weights.round(2)}")
    return scores @ weights[1:] + weights[0]


def _frame(faces: Faces, rows: np.ndarray, base: np.ndarray) -> np.ndarray:
    """Return frames on the inner face, which the jaw's outline does not move."""
    inner = base[17:] - base[17:].mean()
    poses = [nearest_pose(shape[17:], inner / inner.var()) for shape in faces.shapes[rows]]
    a, t = np.transpose(poses)
    return to_frames(a, t - a * base[17:].mean())
