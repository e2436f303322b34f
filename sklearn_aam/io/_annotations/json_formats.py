"""The JSON files of COCO, LabelMe and Label Studio."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from ...exceptions import InputError
from ...schemes import scheme_for
from ..files import MEDIA_SUFFIXES
from .faces import NO_BOX, Face, Mark, make_faces, to_size

_N_WHOLE_BODY, _FACE_OF_WHOLE_BODY = 133, slice(23, 91)
_LABELME_KINDS = {
    **dict.fromkeys(["point", "points"], "points"),
    **dict.fromkeys(["line", "linestrip", "polygon"], "line"),
    **dict.fromkeys(["circle", "mask", "oriented_rectangle"], "other"),
    "rectangle": "box",
}
_UPLOADED = re.compile(r"^/data/upload/(\d+/)?([0-9a-f]{8}-)?")  # Label Studio renames its copy


def parse_json(document: Any) -> Iterator[Face]:
    """Yield the faces of whichever of the three the document is."""
    if isinstance(document, dict) and "images" in document:
        yield from _parse_coco(document)
    elif isinstance(document, dict) and "shapes" in document:
        yield from _parse_labelme(document)
    else:
        for task in document if isinstance(document, list) else [document]:
            yield from _parse_label_studio(task)


def _parse_coco(document: dict) -> Iterator[Face]:
    images = {str(image["id"]): image for image in document["images"]}
    if len(images) < len(document["images"]):
        raise InputError("two of its images have the same id")
    categories: dict[str, list[Face]] = {}
    for annotation in document["annotations"]:
        if (image := images.get(str(annotation["image_id"]))) is None:
            raise InputError(f"it annotates image {annotation['image_id']}, which it does not list")
        points, box = _get_coco_face(annotation)
        if len(points):
            size = to_size(image.get("width"), image.get("height"))
            facts = annotation.get("attributes")
            facts = facts if isinstance(facts, dict) else {}
            face = Face(image["file_name"], points, box, None, size, facts, may_ignore_exif=True)
            categories.setdefault(str(annotation.get("category_id")), []).append(face)
    of_faces = [faces for faces in categories.values() if scheme_for(len(faces[0].points))]
    if len(categories) > 1 and len({len(faces[0].points) for faces in of_faces}) != 1:
        raise InputError(f"it has keypoints in the categories {', '.join(categories)}; keep one")
    return (face for faces in of_faces or categories.values() for face in faces)


def _get_coco_face(annotation: dict) -> tuple[np.ndarray, tuple[float, ...]]:
    """Return the points and the box, which in COCO-WholeBody are those of the face."""
    values = np.array(annotation.get("face_kpts") or annotation.get("keypoints") or [], dtype=float)
    if values.size % 3:
        raise InputError("its keypoints are not in threes: x, y and visibility")
    values, box = values.reshape(-1, 3), annotation.get("bbox")
    if "face_kpts" in annotation or len(values) == _N_WHOLE_BODY:
        values = values[_FACE_OF_WHOLE_BODY] if len(values) == _N_WHOLE_BODY else values
        box = annotation.get("face_box")
        if not annotation.get("face_valid", True) or annotation.get("face_kpts") == []:
            values = values[:0]
    left, top, width, height = map(float, box or [0] * 4)
    edges = (left, top, left + width, top + height) if width and height else NO_BOX
    return np.where(values[:, 2:] > 0, values[:, :2], np.nan), edges


def _parse_labelme(document: dict) -> list[Face]:
    marks = []
    for shape in document["shapes"]:
        if (kind := shape.get("shape_type") or "polygon") not in _LABELME_KINDS:
            raise InputError(f"the shape_type {kind!r} is none of {', '.join(_LABELME_KINDS)}")
        points = np.array(shape["points"], dtype=float).reshape(len(shape["points"]), 2)
        label, group, facts = str(shape["label"]).strip(), shape.get("group_id"), shape.get("flags")
        marks.append(Mark(_LABELME_KINDS[kind], label, points, group, facts or {}))
    size = to_size(document.get("imageWidth"), document.get("imageHeight"))
    picture = Face(document.get("imagePath"), size=size, facts=document.get("flags") or {})
    return make_faces(picture, marks)


def _parse_label_studio(task: Any) -> Iterator[Face]:
    if isinstance(task, dict) and "result" in task and isinstance(task.get("task"), dict):
        task = task["task"] | {"annotations": [task]}  # as saved to a storage, one in each file
    data = task.get("data", task) if isinstance(task, dict) else {}
    files = {key: name for key, value in data.items() if (name := _get_file_name(value))}
    if len(files) != 1:
        raise InputError(
            f"a task shows several files: {', '.join(files.values())}"
            if files
            else "it is not a file of COCO, LabelMe or Label Studio; list frames in a sheet"
        )
    facts = {k: v for k, v in data.items() if k not in files and not isinstance(v, list | dict)}
    picture = Face(next(iter(files.values())), facts=facts)
    if data is task:  # the JSON-MIN export, which lists each control's values under its name
        values = [value for values in task.values() if isinstance(values, list) for value in values]
        annotations = [{"result": [v | {"value": v} for v in values if isinstance(v, dict)]}]
    else:
        annotations = task.get("annotations") or task.get("completions") or []
    annotations = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    for annotation in annotations or [{"result": []}]:
        by = {"annotator": str(annotation.get("completed_by"))} if len(annotations) > 1 else {}
        yield from _parse_results(annotation["result"], picture._replace(facts=facts | by))


def _parse_results(results: list[dict], picture: Face) -> list[Face]:
    regions: dict[object, dict] = {}  # a region's place and its labels can be results of their own
    facts, marks = dict(picture.facts), []
    for result in results:
        if "original_width" in result or "x" in result.get("value", {}):
            regions.setdefault(result.get("id") or id(result), {}).update(result | result["value"])
        elif "from_name" in result:
            answer = result["value"].get(result["type"], result["value"].get("text"))
            facts[result["from_name"]] = ", ".join(map(str, np.ravel(answer)))
    for region in regions.values():
        size = float(region["original_width"]), float(region["original_height"])
        label = next((v[0] for k, v in region.items() if k.endswith("labels") and v), "")
        kind, percents = region.get("type", "other"), region.get("points", [])
        if percents:
            kind = "line"
        elif "x" in region and "radiusX" not in region:
            kind, percents = "points", np.array([[region["x"], region["y"]]], dtype=float)
            if "height" in region:
                kind, extent = "box", [region["width"], region["height"]]
                percents = np.vstack([percents, percents + extent])
        points = np.array(percents, dtype=float).reshape(-1, 2) * size / 100
        marks.append(Mark(kind, str(label), points, region.get("parentID")))
        picture = picture._replace(size=size)
    return make_faces(picture._replace(facts=facts), marks)


def _get_file_name(address: object) -> str | None:
    """Return the name that a picture had before Label Studio served it; None for other data."""
    if not isinstance(address, str):
        return None
    name = address
    if "/data/local-files" in address:
        name = unquote(address.partition("?d=")[2])
    elif "://" in address or _UPLOADED.match(address):
        name = _UPLOADED.sub("", unquote(urlsplit(address).path)).lstrip("/")
    return name if name.lower().endswith(MEDIA_SUFFIXES) else None
