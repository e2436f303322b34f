"""Results drawn onto their video, with Pillow: a figure a frame would be slow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont, ImageOps

from .._au_names import PAIN_SCORES
from ..exceptions import FileError
from ..facs import SIDES, describe_au, get_curve, get_top, list_curves
from ..frames import (
    REGIONS,
    get_frame_numbers,
    get_hidden,
    get_landmarks,
    get_numbers,
    get_sources,
    get_times,
)
from ..io import iter_images, writing_video
from ..io.files import StrPath, writing
from ._common import MARKS, ORANGE, SKY, choose, get_clip

# Lengths are in pixels of a small overlay, and grow with the height.
_SMALL, _LARGE = 480, 720
_FONT_SIZE, _MARGIN = 14, 10
_BAR_WIDTH, _BARS_OF_SEVERAL_WIDTH, _SCALE_WIDTH = 120, 240, 44
_ROW_HEIGHTS = (16, 32)  # the least and the most
_MAX_BARS_ACROSS = 4
_FACE_COLORS = (MARKS, "#f0e442", "#ff9ad5", SKY, "#ffa64d", "white")
_UNTIMED_STEP, _LEAST_STEP = 0.04, 0.001  # seconds for which a frame is shown
_ROWS_AT_ONCE = 32
_IRIS_COLUMNS = [f"iris_{side}_{axis}" for side in SIDES for axis in "xy"]

Draw = Callable[[pd.DataFrame, Sequence[np.ndarray], Sequence[float]], None]


def write_overlay(
    results: pd.DataFrame, path: StrPath, *, aus: Any = None, overwrite: bool = False
) -> None:
    """Write one clip as a video with its landmarks, gaze and AU bars, or a still as a picture.

    The video keeps the clip's timing, shows each frame's time and number, and has no sound.

    Parameters
    ----------
    results : DataFrame
        One clip of the table from `predict_frames`, or from `AAMFitter.transform` for no bars. It
        may hold several people, numbered in `face`.
    path : path-like
        An .mp4 file or, for a single frame, a picture such as a .png or .jpg.
    aus : str, int or list, optional
        The AUs to show, and "PSPI". By default, all that are there.
    overwrite : bool, default=False
        Whether to replace an existing file. The clip's own video is never replaced.

    Examples
    --------
    >>> from sklearn_aam.datasets import make_faces
    >>> X, y = make_faces(n_subjects=1, n_frames=10, random_state=0)
    >>> write_overlay(X.join(y), getfixture("tmp_path") / "overlay.mp4", aus=[4, 12])
    """
    has_several = "face" in results and results["face"].nunique() > 1
    for _, person in results.groupby("face") if has_several else [(0, results)]:
        get_clip(person)  # which refuses more than one
    frames = np.nan_to_num(get_frame_numbers(results))
    results = results.iloc[np.argsort(frames, kind="stable")]
    starts = np.unique(np.sort(frames), return_index=True)[1][::_ROWS_AT_ONCE]
    height = choose_overlay_height(results)
    with writing_overlay(results, path, aus=aus, several=has_several, overwrite=overwrite) as draw:
        images = (image for _, image in iter_images(get_sources(results), color=True))
        for rows in np.split(np.arange(len(results)), starts[1:]):
            pictures = [_shrink(next(images), height) for _ in rows]
            draw(results.iloc[rows], *zip(*pictures, strict=True))


def choose_overlay_height(X: pd.DataFrame) -> int:
    """Return the height in pixels to which a frame table's pictures are scaled for an overlay."""
    _, first = next(iter_images(get_sources(X.iloc[:1])))
    return _LARGE if len(first) >= _LARGE else _SMALL


