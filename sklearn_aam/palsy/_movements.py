"""Each task's readings, in its own picture and against the visit's picture at rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..facs import SIDES
from ..frames import REGIONS, is_video
from ._places import MEASURES, average, measure, remove_turn, subtract_rest
from ._readings import EXERCISES, TYPICAL_EYE_DISTANCE_MM, VISIT
from ._tracking import AUS, ON_PAGE, Track

MAX_TURN = 15  # degrees
_MAX_CHECKED_TURN = 30  # once a clinician has checked the points on the page
IRIS_MM = 11.77  # as in Emotrics
EYE_DISTANCES_MM = (40, 130)  # from a newborn's to past the largest adult's
_PEAK_SHARE = 0.05  # a video's greatest movement is a mean over frames, so that jitter cancels
_LOST_SHARE, _LOST_MM = 0.4, 1.5  # of a movement; if more is made while turned, it is not measured
_NOTED_SHARE = 0.2  # of a video's frames; the page says so if more are left out
_NOT_SHOWN = {"frame": np.nan, "landmarks": None, "irises": None, "hidden": None}
_COLUMNS = [*VISIT, "task", "measure", "unit", *SIDES, "difference"]


class _Attempt(NamedTuple):
    """What one file shows of its task."""

    values: np.ndarray  # (2, n_readings)
    rank: tuple[bool, bool, float]  # whether it is measured, whether corrected, and its effort
    rest: np.ndarray  # its usual places, which serve as the face at rest
    about: dict[str, Any]  # its row of an `Assessment`'s `files`


def measure_visits(
    visits: pd.DataFrame, tracks: Sequence[Track], turn_slopes: ArrayLike
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the readings and the `files` of an `Assessment`, from a completed table of files."""
    files, records, about = list(visits.itertuples()), [], {}
    for key, numbers in visits.groupby(VISIT, sort=False).indices.items():
        own = {n: tracks[n] for n in numbers}
        resting = [n for n in numbers if files[n].task == "rest"]
        if len({files[n].image if is_video(files[n].image) else n for n in resting}) > 1:
            reason = "its visit has several pictures at rest, maybe of two people; keep one"
            own = dict.fromkeys(own, Track.empty(reason))
        scale, source = _find_scale(files[numbers[0]].eye_distance_mm, list(own.values()))
        rest = None
        for task in sorted({files[n].task for n in numbers}, key=list(EXERCISES).index):
            takes = [n for n in numbers if files[n].task == task]
            tries = {n: _read_task(files[n], own[n], turn_slopes, rest, scale) for n in takes}
            best = max(tries.values(), key=lambda attempt: attempt.rank)
            rest = best.rest if task == "rest" else rest
            for reading, right, left in zip(EXERCISES[task].readings, *best.values, strict=True):
                records.append((*key, task, reading.name, reading.unit, right, left, left - right))
            for n, attempt in tries.items():
                about[n] = attempt.about | {"eye_distance_mm": scale, "scale": source}
                if attempt is not best:
                    note = about[n]["note"] or "it is left out for another file of its task"
                    about[n] |= _NOT_SHOWN | {"note": note}
    described = pd.DataFrame([about[n] for n in range(len(files))])
    return pd.DataFrame(records, columns=_COLUMNS), visits.assign(**described)


def find_peak(movement: np.ndarray) -> np.ndarray:
    """Return the frames, of (n_frames, 2), where the stronger side moves most."""
    order = np.argsort(-movement.max(axis=1) - 0.01 * movement.min(axis=1))  # shut lids tie
    return order[: int(np.ceil(_PEAK_SHARE * len(movement)))]


def _find_scale(given: float, tracks: list[Track]) -> tuple[float, str]:
    """Return a visit's distance between the outer eye corners, and what it rests on."""
    if not np.isnan(given):
        return given, "given"
    for group in [track for track in tracks if track.has_own_irises], tracks:
        found = np.concatenate([[], *map(_measure_by_iris, group)])
        if len(found := found[(found > EYE_DISTANCES_MM[0]) & (found < EYE_DISTANCES_MM[1])]):
            return float(np.median(found)), "iris"
    return TYPICAL_EYE_DISTANCE_MM, "typical"


