"""Feeding a frame table to the engine: first its stills, then each recording in frame order."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import frames
from .._geometry.procrustes import to_complex
from ..exceptions import InputError, TrackingWarning
from ..tracking._selection import OTHERS, FaceRecord, FaceSelector, Identities, Rows
from ..tracking._tracker import Hint, Hints, Observation, find_missed
from ._engine import FrameEngine, Setup
from ._records import get_keyframes
from ._scheduler import Scheduler, iter_batches


class WrongFace(Exception):
    """The end of a recording showed that earlier records had the wrong face."""

    def __init__(self, known: dict[int, Identities]) -> None:
        self.known = known  # pass it to `iter_records` to get the right faces


class _FrameTask(NamedTuple):
    """Some stills, or the frames of a recording that one tracker follows."""

    sources: frames.Sources
    hints: list[Hints]  # of each source
    numbers: np.ndarray | None = None  # of the frames, unless they are stills
    searches: bool = True
    carried: Sequence[np.ndarray] = ()


class _Recording(NamedTuple):
    name: str
    rows: Iterator[Rows]  # of each frame
    faces: dict[int, Any]  # each clip's value of `face`
    tasks: list[_FrameTask]


def iter_records(
    setup: Setup,
    X: pd.DataFrame,
    scheduler: Scheduler,
    delay: float = np.inf,
    known: dict[int, Identities] | None = None,
) -> Iterator[FaceRecord]:
    """Yield the records of a table's rows, each at most `delay` frames after its own."""
    sources = frames.get_sources(X)
    hints = read_hints(setup, X)
    stills, recordings = _plan(setup, X, sources, hints, scheduler)
    groups = scheduler.split(X, sources, stills)
    tasks = [
        _FrameTask(sources.take(rows), [{0: hints[row]} if row in hints else {} for row in rows])
        for rows in groups
    ]
    run = partial(scheduler.run, partial(_observe, setup), prefer="processes")
    observed = run([*tasks, *(task for recording in recordings for task in recording.tasks)])

    engine, crowded = FrameEngine(setup, is_sequence=False), []
    for row, frame in zip(chain.from_iterable(groups), observed, strict=False):
        yield from engine.select(frame, [(row, 0)])
        if len(frame.faces) > 1 and not setup.all_faces:
            crowded.append(sources.row[row])
    known, has_erred, doubts = dict(known or {}), False, defaultdict(list)
    for i, recording in enumerate(recordings):
        engine = FrameEngine(setup, names=recording.faces, delay=delay, known=known.get(i))
        for frame in _stitch(recording.tasks, observed, run):
            yield from engine.select(frame, next(recording.rows))
        records = engine.flush()
        _check_boxes(engine.selector, recording)
        yield from records
        known[i], has_erred = engine.selector.identities, has_erred or engine.selector.has_erred()
        for advice, finding in engine.selector.list_doubts():
            doubts[advice].append(f"{recording.name}: {finding}")
    next(observed, None)  # lets the jobs and the progress bar end
    if has_erred:
        raise WrongFace(known)
    if crowded:
        message = _sum_up([f"Row {row}: there are other faces" for row in crowded], OTHERS)
        each = dict.fromkeys(crowded, _sum_up(["there are other faces"], OTHERS))
        warnings.warn(TrackingWarning(message, each), stacklevel=2)
    for advice, findings in doubts.items():
        warnings.warn(_sum_up(findings, advice), TrackingWarning, stacklevel=2)


def read_hints(setup: Setup, X: pd.DataFrame) -> dict[int, Hint]:
    """Return, by row, the mean shape in its box, or else its annotation if that is kept."""
    boxes, model = frames.get_boxes(X), setup.model
    rows = np.flatnonzero(~np.isnan(boxes[:, 0]))
    hints = dict(zip(rows.tolist(), map(Hint, model.place(boxes[rows])), strict=True))
    if (keyframes := get_keyframes(setup, X)) is not None:
        for row in np.flatnonzero(~np.isnan(keyframes[:, 0, 0])).tolist():
            hints[row] = Hint(to_complex(keyframes[row, model.fitted]), is_keyframe=True)
    return hints


