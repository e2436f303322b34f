"""What a network sees in training: faces bent, cut, covered, relit, blurred and made noisy."""

from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from sklearn_aam._geometry.sampling import crop
from sklearn_aam._starter.grid import SamplingGrid, read_points

from .aus import AUS, SHUT
from .faces import MIRROR, Faces

# The brows, the eyes and the mouth, each as its right and its left.
REGIONS = [
    (range(17, 22), range(22, 27)),
    (range(36, 42), range(42, 48)),
    ((48, 49, 50, 58, 59, 60, 61, 67), (52, 53, 54, 55, 56, 63, 64, 65)),
]
_N_CLUTTERED = 300
_COVERS = ["glasses", "patch", "mouth", "mouth", "hat", "fringe", "any", "half", "hand", "fingers"]
# How bright some covers are, as a share of the skin.
_SHADES = {"glasses": (0, 0.4), "fringe": (0.05, 0.9), "hand": (0.85, 1.25)}
_SHADES["fingers"] = _SHADES["hand"]
# Parts that move alone: a landmark, then the spread of its move and its reach, along x and y.
_BUMPS = [
    (19, (0.02, 0.09), (0.4, 0.17)),  # the brow
    (21, (0.03, 0.04), (0.2, 0.15)),  # its inner end
    (48, (0.07, 0.09), (0.28, 0.28)),  # the mouth's corner
    (62, (0.08, 0.02), (0.6, 0.45)),  # the whole mouth, and the nose's tip
]


class Views(NamedTuple):
    pictures: np.ndarray  # (n, n_frames, height, width), in grey levels
    points: np.ndarray  # (n, n_frames, 70): the faces' points in the grid's own coordinates
    covered: np.ndarray  # (n, 70): which landmarks lie under an added cover
    outside: np.ndarray  # (n, 70): and which beyond the picture's edge


