"""Points that a person has placed: on a report's page, or in another tool."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import FileError, InputError
from ..frames import (
    REGIONS,
    get_hidden,
    get_landmarks,
    get_numbers,
    has_landmark_columns,
    is_video,
    with_landmarks,
)
from ..io import read_landmarks
from ..io._annotations import is_annotations
from ..io._recordings import read_size
from ..io._records import read_records
from ..io.files import SHAPE_SUFFIXES, StrPath, digest, read_text, reading, report
from ..limits import MAX_ANNOTATION_BYTES
from ..schemes import check_scheme, convert_landmarks
from ._places import estimate_yaw, get_irises
from ._tracking import ON_PAGE, Track
from ._visits import FORMAT, is_from_page


def identify(image: Any) -> str:
    """Return a digest of a picture, which finds it under any name and tells no one who it is."""
    if isinstance(image, np.ndarray):
        return hashlib.sha256(image.tobytes()).hexdigest()
    return (digest(Path(image)) or "") if Path(str(image)).is_file() else ""


def correct_tracks(
    files: pd.DataFrame, tracks: list[Track], paths: Sequence[StrPath]
) -> list[Track]:
    """Return the tracks with corrected points. A video is then measured in those frames alone.

    The page's latest correction counts, or else a tool's file, or else the table's own points.
    """
    entries = sorted((entry for path in paths for entry in _read_file(path)), key=itemgetter(0))
    saved = {(picture, own.corrected, str(own.frames[0])): own for _, picture, own in entries}
    pictures = [identify(image) if saved else "" for image in files["image"]]
    unused = sorted({source for picture, source, _ in saved if picture not in pictures})
    report("Corrections are left out where no file of the visits is their picture", unused)
    given = _read_table(files, "the table") if has_landmark_columns(files) else None
    corrected = []
    for number, file in enumerate(files.itertuples()):
        options = _read_column(file) + ([given.take([number])] if given else [])
        options += [own for (picture, *_), own in saved.items() if picture == pictures[number]]
        corrected.append(_correct(tracks[number], options, file.image))
    return corrected


def _read_file(path: StrPath) -> list[tuple[float, str, Track]]:
    """Return when each picture in a file was corrected (-1 in a tool's), its digest, and how."""
    with reading(path, "corrections"):
        if is_from_page(path):
            return list(map(_read_entry, json.loads(read_text(path, MAX_ANNOTATION_BYTES))[FORMAT]))
        X = read_records(path).table
        pictures = {name: own for name in set(X.get("image", ())) if (own := identify(name))}
        if not pictures:
            raise InputError("it names no picture that is there; list it in a 'landmarks' column")
        points = _read_table(X, Path(path).name)
        return [(-1, own, points.take(X["image"] == name)) for name, own in pictures.items()]


def _read_entry(entry: dict[str, Any]) -> tuple[float, str, Track]:
    own = Track.empty(n_frames=1)._replace(corrected=ON_PAGE, has_own_irises=bool(entry["irises"]))
    own.frames[0], own.hidden[0] = entry["frame"], np.isin(REGIONS, entry["hidden"])
    if entry["landmarks"] is not None:  # None takes an earlier correction back
        own.shapes[0] = np.reshape(entry["landmarks"], (68, 2))
        if not np.isfinite(own.shapes).all():
            raise InputError("a landmark is missing")
    if own.has_own_irises:
        own.irises[0] = np.reshape(entry["irises"], (2, 3))
    time = datetime.fromisoformat(entry["time"]).timestamp() if entry["time"] else 0
    return time, str(entry["picture"]), own


def _read_column(file: Any) -> list[Track]:
    """Return the points in the file that a row's `landmarks` names, if it names one."""
    if not isinstance(path := getattr(file, "landmarks", None), str | Path):
        return []
    with reading(path, "landmarks"):
        own = _read_table(_read_points(path, str(file.image)), Path(path).name)
        if (n_faces := np.isfinite(own.shapes[:, 0, 0]).sum()) != 1 and not is_video(file.image):
            raise InputError(f"it has {n_faces} faces for {Path(file.image).name}; expected one")
        return [own]


def _read_points(path: StrPath, image: str) -> pd.DataFrame:
    if str(path).lower().endswith(SHAPE_SUFFIXES) and not is_annotations(path):
        size = read_size(image)
        shape = read_landmarks(path, image_size=size and size.shown)
        return with_landmarks(pd.DataFrame(index=[0]), shape[None])
    X = read_records(path).table
    if "image" in X and X["image"].nunique() > 1:
        return X[X["image"].map(lambda name: Path(name).name) == Path(image).name]
    return X


def _read_table(X: pd.DataFrame, source: str) -> Track:
    """Return a frame table's points, as the starter's 68."""
    check_scheme(shapes := get_landmarks(X), source)
    return Track.empty(n_frames=len(X))._replace(
        shapes=convert_landmarks(shapes, 68),
        irises=(irises := get_irises(X)),
        hidden=get_hidden(X),
        frames=get_numbers(X, ["frame"])[:, 0],
        corrected=source,
        has_own_irises=not np.isnan(irises).all(),
    )


def _correct(track: Track, options: list[Track], image: Any) -> Track:
    """Return the last option that has points in the track's frames, completed by the starter."""
    for own in reversed(options):
        rows = np.flatnonzero(~np.isnan(own.shapes[:, 0, 0]))
        if not is_video(image):
            rows = rows[-1:]
        elif np.isnan(own.frames[rows]).any():
            raise FileError(image, "is a video, so its landmarks need a 'frame'.")
        else:
            rows = rows[np.isin(own.frames[rows], track.frames)]
        if not len(rows):
            continue
        own = own.take(rows)
        if np.isnan(track.yaw).all():  # the starter found no face
            return own._replace(yaw=estimate_yaw(own.shapes))
        fitted = track.take(np.searchsorted(track.frames, own.frames) if is_video(image) else [0])
        irises = own.irises if own.has_own_irises else fitted.irises
        return fitted._replace(
            shapes=own.shapes,
            irises=irises,
            hidden=own.hidden,
            yaw=np.where(np.isnan(fitted.yaw), estimate_yaw(own.shapes), fitted.yaw),
            corrected=own.corrected,
            has_own_irises=not np.allclose(irises, fitted.irises, atol=0.01, equal_nan=True),
        )
    return track
