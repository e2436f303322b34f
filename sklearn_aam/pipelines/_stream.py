"""The result table, block by block, so that a long video needs no more memory than a short one."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import frames
from ..engine._engine import Setup
from ..engine._records import stack_features, tabulate
from ..engine._scheduler import Scheduler
from ..engine._tables import WrongFace, iter_records
from ..features._baseline import number_scenes
from ..io._pixels import iter_pictures
from ..tracking._selection import FaceRecord
from ._steps import Steps

# The number of rows in a block, and of frames that a row waits before it is given its face.
_SIZES, _SIZES_WITH_PICTURES = (500, 500), (32, 75)
_MARGIN = 0.25  # seconds of context to spare
_MAX_WAIT = 150  # rows whose pictures may be held for a baseline; with more, all are decoded again


class Block(NamedTuple):
    """Some rows of the result table, from `iter_predictions`."""

    table: pd.DataFrame
    pictures: list[np.ndarray] | None = None
    """With `picture_height`, each row's frame in RGB."""
    scales: list[float] | None = None
    """For each picture, its pixels for one of the frame's."""


class MainFaceChanged(Exception):
    """The end of a clip showed that `iter_predictions` gave earlier rows to the wrong person.

    Attributes
    ----------
    blocks : iterator of Block
        All blocks again, with the right people. They cost a second decoding.
    """

    def __init__(self, blocks: Iterator[Block]) -> None:
        super().__init__("Later frames changed who is who. Start again with this error's `blocks`.")
        self.blocks = blocks


def iter_predictions(
    model: Any,
    X: pd.DataFrame,
    *,
    per_side: bool = False,
    all_faces: bool = False,
    n_jobs: int | None = None,
    picture_height: int | None = None,
) -> Iterator[Block]:
    """Yield the table of `predict_frames` in blocks: stills, then each recording in frame order.

    An `AUPredictor`'s "neutral" baseline holds a person's rows back until their last neutral one.
    Any other baseline, kept annotations or a step of your own needs all rows first.

    Parameters
    ----------
    model : estimator
        As for `predict_frames`, or only a fitted `AAMFitter`.
    X : DataFrame
        The frame table. Its index labels are kept.
    per_side : bool, default=False
        As for `predict_frames`.
    all_faces : bool, default=False
        Give a row for each frame and person, as `find_faces` does.
    n_jobs : int, optional
        In place of the fitter's. Jobs share even one video, and do not change the results.
    picture_height : int, optional
        Also give each frame in colour at this height, from the same decoding, on one job.

    Raises
    ------
    MainFaceChanged
        Rarely, at the end: for instance if a photograph was alone in view for long.
    """
    steps, X = Steps.of(model, per_side=per_side).prepare(X)
    if (fitter := steps.fitter) is None:
        return _split(steps.predict(X), picture_height)
    options: dict = {"extractors": steps.extractors, "all_faces": all_faces}
    waits_long = picture_height and steps.needs_neutral_rows and _measure_wait(X) > _MAX_WAIT
    if waits_long or not np.isfinite(steps.context).all():
        return _split(steps.predict(*fitter._track(X, n_jobs, **options)), picture_height)
    setup = fitter._set_up(picture_height=picture_height, **options)
    scheduler = fitter._schedule(n_jobs)
    if picture_height:  # pictures are too large to store or to send
        scheduler = scheduler._replace(memory=None, n_jobs=1)
    return _stream(steps, setup, setup.ignore_choices(X), scheduler)


class _NeutralRows:
    """Knows whose neutral rows are still to come, and keeps the records of those that are past."""

    def __init__(self, X: pd.DataFrame, *, are_needed: bool) -> None:
        self._scenes, rows = np.zeros(len(X), int), np.arange(0)
        if are_needed:
            self._scenes = number_scenes(X)
            rows = np.flatnonzero(frames.get_flags(X, "neutral", default=False))
        self._rows = set(rows.tolist())
        self._n_awaited = np.bincount(self._scenes[rows], minlength=len(X))
        self._past: dict[int, list[FaceRecord]] = defaultdict(list)

    def notice(self, records: list[FaceRecord]) -> None:
        """Count the records of a frame as come."""
        for row in self._rows.intersection(record.row for record in records):
            self._n_awaited[self._scenes[row]] -= 1

    def are_complete(self, records: list[FaceRecord]) -> np.ndarray:
        """Tell for each record whether all the rows of its baseline have come."""
        return self._n_awaited[self._scenes[[record.row for record in records]]] == 0

    def keep(self, records: list[FaceRecord]) -> None:
        """Keep the neutral ones among records that are past."""
        for record in records:
            if record.row in self._rows:
                self._past[self._scenes[record.row]].append(record._replace(frame=None))

    def recall(self, records: list[FaceRecord]) -> list[FaceRecord]:
        """Return the past records that the baselines of these are taken from."""
        scenes = np.unique(self._scenes[[record.row for record in records]])
        return [record for scene in scenes for record in self._past.get(scene, ())]