def _plan(
    setup: Setup, X: pd.DataFrame, sources: frames.Sources, hints: dict, scheduler: Scheduler
) -> tuple[np.ndarray, list[_Recording]]:
    """Return the positions of the stills, and the recordings of more than one row."""
    recordings, clips = frames.number_recordings_and_faces(X)
    is_still = np.bincount(recordings)[recordings] == 1
    if is_still.all():
        return np.arange(len(X)), []
    numbers = np.nan_to_num(frames.get_frame_numbers(X)).astype(np.int64)
    names = X["face"].to_numpy() if "face" in X.columns else np.full(len(X), None)
    order = np.flatnonzero(~is_still)
    order, planned = order[np.lexsort((numbers[order], recordings[order]))], []
    for rows in np.split(order, np.flatnonzero(np.diff(recordings[order])) + 1):
        own, starts = np.unique(numbers[rows], return_index=True)
        hinted = [row for row in rows.tolist() if row in hints] if hints else []
        by_frame: list[Hints] = [{}] * len(own)
        for row, frame in zip(hinted, own.searchsorted(numbers[hinted]).tolist(), strict=True):
            by_frame[frame] = {int(clips[row]): hints[row], **by_frame[frame]}
        whole = _FrameTask(sources.take(rows[starts]), by_frame, own, len(hinted) < len(rows))
        in_video = sources.frame[rows[0]] >= 0
        name = sources.image[rows[0]] if in_video else f"Sequence {X['sequence'].iat[rows[0]]}"
        faces = {int(clips[r]): names[r] for r in rows[np.unique(clips[rows], True)[1]]}
        tasks = _cut(whole, setup.tracking.stretch, scheduler)
        planned.append(_Recording(name, _iter_rows(rows, clips, starts), faces, tasks))
    return np.flatnonzero(is_still), planned


def _iter_rows(rows: np.ndarray, clips: np.ndarray, starts: np.ndarray) -> Iterator[Rows]:
    for start, stop in pairwise(chain(starts, [len(rows)])):
        yield [(row, int(clips[row])) for row in rows[start:stop].tolist()]


def _cut(whole: _FrameTask, stretch: int, scheduler: Scheduler) -> list[_FrameTask]:
    """Return a task for each stretch if jobs or the cache need that, and the video can seek."""
    sources, hints, numbers = whole.sources, whole.hints, np.asarray(whole.numbers)
    if not (scheduler.is_shared and len(numbers) > stretch and _can_seek(sources)):
        return [whole]
    parts = (slice(start, start + stretch) for start in range(0, len(numbers), stretch))
    return [_FrameTask(sources.take(at), hints[at], numbers[at], whole.searches) for at in parts]


def _can_seek(sources: frames.Sources) -> bool:
    from ..io._video import read_index  # PyAV is slow to import

    return sources.frame[0] < 0 or len(read_index(sources.image[0]).keyframes) > 1


def _observe(setup: Setup, *task: Any) -> Iterator[Observation]:
    sources, hints, numbers, searches, carried = task
    engine = FrameEngine(setup, is_sequence=numbers is not None, searches=searches, carried=carried)
    numbers = range(len(sources.image)) if numbers is None else numbers.tolist()
    for batch in iter_batches(sources):
        yield from engine.observe([(image, numbers[i], hints[i]) for i, image in batch])


def _stitch(tasks: list[_FrameTask], observed: Iterator, run: Any) -> Iterator[Observation]:
    """Yield a recording's frames, and observe a stretch again if its job missed a known face."""
    carried: list[np.ndarray] = []
    for task in tasks:
        stretch: Iterable[Observation] = islice(observed, len(task.sources.image))
        if carried and task.searches:
            stretch = list(stretch)
            if find_missed(carried, stretch[0].faces):
                stretch = run([task._replace(carried=carried)])
        for frame in stretch:
            yield frame
        carried = [face.fit.shape for face in frame.faces]


def _check_boxes(selector: FaceSelector, recording: _Recording) -> None:
    """Refuse a box that is to choose among a recording's faces, but has missed them all.

    With a `face` column, boxes come from a detector, and one that cannot be fitted only fails.
    """
    missed = {clip for clip in selector.empty_boxes if recording.faces[clip] is None}
    if missed and selector.identities.faces and recording.tasks[0].searches:
        number = next(
            number
            for task in recording.tasks
            for number, hints in zip(np.asarray(task.numbers), task.hints, strict=True)
            if missed & hints.keys()
        )
        raise InputError(
            f"{recording.name}: no face is ever found in the box on frame {number}, though there "
            "is one elsewhere. Give its left, top, right and bottom in the picture's pixels."
        )


def _sum_up(findings: list[str], advice: str) -> str:
    more = f" (and likewise in {len(findings) - 1} more)" if len(findings) > 1 else ""
    return f"{findings[0]}{more}. {advice}"
