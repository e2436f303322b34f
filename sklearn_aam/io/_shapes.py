"""Files that hold one shape: .pts, .ljson, .asf, .tem and plain lists of points."""

import json
import re
from pathlib import Path

import numpy as np

from ..exceptions import FileError, InputError
from ..limits import MAX_LANDMARKS, MAX_SHAPE_BYTES
from ._images import read_header
from .files import IMAGE_SUFFIXES, StrPath, read_text, reading

_FIELD_BREAK = re.compile(r",?[\s;]+")


def read_shape(
    path: StrPath, *, pts_origin: int = 1, image_size: tuple[int, int] | None = None
) -> np.ndarray:
    """Return the (x, y) of each point in a file with one of `SHAPE_SUFFIXES`."""
    suffix = Path(path).suffix.lower()
    with reading(path, f"{suffix} landmarks"):
        text = read_text(path, MAX_SHAPE_BYTES)
        if suffix == ".ljson":
            return check_shape(_parse_ljson(json.loads(text)))
        if not (lines := split_lines(text)):
            raise FileError(path, "is empty.")
        if suffix == ".pts":
            return check_shape(_parse_pts(lines) - pts_origin)
        if suffix == ".asf":
            return check_shape(_parse_asf(lines, Path(path), image_size))
        return check_shape(_parse_tem(lines) if suffix == ".tem" else parse_points(lines))


def split_lines(text: str) -> list[str]:
    """Return the stripped lines that are neither blank nor comments."""
    return [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]


def parse_points(lines: list[str], count: int | None = None) -> np.ndarray:
    """Return one point from each line, with blanks or a comma between x and y."""
    check_landmark_count(len(lines) if count is None else count)
    if count not in (None, len(lines)):
        raise InputError(f"it declares {count} points but has {len(lines)}")
    points = np.empty((len(lines), 2))
    for i, line in enumerate(lines):
        fields = _FIELD_BREAK.split(line)
        try:
            x, y = fields if len(fields) > 1 else line.split(",")
            points[i] = float(x.replace(",", ".")), float(y.replace(",", "."))
        except ValueError:
            raise InputError(f"point {i} should be two numbers; got {line[:60]!r}") from None
    return points


def check_landmark_count(n_landmarks: int) -> None:
    """Refuse a number of landmarks that is past the limit."""
    if not 0 < n_landmarks <= MAX_LANDMARKS:
        raise InputError(f"it has {n_landmarks} landmarks; the limit is {MAX_LANDMARKS:,}")


def check_shape(points: np.ndarray) -> np.ndarray:
    """Return a shape of finite or missing points."""
    check_landmark_count(len(points))
    if np.isinf(points).any():
        raise InputError("a coordinate is infinite")
    return points


def _parse_pts(lines: list[str]) -> np.ndarray:
    header, _, rest = "\n".join(lines).partition("{")
    body, closed, tail = rest.partition("}")
    count = re.search(r"n_points\s*:?\s*(\d+)", header, re.IGNORECASE)
    if not (count and closed) or "{" in tail:
        raise InputError("it needs an 'n_points:' line, then one list of points between { and }")
    return parse_points(split_lines(body), int(count[1]))


def _parse_tem(lines: list[str]) -> np.ndarray:
    count = int(lines[0])
    points = parse_points(lines[1 : count + 1], count)
    if not "".join(lines[count + 1 : count + 2]).isdecimal():
        raise InputError(f"the number of curves should follow its {count} points")
    return points


def _parse_asf(lines: list[str], path: Path, image_size: tuple[int, int] | None) -> np.ndarray:
    rows = [line.split() for line in lines[1:-1]]
    fractions = parse_points([" ".join(row[2:4]) for row in rows], int(lines[0]))
    if image_size is None:
        # Copies of a set often keep the name of a .bmp that has since become a .jpg.
        suffixes = [*IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES)]
        candidates = [*map(path.with_suffix, suffixes), path.parent / lines[-1]]
        if (image := next(filter(Path.is_file, candidates), None)) is None:
            reason = f"holds fractions of the size of {lines[-1]!r}, which is not beside it"
            raise FileError(path, f"{reason}; pass image_size=(width, height).")
        image_size = read_header(image)[0]
    return fractions * image_size


def _parse_ljson(document: dict) -> np.ndarray:
    version = document["version"]
    if version == 1:
        points = [mark["point"] for group in document["groups"] for mark in group["landmarks"]]
    elif version == 2:
        points = document["landmarks"]["points"]
    elif version == 3:
        groups = document["groups"]
        if len(groups) > 1 and "LJSON" not in groups:
            raise InputError(f"it has the groups {', '.join(groups)}, and none is named LJSON")
        points = groups["LJSON" if len(groups) > 1 else next(iter(groups))]["landmarks"]["points"]
    else:
        raise InputError(f"its version is {version!r}, not 1, 2 or 3")
    values = np.array(points, dtype=float)
    if values.ndim != 2 or values.shape[1] != 2:
        raise InputError("each point should be [y, x]")
    return values[:, ::-1].copy()
