"""What the loaders of published archives share: their small files, joined to their frames."""

import io
import os
import re
from collections.abc import Callable, Collection
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..exceptions import FileError, InputError
from ..frames import with_landmarks
from ..io._shapes import check_shape
from ..io.files import HIDDEN, StrPath, check_folder, read_bytes, reading, report, walk
from ..limits import MAX_SHAPE_BYTES
from ..schemes import check_scheme

_IMAGE = r"\.(?:png|jpe?g|bmp)"
_WRAPPERS = 2  # folders that unpacking may have put around the one that is looked for


def find_folder(root: StrPath, pattern: str) -> Path | None:
    """Return the nearest folder in `root` whose name matches, in any letter case."""
    level = [check_folder(root)]
    for _ in range(1 + _WRAPPERS):
        with reading(root, "a folder"):
            entries = [entry for folder in level for entry in list(os.scandir(folder))]
        level = sorted(Path(e) for e in entries if e.is_dir() and not e.name.startswith(HIDDEN))
        for folder in level:
            if re.fullmatch(pattern, folder.name, re.IGNORECASE):
                return folder
    return None


def match_files(folder: StrPath | None, pattern: str) -> dict[tuple, str]:
    """Return the files whose paths end as `pattern` says, in any letter case, by its groups.

    The pattern has a `/` after each folder that it names. A group called `n` comes last, and is
    read as a number. There are no files if `folder` is None.
    """
    regex, depth = re.compile(pattern, re.IGNORECASE), pattern.count("/")
    is_numbered = "n" in regex.groupindex
    files: dict[tuple, str] = {}
    for parent, names in walk(folder) if folder else []:
        prefix = "".join(f"{part}/" for part in Path(parent).parts[-depth:]) if depth else ""
        for name in names:
            if match := regex.fullmatch(prefix + name):
                key = (*match.groups()[:-1], int(match["n"])) if is_numbered else match.groups()
                path = f"{parent}{os.sep}{name}"
                if files.setdefault(key, path) is not path:
                    raise FileError(path, f"stands for the same as {files[key]}; remove one.")
    return files


def match_images(
    folder: StrPath, pattern: str, example: str, columns: tuple = ("subject", "sequence", "frame")
) -> tuple[dict[tuple, str], pd.DataFrame]:
    """Return the images that `match_files` finds, in order, and a table with its groups."""
    if not (images := dict(sorted(match_files(folder, pattern + _IMAGE).items()))):
        raise FileError(folder, f"has no images named like {example}.")
    rows = [(path, *key) for key, path in images.items()]
    return images, pd.DataFrame(rows, columns=["image", *columns])


def read_numbers(path: StrPath, n_columns: int | None = None) -> np.ndarray:
    """Return a file's rows of `n_columns` numbers, or of as many as its first row has."""
    with reading(path, "rows of numbers"):
        return _parse(read_bytes(path, MAX_SHAPE_BYTES).decode("utf-8-sig"), n_columns)


def read_number(path: StrPath) -> float:
    """Return the number that a file holds."""
    if len(numbers := read_numbers(path, 1)) != 1:
        raise FileError(path, f"holds {len(numbers)} numbers; expected one.")
    return float(numbers[0, 0])


def read_matlab_shape(path: StrPath) -> np.ndarray:
    """Return the variable `pts` of a MATLAB file."""
    from scipy.io import loadmat

    with reading(path, "MATLAB landmarks"):
        content = io.BytesIO(read_bytes(path, MAX_SHAPE_BYTES))
        return check_shape(np.array(loadmat(content, variable_names=["pts"])["pts"], dtype=float))


def read_shapes(paths: list, n_landmarks: int, read: Callable | None = None) -> np.ndarray:
    """Read each path's shape, by default as an `x y` a line, and give NaN for None."""
    read = read or partial(read_numbers, n_columns=2)
    shapes = np.full((len(paths), n_landmarks, 2), np.nan)
    for row, path in enumerate(paths):
        if path is not None:
            if (shape := read(path)).shape != (n_landmarks, 2):
                raise FileError(path, f"has {len(shape)} points; expected {n_landmarks} of x, y.")
            shapes[row] = shape
    return shapes


@lru_cache(256)  # an archive has tens of thousands of label files, but few different ones
def _parse(text: str, n_columns: int | None) -> np.ndarray:
    fields = text.replace(",", " ").replace(";", " ").replace('"', " ")
    n_columns = n_columns or len("".join(fields.lstrip().splitlines()[:1]).split()) or 1
    numbers = np.array(fields.split(), dtype=float)
    is_full = len(numbers) == n_columns * (fields.strip().count("\n") + 1)
    if not is_full and any(len(line.split()) not in (0, n_columns) for line in fields.splitlines()):
        raise InputError(f"a row has fewer or more than {n_columns} numbers")
    numbers.flags.writeable = False  # it may be shared
    return numbers.reshape(-1, n_columns)


def require_folder(root: StrPath, pattern: str, name: str | None = None) -> Path:
    """Return the folder of an archive without which it cannot be loaded."""
    if (folder := find_folder(root, pattern)) is None:
        raise FileError(root, f"has no folder {name or pattern!r}.")
    return folder


def join_files(images: dict[tuple, str], files: dict[tuple, str], what: str) -> list[str | None]:
    """Return each image's file, or None, and report those of either kind that have no partner."""
    spare = [path for key, path in files.items() if key not in images]
    report(f"{what} files without an image are left out", spare)
    report(f"Images have no {what} file", [images[key] for key in images if key not in files])
    return [files.get(key) for key in images]


def add_landmarks(X: pd.DataFrame, shapes: np.ndarray) -> pd.DataFrame:
    """Return `X` with an archive's landmarks, checked against the scheme of their count."""
    spread = np.minimum(np.ptp(shapes[..., 0], axis=1), np.ptp(shapes[..., 1], axis=1))
    is_usable = np.isfinite(spread) & (spread > 0)
    is_void = ~is_usable & ~np.isnan(shapes).all(axis=(1, 2))
    report("Landmarks without extent are set to NaN", X["image"][is_void])
    shapes[is_void] = np.nan
    try:
        check_scheme(shapes, "the archive")
    except InputError as error:
        report("The landmarks' regions and sides may not apply", [str(error).rstrip(".")])
    return with_landmarks(X, shapes)


def check_levels(path: StrPath, values: np.ndarray | float, allowed: Collection[float]) -> None:
    """Refuse a file of labels that holds a value other than those `allowed`."""
    if bad := set(np.ravel(values).tolist()).difference(allowed):
        raise FileError(path, f"holds the code {min(bad):g}; expected {list(allowed)}.")