class Viewer:
    """Rows from `len(faces.table)` on are faceless pictures of random shapes."""

    def __init__(self, faces: Faces, rng: np.random.Generator) -> None:
        self.faces, self.rng = faces, rng
        cluttered = [_draw_clutter(rng) for _ in range(_N_CLUTTERED)]
        self.images = faces.images + cluttered
        self.points = np.vstack([faces.points, np.full((_N_CLUTTERED, 70), -1e3 + 0j)])
        is_scene = (faces.table["set"] == "wide") & ~faces.table["held_out"]
        self.scenes = np.r_[np.flatnonzero(is_scene), len(faces.table) + np.arange(_N_CLUTTERED)]
        self._noise = rng.standard_normal(2**21, np.float32)

    def draw_rows(self, shares: dict[str, float]) -> np.ndarray:
        """Return a long list of training faces to pick from, with these shares of each kind."""
        faces, sets = self.faces, self.faces.table["set"]
        is_real, shut = sets.isin(["tight", "wide"]), np.nansum(faces.levels[..., SHUT], axis=1)
        kinds = {name: sets == name for name in shares} | {
            "coded": faces.table["is_coded"],
            "hidden": (faces.hidden == 1).any(axis=1),
            "shut": is_real & (shut > 0),
            "squeezed": is_real & ((shut == 1) | (shut * faces.levels[:, 0, AUS.index(7)] > 0)),
            "old": faces.table["age"].str.match("[567]0|more", na=False),
            "raised": faces.table["gaze"].str.startswith("up", na=False),
            "lowered": (faces.table["gaze"] == "down") & (shut == 0),
            "turned": faces.table["yaw"].abs() > 38,
            "bowed": (faces.table["pitch"] < -12) & (faces.levels[:, 0, AUS.index(4)] == 0),
            "tightened": (sets == "closed") & (faces.levels[:, 0, AUS.index(7)] >= 2),
            "pained": (sets == "warped") & (shut == 2),
            "slit": (sets == "palsy") & (faces.iris_seen + faces.levels[..., SHUT] == 0).any(1),
        }
        return np.concatenate(
            [
                np.resize(np.flatnonzero(faces.is_usable & kinds[name]), round(10**6 * share))
                for name, share in shares.items()
            ]
        )

    def view(
        self,
        rows: np.ndarray,
        frames: np.ndarray,
        grid: SamplingGrid,
        *,
        bend: float,
        covers: float,
        bumps: float = 0,
        spoils: float = 0.3,
    ) -> Views:
        """Look at each row's picture through its frames, (n, n_frames, 3).

        `covers` and `spoils` are shares of the faces. `bumps` is the chance that a part moves
        alone, for frames that are the two halves.
        """
        rng, shapes = self.rng, self.points[rows]
        straight = to_canvas(shapes[:, None], frames)
        along_x, along_y, moves = self._draw_bends(straight, bend, bumps)
        columns, lines = grid.columns.astype(np.float32), grid.rows.astype(np.float32)
        # Each term is a function of x times one of y, so that the grid is one product of matrices.
        ones = np.ones((*frames.shape[:2], 1, 1), np.float32)
        across = np.concatenate([along_x(columns), ones * columns, ones + 0 * columns], axis=2)
        down = np.concatenate([along_y(lines), ones + 0 * lines, ones * lines], axis=2)
        terms = moves.real * frames[..., :1] + moves.imag * frames[..., 1:2]
        terms = np.concatenate([terms, frames[..., :2]], axis=2).astype(np.complex64)
        x, y = (
            down.mT @ (part(terms)[..., None] * across) + np.float32(part(frames[..., 2:, None]))
            for part in (np.real, np.imag)
        )
        points = straight
        for _ in range(8 if bumps else 3):  # the point that the bend takes to each landmark
            factors = along_x(np.float32(points.real[:, :, None]))
            factors *= along_y(np.float32(points.imag[:, :, None]))
            points = straight - (moves[..., None] * factors).sum(axis=2)

        pictures, (covered, outside) = np.empty_like(x), np.zeros((2, len(rows), 70), bool)
        steps = np.abs(frames[:, 0, 1]) * grid.spacing * rng.uniform(0.7, 1.3, len(rows)) + 0.5
        for k, (row, shape) in enumerate(zip(rows, shapes, strict=True)):
            image = self.images[row]
            if row < len(self.faces.table) and rng.random() < spoils:
                small = Image.open(BytesIO(self.faces.spoiled[row]), formats=["JPEG"])
                image = np.asarray(small.resize(image.shape[::-1], Image.BILINEAR))
            box = np.array([0, 0, image.shape[1], image.shape[0]], float)
            if row < len(self.faces.table) and rng.random() < 0.15:  # as a tight crop cuts it
                near = np.array(
                    [shape.real.min(), shape.imag.min(), shape.real.max(), shape.imag.max()]
                )
                near += shape.std() * rng.uniform(-0.35, 0.7, 4) * [-1, -1, 1, 1]
                box = np.r_[np.maximum(box, near)[:2], np.minimum(box, near)[2:]]
            outside[k] = (shape.real < box[0]) | (shape.imag < box[1])
            outside[k] |= (shape.real > box[2]) | (shape.imag > box[3])
            pixels, (left, top), step = crop(image, tuple(box), steps[k])
            pictures[k] = read_points(pixels, x[k].copy(), y[k].copy(), left, top, step)
            if row < len(self.faces.table) and rng.random() < covers:
                covered[k] = self._cover(pictures[k], x[k], y[k], shape)
        return Views(self._relight(pictures), points, covered, outside)

    def _draw_bends(self, points: np.ndarray, bend: float, bumps: float) -> tuple:
        """Return the terms of a smooth distortion: their shapes along x and y, and their sizes."""
        rng, size = self.rng, points.shape[:2]
        waves = np.float32(rng.uniform([1, 0], [5, 7], (2, *size, 2, 1, 2)))
        parts = _BUMPS if bumps else []
        numbers = np.array([number for number, *_ in parts], int)
        spreads, reaches = np.reshape([part[1:] for part in parts], (-1, 2, 2)).swapaxes(0, 1)
        shifts = rng.normal(0, spreads, (*size, len(parts), 2)).clip(-2 * spreads, 2 * spreads)
        shifts = (shifts @ [1, 1j]) * (rng.random(shifts.shape[:3]) < bumps)
        sides = np.array([numbers, MIRROR[numbers]])[None, : size[1]]
        centres = np.take_along_axis(points, sides, 2) - 0.5 * shifts

        def shape_along(axis: int) -> Callable[[np.ndarray], np.ndarray]:
            middle = np.float32((centres.real, centres.imag)[axis][..., None])
            reach, (pace, phase) = np.float32(reaches[:, [axis]]), np.moveaxis(waves[axis], -1, 0)
            return lambda at: np.concatenate(
                [
                    np.sin(pace * at + phase),
                    np.exp(-0.5 * ((at - middle) / reach).clip(-8, 8) ** 2),
                ],
                axis=2,
            )

        moves = np.concatenate([bend * rng.standard_normal((*size, 2)) * [1, 1j], shifts], axis=2)
        return shape_along(0), shape_along(1), moves

    def _cover(
        self, pictures: np.ndarray, x: np.ndarray, y: np.ndarray, shape: np.ndarray
    ) -> np.ndarray:
        """Paste glasses, a patch, a hand, a mask, a hat or hair; return the landmarks under it."""
        rng, kind = self.rng, self.rng.choice(_COVERS)
        eyes, a = shape[36:48].reshape(2, 6).mean(axis=1), shape.std() * _roll(shape)
        centres, least, most = {
            "glasses": (eyes + 0.05j * a, (0.36, 0.2), (0.52, 0.36)),
            "patch": (rng.choice(eyes, 1), (0.3, 0.2), (0.6, 0.5)),
            "mouth": (
                [shape[48:68].mean() + rng.uniform(0, 0.35) * 1j * a],
                (0.55, 0.4),
                (1.3, 0.9),
            ),
            "hat": ([shape[17:27].mean() - 0.6j * a], (1.2, 0.5), (1.8, 0.9)),
            "fringe": ([shape[17:27].mean() - 0.55j * a], (1.3, 0.62), (2.0, 0.85)),
            "hand": ([rng.choice(shape[17:27]) - 0.1j * a], (0.6, 0.25), (1.3, 0.55)),
            "fingers": ([shape[27] + 1j * a], (0.2, 0.75), (0.5, 1.25)),  # up along the nose
            "half": ([shape.mean() + a * rng.choice([-0.9, 0.9])], (0.7, 1.0), (1.1, 2.0)),
            "any": ([shape.mean() + a * complex(*rng.normal(0, 0.8, 2))], (0.1, 0.2), (0.7, 1.2)),
        }[kind]
        width, height = rng.uniform(least, most)
        tilts = {"any": 2, "mouth": 0.3, "hand": 0.25, "fingers": 0.4, "fringe": 0.12}
        turn = np.exp(1j * rng.normal(0, tilts.get(kind, 0.05)))
        if kind == "fingers":  # their tips stay near the root of the nose
            centres = [shape[27] + 1j * a * turn]
        a *= turn
        slip, is_square = a * complex(*rng.normal(0, 0.04, 2)), rng.random() < 0.4

        def depth(places: np.ndarray) -> np.ndarray:
            parts = [(places - complex(centre + slip)) * complex(1 / a) for centre in centres]
            squares = [((z.real / float(width)) ** 2, (z.imag / float(height)) ** 2) for z in parts]
            return 1 - np.min(
                [np.maximum(p, q) if is_square else p + q for p, q in squares], axis=0
            )

        places, skin = x + 1j * y, float(np.median(pictures[:, ::4, ::4]))
        scene = self.images[rng.choice(self.scenes)]
        zoom = complex(np.exp(rng.uniform(-1.5, 0) + 7j * rng.random()) * 40 / abs(a))
        there = (places - complex(centres[0])) * zoom + complex(*rng.choice([45, 275], 2))
        texture = read_points(scene, there.real.copy(), there.imag.copy(), 0.0, 0.0, 1)
        tone = rng.choice([skin * rng.uniform(0.8, 1.3), rng.uniform(0, 255), rng.uniform(0, 40)])
        if kind in _SHADES:
            tone = rng.uniform(*_SHADES[kind]) * skin
        fill = tone + (texture - texture.mean()) * max(0, rng.uniform(-0.3, 1)) * tone / 128
        if kind in ("hand", "fingers") or rng.random() < 0.3:  # fingers, folds or strands
            across = (places * complex(np.exp(7j * rng.random() * (kind != "fingers")) / a)).real
            fill *= 1 - rng.uniform(0.1, 0.5) * np.sin(across * rng.uniform(7, 14)) ** 8
        solidity = depth(places) * 7
        if kind == "fringe":  # hairs of many lengths and tones, which fan out from the parting
            from_parting = (places - complex(centres[0])) * complex(1 / a) + 2.5j
            hairs = np.sin(np.angle(from_parting)[..., None] * rng.uniform(20, 160, 5)).mean(-1)
            fill, solidity = fill * (1 + 0.8 * hairs), solidity * 0.6 + 2 * hairs * (solidity > -1)
        pictures += (fill.clip(0, 255) - pictures) * solidity.clip(0, 1)
        return depth(shape) > 0.1

    def _relight(self, pictures: np.ndarray) -> np.ndarray:
        rng, (count, n_frames, height, width) = self.rng, pictures.shape

        def each(values: np.ndarray) -> np.ndarray:
            return values.astype(np.float32).reshape(count, -1, 1, 1)

        pictures = (pictures / 255 + 0.004) ** each(np.exp(rng.normal(0, 0.25, count)))
        for size, shape in (width, -1), (height, (-1, 1)):  # a lamp to one side, or a shadow
            line = np.linspace(-1, 1, size, dtype=np.float32).reshape(shape)
            edge = (line - each(rng.uniform(-1, 1, count))) * each(
                np.exp(rng.uniform(-1, 2, count))
            )
            pictures *= np.exp(each(rng.normal(0, 0.2, count * n_frames)) * np.tanh(edge))
        is_dark = rng.random(count) < 0.12
        pictures *= each(
            255 * np.exp(rng.normal(0, 0.15, count) - is_dark * rng.uniform(0, 2, count))
        )
        start = rng.integers(len(self._noise) - pictures.size)
        noise = self._noise[start : start + pictures.size].reshape(pictures.shape)
        pictures += noise * each(rng.exponential(1.8, count))
        return pictures.clip(0, 255, out=pictures)


