"""Files that hold the shapes of many images: TPS, dlib XML, COCO and CVAT."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import defusedxml.ElementTree
import numpy as np
import pandas as pd

from ..exceptions import FileError, InputError
from ..frames import BOX_COLUMNS, get_landmarks, get_sources, is_video, with_landmarks
from ..limits import MAX_ANNOTATION_BYTES
from ..schemes import scheme_for
from ._images import read_image_size
from ._shapes import check_count, check_shape, parse_points, split_lines
from .files import StrPath, natural_key, read_bytes, read_text, reading, resolve, write_text

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Record(NamedTuple):
    image: str | None  # as the file names it
    points: Any  # (x, y) pairs: a list, or a dict by name; empty if there are none
    frame: int | None = None
    box: tuple[float, ...] = (np.nan,) * 4


def read_annotations(path: StrPath, image_size: tuple[int, int] | None = None) -> pd.DataFrame:
    """Return a row, numbered from 1, for each face in the file."""
    suffix = Path(path).suffix.lower()
    with reading(path, f"{suffix} annotations"):
        if suffix == ".tps":
            records = _parse_tps(path, image_size)
        elif suffix == ".json":
            records = _parse_coco(json.loads(read_text(path, MAX_ANNOTATION_BYTES)))
        else:
            records = _parse_xml(read_bytes(path, MAX_ANNOTATION_BYTES))
        images, points, frames, boxes = list(zip(*records, strict=True)) or [()] * 4
        shapes = _stack(images, points)
    X = pd.DataFrame({"image": images} if any(images) else {}, index=range(1, len(images) + 1))
    if any(frame is not None for frame in frames):
        X["frame"] = frames
    if not np.isnan(boxes).all():
        X[BOX_COLUMNS] = np.array(boxes)
    return with_landmarks(X, shapes)


def write_cvat(
    X: pd.DataFrame, path: StrPath, *, label: str = "face", overwrite: bool = False
) -> None:
    """Write landmarks as "CVAT for images 1.1", to be corrected by hand.

    Images are named relative to the file, so save it in the folder that you upload. `read_frames`
    reads the file, and CVAT's export of it, back.

    Parameters
    ----------
    X : DataFrame
        Rows of image files, or of one video. Rows without landmarks are left unannotated.
    path : path-like
        The .xml file.
    label : str, default="face"
        The label of the CVAT task.
    overwrite : bool, default=False
        Whether to replace an existing file.
    """
    sources, shapes = get_sources(X), get_landmarks(X)
    if Path(path).suffix.lower() != ".xml":
        raise FileError(path, "a CVAT file's name ends in .xml.")
    if not all(isinstance(image, str) for image in sources.image):
        raise InputError("CVAT needs files, but 'image' holds arrays.")
    names = {i: Path(os.path.relpath(i, Path(path).parent)).as_posix() for i in set(sources.image)}
    if bad := next(filter(_NOT_IN_XML.search, [label, *names.values()]), None):
        raise InputError(f"XML cannot hold the name {bad!r}.")
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    if video := next(filter(is_video, names), None):
        if len(names) > 1:
            raise InputError("A CVAT task holds one video; write each to a file of its own.")
        SubElement(SubElement(SubElement(root, "meta"), "task"), "source").text = names[video]
    elements: dict[str, Element] = {}
    for image, frame, shape in zip(sources.image, sources.frame, shapes, strict=True):
        name = f"frame_{frame:06d}" if video else names[image]
        if name not in elements:
            number = frame if video else len(elements)
            elements[name] = SubElement(root, "image", id=str(number), name=name)
            if not video and Path(image).is_file():
                width, height = read_image_size(image)
                elements[name].attrib |= {"width": str(width), "height": str(height)}
        if not np.isnan(shape).any():
            points = ";".join(f"{x!r},{y!r}" for x, y in shape.tolist())
            SubElement(elements[name], "points", label=label, occluded="0", points=points)
    indent(root)
    text = f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
    write_text(path, text, overwrite=overwrite)


def _stack(images: tuple[str | None, ...], shapes: tuple[Any, ...]) -> np.ndarray:
    """Return the shapes as one array, with NaN for the points and the shapes that are absent."""
    names = list(dict.fromkeys(n for shape in shapes if isinstance(shape, dict) for n in shape))
    if all(name.isdecimal() for name in names) and names:  # a point may be absent from every face
        numbers = list(map(int, names))
        check_count(max(numbers) or 1)
        spelled = dict(zip(numbers, names, strict=True))
        if len(spelled) < len(names):
            raise InputError("it numbers its points both with and without leading zeros")
        # Names that end at 67 count from 0, even if no face has a point 0.
        first = 0 if 0 in spelled or scheme_for(max(numbers) + 1) else 1
        names = [spelled.get(n, str(n)) for n in range(first, max(numbers) + 1)]
    elif all(name[-1:].isdecimal() for name in names):
        names.sort(key=natural_key)
    count = len(names) or max(map(len, shapes), default=0)
    if not count:
        raise InputError("it holds no landmarks")
    check_count(count)
    stacked = np.full((len(shapes), count, 2), np.nan)
    for row, (image, shape) in enumerate(zip(images, shapes, strict=True)):
        if isinstance(shape, dict):
            shape = [shape.get(name, (np.nan, np.nan)) for name in names]
        if len(shape) not in (0, count):
            raise InputError(f"shape {row} ({image}) has {len(shape)} points; others have {count}")
        if len(shape):
            stacked[row] = check_shape(np.array(shape, dtype=float))
    return stacked


def _parse_tps(path: StrPath, image_size: tuple[int, int] | None) -> Iterator[_Record]:
    text = read_text(path, MAX_ANNOTATION_BYTES)
    if re.search(r"^\s*LM3\s*=", text, re.IGNORECASE | re.MULTILINE):
        raise InputError("its landmarks are 3-D")
    for record in re.split(r"(?im)^[ \t]*LM[ \t]*=", text)[1:]:
        first, *lines = split_lines(record)
        end = next((i for i, line in enumerate(lines) if "=" in line), len(lines))
        fields = [line.partition("=") for line in lines[end:]]
        image = next((v.strip() for key, _, v in fields if key.strip().upper() == "IMAGE"), None)
        if int(first) == 0:
            yield _Record(image, [])
            continue
        points = parse_points(lines[:end], int(first))
        points[(points == -1).all(axis=1)] = np.nan
        height = 0  # some programs write -y, counted from the top
        if (points[:, 1] > 0).any():
            if image_size is None and not (image and Path(resolve(image, path)).is_file()):
                raise InputError(
                    f"y counts up from the bottom of {image or 'an image'}, which is not there; "
                    "pass image_size=(width, height)"
                )
            height = (image_size or read_image_size(resolve(str(image), path)))[1]
        yield _Record(image, points * [1, -1] + [0, height])


def _parse_coco(document: dict) -> Iterator[_Record]:
    names = {image["id"]: image["file_name"] for image in document["images"]}
    annotations = [a for a in document["annotations"] if a.get("keypoints")]
    if len({annotation.get("category_id") for annotation in annotations}) > 1:
        raise InputError("it has keypoints in several categories")
    for annotation in annotations:
        values = np.array(annotation["keypoints"], dtype=float).reshape(-1, 3)
        points = np.where(values[:, 2:] > 0, values[:, :2], np.nan)
        record = _Record(names[annotation["image_id"]], points)
        left, top, width, height = annotation.get("bbox") or [0] * 4
        yield record._replace(box=(left, top, left + width, top + height)) if width else record


def _parse_xml(content: bytes) -> Iterator[_Record]:
    try:
        root = defusedxml.ElementTree.fromstring(content)
    except defusedxml.DefusedXmlException:
        raise InputError("it declares XML entities, which are not expanded") from None
    if root.tag not in ("dataset", "annotations"):
        raise InputError(f"<{root.tag}> begins neither dlib's XML nor CVAT's")
    return _parse_dlib(root) if root.tag == "dataset" else _parse_cvat(root)


def _parse_dlib(root: Element) -> Iterator[_Record]:
    for image in root.iterfind("images/image"):
        for box in image.iterfind("box"):
            if box.get("ignore", "0").lower() in ("0", "false"):
                left, top, width, height = (
                    float(box.attrib[key]) for key in ("left", "top", "width", "height")
                )
                parts = [part.attrib for part in box.iterfind("part")]
                points = _by_name((p["name"], (float(p["x"]), float(p["y"]))) for p in parts)
                edges = (left, top, left + width - 1, top + height - 1)
                yield _Record(image.attrib["file"], points, box=edges)


def _parse_cvat(root: Element) -> Iterator[_Record]:
    source = root.findtext("meta//source")
    for image in root.iterfind("image"):
        name, frame = image.attrib["name"], None
        if numbered := re.fullmatch(r"frame_(\d+)", name):  # a frame of the task's video
            name, frame = source or "", int(numbered[1])
        marks = image.findall("points")
        if len(marks) > 1 and not any(";" in mark.attrib["points"] for mark in marks):
            faces: list[Any] = [_get_labelled_points(image)]
        else:
            faces = [_get_cvat_points(e) for e in image if e.tag in ("points", "skeleton")]
        yield from (_Record(name or None, points, frame) for points in faces or [[]])
    for mark in root.iterfind("track/*[@frame]"):
        # Between keyframes CVAT interpolates, which is no annotation.
        is_key = any(element.get("keyframe") == "1" for element in mark.iter())
        if mark.tag in ("points", "skeleton") and is_key and mark.get("outside") != "1":
            yield _Record(source, _get_cvat_points(mark), int(mark.attrib["frame"]))


def _get_cvat_points(mark: Element) -> Any:
    if mark.tag == "skeleton":
        return _get_labelled_points(mark)
    points = parse_points(mark.attrib["points"].split(";"))
    return points * np.nan if mark.get("outside") == "1" else points


def _get_labelled_points(parent: Element) -> dict[str, Any]:
    return _by_name((m.attrib["label"], _get_cvat_points(m)[0]) for m in parent.iterfind("points"))


def _by_name(points: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    named = {}
    for name, point in points:
        if name in named:
            raise InputError(f"a face has two points named {name!r}")
        named[name] = point
    return named
