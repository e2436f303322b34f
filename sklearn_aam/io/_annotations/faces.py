"""From what is drawn on a picture to faces, and from points with names to points in order."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...exceptions import InputError
from ...schemes import find_scheme, scheme_for
from .._shapes import check_landmark_count, check_shape
from ..files import natural_key

NO_BOX: tuple[float, ...] = (np.nan,) * 4
_NUMBERED = re.compile(r"(\D*)(\d+)")
# Words in the names of points, in the order in which the named schemes list those parts.
_PARTS = ("jaw|chin|contour|outline|oval", "brow", "nose|nostril", "eye(?!.?brow)", "mouth|lip")


class Face(NamedTuple):
    """A row of the frame table, as a file gives it."""

    image: str | None  # as the file names it
    points: Any = ()  # (x, y) pairs: a list, or a dict by name
    box: Sequence[float] = NO_BOX
    frame: int | None = None
    size: tuple[float, float] | None = None  # of the picture that was annotated
    facts: Mapping[str, Any] = {}  # further columns
    track: object = None  # what follows this person through a video
    may_ignore_exif: bool = False  # some of the tools that write the format do


class Mark(NamedTuple):
    """One thing drawn in a labelling tool."""

    kind: str  # "points", "line", "box", or any other word
    label: str
    points: Any = ()  # as in `Face`; a box has two opposite corners
    group: object = None
    facts: Mapping[str, Any] = {}
    track: object = None
    is_drawn: bool = True  # and not interpolated between keyframes


def make_faces(picture: Face, marks: list[Mark]) -> list[Face]:
    """Return the faces that a picture's marks make up, or the bare `picture` if they make none.

    A mark is a whole face, a part such as a brow, or one point. Marks that are no landmarks are
    listed in `other_shapes`.
    """
    points, lines = ([m for m in marks if m.kind == kind] for kind in ("points", "line"))
    needs_lines = not points or (_fits_a_scheme(points + lines) and not _fits_a_scheme(points))
    kinds = ("points", "line") if needs_lines else ("points",)
    groups = _split_by_face([mark for mark in marks if mark.kind in kinds])
    used = {id(mark) for group in groups for mark in group}
    others = [mark for mark in marks if id(mark) not in used]
    if len(groups) <= 1 and len(boxes := [m for m in others if m.kind == "box"]) == 1:
        corners = np.reshape(boxes[0].points, (-1, 2))
        picture = picture._replace(box=(*corners.min(axis=0), *corners.max(axis=0)))
        others = [mark for mark in others if mark is not boxes[0]]
    facts = dict(picture.facts)
    if others:
        facts["other_shapes"] = ", ".join(dict.fromkeys(m.label or m.kind for m in others))
    faces = [
        picture._replace(
            points=_join(group, picture.image),
            facts=facts | {name: value for mark in group for name, value in mark.facts.items()},
            track=group[0].group or group[0].track,
        )
        for group in groups
        if any(mark.is_drawn for mark in group)
    ]
    return faces or [picture._replace(facts=facts)]


def to_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Return the size that a file gives as numbers or text; None if it is absent or 0."""
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else None


def by_name(points: Iterable[tuple[str, Any]], image: str | None) -> dict[str, Any]:
    """Return a face's points by their names, which must differ."""
    named = {}
    for name, point in points:
        if name in named:
            raise InputError(f"a face of {image or 'the video'} has two points named {name!r}")
        named[name] = point
    return named


def stack_points(faces: list[Face], declared: list[str]) -> np.ndarray:
    """Return the faces' points as one array, with NaN for the points and faces that are absent.

    `declared` holds the names of points or parts in the order that the file gives them, if it does.
    """
    named = [face.points for face in faces if isinstance(face.points, dict)]
    names = _order_names(named, declared) if any(named) else []
    count = len(names) or max((len(face.points) for face in faces), default=0)
    if not count:
        raise InputError("it holds no landmarks")
    check_landmark_count(count)
    stacked = np.full((len(faces), count, 2), np.nan)
    for row, face in enumerate(faces):
        points = _pick(face.points, names) if isinstance(face.points, dict) else face.points
        if len(points) not in (0, count):
            raise InputError(
                f"shape {row} ({face.image}) has {len(points)} points; others have {count}"
            )
        if len(points):
            stacked[row] = check_shape(np.array(points, dtype=float))
    return stacked


