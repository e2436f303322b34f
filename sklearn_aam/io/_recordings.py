"""The picture or video that a file is about: where it is, how large, and when its frames show."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from ..exceptions import FileError, InputError
from ..frames import is_video
from ._images import read_header
from ._names import Names
from .files import MEDIA_SUFFIXES, StrPath, list_files, read_text, report, resolve

# From the name that a file gives, or None if it gives none, to the path of a recording that exists.
Finder = Callable[[str | None], str | None]

ROUNDING = 0.00051  # seconds: times are written to the millisecond
_MAX_DETAILS_BYTES = 2**20


class Size(NamedTuple):
    """The (width, height) of an upright picture."""

    shown: tuple[int, int]  # as we read it
    own: tuple[int, int]  # in its own pixels, as other programs read it: they need not be square
    orientation: int = 1  # EXIF's

    @property
    def stretch(self) -> np.ndarray:
        """Return the factors from its own x and y to ours."""
        return np.divide(self.shown, self.own)


def read_size(path: str | None) -> Size | None:
    """Return a recording's size, if it can be read: landmarks are of use without their picture."""
    with suppress(FileError):
        if path and is_video(path):
            from ._video import read_video_size

            return Size(*read_video_size(path))
        if path:
            size, orientation = read_header(path)
            return Size(size, size, orientation)
    return None


def read_times(video: str) -> np.ndarray:
    """Return the second at which each of a video's frames appears."""
    from ._video import read_index

    return read_index(video).timestamps


def get_end(times: np.ndarray) -> float:
    """Return the second at which the last of some frames ends."""
    return times[-1] + (np.median(np.diff(times)) if len(times) > 1 else np.inf)


def find_on_show(times: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Return the position of the frame that a player shows at each moment; -1 if it shows none."""
    positions = (times.searchsorted(moments + ROUNDING) - 1).clip(0)
    return np.where((moments >= 0) & (moments + ROUNDING < get_end(times)), positions, -1)


def find_beside(file: StrPath, name: str | None) -> str | None:
    """Find what a file names: at that path, or else by its ending, as after copying a folder."""
    if name is None:
        return None
    parts = PureWindowsPath(name).parts
    endings = ["/".join(parts[start:]) for start in range(len(parts))]
    endings += [parts[-1].replace("_", " ")] if parts else []  # as before an upload
    names = [name, *(folder + ending for ending in endings for folder in ("", "images/"))]
    return next(filter(os.path.isfile, (resolve(name, file) for name in names)), None)


def find_all(names: Iterable[str], find: Finder) -> dict[str, str]:
    """Map each name to its path, unless it is not found or another name leads there too."""
    paths = {name: find(name) for name in dict.fromkeys(names)}
    counts = Counter({PureWindowsPath(name): path for name, path in paths.items()}.values())
    return {name: path for name, path in paths.items() if path and counts[path] == 1}


def locate(sheet: StrPath, names: list[str]) -> dict[str, str]:
    """Map a sheet's names to paths. One that is not there is sought within the sheet's folder."""
    paths = {name: resolve(name, sheet) for name in names}
    if not all(map(os.path.exists, paths.values())):
        with suppress(FileError):  # part of the folder cannot be listed
            nearby = Names(list_files(Path(sheet).absolute().parent, MEDIA_SUFFIXES))
            found = {n: [p] if Path(p).exists() else nearby.find(n) for n, p in paths.items()}
            sure: dict = {name: own[0] for name, own in found.items() if len(own) == 1}
            paths |= find_all(names, sure.get)
            shared = [name for name, own in found.items() if len(own) > 1]
            report(f"Names in {sheet} fit several files and need their folders in front", shared)
            absent = [name for name, own in found.items() if sure and not own]
            report(f"Names in {sheet} fit no file; if letters look odd, pass encoding=", absent)
    return paths


def find_input(table: StrPath) -> str | None:
    """Return the video, photograph or folder of frames that a table without names was made from.

    That is the one that OpenFace's details name, or else the only one of the table's name, beside
    it or in the folder above. It is never the copy on which OpenFace has drawn.
    """
    table = Path(table).absolute()
    folders, details = table.parents[:2], table.with_name(f"{table.stem}_of_details.txt")
    names = [table.stem + s for suffix in MEDIA_SUFFIXES for s in (suffix, suffix.upper())]
    places = [folder / name for folder in folders for name in names]
    if details.is_file():
        with suppress(InputError):
            lines = read_text(details, _MAX_DETAILS_BYTES).splitlines()
            given = [line.partition(":")[2].strip() for line in lines if line.startswith("Input")]
            bases = [PureWindowsPath(name).name for name in given]
            places = [folder / name for name in given[::-1] + bases for folder in folders] + places
    drawn = [table.with_suffix(suffix) for suffix in (".avi", ".jpg", ".bmp")]
    found = [place for place in places if os.path.exists(place)]  # noqa: PTH110 (it never raises)
    originals = [place for place in found if place not in drawn]
    if details.is_file():
        return os.path.normpath(originals[0]) if originals else None
    found = originals if originals or table.parent.name == "processed" else found
    return str(found[0]) if found and all(map(found[0].samefile, found)) else None
