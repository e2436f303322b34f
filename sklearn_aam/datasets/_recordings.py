"""A study's images, videos and sequences: what files call them, and how they time their frames."""

import re
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..exceptions import FileError
from ..frames import get_frame_numbers, get_numbers, is_video
from ..io._names import Names, list_owners, split_name
from ..io._recordings import ROUNDING, find_on_show, get_end
from ..io.files import IMAGE_SUFFIXES, list_some, resolve
from ..targets import au_number

_NUMBERED = re.compile(r"(.*?)[ _./-]*(?:frame[ _-]?)?(\d+)", re.IGNORECASE)
# Folders that say what a file is, and not whom it shows.
_KINDS = re.compile(
    r"(?i)(?<![^/\\])(annot|annotations|codes|frames|images|labels|landmarks|pts|videos)([/\\]|$)"
)
_ENDING = re.compile(r"(?i)[ _.-](annotations|codes|facs|labels)$")  # and so does `P01_codes.csv`


class Recording(NamedTuple):
    """The frames of one image, video or sequence, in order."""

    path: str
    rows: np.ndarray  # their positions in the study's table
    frames: np.ndarray  # as users' files number them
    times: np.ndarray  # seconds; NaN if it is untimed

    def __str__(self) -> str:
        first, last = self.frames[[0, -1]]
        rule = f" with first_frame={first:.0f}" if is_video(self.path) else ""
        return f"{self.path} has {len(self.rows)} frames, {first:.0f} to {last:.0f}{rule}"

    def find_rows(self, numbers: np.ndarray, *, from_zero: bool = False) -> np.ndarray:
        """Return the rows that have these frame numbers, and -1 where none has."""
        if not is_clip(self.path):
            return self.rows.repeat(len(numbers))
        own = np.arange(len(self.rows)) if from_zero else self.frames
        found = own.searchsorted(numbers).clip(max=len(own) - 1)
        return np.where(own[found] == numbers, self.rows[found], -1)

    def find_frames(self, moments: np.ndarray) -> np.ndarray:
        """Return the frame that a player shows at each time: NaN if untimed, and -1 if outside."""
        frames = np.append(self.frames, -1)[find_on_show(self.times, moments)]
        return np.where(np.isnan(moments + self.times[0]), np.nan, frames)

    def locate(
        self, path: str, events: pd.DataFrame, problems: list[str]
    ) -> list[tuple[slice, bool]]:
        """Return each event's frames, and whether it is an instant between two of them.

        An event takes in its last frame, but ends just before its offset in seconds. An action that
        reaches outside the recording is added to `problems`.
        """
        spans, frames, times, end = [], self.frames, self.times, get_end(self.times)
        latest = end + (end - times[-1]) + ROUNDING  # coders overshoot by a frame
        cells = events[["onset", "offset", "onset_frame", "offset_frame", "au"]].itertuples()
        for row, onset, offset, first, last, au in cells:
            if in_frames := not np.isnan(first + last):
                span = slice(*frames.searchsorted([first, last + 1]))
                is_inside = frames[0] <= first and last <= frames[-1]
            else:
                span = slice(*times.searchsorted([onset - ROUNDING, offset - ROUNDING]))
                is_inside = onset < end and times[0] - ROUNDING <= offset <= latest
            if au_number(au) and not is_inside and (in_frames or not np.isnan(onset)):
                unit, clock = ("frames", frames) if in_frames else ("seconds", times)
                if np.isnan(clock[0]):
                    raise FileError(
                        path,
                        f"has events in {unit}, which {self.path} does not have. Numbered "
                        "images need sequences=True, and frame_rate= for seconds.",
                    )
                problems.append(
                    f"{path} row {row}: the event is outside {self.path}, whose frames run "
                    f"from {clock[0]:g} to {clock[-1]:g} in {unit}"
                )
            is_instant = is_inside and not in_frames and span.start == span.stop
            spans.append((self._on_show(onset) if is_instant else span, is_instant))
        return spans

    def _on_show(self, time: float) -> slice:
        """Return the frame that a player shows at a time, unless the table leaves it out."""
        stop = max(int(self.times.searchsorted(time + ROUNDING)), 1)
        is_skipped = stop < len(self.frames) and self.frames[stop] - self.frames[stop - 1] > 1
        is_there = not is_skipped or time - self.times[stop - 1] < ROUNDING
        return slice(stop - int(is_there), stop)