def favour_rare(faces: Faces) -> np.ndarray:
    """Return the real training faces that have levels, and repeat those that show a rare AU."""
    is_real = faces.table["set"].isin(["tight", "wide", "london", "pointing"])
    rows = np.flatnonzero(faces.is_usable & is_real & ~np.isnan(faces.levels).all(axis=(1, 2)))
    levels = np.fmax.reduce(faces.levels[rows], axis=1)
    shut, tight = levels[:, SHUT] > 0, levels[:, AUS.index(7)] > 0
    kinds = np.c_[
        levels > 0, levels > 2, shut & tight, shut & (faces.levels[rows, :, SHUT] == 0).any(1)
    ]
    rarity = (kinds * np.sqrt(0.06 / (kinds.mean(axis=0) + 1e-9))).max(axis=1)
    return rows.repeat(np.round(3 * rarity.clip(1, 3.5)).astype(int))


def shake(frames: np.ndarray, spread: float, rng: np.random.Generator) -> np.ndarray:
    """Return frames (..., 3) that are off by about `spread` radii, as a fit's errors make them."""
    noise = rng.standard_normal((*frames.shape, 2)) @ [1, 1j]
    size = spread * np.exp(rng.normal(0, 0.55, (len(frames),) + (1,) * (frames.ndim - 1)))
    return frames + size * noise * np.abs(frames[..., 1:2])