@contextmanager
def writing_overlay(
    X: pd.DataFrame,
    path: StrPath,
    *,
    aus: Any = None,
    several: bool = False,
    overwrite: bool = False,
) -> Iterator[Draw]:
    """Yield `draw(results, pictures, scales)`, which adds rows to a file as `write_overlay` does.

    `X` is the clip's frame table, and `draw` takes the parts of each of its blocks from
    `pipelines.iter_predictions`. With `several`, each `face` has its own colour and bars.
    """
    own = {image for image in X["image"].tolist() if isinstance(image, str)}
    if Path(path).resolve() in {Path(image).resolve() for image in own}:
        raise FileError(path, "is the clip's own video; choose another name.")
    times, canvas = _find_display_times(X), None

    def draw(
        results: pd.DataFrame, pictures: Sequence[np.ndarray], scales: Sequence[float]
    ) -> None:
        nonlocal canvas
        canvas = canvas or _Canvas(pictures[0].shape, choose(list_curves(results), aus), several)
        faces, frames = _list_faces(results, canvas.names, scales), get_frame_numbers(results)
        seconds = get_numbers(results, ["timestamp"])[:, 0]
        for _, group in groupby(range(len(results)), np.nan_to_num(frames).__getitem__):
            row = (rows := list(group))[0]
            moment = f"{seconds[row]:.2f} s, frame {frames[row]:.0f}".removeprefix("nan s, ")
            write(canvas.draw(pictures[row], [faces[n] for n in rows], moment * (len(times) > 1)))

    with ExitStack() as stack:
        write: Callable[[Any], None]
        if len(times) == 1 and Path(path).suffix.lower() in Image.registered_extensions():
            scratch = stack.enter_context(writing(path, overwrite=overwrite))
            write = lambda pixels: Image.fromarray(pixels).save(scratch, quality=90)  # noqa: E731
        else:
            write = stack.enter_context(writing_video(times, path, overwrite=overwrite))
        yield draw


def _find_display_times(X: pd.DataFrame) -> np.ndarray:
    """Return a time for each distinct frame. Players need them to differ."""
    first_rows = np.unique(np.nan_to_num(get_frame_numbers(X)), return_index=True)[1]
    times, count = get_times(X)[first_rows], np.arange(len(first_rows))
    if np.isnan(times).any():
        return count * _UNTIMED_STEP
    return np.maximum.accumulate(times - count * _LEAST_STEP) + count * _LEAST_STEP


def _shrink(pixels: np.ndarray, height: int) -> tuple[np.ndarray, float]:
    scale = height / len(pixels)
    size = (max(round(pixels.shape[1] * scale), 1), height)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR)), scale


class _Face(NamedTuple):
    number: int
    points: np.ndarray  # in the picture's pixels; NaN without a fit
    irises: np.ndarray  # (2, 2), like `points`
    gaze: complex  # its direction in the picture, of length 1 at a right angle to the camera
    values: list[float]  # one for each bar
    remark: str  # why there is no fit, or what is hidden


def _list_faces(results: pd.DataFrame, names: list[str], scales: Sequence[float]) -> list[_Face]:
    numbers = np.nan_to_num(get_numbers(results, ["face"])[:, 0]).astype(int).tolist()
    irises = get_numbers(results, _IRIS_COLUMNS).reshape(-1, 2, 2)
    points, irises = (
        (places + 0.5) * np.reshape(scales, (-1, 1, 1)) - 0.5
        for places in (get_landmarks(results), irises)
    )
    yaw, pitch, roll = np.radians(get_numbers(results, ["gaze_yaw", "gaze_pitch", "head_roll"]).T)
    gazes = (np.sin(yaw) - 1j * np.sin(pitch)) * np.exp(1j * np.nan_to_num(roll))
    values = np.reshape([get_curve(results, name) for name in names], (-1, len(results))).T
    remarks = [", ".join(np.compress(row, REGIONS)) for row in get_hidden(results)]
    remarks = [regions and f"{regions} hidden" for regions in remarks]
    reasons = results["fit_reason"].fillna("").tolist() if "fit_reason" in results else None
    for row in np.flatnonzero(np.isnan(points[:, 0, 0])):
        remarks[row] = f"not tracked: {reasons[row]}" if reasons and reasons[row] else "not tracked"
    return list(map(_Face, numbers, points, irises, gazes, values.tolist(), remarks))