class Recordings:
    """The recordings in `X`, the frame table of the folder `root`, by their paths."""

    def __init__(self, X: pd.DataFrame, root: str) -> None:
        self.first_frame = 0  # the number that users' files give a video's first frame
        self.frames, self._times = get_frame_numbers(X), get_numbers(X, ["timestamp"])[:, 0]
        order = np.argsort(self.frames, kind="stable")
        table = X.filter(["image", "sequence"]).iloc[order]
        groups = table.groupby("image", sort=False).indices
        self.rows: dict[str, np.ndarray] = {path: order[rows] for path, rows in groups.items()}
        self._sequences: dict[tuple, list[str]] = {}
        for name, rows in table.groupby("sequence").indices.items() if "sequence" in X else ():
            paths = table["image"].iloc[rows].unique().tolist()
            if not is_clip(paths[0]):
                paths = [str(Path(paths[0]).parent)]
                self.rows[paths[0]] = order[rows]
            self._sequences[split_name(name)] = paths
        self._names, self._root = Names(self.rows), root

    def __getitem__(self, path: str) -> Recording:
        rows, first = self.rows[path], self.first_frame if is_video(path) else 0
        return Recording(path, rows, self.frames[rows] + first, self._times[rows])

    def find(self, name: str, source: str, subject: str | None = None) -> str | None:
        """Return the path of the recording that the file `source` calls `name`.

        Among several, one beside `source` is taken, or else one that is named after `subject`.
        """
        parts, exact = re.split(r"[/\\]", name), partial(self._names.find, may_have_moved=False)
        within = [f"{self._root}/{'/'.join(parts[start:])}" for start in range(len(parts))]
        tries = chain(
            map(exact, [resolve(name, source), within[0]]),
            map(self._names.find, [name]),
            map(exact, [_KINDS.sub("", name), *within[1:], _ENDING.sub("", name)]),
        )
        found = next(filter(None, tries), self._sequences.get(split_name(name), []))
        if not found and name == subject:
            found = [path for path in self.rows if split_name(name) in list_owners(path)]
        if len(found) > 1 and subject:
            own = split_name(subject)
            folders = {path: Path(path[len(self._root) :]).parts[:-1] for path in found}
            by_folder = [p for p in found if any(own in list_owners(f) for f in folders[p])]
            found = by_folder or [p for p in found if own in list_owners(p)] or found
        if len(found) > 1:
            advice = "name it in full, or join the columns of its parts with columns="
            raise FileError(source, f"{name!r} could be any of {list_some(found)}; {advice}.")
        return found[0] if found else None

    def find_frame(self, name: str, source: str) -> tuple[str | None, float]:
        """Return the recording and frame of a file named `rest`, `clip_0012` or `clip/12`."""
        if (path := self.find(name, source)) and not is_clip(path):
            return path, np.nan
        if match := _NUMBERED.fullmatch(name):
            stem = _KINDS.sub("", match[1])
            path = self.find(stem, source) if stem else self.get_only()
            if path and is_clip(path):
                return path, int(match[2])
        return None, np.nan

    def get_only(self) -> str | None:
        """Return the study's only recording, if it has just one."""
        return next((p for p, rows in self.rows.items() if len(rows) == len(self.frames)), None)


def is_clip(path: str) -> bool:
    """Tell whether a recording is a video or a sequence, and not a single image."""
    return not path.lower().endswith(IMAGE_SUFFIXES)
