"""Faces for the networks to learn from, with all that is known of each, in one set of arrays."""

from dataclasses import dataclass, fields
from io import BytesIO

import numpy as np
import pandas as pd
from PIL import Image

from sklearn_aam.schemes import get_scheme

from .aus import AUS, NAMES, SHUT
from .gaze import estimate_gaze
from .photographs import Mark
from .solids import IRISES, Solids

MIRROR = np.r_[get_scheme("68").mirror, 69, 68]  # the irises follow the 68 landmarks
UPPER_LIDS, LOWER_LIDS = np.array([[37, 38], [44, 43]]), np.array([[41, 40], [46, 47]])
UPPER_LIP, LOWER_LIP = [61, 62, 63], [67, 66, 65]
_NOT_IN_A_SMILE = (1, 2, 4, 5, 9, 15, 17, 18, 20, 23, 28, 43)  # in the London Set
_NOT_IN_A_NOD = (1, 2, 4, 6, 7, 9, 10, 15, 17, 18, 20, 23, 28)  # in Pointing'04
_BLINKS = [10, 9]  # among the mesh's blendshapes: the subject's right, then left


@dataclass
class Faces:
    """Unknown values are NaN. An axis of length 2 is the subject's right, then their left."""

    table: (
        pd.DataFrame
    )  # a row a face: its `set`, `path` and `held_out`, a real face's codes and pose
    images: list[np.ndarray]  # grey
    spoiled: list[bytes]  # the same, as small and poor JPEGs
    points: np.ndarray  # (n_faces, 70) complex: the landmarks, and the irises' centres
    trust: np.ndarray  # (n_faces, 70): how much each point counts
    levels: np.ndarray  # (n_faces, 2, n_aus)
    hidden: np.ndarray  # (n_faces, 3): brows, eyes, mouth
    iris_seen: np.ndarray  # (n_faces, 2)
    iris_widths: np.ndarray  # (n_faces, 2), in pixels
    gaze: np.ndarray  # (n_faces, 2): degrees to the subject's left, and up
    bystanders: list[np.ndarray | None]  # squares that may hold a face, where all were looked for

    @property
    def shapes(self) -> np.ndarray:
        return self.points[:, :68]

    @property
    def is_usable(self) -> np.ndarray:
        """Tell which faces may be learnt from."""
        return ~self.table["held_out"].to_numpy(bool) & (self.trust[:, 0] > 0)

    def __add__(self, other: "Faces") -> "Faces":
        def join(first: object, second: object) -> object:
            if isinstance(first, pd.DataFrame):
                return pd.concat([first, second], ignore_index=True)
            return first + second if isinstance(first, list) else np.concatenate([first, second])

        return Faces(*(join(getattr(self, f.name), getattr(other, f.name)) for f in fields(self)))


def gather_photographs(
    table: pd.DataFrame, marks: list[Mark], solids: Solids, to_68: np.ndarray, seed: int
) -> Faces:
    """Join what the mesh says of each photograph with its codes."""
    rng, blendshapes = np.random.default_rng(seed), np.array([m.blendshapes for m in marks])
    blinks = (blendshapes[:, 0, _BLINKS] + blendshapes[:, 1, _BLINKS[::-1]]) / 2
    levels = _read_levels(table, blinks)
    hidden = table.filter(like="_hidden").to_numpy(float, copy=True)
    hidden[table["set"].isin(["london", "pointing"])] = 0
    points, trust = _place_points(marks, to_68, levels)
    trust[_find_repeats(table, marks)] = 0
    # Without a code, an eye that the mesh sees nearly shut may be shut or only lowered.
    shut = np.where(np.isnan(levels[..., SHUT]) & (blinks < 0.45), 0, levels[..., SHUT])
    iris_seen = np.where(hidden[:, [1]] == 1, 0, 1 - shut)
    iris_seen[(levels[..., AUS.index(7)] > 2) & (iris_seen == 1)] = np.nan
    trust[:, 68:] *= iris_seen == 1
    for lids in UPPER_LIDS, LOWER_LIDS:
        trust[:, lids] *= ~np.isnan(shut)[..., None]
    gaze = estimate_gaze(table, solids, blendshapes)
    gaze[(iris_seen != 1).any(axis=1) | (table["is_coded"] & table["gaze"].isna())] = np.nan
    rims = np.array([mark.points[:, 469:] for mark in marks])
    widths = np.abs(rims[..., [0, 5]] - rims[..., [2, 7]])
    widths = np.where(iris_seen == 1, (widths[:, 0] + widths[:, 1, ::-1]) / 2, np.nan)
    table = table.assign(yaw=solids.angles[:, 0], pitch=solids.angles[:, 1])
    images = [mark.image for mark in marks]
    spoiled = [spoil(image, rng) for image in images]
    bystanders = [mark.bystanders for mark in marks]
    return Faces(
        table, images, spoiled, points, trust, levels, hidden, iris_seen, widths, gaze, bystanders
    )