class _Canvas:
    """The picture on the left, and on the right a row of bars for each name."""

    def __init__(self, shape: tuple[int, ...], names: list[str], several: bool) -> None:
        self.names, self.several = names, several
        self.size, self.zoom = (shape[1], shape[0]), shape[0] / _SMALL
        self.font = ImageFont.load_default(round(_FONT_SIZE * self.zoom))
        self.margin, n_rows = round(_MARGIN * self.zoom), len(names) + several
        self.step = int(np.clip(_SMALL / (n_rows + 1), *_ROW_HEIGHTS) * self.zoom)
        self.heights = [(1 + several + row) * self.step for row in range(len(names))]
        labels = list(map(describe_au, names))
        widest = round(max(map(self.font.getlength, labels), default=0))
        self.left = shape[1] + widest + 2 * self.margin
        self.width = round((_BARS_OF_SEVERAL_WIDTH if several else _BAR_WIDTH) * self.zoom)
        right = self.left + self.width + round(_SCALE_WIDTH * self.zoom) if names else shape[1]
        self.background = Image.new("RGB", (right, max(shape[0], self.step * (n_rows + 1))))
        pen = ImageDraw.Draw(self.background)
        for y, name, label in zip(self.heights, names, labels, strict=True):
            pen.text((shape[1] + self.margin, y), label, "white", self.font, anchor="lm")
            top = f"/ {get_top(name)}"
            pen.text((self.left + self.width + self.margin, y), top, "#aaa", self.font, anchor="lm")

    def draw(self, pixels: np.ndarray, faces: list[_Face], moment: str) -> np.ndarray:
        canvas, picture = self.background.copy(), Image.fromarray(pixels)
        if picture.size != self.size:  # a sequence of images may change its size
            picture = ImageOps.contain(picture, self.size, Image.Resampling.BILINEAR)
        canvas.paste(picture)
        layer = canvas.crop((0, 0, *self.size))  # so that no mark strays among the bars
        seen = [face for face in faces if not np.isnan(face.points[0, 0])]
        for face in seen:
            self._mark(ImageDraw.Draw(layer), face, picture.height / len(pixels))
        if text := ": ".join(filter(None, [moment, "" if seen else faces[0].remark])):
            self._write(ImageDraw.Draw(layer), (self.margin, self.margin), text, "white")
        canvas.paste(layer)
        # People keep their column while they are away, unless there are too many for that.
        shown = faces if len(faces) <= _MAX_BARS_ACROSS else seen[:_MAX_BARS_ACROSS]
        for place, face in enumerate(shown if self.names else []):
            span = self.width // len(shown)
            width = span - self.margin * (len(shown) > 1)
            self._draw_bars(ImageDraw.Draw(canvas), face, self.left + place * span, width)
        return np.asarray(canvas)

    def _mark(self, pen: ImageDraw.ImageDraw, face: _Face, scale: float) -> None:
        points, color = face.points * scale, self._get_color(face)
        low, high = points.min(axis=0), points.max(axis=0)
        side = int(np.clip((high - low).max() / 45, 1, 3 * self.zoom))  # of a dot
        for x, y in (points - (side - 1) / 2).round().tolist():
            pen.rectangle((x, y, x + side - 1, y + side - 1), color)
        reach = 0.4 * (high - low).max() * np.nan_to_num(face.gaze)
        for x, y in face.irises[~np.isnan(face.irises[:, 0])] * scale:
            pen.line((x, y, x + reach.real, y + reach.imag), ORANGE, side)
            pen.circle((x, y), side / 2, ORANGE)
        parts = [f"face {face.number}"] * self.several + [face.remark] * bool(face.remark)
        if text := ": ".join(parts):
            room = np.subtract(self.size, [self.font.getlength(text), 2 * self.margin])
            corner = np.minimum([low[0], high[1] + self.margin], room).clip(min=0)
            self._write(pen, tuple(corner), text, color)

    def _draw_bars(self, pen: ImageDraw.ImageDraw, face: _Face, left: int, width: int) -> None:
        color, half = self._get_color(face) if self.several else SKY, self.margin // 2
        if self.several:
            pen.text((left, self.step), f"face {face.number}", color, self.font, anchor="lm")
        for y, name, value in zip(self.heights, self.names, face.values, strict=True):
            if np.isnan(value):  # an empty bar would read as no action
                continue
            pen.rectangle((left, y - half, left + width, y + half), "#383838")
            if (length := round(width * min(value / get_top(name), 1))) > 0:
                fill = ORANGE if name in PAIN_SCORES else color
                pen.rectangle((left, y - half, left + length, y + half), fill)

    def _write(self, pen: ImageDraw.ImageDraw, corner: Any, text: str, color: str) -> None:
        box = np.add(pen.textbbox(corner, text, self.font), [-3, -3, 3, 3])
        pen.rectangle(box.tolist(), "black")
        pen.text(corner, text, color, self.font)

    def _get_color(self, face: _Face) -> str:
        return _FACE_COLORS[face.number % len(_FACE_COLORS) if self.several else 0]