def to_frames(a: np.ndarray, t: np.ndarray) -> np.ndarray:
    return np.c_[a, 1j * a, t]


def flip(frames: np.ndarray, is_flipped: np.ndarray) -> np.ndarray:
    return frames * np.where(is_flipped[:, None], [-1, 1, 1], 1)


def space_out(edges: list[float], counts: list[int]) -> np.ndarray:
    """Return a grid's lines, with these numbers of steps between the edges."""
    return np.interp(np.arange(sum(counts) + 1), np.cumsum([0, *counts]), edges)


def to_canvas(points: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return the image's points (..., n_points) in the coordinates of frames (..., 3)."""
    across, down, origin = (frames[..., k, None] for k in range(3))
    offsets, area = points - origin, (across.conj() * down).imag
    return ((offsets.conj() * down).imag + 1j * (across.conj() * offsets).imag) / area


def share_of_regions(flags: np.ndarray) -> np.ndarray:
    """Return (n, 2, 3): the share of each side's and each region's landmarks that are flagged."""
    return np.transpose([[flags[:, side].mean(axis=1) for side in region] for region in REGIONS])


def _roll(shape: np.ndarray) -> complex:
    return np.exp(1j * np.angle(shape[45] - shape[36]))


def _draw_clutter(rng: np.random.Generator) -> np.ndarray:
    """Return overlapping discs, boxes, lines and letters of all sizes."""
    picture = Image.new("L", (640, 640), int(rng.integers(256)))
    draw, kinds = ImageDraw.Draw(picture), rng.dirichlet(np.full(4, 0.6))
    for size in np.sort(6 / rng.uniform(0.0005, 1, int(10 ** rng.uniform(1.5, 3.2))) ** 0.55)[::-1]:
        x, y, tone = *rng.uniform(-20, 660, 2), int(rng.integers(256))
        box = x - size, y - size * rng.uniform(0.2, 2), x + size, y + size * rng.uniform(0.2, 2)
        if (kind := rng.choice(4, p=kinds)) < 3:
            [draw.ellipse, draw.rectangle, draw.line][kind](box, tone, width=int(1 + size / 5))
        elif rng.random() < 0.3:
            letters = "".join(map(chr, rng.integers(48, 122, 6)))
            draw.text((x, y), letters, tone, ImageFont.load_default(int(min(4 * size, 120))))
    return np.asarray(picture.filter(ImageFilter.GaussianBlur(rng.exponential(2))).reduce(2))