def _fits_a_scheme(marks: list[Mark]) -> bool:
    return scheme_for(sum(len(mark.points) for mark in marks)) is not None


def _split_by_face(marks: list[Mark]) -> list[list[Mark]]:
    if whole := {mark.label for mark in marks if _fits_a_scheme([mark])}:
        return [[mark] for mark in marks if mark.label in whole]
    if not marks:
        return []
    counts, labels = {len(mark.points) for mark in marks}, {mark.label for mark in marks}
    are_alike = len(counts) == 1 or (len(labels) == 1 and not _fits_a_scheme(marks))
    if min(counts) >= 3 and are_alike:
        return [[mark] for mark in marks]
    if len({(mark.label, mark.group) for mark in marks}) == len(labels):  # groups mark no faces
        return [marks]
    groups: dict[object, list[Mark]] = {}
    for mark in marks:
        groups.setdefault(mark.group, []).append(mark)
    return list(groups.values())


def _join(parts: list[Mark], image: str | None) -> Any:
    """Return the points of one face. Those without names of their own are numbered by label."""
    labels = Counter(part.label for part in parts)
    if len(parts) == 1 and len(parts[0].points) > 1:
        return parts[0].points
    if len(labels) > 1 and min(labels.values()) > 1 and len(set(labels.values())) == 1:
        raise InputError(f"{image or 'a frame'} has several faces; put each in a group of its own")
    own_names = [name for part in parts if isinstance(part.points, dict) for name in part.points]
    are_distinct, counts, named = len(set(own_names)) == len(own_names), Counter[str](), []
    for part in parts:
        is_numbered = len(labels) > 1 and part.label[-1:].isdecimal()
        if isinstance(part.points, dict):
            prefix = "" if are_distinct else f"{part.label}_"
            named += [(prefix + name, point) for name, point in part.points.items()]
        elif len(part.points) == 1 and (labels[part.label] == 1 or is_numbered):
            named.append((part.label, part.points[0]))
        else:
            named += [
                (f"{part.label}_{i}", p) for i, p in enumerate(part.points, counts[part.label])
            ]
            counts[part.label] += len(part.points)
    return by_name(named, image)


def _order_names(shapes: list[dict[str, Any]], declared: list[str]) -> list[str]:
    names = list(dict.fromkeys(name for shape in shapes for name in shape))
    numbered = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    if len(numbered) == len(names) and len({match[1] for match in numbered}) == 1:
        return _order_by_number({int(match[2]): match[0] for match in numbered}, len(names))
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(declared))}
    stems = {name: name if name in ranks else name.rpartition("_")[0] for name in names}
    if all(stem in ranks for stem in stems.values()):
        return sorted(names, key=lambda name: (ranks[stems[name]], natural_key(name)))
    # People name sides as the subject's or as the picture's; the points tell which.
    guesses = [sorted(names, key=partial(_place_on_face, second=s)) for s in ("left", "right")]
    fullest = max(shapes, key=len)
    for order in [*guesses, names] if len(fullest) == len(names) else guesses[:1]:
        if find_scheme(_pick(fullest, order)):
            return order
    return sorted(names, key=natural_key)  # the same in every file, however each was drawn


def _order_by_number(spelled: dict[int, str], n_names: int) -> list[str]:
    """Return the names in the order of their numbers, and "" for a point that no face has."""
    check_landmark_count(max(spelled) or 1)
    if len(spelled) < n_names:
        raise InputError("it numbers its points both with and without leading zeros")
    # Names that end at 67 count from 0, even if no face has a point 0.
    first = 0 if 0 in spelled or scheme_for(max(spelled) + 1) else 1
    return [spelled.get(number, "") for number in range(first, max(spelled) + 1)]


def _place_on_face(name: str, second: str) -> tuple:
    words = name.lower()
    part = next((i for i, part in enumerate(_PARTS) if re.search(part, words)), len(_PARTS))
    is_second = second in words or re.search(rf"(^|[\W_]){second[0]}([\W_]|$)", words)
    is_later = re.search("inner|tip|nostril|base", words)
    return part, bool(is_second), bool(is_later), natural_key(name)


def _pick(points: dict[str, Any], names: list[str]) -> list:
    return [points.get(name, (np.nan, np.nan)) for name in names]