def _measure_by_iris(track: Track) -> np.ndarray:
    is_in_eye = ~np.isnan(track.find_places()[..., MEASURES.index("margin_reflex_1")])
    widths = average(np.where(is_in_eye, track.irises[..., 2], np.nan).T, np.nanmean)
    spans = np.linalg.norm(track.shapes[:, 45] - track.shapes[:, 36], axis=1)
    return (IRIS_MM * spans / widths)[abs(track.yaw) <= MAX_TURN]


def _read_task(
    file: Any, track: Track, turn_slopes: ArrayLike, rest: np.ndarray | None, scale: float
) -> _Attempt:
    (region, _, readings), sides = EXERCISES[file.task], [1, 0] if file.mirrored else [0, 1]
    places = remove_turn(track.find_places(), track.yaw, turn_slopes)[:, sides]
    own = np.concatenate([measure(places, scale), track.levels[:, sides]], axis=-1)
    moved = measure(subtract_rest(places, np.nan * places if rest is None else rest), scale)
    columns = [[*MEASURES, *AUS].index(reading.source) for reading in readings]
    signs = np.array([reading.sign for reading in readings])
    values = own[..., columns]
    values[..., signs != 0] = moved[..., np.compress(signs, columns)] * signs[signs != 0]
    movement, still = values[..., 0], 0
    if np.isnan(movement).all():  # without a face at rest, the peak is still where it is furthest
        movement = readings[0].sign * own[..., columns[0]]
        still = np.fmin.reduce(movement.max(axis=1), initial=np.nan)
    rows = _choose_frames(track, movement - still, region)
    turn = np.fmax.reduce(abs(track.yaw[rows]), initial=np.nan)
    is_measured = turn <= (_MAX_CHECKED_TURN if track.corrected == ON_PAGE else MAX_TURN)
    about = _show(track, rows[len(rows) // 2]) if len(rows) else _NOT_SHOWN
    note = _note_trouble(track, movement, rows, turn)
    about = {"measured": is_measured, "note": note, "corrected": track.corrected} | about
    rows = rows if is_measured else rows[:0]
    mean = average(values[rows], np.nanmean if region else np.nanmedian)
    effort = np.nan_to_num(average(movement[rows], np.nanmean).max(), nan=-np.inf)
    rank = is_measured, bool(track.corrected), effort
    return _Attempt(mean, rank, average(places[rows], np.nanmedian), about)


def _choose_frames(track: Track, movement: np.ndarray, region: str | None) -> np.ndarray:
    """Return the frames that show a task. They are turned only if no frontal ones show it."""
    turn, is_seen = abs(track.yaw), ~np.isnan(movement).any(axis=1)
    is_frontal = turn <= MAX_TURN
    rows = np.flatnonzero(is_frontal) if is_frontal.any() else np.arange(len(turn))
    if region != "eyes" and (track.blinks[rows] != 1).any():  # a blink would pass for synkinesis
        rows = rows[track.blinks[rows] != 1]
    if not (region and is_seen[rows].any()):
        return rows
    pools = rows[is_seen[rows]], np.flatnonzero(is_seen)
    rows, top = (pool[find_peak(movement[pool])] for pool in pools)
    usable, most = (movement[peak].max(axis=1).mean() for peak in (rows, top))
    is_lost = most - usable > max(_LOST_SHARE * most, _LOST_MM)
    return top if is_lost and not is_frontal[top].all() else rows


def _note_trouble(track: Track, movement: np.ndarray, rows: np.ndarray, turn: float) -> str:
    if np.isnan(turn):
        return track.note or "no face"
    lost, note = np.mean((abs(track.yaw) > MAX_TURN) | np.isnan(movement).any(axis=1)), ""
    if turn > MAX_TURN:
        note = f"the head is turned by {np.ceil(turn):.0f} degrees, which can imitate a palsy"
    elif len(hidden := np.compress(track.hidden[rows].mean(axis=0) > 0.5, REGIONS)):
        note = f"the {' and '.join(hidden)} cannot be seen"
    elif lost > _NOTED_SHARE:
        note = f"the face is turned, covered or lost in {lost:.0%} of the frames"
    return "; ".join(filter(None, [track.note, note]))


def _show(track: Track, row: int) -> dict[str, Any]:
    hidden = np.compress(track.hidden[row], REGIONS).tolist()
    parts = track.frames[row], track.shapes[row], track.irises[row], hidden
    return dict(zip(_NOT_SHOWN, parts, strict=True))
