"""The starter's landmarks, irises and AU levels in a clinic's photographs and videos."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._predictions import column_name
from ..exceptions import InputError, TrackingWarning
from ..facs import SIDES
from ..frames import get_hidden, get_landmarks, get_numbers, is_video
from ..io import read_frames, read_image
from ..pipelines import load_starter, predict_frames
from ..schemes import get_scheme
from ._places import average, find_places, get_irises

ON_PAGE = "the report's page"  # where points can be corrected
AUS = ("AU01", "AU02", "AU09", "AU10", "AU12", "AU18", "AU43")
_ARRAYS: dict = {"shapes": (68, 2), "irises": (2, 3), "levels": (2, len(AUS)), "hidden": (3,)}
_COLUMNS = {"yaw": "head_yaw", "blinks": "AU45", "frames": "frame", "times": "timestamp"}
_ARRAYS |= dict.fromkeys(_COLUMNS, ())  # the shape of each frame's part of a `Track`
_BATCH = 8  # photographs in memory at once
_OVERRUN = 2  # seconds; a later end was probably given in frames
_SAME_FIT = 0.1  # two fits of one face lie within this share of the distance between the eyes


class Track(NamedTuple):
    """One file's frames, as the picture shows them. Those without a face are NaN."""

    shapes: np.ndarray  # (n_frames, 68, 2)
    irises: np.ndarray  # (n_frames, 2, 3): x, y and width
    levels: np.ndarray  # (n_frames, 2, n_AUs)
    hidden: np.ndarray  # (n_frames, 3)
    yaw: np.ndarray
    blinks: np.ndarray
    frames: np.ndarray
    times: np.ndarray
    note: str = ""
    corrected: str = ""  # where its points were placed, if not by the starter
    has_own_irises: bool = False  # whether they too were placed there

    @classmethod
    def of(cls, results: pd.DataFrame, note: str = "") -> Self:
        """Read a result table."""
        levels = [get_numbers(results, [column_name(au, side) for au in AUS]) for side in SIDES]
        arrays: dict = {name: get_numbers(results, [own])[:, 0] for name, own in _COLUMNS.items()}
        marks = get_landmarks(results), get_irises(results), np.stack(levels, axis=1)
        return cls(*marks, get_hidden(results), **arrays, note=note)

    @classmethod
    def empty(cls, note: str = "", n_frames: int = 0) -> Self:
        """Return a track without a face. That of a file which cannot be opened has no frames."""
        arrays: dict = {name: np.full((n_frames, *own), np.nan) for name, own in _ARRAYS.items()}
        return cls(**arrays, note=note)

    def take(self, rows: Any) -> "Track":
        """Return some of the frames."""
        return self._replace(**{name: getattr(self, name)[rows] for name in _ARRAYS})

    def find_places(self) -> np.ndarray:
        """Return each frame's places."""
        return find_places(self.shapes, self.irises, self.hidden)


def track_files(files: pd.DataFrame) -> list[Track]:
    """Return the track of each row's `image`; for a video, from `start` to `end`."""
    videos = {path: _track_video(path) for path in set(filter(is_video, files["image"]))}
    stills = [image for image in files["image"] if not is_video(image)]
    batches = (stills[start : start + _BATCH] for start in range(0, len(stills), _BATCH))
    photographs = (track for batch in batches for track in _track_photographs(batch))
    return [
        _cut(videos[row.image], row.start, row.end) if is_video(row.image) else next(photographs)
        for row in files.itertuples()
    ]


def _cut(video: Track, start: float, end: float) -> Track:
    part = video.take(~(video.times < start) & ~(video.times > end))
    if len(video.times) and (not len(part.times) or end > video.times[-1] + _OVERRUN):
        return Track.empty(f"its span is not in the video, which ends at {video.times[-1]:.1f} s")
    return part


def _predict(X: pd.DataFrame) -> tuple[pd.DataFrame, list[Warning | str]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TrackingWarning)
        return predict_frames(load_starter(), X, per_side=True), [own.message for own in caught]


def _track_video(path: str) -> Track:
    try:
        results, caught = _predict(read_frames(path))
    except InputError as error:
        return _fail(error)
    if not results["fit_ok"].any():
        return Track.of(results, results["fit_reason"].mode()[0])
    return Track.of(results, str(caught[0]).rstrip(".") if caught else "")


def _track_photographs(images: Sequence[Any]) -> list[Track]:
    """Return the mean of each photograph's fit and its mirror image's.

    That has less noise than either, and favours neither side.
    """
    try:
        pictures = [read_image(image) for image in images]
        both = [np.ascontiguousarray(own[:, ::step]) for own in pictures for step in (1, -1)]
        results, caught = _predict(pd.DataFrame({"image": both}))
    except InputError as error:
        return [_fail(error)] if len(images) == 1 else [_track_photographs([i])[0] for i in images]
    notes = {row: t for own in caught for row, t in getattr(own, "stills", {}).items()}
    track, tracks = Track.of(results), []
    reasons, quality = results["fit_reason"].tolist(), results["fit_quality"].to_numpy()
    for row in range(0, len(both), 2):
        mean = _join(track.take([row, row + 1]), quality[row : row + 2], both[row].shape[1])
        note = reasons[row] if all(reasons[row : row + 2]) else notes.get(row, "")
        tracks.append(mean._replace(note=note.partition(".")[0]))
    return tracks


def _join(pair: Track, quality: np.ndarray, width: int) -> Track:
    """Turn the second of two fits back, and return their mean, or the better if they differ."""
    pair.shapes[1] = pair.shapes[1, get_scheme(68).mirror] * [-1, 1] + [width - 1, 0]
    pair.irises[1] = pair.irises[1, ::-1] * [-1, 1, 1] + [width - 1, 0, 0]
    pair.levels[1], pair.yaw[1] = pair.levels[1, ::-1].copy(), -pair.yaw[1]
    first, second = pair.shapes @ [1, 1j]
    if not abs(first - second).mean() < _SAME_FIT * abs(first[45] - first[36]):
        return pair.take([np.where(np.isnan(pair.yaw), -1, quality).argmax()])
    means: dict = {name: average(getattr(pair, name), np.nanmean)[None] for name in _ARRAYS}
    return Track(**means)._replace(hidden=means["hidden"] == 1)


def _fail(error: InputError) -> Track:
    return Track.empty(getattr(error, "reason", str(error)).rstrip("."))
