"""The synthetic faces, which show what photographs from Flickr lack.

`warped` are real faces with stronger expressions or a nod, `palsy` have a droop or an eye that does
not close, `closed` had narrow eyes that are now shut, `posed` are on the head model, and `drawn`
are those of `make_faces`.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import Ridge

from sklearn_aam.datasets import make_faces
from sklearn_aam.frames import get_landmarks

from .aus import AUS, NAMES, REGION, SHUT
from .faces import LOWER_LIDS, UPPER_LIDS, Faces, spoil
from .head import HeadModel
from .lids import paint_slit, shut_eye
from .photographs import CODES
from .posed import Poser
from .solids import Solids
from .warping import Droop, Warper
from .wrinkles import Wrinkles

_COUNTS = {"warped": 14_000, "palsy": 7_000, "posed": 5_000, "closed": 5_000}
# What is added to a face, and the kinds of faces that it suits.
_DISPLAYS = [
    ((4, 6, 7, 9, 10), "shut teeth open rest"),  # pain
    ((4, 6, 7, 9, 10, 20), "shut teeth"),
    ((4, 6, 7, 17, 24), "shut rest"),
    ((4, 7), "shut any"),
    ((6, 7), "shut"),
    ((1, 4, 6, 7, 15, 17), "shut rest"),  # crying
    ((1, 4, 6, 7, 10, 15, 20), "shut teeth"),
    ((1, 4, 15, 17), "rest studio"),
    ((4, 7, 9, 10, 17), "rest open studio"),
    ((10, 15, 17), "rest open"),
    ((4, 7, 17, 23, 24), "rest studio"),
    ((4, 23), "rest staring"),
    ((1, 2, 4, 20), "staring open teeth"),
    ((1, 2), "staring studio"),
    ((9,), "any"),
    ((20,), "open rest"),
    ((28,), "rest"),
    ((), "showing showing showing"),  # more of what the face shows
]
_WITH_CLOSING = [(), (), (), (4,), (4, 7), (1, 4, 7, 17), (4, 6, 7), (4, 6, 7, 9, 10)]
_MOVABLE = ~np.isin(AUS, (5, 25, 26, 43))
_DRAWN_SEED = 1_000_000  # far from the seeds of examples and tests, so that they show other people
_UNKNOWN = np.full(2, np.nan)


class Synthetic(NamedTuple):
    source: int  # the row of its photograph
    image: np.ndarray
    points: np.ndarray
    levels: np.ndarray  # (2, n_aus), as intended
    added: np.ndarray = np.zeros((2, len(AUS)))  # the part of them that the photograph lacks
    iris_seen: np.ndarray = _UNKNOWN
    gaze: np.ndarray = _UNKNOWN
    is_lid_exact: np.ndarray = np.zeros(2, bool)


class Studio:
    """Makes synthetic faces from the photographs that are `allowed`."""

    def __init__(
        self,
        data: Path,
        faces: Faces,
        solids: Solids,
        to_68: np.ndarray,
        allowed: np.ndarray,
        seed: int,
    ) -> None:
        self._faces, self._solids, self._rng = faces, solids, np.random.default_rng(seed)
        self._model, self._wrinkles = HeadModel(data), Wrinkles(faces, solids, self._rng)
        self._warper = Warper(faces, solids, to_68, self._model)
        levels = dict(zip(AUS, faces.levels.min(axis=1).T, strict=True))
        is_clear = allowed & (faces.trust[:, 0] > 0.6) & (faces.hidden == 0).all(axis=1)
        is_clear &= (np.abs(solids.angles) < 25).all(axis=1) & ~np.isnan(faces.levels).any((1, 2))
        top = faces.levels.max(axis=(1, 2))
        lids = np.abs(faces.points[:, UPPER_LIDS] - faces.points[:, LOWER_LIDS]).max(axis=(1, 2))
        is_narrow = (lids < 0.75 * solids.scales) & (levels[43] == 0)  # in cm
        kinds = {
            "any": True,
            "rest": top <= 1,
            "studio": faces.table["set"] == "london",
            "shut": levels[43] == 1,
            "lowered": faces.table["gaze"] == "down",
            "teeth": (levels[12] >= 2) & (levels[25] >= 3) & (levels[43] == 0),
            "open": (levels[12] == 0) & (levels[25] >= 2),
            "squinting": is_narrow & (levels[7] >= 2),
            "frowning": is_narrow & (levels[4] >= 2),
            "downcast": is_narrow & (faces.table["gaze"] == "down"),
            "staring": levels[5] >= 2,
            "showing": np.max([levels[au] for au in (1, 2, 4, 7, 9, 10, 15, 17, 20, 24)], 0) >= 2,
        }
        self._pools = {name: np.flatnonzero(is_clear & is_kind) for name, is_kind in kinds.items()}

    def make_warped(self) -> Synthetic:
        """Return a face with more of an expression, or only with its head tilted."""
        rng = self._rng
        aus, kinds = _DISPLAYS[rng.integers(len(_DISPLAYS))]
        is_only_tilted = rng.random() < 0.17
        row = self._pick("rest rest studio any lowered" if is_only_tilted else kinds)
        shown = self._faces.levels[row, 0]
        wanted = rng.uniform(2.5, 5.5) + rng.normal(0, 0.6, len(AUS))
        is_active = np.isin(AUS, aus) & (rng.random(len(AUS)) < max(0.75, 1 / max(1, len(aus))))
        added = np.where(is_active, (wanted - shown).clip(0), 0)
        if not aus:
            added = (shown > 0) * _MOVABLE * rng.uniform(0.5, 2) * rng.uniform(0.6, 1.2, len(AUS))
        elif added[REGION == 2].any() and rng.random() < 0.8:  # a grimace is no smile
            added[AUS.index(12)] = -shown[AUS.index(12)]
        if shown[AUS.index(25)] > 0:
            added[np.isin(AUS, (23, 24, 28))] = 0
        added = np.tile(added * (not is_only_tilted), (2, 1))
        nod = rng.uniform(-1, 1, 2) * [8, 17] * (is_only_tilted or rng.random() < 0.2)
        face = self._warper.warp(row, added, self._wrinkles.draw(added, row), rng, nod=nod)
        seen = np.where(added[:, AUS.index(7)] > 2, np.nan, 1) * self._faces.iris_seen[row]
        gaze = self._faces.gaze[row] if not nod.any() else _UNKNOWN
        return Synthetic(row, face.image, face.points, shown + added, added, seen, gaze)

    def make_palsy(self) -> Synthetic:
        """Return a face with a flaccid side, whose eye may fail to close."""
        rng, side, has_slit = self._rng, self._rng.integers(2), self._rng.random() < 0.45
        row = self._pick("shut lowered" if has_slit else "any rest teeth studio showing")
        shown, added = self._faces.levels[row], np.zeros((2, len(AUS)))
        added[side] = -shown[side] * _MOVABLE * rng.uniform(0.6, 1)
        added[side, AUS.index(12)] -= shown[side, AUS.index(12)] == 0  # the fold is flattened
        sizes = rng.uniform(0, [1.0, 0.3, 1.1, 1.0]) * (rng.random(4) < [0.7, 0.4, 0.8, 0.7])
        wrinkles = self._wrinkles.draw(added, row)
        face = self._warper.warp(row, added, wrinkles, rng, droop=Droop(side, *sizes))
        levels, seen = shown.copy(), self._faces.iris_seen[row].copy()
        levels[side, _MOVABLE & ((shown[side] > 0) | np.isin(AUS, (4, 15)))] = np.nan
        levels[1 - side, np.isin(AUS, (2, 12, 14, 20)) & (shown[side] == 0)] = np.nan
        sides = [side, 1 - side][: has_slit * rng.choice([1, 1, 2])]
        for eye in sides:
            gap = rng.uniform(0.12, 0.7)
            paint_slit(face, eye, gap * self._solids.scales[row], rng)
            levels[eye, SHUT], seen[eye] = 0 if gap > 0.17 else np.nan, 0
        gaze = _UNKNOWN if has_slit else self._faces.gaze[row]
        exact = np.isin([0, 1], sides)
        return Synthetic(row, face.image, face.points, levels, 0 * added, seen, gaze, exact)

    def make_closed(self) -> Synthetic:
        """Return a face whose narrow eyes, or one of them, are shut among its own wrinkles."""
        rng, row = self._rng, self._pick("squinting frowning downcast")
        shown, aus = self._faces.levels[row], _WITH_CLOSING[rng.integers(len(_WITH_CLOSING))]
        wanted = rng.uniform(1.5, 4) + rng.normal(0, 0.5, len(AUS))
        added = np.isin(AUS, aus) * (wanted - shown).clip(0)
        face = self._warper.warp(row, added, self._wrinkles.draw(added, row), rng)
        levels, is_wink = shown + added, shown[0, AUS.index(7)] > 0 and rng.random() < 0.15
        is_shut = rng.permutation([True, not is_wink])
        rising = rng.uniform(0, 0.1 + 0.12 * levels[0, AUS.index(7)])
        for side in np.flatnonzero(is_shut):
            shut_eye(face, side, rising, rng)
        levels[:, SHUT], seen = is_shut, np.where(is_shut, 0, np.nan)
        return Synthetic(row, face.image, face.points, levels, added, seen, _UNKNOWN, is_shut)

    def make_posed(self, count: int) -> Iterator[Synthetic]:
        """Yield expressions on the head model, which can also turn far."""
        faces, rng = self._faces, self._rng
        poser, scenes = (
            Poser(self._model, self._wrinkles, rng),
            np.flatnonzero(faces.table["set"] == "wide"),
        )
        scenes = scenes[faces.is_usable[scenes]]
        rows = self._pools["rest"]
        rows = rows[
            (np.abs(self._solids.angles[rows]) < 12).all(axis=1)
            & (faces.levels[rows, 0] == 0).all(1)
        ]
        rows = rows[faces.table["set"].to_numpy()[rows] != "tight"]  # only a whole head can turn
        for _ in range(count // 10):
            row = rng.choice(rows if rng.random() < 0.7 else self._pools["studio"])
            backdrops = [
                faces.images[rng.choice(scenes)] if rng.random() < 0.6 else None for _ in range(10)
            ]
            for face in poser.pose(faces.images[row], faces.shapes[row], backdrops):
                points, seen = (
                    np.r_[face.shape, face.shape[[37, 44]]],
                    np.where(face.levels[:, SHUT] == 1, 0, np.nan),
                )
                yield Synthetic(
                    row, face.image, points, face.levels, np.nan_to_num(face.levels), seen
                )

    def _pick(self, kinds: str) -> int:
        return self._rng.choice(self._pools[self._rng.choice(kinds.split())])


def gather_synthetic(studio: Studio, real: Faces, name: str, share: float, seed: int) -> Faces:
    """Return one of the synthetic sets, with levels on the scale of the codes."""
    count, rng = round(share * _COUNTS.get(name, 0)) + 10, np.random.default_rng(seed)
    made: Iterable[Synthetic] = {
        "warped": (studio.make_warped() for _ in range(count)),
        "palsy": (studio.make_palsy() for _ in range(count)),
        "closed": (studio.make_closed() for _ in range(count)),
        "posed": studio.make_posed(count),
        "drawn": _draw_faces(seed),
    }[name]
    sources, images, *arrays = zip(*made, strict=True)
    points, levels, added, iris_seen, gaze, is_lid_exact = map(np.array, arrays)
    sources, is_moved = list(sources), name not in ("posed", "drawn")
    trust = real.trust[sources] if is_moved else np.ones((len(sources), 70))
    trust[:, 68:] *= iris_seen == 1
    for side, lids in enumerate([range(36, 42), range(42, 48)]):
        trust[np.ix_(is_lid_exact[:, side], lids)] = 1
    table = real.table.loc[sources, ["path"]].assign(set=name, held_out=False, is_coded=False)
    if name in ("warped", "closed", "posed"):
        levels = regrade("posed" if name == "posed" else "warped", levels, added)
    widths = np.where(iris_seen == 1, real.iris_widths[sources], np.nan)
    spoiled = [spoil(image, rng) for image in images]
    hidden, bystanders = np.zeros((len(sources), 3)), [None] * len(sources)
    return Faces(
        table,
        list(images),
        spoiled,
        points,
        trust,
        levels,
        hidden,
        iris_seen,
        widths,
        gaze,
        bystanders,
    )


def regrade(name: str, levels: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Return the levels that the protocol gives, from a coded sample of this synthetic set.

    One action may look like more, less or another: a wrinkled nose also lowers the brows.
    """
    sample = pd.read_csv(CODES / "synthetic.csv").query("set == @name")
    intended, more, coded = (
        sample[[f"{au}{end}" for au in NAMES]].to_numpy() for end in ("_intended", "_added", "")
    )
    graded = levels.copy()
    for column in np.flatnonzero(np.arange(len(AUS)) != SHUT):
        surplus = coded[:, column] - intended[:, column]
        is_known = ~np.isnan(surplus)
        model = Ridge(20, fit_intercept=False).fit(more[is_known], surplus[is_known])
        graded[..., column] += added @ model.coef_
    return graded.clip(0, 5)


def _draw_faces(seed: int) -> Iterator[Synthetic]:
    drawn = make_faces(n_subjects=60, n_frames=40, random_state=_DRAWN_SEED + seed)[0][::4]
    for image, shape in zip(drawn["image"], get_landmarks(drawn) @ [1, 1j], strict=True):
        grey = np.asarray(Image.fromarray(image).convert("L"))
        yield Synthetic(0, grey, np.r_[shape, shape[[37, 44]]], np.full((2, len(AUS)), np.nan))
