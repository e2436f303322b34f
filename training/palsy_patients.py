"""Healthy people and made-up patients, as tables for `palsy.assess_visits`.

A visit's name says where it is weak, such as "left mouth", or is "healthy".
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial.transform import Rotation
from scipy.special import expit

from sklearn_aam import load_starter
from sklearn_aam.facs import SIDES
from sklearn_aam.frames import REGIONS, get_landmarks

from .aus import AUS, spread
from .faces import gather_photographs
from .head import SHAPES, HeadModel, rasterize, read_london_anchors, vertex_normals
from .lids import paint_slit
from .mesh_to_68 import learn_mesh_to_68
from .photographs import add_codes, mark_photographs, read_codes
from .solids import Solids
from .splits import is_held_out
from .warping import Droop, Warped, Warper

_COLUMNS = ["patient", "visit", "task", "image"]
_LONDON_REDUCTION = 3
_STEADY_POINTS = [27, 28, 29, 36, 39, 42, 45]  # the nose's bridge and the eye corners
_ACTIONS = {  # each task's region, and its AUs' shares of their full movement
    "rest": (None, {}),
    "brow raise": ("brows", {1: 0.8, 2: 0.8}),
    "eye closure": ("eyes", {43: 1}),
    "smile": ("mouth", {12: 0.9, 6: 0.4, 25: 0.3}),
    "snarl": ("mouth", {9: 0.6, 10: 0.6}),
    "pucker": ("mouth", {18: 1}),
}
_UPPER_LIDS, _LOWER_LIDS = [[37, 38], [43, 44]], [[41, 40], [47, 46]]

_ONE_SIDED = (1, 2, 6, 9, 10, 12, 18, 20)  # the AUs that a weak side loses
_CALM = "AU43 == 0 and AU04 <= 1 and AU09 == 0 and AU18 == 0"
_SHOWING = {  # the codes of the FairFace pictures that stand for each task
    "rest": f"{_CALM} and AU12 == 0 and AU10 == 0 and AU25 <= 1 and AU26 == 0 and AU02 <= 1",
    "brow raise": "AU01 >= 2 and AU02 >= 2",
    "eye closure": "AU43 == 1 and AU07 == 0",
    "tight eye closure": "AU43 == 1 and AU07 > 0",
    "smile": f"{_CALM} and AU12 >= 2",
    "show teeth": "AU25 >= 2 and AU26 <= 1 and (AU20 >= 1 or AU12 >= 4)",
    "snarl": "AU09 >= 2 or AU10 >= 2 and AU12 <= 1",
    "pucker": "AU18 >= 2",
}


class Person(NamedTuple):
    name: str
    rest: Any  # pixels, or a path
    smile: Any


def list_fairface(data: Path, *, held_out: bool, most: int) -> pd.DataFrame:
    """Return up to `most` pictures of each task, each a visit, with their model-labelled codes.

    Those with a hidden region, or with an action of one side such as a wink, are left out.
    """
    codes = read_codes().query("one_sided.isna()")
    is_held = codes["path"].map(is_held_out) | (codes["drawn"] == "test")
    codes = codes[(is_held == held_out) & (codes.filter(like="_hidden") == 0).all(axis=1)]
    # Of `tight`, only the pictures that were coded first, which every folder of data has.
    codes = codes[(codes["drawn"] != "mined") | codes["path"].str.contains("wide")]
    codes = codes.sample(frac=1, random_state=0)
    table = pd.concat(codes.query(rule)[:most].assign(task=task) for task, rule in _SHOWING.items())
    return table.reset_index(drop=True).assign(
        patient=lambda own: own["task"] + " " + own["path"],
        visit="healthy",
        image=lambda own: f"{data}/" + own["path"],
        age=lambda own: own["age"].str.extract(r"(\d+)")[0].astype(int),
    )


def read_london(data: Path, names: Sequence[str]) -> list[Person]:
    photographs = "london/neutral_front/{}_03.jpg", "london/smiling_front/{}_08.jpg"
    return [
        Person(name, *(_read(data / path.format(name), _LONDON_REDUCTION) for path in photographs))
        for name in names
    ]


def read_imm(data: Path) -> list[Person]:
    """Return IMM's people at rest and happy."""
    return [
        Person(f"imm{path.name[:2]}", _read(path), _read(other))
        for path in sorted((data / "imm").glob("*-1?.jpg"))
        for other in path.parent.glob(f"{path.name[:2]}-2?.jpg")
    ]


