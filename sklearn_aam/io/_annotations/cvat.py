"""CVAT's XML, "for images 1.1" and "for video 1.1", of a job, a task or a project."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pandas as pd

from ...exceptions import InputError
from ...frames import get_landmarks, get_sources, is_video
from .._recordings import read_size
from .._shapes import parse_points
from ..files import StrPath, write_text
from .faces import Face, Mark, by_name, make_faces, to_size

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_KINDS = {"skeleton": "points", "polyline": "line", "polygon": "line"}


class _Task(NamedTuple):
    video: str | None = None
    size: tuple[float, float] | None = None
    offset: int = 0  # a project numbers the frames of a subset's tasks one after another

    def get_frame(self, number: int) -> Face:
        frame = number - self.offset if number >= self.offset else number
        return Face(self.video, frame=frame, size=self.size)


def parse_cvat(root: Element) -> Iterator[Face]:
    """Yield the faces of the images, and of the keyframes of the tracks."""
    tasks = _parse_tasks(root)

    def get_task(element: Element) -> _Task:
        if len(tasks) > 1 and element.get("task_id") not in tasks:
            raise InputError(f"a <{element.tag}> does not say which task it belongs to")
        return tasks.get(element.get("task_id")) or next(iter(tasks.values()))

    for image in root.iterfind("image"):
        picture = Face(image.attrib["name"])
        numbered = re.fullmatch(r"frame_(\d+)(\.png)?", image.attrib["name"], re.IGNORECASE)
        if numbered and (not numbered[2] or is_video(get_task(image).video)):
            picture = get_task(image).get_frame(int(numbered[1]))
        tags = {tag.attrib["label"]: True for tag in image.iterfind("tag")}
        size = to_size(image.get("width"), image.get("height")) or picture.size
        picture = picture._replace(size=size, facts=tags)
        marks = [_parse_mark(shape, shape, picture) for shape in image if shape.tag != "tag"]
        yield from make_faces(picture, marks)
    frames: dict[tuple[_Task, int], list[Mark]] = {}
    for track in root.iterfind("track"):
        for shape in track.iterfind("*[@frame]"):
            if shape.get("outside") != "1":
                task, number = get_task(track), int(shape.attrib["frame"])
                mark = _parse_mark(shape, track, Face(task.video))
                is_key = any(element.get("keyframe") == "1" for element in shape.iter())
                mark = mark._replace(track=track.get("id") or id(track), is_drawn=is_key)
                frames.setdefault((task, number), []).append(mark)
    for (task, number), marks in frames.items():
        if any(mark.is_drawn for mark in marks):  # an interpolation is no annotation
            yield from make_faces(task.get_frame(number), marks)


def list_labels(root: Element) -> list[str]:
    """Return the names of parts and points in the order that <meta> declares."""
    names = []
    for label in root.iterfind("meta//labels/label"):
        name, parent = label.findtext("name", ""), label.findtext("parent")
        names += [name, f"{parent}_{name}"] if parent else [name]
    return names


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
    sizes = {image: read_size(image) for image in names}
    elements: dict[str, Element] = {}
    for image, frame, shape in zip(sources.image, sources.frame, shapes, strict=True):
        name = f"frame_{frame:06d}" if video else names[image]
        if name not in elements:
            number = frame if video else len(elements)
            elements[name] = SubElement(root, "image", id=str(number), name=name)
        if size := sizes[image]:
            elements[name].attrib |= {"width": str(size.own[0]), "height": str(size.own[1])}
            shape = shape / size.stretch
        if not np.isnan(shape).any():
            points = ";".join(f"{x!r},{y!r}" for x, y in shape.tolist())
            SubElement(elements[name], "points", label=label, occluded="0", points=points)
    indent(root)
    text = f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
    write_text(path, text, ".xml", overwrite=overwrite)


def _parse_tasks(root: Element) -> dict[str | None, _Task]:
    elements, n_frames = root.findall("meta//task"), Counter[str | None]()
    tasks = {}
    for task in elements if len(elements) > 1 else [root.find("meta")]:
        if task is None:
            return {None: _Task()}
        size = to_size(*(task.findtext(f".//original_size/{s}") for s in ("width", "height")))
        name = task.findtext("name") if len(elements) > 1 else None
        subset, step = task.findtext("subset"), task.findtext("frame_filter", "").partition("=")[2]
        tasks[task.findtext("id")] = _Task(
            task.findtext(".//source") or name, size, n_frames[subset]
        )
        first, count = (int(task.findtext(tag) or 0) for tag in ("start_frame", "size"))
        n_frames[subset] += first + int(step or 1) * count
    return tasks


def _parse_mark(shape: Element, owner: Element, picture: Face) -> Mark:
    """Read a shape, whose label and group are those of `owner`: its track, or itself."""
    points: Any = ()
    if shape.tag == "skeleton":
        parts = ((p.attrib["label"], _parse_points(p)[0]) for p in shape.iterfind("points"))
        points = by_name(parts, picture.image)
    elif shape.tag == "box":
        points = [float(shape.attrib[edge]) for edge in ("xtl", "ytl", "xbr", "ybr")]
    elif "points" in shape.attrib:
        points = _parse_points(shape)
    facts = {fact.attrib["name"]: fact.text for fact in shape.iterfind("attribute")}
    kind, group = _KINDS.get(shape.tag, shape.tag), int(owner.get("group_id", 0)) or None
    return Mark(kind, owner.get("label", ""), points, group, facts)


def _parse_points(shape: Element) -> np.ndarray:
    points = parse_points(shape.attrib["points"].split(";"))
    return points * np.nan if shape.get("outside") == "1" else points
