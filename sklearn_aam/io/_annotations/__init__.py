"""The files of labelling tools: TPS, dlib, Emotrics, COCO, CVAT, LabelMe and Label Studio."""

import json
import re
from functools import cache
from pathlib import Path

import defusedxml.ElementTree
import numpy as np
import pandas as pd

from ...exceptions import InputError
from ...frames import BOX_COLUMNS, with_landmarks
from ...limits import MAX_ANNOTATION_BYTES
from ...schemes import find_scheme
from .._images import turn_points
from .._recordings import Finder, Size, find_all, read_size
from ..files import ANNOTATION_SUFFIXES, StrPath, read_bytes, read_text, reading
from .classic import parse_dlib, parse_emotrics, parse_tps
from .cvat import list_labels, parse_cvat
from .faces import Face, stack_points
from .json_formats import parse_json

_EMOTRICS_START = re.compile(rb"#\s*File name\s*\{", re.IGNORECASE)
_FLAGS = {"true": True, "false": False}
_TYPICAL_PROPORTION = 1.3  # the outer eye corners' distance, over that from the eyes to the lips
_SAME_SHAPE = 0.02  # how far resizing to whole pixels can change a picture's proportions


def is_annotations(path: StrPath) -> bool:
    """Tell whether `read_annotations` is the reader of a file."""
    if not str(path).lower().endswith(".txt"):
        return str(path).lower().endswith(ANNOTATION_SUFFIXES)
    with reading(path, "text"), Path(path).open("rb") as file:
        return _EMOTRICS_START.search(file.read(64)) is not None


def read_annotations(
    path: StrPath, find: Finder, image_size: tuple[int, int] | None = None
) -> pd.DataFrame:
    """Return a row, numbered from 1, for each face, in the pixels of the picture that is found."""
    get_size = cache(read_size)
    with reading(path, f"{Path(path).suffix.lower()} annotations"):
        faces, declared = _parse(path, find, image_size)
        paths = find_all((face.image for face in faces if face.image), find)
        boxes = np.reshape([face.box for face in faces], (-1, 2, 2))
        points = np.hstack([stack_points(faces, declared), boxes])
        for row, face in enumerate(faces):
            recording = paths.get(face.image) if face.image else find(None)
            if face.size and (size := get_size(recording)):
                points[row] = _fit_to_picture(points[row], face, size)
    X = pd.DataFrame(index=range(1, len(faces) + 1))
    if any(face.image for face in faces):
        X["image"] = [paths.get(face.image or "", face.image) for face in faces]
    if any(face.frame is not None for face in faces):
        X["frame"] = [face.frame for face in faces]
        if X[X["frame"].notna()].duplicated().any():
            X["face"] = _number_faces(X, faces)
    if not np.isnan(boxes).all():
        X[BOX_COLUMNS] = np.sort(points[:, -2:], axis=1).reshape(-1, 4)
    facts = pd.DataFrame([dict(face.facts) for face in faces], X.index)
    facts = facts.map(lambda fact: _FLAGS.get(fact, fact) if isinstance(fact, str) else fact)
    facts = facts.rename(columns={name: f"{name}_in_file" for name in (*X, "frame", "face")})
    return with_landmarks(X.join(facts.infer_objects()), points[:, :-2])


def _parse(
    path: StrPath, find: Finder, image_size: tuple[int, int] | None
) -> tuple[list[Face], list[str]]:
    """Return a file's faces, and the order of their points' names if it declares one."""
    suffix = Path(path).suffix.lower()
    if suffix != ".xml":
        text = read_text(path, MAX_ANNOTATION_BYTES)
        if suffix == ".json":
            return list(parse_json(json.loads(text))), []
        faces = parse_tps(text, find, image_size) if suffix == ".tps" else parse_emotrics(text)
        return list(faces), []
    try:
        root = defusedxml.ElementTree.fromstring(read_bytes(path, MAX_ANNOTATION_BYTES))
    except defusedxml.DefusedXmlException:
        raise InputError("it declares XML entities, which are not expanded") from None
    if root.tag not in ("dataset", "annotations"):
        raise InputError(f"<{root.tag}> begins neither dlib's XML nor CVAT's")
    return list(parse_dlib(root) if root.tag == "dataset" else parse_cvat(root)), list_labels(root)


def _number_faces(X: pd.DataFrame, faces: list[Face]) -> pd.Series:
    """Tell each video's people apart by track or group, or else by their place in the frame."""
    places = X.groupby(list(X), dropna=False).cumcount()
    tracks = pd.Series(
        [repr(face.track or (i,)) for face, i in zip(faces, places, strict=True)], X.index
    )
    videos = X.get("image", tracks.str[:0])
    return tracks.groupby(videos).transform(lambda own: own.factorize()[0]).astype(int)


def _fit_to_picture(points: np.ndarray, face: Face, size: Size) -> np.ndarray:
    """Move landmarks, followed by their box's two corners, from the copy that was annotated."""
    annotated = face.size or size.shown
    scaled = points * np.divide(size.shown, annotated)
    fits = _has_shape_of(annotated, size.shown) or _has_shape_of(annotated, size.own)
    stored = size.shown[::-1] if size.orientation > 4 else size.shown
    if size.orientation > 1 and _has_shape_of(annotated, stored):
        turned = turn_points(points * np.divide(stored, annotated), size.orientation, size.shown)
        if fits:  # both ways, so the face has to tell
            is_stored = _is_upright(turned[:-2]) and not _is_upright(points[:-2])
            return turned if is_stored and face.may_ignore_exif else scaled
        if not _is_upright(points[:-2]):  # else the points may be turned, and the size not
            return turned
    is_sideways = _has_shape_of(annotated[::-1], size.shown)
    # A squeezed copy distorts the face and scaling mends that; after a crop it is the reverse.
    if not fits and (is_sideways or _distortion(scaled[:-2]) > _distortion(points[:-2])):
        raise InputError(
            f"its points are for a picture of {annotated[0]:g} x {annotated[1]:g} pixels, but "
            f"{face.image or 'the video'} is {size.shown[0]} x {size.shown[1]}: one has been "
            "turned or cropped"
        )
    return scaled


def _has_shape_of(size: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) < _SAME_SHAPE


def _measure_axes(shape: np.ndarray) -> tuple[complex, complex]:
    """Return the steps from eye to eye and from the eyes to the lips; NaN without a scheme."""
    if (scheme := find_scheme(shape)) is None:
        return complex(np.nan), complex(np.nan)
    points = shape @ [1, 1j]
    right, left = points[list(scheme.eye_corners)]
    return left - right, points[scheme.regions["outer_lips"]].mean() - (left + right) / 2


def _is_upright(shape: np.ndarray) -> bool:
    down = _measure_axes(shape)[1]
    return down.imag > abs(down.real)


def _distortion(shape: np.ndarray) -> float:
    across, down = _measure_axes(shape)
    return abs(np.log(abs(across) / abs(down) / _TYPICAL_PROPORTION))