def add_irises(to_68: np.ndarray) -> np.ndarray:
    """Return the weights of the mesh's points in all 70 of ours."""
    return np.vstack([to_68, np.eye(to_68.shape[1])[IRISES]])


def join_sides(levels: np.ndarray) -> np.ndarray:
    """Return the whole face's levels, which are unknown where its sides differ."""
    return np.where(levels[:, 0] == levels[:, 1], levels[:, 0], np.nan)


def close_gaps(points: np.ndarray, levels: np.ndarray) -> None:
    """Shut the eyes and the lips that the codes call shut, which the mesh leaves ajar."""
    for rows, upper, lower, share in (
        (levels[:, 0, SHUT] == 1, UPPER_LIDS[0], LOWER_LIDS[0], 0.75),
        (levels[:, 1, SHUT] == 1, UPPER_LIDS[1], LOWER_LIDS[1], 0.75),
        (levels[:, 0, AUS.index(25)] == 0, UPPER_LIP, LOWER_LIP, 0.5),
    ):
        upper, lower = np.ix_(rows, upper), np.ix_(rows, lower)
        points[upper] = points[lower] = points[upper] + share * (points[lower] - points[upper])


def spoil(image: np.ndarray, rng: np.random.Generator) -> bytes:
    """Return a picture as a small, compressed video would hold it."""
    picture, share = Image.fromarray(image), rng.uniform(0.3, 0.7)
    small = picture.resize([round(side * share) for side in picture.size], Image.BILINEAR)
    small.save(file := BytesIO(), "jpeg", quality=int(rng.integers(30, 85)))
    return file.getvalue()


def _read_levels(table: pd.DataFrame, blinks: np.ndarray) -> np.ndarray:
    """Return each side's levels. The codes confuse the sides, so the mesh says which eye winks."""
    levels = table[NAMES].to_numpy(float)[:, None].repeat(2, axis=1)
    for column, au in enumerate(AUS):
        is_one_sided = table["one_sided"].str.contains(rf"[LR]{au}(?!\d)", na=False).to_numpy(bool)
        levels[is_one_sided, :, column] = np.nan
    winks = is_one_sided & (np.ptp(blinks, axis=1) > 0.03)
    levels[winks, :, SHUT] = blinks[winks] > blinks[winks, ::-1]
    levels[table["set"] == "london"] = np.where(np.isin(AUS, _NOT_IN_A_SMILE), 0, np.nan)
    levels[(table["set"] == "london") & table["path"].str.contains("neutral")] = 0
    levels[table["set"] == "pointing"] = np.where(np.isin(AUS, _NOT_IN_A_NOD), 0, np.nan)
    return levels


def _place_points(
    marks: list[Mark], to_68: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mesh's points, mended by the codes, and how far each can be trusted."""
    weights = add_irises(to_68).T.astype(np.complex64)
    seen, mirrored = np.array([mark.points for mark in marks]).swapaxes(0, 1) @ weights
    points = (seen + mirrored[:, MIRROR]).astype(complex) / 2
    doubt = np.abs(seen - points).mean(axis=1) / points.std(axis=1)
    is_face = np.array([mark.presence > 0.5 for mark in marks]) & (doubt < 0.08)
    close_gaps(points, levels)
    return points, np.repeat((is_face / (1 + (doubt / 0.03) ** 2))[:, None], 70, axis=1)


def _find_repeats(table: pd.DataFrame, marks: list[Mark]) -> np.ndarray:
    """Tell which pictures repeat another, of which a held-out or a coded copy is kept."""
    order = table.sort_values(["held_out", "is_coded"], ascending=False, kind="stable").index
    return pd.Series([mark.digest for mark in marks])[order].duplicated().sort_index().to_numpy()
