"""The printable page of each patient."""

import base64
import hashlib
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from PIL import Image

from ..facs import AU_NAMES, SIDES
from ..frames import REGIONS, get_flags, get_sources
from ..io import iter_images
from ..io._cells import to_text
from ..io.files import StrPath, writing
from ..pipelines import load_starter
from ..targets import au_number
from ._assessment import Assessment
from ._changes import describe_changes, rate_change
from ._corrections import identify
from ._readings import EXERCISES, READINGS, load_norms
from ._tracking import ON_PAGE
from ._visits import FORMAT

_KNOWN = r"(?i)^side$|sunny.?brook|brackman|(?<![a-z])e-?face"  # the clinic's columns
_LABELS = {"side": "Known side", "house_brackmann": "House-Brackmann"}
_LABELS |= {"sunnybrook": "Sunnybrook", "eface": "eFACE"}
_VISITS_A_PAGE = 5
_PHOTO_PIXELS = 800
_PHOTO_WIDTH = 2.1  # in distances between the outer eye corners


def write_report(
    assessment: Assessment, path: StrPath, *, photographs: bool = False, overwrite: bool = False
) -> None:
    """Write one HTML file with a printable page for each patient, their visits side by side.

    Parameters
    ----------
    assessment : Assessment
        From `assess_visits`. A patient with more than five visits continues on further pages.
    path : path-like
        The file to write. It needs no other file and no network.
    photographs : bool, default=False
        Also show each face with its landmarks, which can be corrected there. The file then
        identifies the patients.
    overwrite : bool, default=False
        Whether to replace an existing file.
    """
    loader = jinja2.PackageLoader(__name__.rpartition(".")[0], ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters.update(number=_format_number, finding=describe_finding)
    script = loader.get_source(environment, "report.js")[0].replace("\r", "")
    findings, measures, files = (dict(list(t.groupby("patient", sort=False))) for t in assessment)
    text = environment.get_template("report.html.jinja").stream(
        latest=[own.iloc[-1] for own in findings.values()],
        patients=(
            _describe_patient(findings[n], measures[n], files[n], photographs) for n in findings
        ),
        photographs=photographs,
        typical_face=photographs and _to_json(load_starter()[0].mean_shape_),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        format=FORMAT,
        norms=load_norms(),
        version=version("sklearn-aam"),
    )
    with writing(path, overwrite=overwrite) as scratch:
        text.dump(str(scratch), "utf-8", errors="replace")


def describe_finding(finding: pd.Series) -> str:
    """Say in a few words what a row of `Assessment.findings` holds."""

    def list_regions(phrases: dict[str, str]) -> list[str]:
        regions = {text: [r for r in REGIONS if finding[r] == key] for key, text in phrases.items()}
        return [f"{text}: {', '.join(own)}." for text, own in regions.items() if own]

    troubles = list_regions({side: f"{side.capitalize()} side weaker" for side in SIDES})
    gaps = {side: finding.get(f"lid_gap_{side}", np.nan) for side in SIDES}
    troubles += [
        f"The {side} eye does not close ({mm:.0f} mm)." for side, mm in gaps.items() if mm > 0
    ]
    if pd.notna(synkinesis := finding.get("synkinesis")):
        troubles.append(f"Synkinesis: {synkinesis}.")
    troubles += list_regions({"outside range": "Outside the healthy range"})
    even = "In the healthy range" if troubles else "Even"
    phrases = {"even": even, "even at rest": f"{even} at rest"}
    phrases |= {"too small": "Too little movement", "not measured": "Not measured"}
    return " ".join(troubles + list_regions(phrases))


def _describe_patient(
    findings: pd.DataFrame, measures: pd.DataFrame, files: pd.DataFrame, photographs: bool
) -> dict[str, Any]:
    rows: dict[tuple, dict] = {key: {} for key in READINGS}  # each reading's rows, by visit
    for row in measures.dropna(subset=list(SIDES), how="all").itertuples():
        rows[row.task, row.measure][row.visit] = row
    rows = {key: own for key, own in rows.items() if own}
    affected = findings["affected_side"].iloc[-1]
    in_order = get_flags(files, "in_order", default=True).all()
    firsts = {key: next(iter(own.values())) for key, own in rows.items() if in_order}
    visits = {
        finding["visit"]: _describe_visit(
            finding, files[files["visit"] == finding["visit"]], photographs
        )
        for _, finding in findings.iterrows()
    }
    pages = []
    for start in range(0, len(visits), _VISITS_A_PAGE):
        shown, tasks = list(visits)[start : start + _VISITS_A_PAGE], dict[str, list]()
        for key, own in rows.items():
            if present := [own[visit] for visit in shown if visit in own]:
                cells = [_describe_cells(own.get(v), firsts.get(key), affected) for v in shown]
                line = {"name": _name_reading(key[1]), "norms": present[-1], "cells": cells}
                tasks.setdefault(key[0], []).append(line)
        last = shown[-1]
        pairs = [(rows[key][last], first) for key, first in firsts.items() if last in rows[key]]
        is_compared = any(row is not first for row, first in pairs)
        changes = (
            " ".join(describe_changes(pairs, affected)) or "No clear change in the main measures."
        )
        pages.append(
            {"visits": [visits[v] for v in shown], "tasks": tasks, "changes": changes * is_compared}
        )
    return {"name": findings["patient"].iloc[0], "pages": pages, "visits": visits.values()}


def _name_reading(name: str) -> str:
    if (number := au_number(name)) is not None:
        return f"AU{number} {AU_NAMES[number]}"
    return name.capitalize()


def _describe_cells(row: Any, first: Any, affected: str) -> list[dict[str, Any]]:
    """Return a visit's right, left and difference, with how each has changed since the `first`."""
    return [
        {
            "value": getattr(row, name, np.nan),
            "is_outside": getattr(row, f"outside_{name}", False),
            "rating": rate_change(row, first, name, affected) if row and first else 0,
        }
        for name in (*SIDES, "difference")
    ]


def _describe_visit(finding: pd.Series, files: pd.DataFrame, photographs: bool) -> dict[str, Any]:
    notes = [
        f"{row.task}{'' if np.ndim(row.image) else f' ({Path(row.image).name})'}"
        f"{'' if row.measured else ' is not measured'}: {row.note}"
        for row in files.itertuples()
        if row.note
    ]
    if {files["side"].iloc[0], finding["weak_side"]} == set(SIDES):
        notes.append(
            "the weaker side is not the known one; check whether the pictures are mirrored"
        )
    known = {
        _LABELS.get(name, name): ", ".join(map(to_text, own.dropna().unique()))
        for name, own in files.filter(regex=_KNOWN).dropna(axis=1, how="all").items()
    }
    rows = {row.task: row for row in files.itertuples() if row.landmarks is not None}
    return {
        "name": f"Visit {name}" if (name := str(finding["visit"])).isdecimal() else name,
        "finding": describe_finding(finding),
        "known": known,
        "notes": notes,
        "files": list(files.itertuples()),
        "corrected": {task: row.corrected for task, row in rows.items() if row.corrected},
        "photos": {
            task: _cut_face(rows[task]) for task in EXERCISES if photographs and task in rows
        },
    }


def _cut_face(row: Any) -> dict[str, Any]:
    """Return a file's face as a level, unmirrored JPEG in base 64, with what the editor needs."""
    sources = get_sources(pd.DataFrame({"image": [row.image], "frame": row.frame}))
    image = Image.fromarray(next(iter_images(sources, color=True))[1]).convert("RGB")
    right, left = row.landmarks[[36, 45]] @ [1, 1j]
    middle, width = (left + right) / 2 + 0.3j * (left - right), _PHOTO_WIDTH * (left - right)
    if np.isnan(middle):  # no face was found, so the clinician needs the whole picture
        middle, width = complex(*image.size) / 2, max(image.size)
    step = width / _PHOTO_PIXELS
    across, down = -step if row.mirrored else step, 1j * step
    origin = middle - (across + down) * _PHOTO_PIXELS / 2
    to_image = np.array([[across, down, origin]]).view(float).reshape(3, 2).T
    reduction = max(1, int(abs(step)))
    matrix = (to_image + np.array([0, 0, 0.5])) / reduction  # Pillow counts from a pixel's corner
    face = image.reduce(reduction).transform(
        (_PHOTO_PIXELS,) * 2,
        Image.Transform.AFFINE,
        matrix.ravel().tolist(),
        Image.Resampling.BICUBIC,
    )
    face.save(jpeg := BytesIO(), "jpeg", quality=80)
    to_photo = np.linalg.inv(np.vstack([to_image, [0, 0, 1]]))[:2]
    fit = {"frame": row.frame, "landmarks": row.landmarks, "irises": row.irises}
    return {
        "jpeg": base64.b64encode(jpeg.getvalue()).decode(),
        "size": _PHOTO_PIXELS,
        "matrix": " ".join(f"{value:.6f}" for value in to_photo.T.ravel()),
        "is_saved": row.corrected == ON_PAGE,
        "file": row,
        "fit": {name: _to_json(own) for name, own in fit.items()}
        | {"picture": identify(row.image), "hidden": row.hidden},
    }


def _to_json(values: Any) -> Any:
    return np.where(np.isfinite(values), np.round(values, 2), np.array(None)).tolist()


def _format_number(value: float, unit: str) -> str:
    if np.isnan(value):
        return "\N{EN DASH}"
    return f"{value:z.{0 if unit == 'degrees' else 1}f}".replace("-", "\N{MINUS SIGN}")