def list_healthy(people: list[Person], tasks: tuple[str, ...] = ("smile",)) -> pd.DataFrame:
    """Return a visit of each person, with their second photograph as each of the `tasks`."""
    rows = [
        (person.name, "healthy", task, person.rest if task == "rest" else person.smile)
        for person in people
        for task in ("rest", *tasks)
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def blend_halves(people: list[Person]) -> pd.DataFrame:
    """Return two visits of each person, in whose smile one half is the face at rest."""
    fitter, rows = load_starter()[0], []
    for name, rest, smile in people:
        shapes = get_landmarks(fitter.transform(pd.DataFrame({"image": [rest, smile]}))) @ [1, 1j]
        a, t = np.polyfit(*(shapes[::-1, _STEADY_POINTS] + 0.5 + 0.5j), 1)
        matrix = (a.real, -a.imag, t.real, a.imag, a.real, t.imag)
        size, bicubic = smile.shape[::-1], Image.Resampling.BICUBIC
        still = Image.fromarray(rest).transform(size, Image.Transform.AFFINE, matrix, bicubic)
        down, across = np.indices(smile.shape)
        right, left = shapes[1, [36, 45]]
        on_left = expit(40 * ((across + 1j * down - (left + right) / 2) / (left - right)).real)
        for side, is_weak in zip(SIDES, (1 - on_left, on_left), strict=True):
            blend = (is_weak * np.asarray(still) + (1 - is_weak) * smile).round().astype(np.uint8)
            rows += [(name, f"{side} mouth", "rest", rest), (name, f"{side} mouth", "smile", blend)]
    return pd.DataFrame(rows, columns=_COLUMNS)


def render_visits(data: Path, names: Sequence[str], visits: list[str]) -> pd.DataFrame:
    """Return synthetic visits with six tasks, on the skin of people of the London Set.

    Each of `visits` is "healthy", "again" (healthy, with the same effort), "all" or a region. The
    weak side, which alternates between people, keeps up to 30% of its movement.
    """
    model, rows = HeadModel(data), []
    for number, (name, photograph, _) in enumerate(read_london(data, names)):
        rng, side = np.random.default_rng(int(name)), number % 2
        efforts = dict(zip(_ACTIONS, rng.uniform(0.65, 1.05, len(_ACTIONS)), strict=True))
        anchors = read_london_anchors(data / f"london/neutral_front/{name}_03.tem")
        draw = _Sitter(model, photograph, (anchors - 1 - 1j) / _LONDON_REDUCTION, rng).draw
        for visit in visits:
            weak = REGIONS if visit == "all" else [visit] if visit in REGIONS else []
            label = " ".join([SIDES[side], *weak]) if weak else visit
            for task, (region, actions) in _ACTIONS.items():
                strength = np.full(2, 1 if region == "eyes" else efforts[task])
                strength[side] *= rng.uniform(0, 0.3) if region in weak else 1
                rows.append((name, label, task, draw(actions, *strength)))
    return pd.DataFrame(rows, columns=_COLUMNS)


class Paralyser:
    """Warps FairFace's pictures into a clear palsy, on a side that alternates between them.

    The weak side loses 70 to 100% of its movement. Its brow sinks by 2 to 6 mm and its mouth corner
    by 3 to 8, and the mouth is pulled across by 2 to 6. A shut eye opens by 2 to 6 mm.
    """

    def __init__(self, data: Path, pictures: pd.DataFrame) -> None:
        agape = read_codes().query("AU26 == 3 and AU12 == 0 and drawn == 'chosen'")[:30]
        table = pd.concat([pictures, agape])[["path"]].drop_duplicates().reset_index(drop=True)
        table = add_codes(table.assign(set=table["path"].str.split("/").str[1]))
        marks = mark_photographs(data, table.replace({"set": {"test": "wide"}}))
        to_68, model = learn_mesh_to_68(data), HeadModel(data)
        self._solids = Solids.of(marks, to_68, model)
        self._faces = gather_photographs(table, marks, self._solids, to_68, 0)
        self._warper = Warper(self._faces, self._solids, to_68, model)
        self._rows = pd.Series(table.index, table["path"])
        self._rng = np.random.default_rng(0)

    def warp_photographs(self, pictures: pd.DataFrame) -> pd.DataFrame:
        """Return a visit of one photograph for each picture of `list_fairface`."""
        rows = []
        for number, picture in enumerate(pictures.itertuples()):
            row, droop = self._rows[picture.path], self._draw_droop(number % 2)
            shown = np.nan_to_num(self._faces.levels[row]) * np.isin(AUS, _ONE_SIDED)
            face = self._warp(row, -shown * self._draw_losses(droop.side), droop)
            if "closure" in picture.task:
                gap = self._rng.uniform(0.2, 0.6) * self._solids.scales[row]
                paint_slit(face, droop.side, gap, self._rng)
            rows.append((picture.patient, f"{SIDES[droop.side]} all", picture.task, face.image))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def warp_visits(self, resting: pd.DataFrame) -> pd.DataFrame:
        """Return a visit for each face at rest, with the tasks that leave the eyes open."""
        rows = []
        for number, picture in enumerate(resting.itertuples()):
            row, droop = self._rows[picture.path], self._draw_droop(number % 2)
            for task in "rest", "brow raise", "smile", "snarl", "pucker":
                actions = 4 * spread(_ACTIONS[task][1]) * (1 - self._draw_losses(droop.side))
                image = self._warp(row, actions * np.isin(AUS, _ONE_SIDED), droop).image
                rows.append((picture.patient, f"{SIDES[droop.side]} all", task, image))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _draw_droop(self, side: int) -> Droop:
        return Droop(side, *self._rng.uniform([0.2, 0, 0.3, 0.2], [0.6, 0.15, 0.8, 0.6]))

    def _draw_losses(self, side: int) -> np.ndarray:
        return np.eye(2)[:, [side]] * self._rng.uniform(0.7, 1)

    def _warp(self, row: int, actions: np.ndarray, droop: Droop) -> Warped:
        return self._warper.warp(row, actions, np.ones((2, 2, 1), "f"), self._rng, droop=droop)


class _Sitter:
    """One person before a hand-held camera."""

    def __init__(
        self,
        model: HeadModel,
        photograph: np.ndarray,
        anchors: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._model, self._rng, self._head = model, rng, model.personalise(anchors)
        self._skin = photograph[..., None].astype(np.float32)
        self._light = 0.5 + 0.5 * vertex_normals(self._head.vertices, model.triangles)[:, 2].clip(0)
        self._moves = {au: model.movement(name) * top for au, (name, top) in SHAPES.items()}
        upper, lower = model.landmarks[_UPPER_LIDS], model.landmarks[_LOWER_LIDS]
        gaps, closing = (
            (points[upper, 1] - points[lower, 1]).sum(axis=1)
            for points in (self._head.vertices, -self._moves[43])
        )
        self._moves[43] *= self._blend(*(gaps / closing))  # so that the lids meet

    def _blend(self, right: float, left: float) -> np.ndarray:
        return right + (left - right) * expit(2 * self._model.neutral[:, :1])

    def draw(self, actions: dict[int, float], right: float, left: float) -> np.ndarray:
        model, head, rng = self._model, self._head, self._rng
        strength = self._blend(right, left)
        face = head.vertices + strength * sum(self._moves[au] * actions[au] for au in actions)
        turn = Rotation.from_euler("xyz", rng.normal(0, 3, 3), degrees=True).as_matrix()
        face = ((face - [0, 0, 6]) @ turn.T * rng.uniform(0.9, 1.1)).astype(np.float32)
        lamp = np.array([rng.normal(0, 0.2), rng.uniform(0, 0.4), 1])
        facing = vertex_normals(face, model.triangles) @ lamp / np.linalg.norm(lamp)
        light = rng.uniform(0.8, 1.05) * ((0.5 + 0.5 * facing.clip(0)) / self._light).clip(max=1.2)
        paint = np.c_[light, head.project(head.vertices), np.zeros((len(face), 2))]
        canvas, screen = np.full_like(self._skin, 200), np.c_[head.project(face), face[:, 2]]
        no_creases, colours = np.ones((2, 2, 1), np.float32), np.array([[0.0], [35], [175]])
        textures = paint.astype(np.float32), self._skin, no_creases, colours
        rasterize(canvas, screen, model.triangles, model.parts, *textures)
        return (canvas[..., 0] + rng.normal(0, 2, canvas.shape[:2])).clip(0, 255).astype(np.uint8)


def _read(path: Path, reduction: int = 1) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image.convert("L").reduce(reduction))
