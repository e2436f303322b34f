"""Logs of behaviours, as BORIS and The Observer XT export them."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from ...exceptions import InputError
from ...frames import is_video
from .._cells import to_text
from .._headers import squash
from .._recordings import Finder, get_end, read_times
from .._spans import read_spans
from ..sheets import Sheet
from ._annotations import Annotation

_VALUE = re.compile(r"modifiers?\d*|annotation|value|intensity|side")
_BOOKKEEPING = re.compile(
    r"(date)?time.*|date.*|fps.*|total.*|codingduration|imageindex.*|imagefilepath.*|resultcontainer"
    r"|observation(date|type|duration.*)|behavioralcategory"
)
_NOBODY = ("nofocalsubject", "na", "")
_PARTS = ("participant", "subject", "patient", "child", "infant")  # that many people play
_SLACK = 0.5  # seconds by which BORIS's length of some videos may differ from ours


def read_log(sheet: Sheet, find: Finder) -> Iterator[Annotation]:
    """Yield the behaviours of a log with a row for each, or for each start and each stop."""
    table = sheet.table
    values = [name for name in table if _VALUE.fullmatch(squash(name))]
    kept = [name for name in table if name not in sheet.headers or name in ("subject", "coder")]
    others = [name for name in kept if name not in values and not _BOOKKEEPING.match(squash(name))]
    if "time" in table and not any(role.startswith("onset") for role in sheet.headers):
        table, sheet.headers["onset_s"] = table.assign(onset_s=table["time"]), "Time"
    table = table.assign(**read_spans(sheet._replace(table=table)), row=table.index)
    rows = table.to_dict("records")
    for row in rows:  # BORIS writes "None" where no modifier is chosen
        parts = "|".join(to_text(row[name]) for name in values).split("|")
        row["text"] = "|".join(part for part in parts if part not in ("", "None"))
    starts, people = _find_starts(table, find), {to_text(row.get("subject")) for row in rows}
    nobody = _NOBODY + _PARTS * (len(people) == 1)
    for row in _pair_rows(rows) if "time" in table and "kind" in table else rows:
        is_point = np.isnan(row["offset"]) and "point" in squash(row.get("kind"))
        onset, offset = row["onset"], row["onset" if is_point else "offset"]
        about = {name: row[name] for name in (*others, "onset_frame", "offset_frame")}
        if squash(to_text(about.get("subject"))) in nobody:
            about.pop("subject", None)
        observation, log = to_text(row.get("observation")), to_text(row.get("log"))
        start = starts.get((observation, to_text(row.get("media"))), 0)
        for media, begin, end in _share_among_media(row, onset - start, offset - start):
            # The Observer names no video, so its observation must. Its logs may be coders'.
            named = {"image": media or row.get("image"), "observation": observation}
            named = named if named["image"] else {"sequence": observation, "observation": log}
            tier = to_text(row["behavior"])
            yield Annotation(row["row"], tier, row["text"], begin, end, named | about)


def _find_starts(table: pd.DataFrame, find: Finder) -> dict[tuple[str, str], float]:
    """Return when each observation's videos start, for BORIS 7, which gives only their total."""
    starts: dict[tuple[str, str], float] = {}
    if "source" in table or not {"media", "total"} <= set(table):
        return starts
    observations = table.reindex(columns=["observation"])["observation"].map(to_text)
    for observation, own in table.groupby(observations):
        first = own.groupby("media")["onset"].min().sort_values()
        videos = map(find, first.index)
        lengths = [get_end(read_times(v)) if v and is_video(v) else np.nan for v in videos]
        begins = np.cumsum([0, *lengths])
        unnamed = pd.to_numeric(own["total"], errors="coerce").max() - begins[-1]
        if np.isnan(begins[:-1]).any() or (
            unnamed > _SLACK and any(first >= begins[:-1] + unnamed)
        ):
            raise InputError(
                f"row {own.index[0]} is timed across videos whose lengths are not known; put them "
                "all beside it, or export it from BORIS 8 or later"
            )
        starts |= {(observation, n): begin for n, begin in zip(first.index, begins, strict=False)}
    return starts


def _pair_rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the rows that start a behaviour, each with the time of the row that stops it."""
    starts = []
    running: dict[tuple, list[dict[str, Any]]] = {}
    has_stops = any("stop" in squash(row["kind"]) for row in rows)
    for row in rows:
        key = tuple(
            to_text(row.get(name)) for name in ("observation", "log", "subject", "behavior")
        )
        kind, begun = squash(row["kind"]), running.setdefault(key, [])
        if "stop" in kind:
            if not begun:
                raise InputError(f"row {row['row']}: {key[-1]!r} stops, but has not started")
            start = next((start for start in begun if start["text"] == row["text"]), begun[0])
            begun.remove(start)
            start["offset"], start["text"] = row["onset"], start["text"] or row["text"]
        elif "start" in kind or "point" in kind:
            starts.append(row)
            if "start" in kind and has_stops:
                row["offset"] = np.nan
                begun.append(row)
        elif to_text(row["behavior"]):
            raise InputError(f"row {row['row']} is no start, stop or point, but {row['kind']!r}")
    return starts


def _share_among_media(
    row: dict[str, Any], onset: float, offset: float
) -> Iterator[tuple[str | None, float, float]]:
    """Yield an event's part in each video, on that video's clock.

    BORIS plays the videos of its first player one after the other, on one clock.
    """
    source, media = to_text(row.get("source")), to_text(row.get("media"))
    listed = source if source.startswith("player #") or not media else media
    names = [name.strip() for name in re.sub(r"player #\d+:", "", listed.split("|")[0]).split(";")]
    if len(names) == 1:
        yield (names[0] if is_video(names[0]) or media == names[0] != "NA" else None), onset, offset
        return
    lengths = to_text(row.get("lengths")).split("|")[0].split(";")
    if len(lengths) != len(names):
        raise InputError(
            f"row {row['row']} is timed across the videos {names}, whose lengths it lacks; export "
            "it from BORIS 8 or later"
        )
    starts = [0.0, *accumulate(map(float, lengths[:-1]))]
    for name, start, end in zip(names, starts, [*starts[1:], np.inf], strict=True):
        if (onset < end and not offset <= start) or onset == start:
            yield name, round(max(onset - start, 0), 6), round(np.minimum(offset, end) - start, 6)