def _stream(
    steps: Steps, setup: Setup, X: pd.DataFrame, scheduler: Scheduler, known: dict | None = None
) -> Iterator[Block]:
    """Yield each block as soon as the later frames that its results depend on are tracked."""
    height = setup.picture_height
    size, delay = _SIZES_WITH_PICTURES if height else _SIZES
    before, after = (seconds + _MARGIN for seconds in steps.context)
    recordings, numbers = _locate(X)
    times = frames.get_times(X) if any(steps.context) else np.full(len(X), np.nan)
    neutral, held = _NeutralRows(X, are_needed=steps.needs_neutral_rows), list[FaceRecord]()
    n_done, n_due = 0, size  # the first `n_done` held records are only context for the others

    def count_until(record: FaceRecord, seconds: float) -> int:
        """Return the number of held records that are not within so many seconds before one."""
        rows = [earlier.row for earlier in held]
        is_near = times[rows] >= times[record.row] - seconds
        return len(held) - np.sum(is_near & (recordings[rows] == recordings[record.row]))

    def finish(n_ready: int) -> Block:
        read = [*(past := neutral.recall(held)), *compress(held, neutral.are_complete(held))]
        table = steps.predict(tabulate(setup, X, read), stack_features(setup, read))
        table = table.iloc[len(past) + n_done : len(past) + n_ready]
        if height is None:
            return Block(table)
        shown: list = [record.frame for record in held[n_done:n_ready]]
        return Block(table, [one.pixels for one in shown], [height / one.size[0] for one in shown])

    records = iter_records(setup, X, scheduler, delay, known)
    try:
        for _, group in groupby(records, lambda one: (recordings[one.row], numbers[one.row])):
            new = list(group)
            if len(held) >= n_due:
                n_known = int(np.append(neutral.are_complete(held), False).argmin())
                if (n_ready := min(n_known, count_until(new[0], after))) > n_done:
                    yield finish(n_ready)
                    n_stale = min(n_ready, count_until([*held, *new][n_ready], before))
                    neutral.keep(held[:n_stale])
                    context = [record._replace(frame=None) for record in held[n_stale:n_ready]]
                    held, n_done = context + held[n_ready:], len(context)
                # Each block reads the neutral rows again, so many of them make it longer.
                n_due = len(held) + max(size, len(neutral.recall(held)) // 8)
            neutral.notice(new)
            held += new
    except WrongFace as error:
        raise MainFaceChanged(_stream(steps, setup, X, scheduler, error.known)) from None
    yield finish(len(held))


def _split(table: pd.DataFrame, picture_height: int | None) -> Iterator[Block]:
    """Yield a finished table in the order of a stream, and decode it again for any pictures."""
    recordings, numbers = _locate(table.drop(columns="face", errors="ignore"))
    order = np.lexsort((numbers, recordings))
    table = table.take(order)
    starts = np.flatnonzero((np.diff(recordings[order]) != 0) | (np.diff(numbers[order]) != 0)) + 1
    size = (_SIZES_WITH_PICTURES if picture_height else _SIZES)[0]
    edges = [0, *starts[size - 1 :: size].tolist(), len(table)]
    pictures = _iter_in_order(table, recordings[order]) if picture_height else None
    for start, stop in pairwise(edges):
        if pictures is None or picture_height is None:
            yield Block(table.iloc[start:stop])
        else:
            shown = (next(pictures) for _ in range(start, stop))
            colors = [(p.color(picture_height), picture_height / p.shape[0]) for p in shown]
            yield Block(table.iloc[start:stop], *map(list, zip(*colors, strict=True)))


def _measure_wait(X: pd.DataFrame) -> float:
    """Return the most rows of a stream from a person's first row to their last neutral one."""
    recordings, numbers = _locate(X)
    order = np.lexsort((numbers, recordings, np.bincount(recordings)[recordings] > 1))
    places, scenes = pd.Series(np.argsort(order)), number_scenes(X)
    neutral = places.where(frames.get_flags(X, "neutral", default=False))
    return (neutral.groupby(scenes).max() - places.groupby(scenes).min()).max()


def _locate(X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's recording and frame number, which is 0 for a still."""
    return frames.number_recordings_and_faces(X)[0], np.nan_to_num(frames.get_frame_numbers(X))


def _iter_in_order(table: pd.DataFrame, recordings: np.ndarray) -> Iterator[Any]:
    sources = frames.get_sources(table)
    for rows in np.split(np.arange(len(table)), np.flatnonzero(np.diff(recordings)) + 1):
        yield from (picture for _, picture in iter_pictures(sources.take(rows)))
