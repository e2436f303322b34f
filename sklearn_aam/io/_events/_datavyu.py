"""Datavyu's spreadsheets: a row for each cell, or its columns side by side."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...exceptions import InputError
from .._cells import parse_clock, to_text
from .._headers import find_roles, squash
from ._annotations import Annotation
from ._tiers import REMARK_WORDS, read_tier, spell_side

_BOUND = re.compile(r"(?i)(.+)[._](ordinal|onset|offset)")
_EMPTY = re.compile(r"<.*>|\.")  # a code that was left as Datavyu shows it
_SHORTEST = 0.03  # seconds that a frame lasts


def read_datavyu(table: pd.DataFrame) -> Iterator[Annotation]:
    """Yield an annotation for each code of each cell, on a tier named `column.code`."""
    table = table.rename(columns=lambda name: "column" if squash(name) == "column" else name)
    if "column" in table and table["column"].hasnans:
        raise InputError(f"row {table['column'].isna().idxmax()}: 'column' is empty")
    naming = table.columns.intersection(["image", "subject", "coder"]).tolist()
    found: list[Annotation] = []
    for prefix, names in find_columns(table).items():
        codes = [name for name in names if name not in (*naming, "column")]
        cells = table[[*naming, *table.columns.intersection(["column"]), *codes]]
        cells = cells.dropna(how="all", subset=codes).drop_duplicates()  # frame by frame repeats
        own = [name[len(prefix) + bool(prefix) :] for name in codes]
        own = [role or name for role, name in zip(find_roles(own, "codes", {}), own, strict=True)]
        cells = cells.rename(columns=dict(zip(codes, own, strict=True)))
        for number, row in zip(cells.index, cells.to_dict("records"), strict=True):
            found += _read_cell(number, prefix or to_text(row.pop("column", "")), row)
    lengths = [one.offset - one.onset for one in found if one.offset > one.onset]
    if lengths and max(lengths) < _SHORTEST:
        raise InputError("its times are too short for milliseconds; write 1500, and not 1.500")
    yield from found


def find_columns(table: pd.DataFrame) -> dict[str, list[str]]:
    """Return the sheet's columns that belong to each of Datavyu's, if any; "" if it is one."""
    words = {squash(name.partition("_")[0]) for name in table}
    if {"ordinal", "onset", "offset"} <= words:
        return {"": list(table)}
    bounds = [match for name in table if (match := _BOUND.fullmatch(name))]
    prefixes = sorted((m[1] for m in bounds if m[2].lower() == "ordinal"), key=len, reverse=True)
    columns: dict[str, list[str]] = {}
    for name in table:
        for prefix in [p for p in prefixes if name.startswith((f"{p}.", f"{p}_"))][:1]:
            columns.setdefault(prefix, []).append(name)
    return columns


def _read_cell(number: int, column: str, row: dict[str, Any]) -> Iterator[Annotation]:
    onset, offset = (_pop_seconds(number, row, bound) for bound in ("onset", "offset"))
    about = {name: to_text(row.pop(name, None)) for name in ("image", "subject", "coder")}
    about["image"] = about["image"].removesuffix(".opf")
    texts = {name: to_text(cell) for name, cell in row.items() if squash(name) != "ordinal"}
    texts = {name: text for name, text in texts.items() if text and not _EMPTY.fullmatch(text)}
    if read_tier(column).codes:  # its codes are the AU's grade and side
        remarks = {name: texts.pop(name) for name in list(texts) if squash(name) in REMARK_WORDS}
        text = "|".join(spell_side(t) if name == "side" else t for name, t in texts.items())
        yield Annotation(number, column, text, onset, offset, about | remarks)
        return
    for name, text in texts.items():
        tier = column if squash(name) in ("value", "code01") else f"{column}.{name}"
        yield Annotation(number, tier, text, onset, offset, about, (column, number))


def _pop_seconds(number: int, row: dict[str, Any], bound: str) -> float:
    """Read milliseconds, or the `hh:mm:ss:mmm` that Datavyu shows."""
    if f"{bound}_s" in row:
        return row.pop(f"{bound}_s")
    if not (text := to_text(row.pop(next(name for name in row if name.startswith(bound))))):
        return float("nan")
    if (seconds := int(text) / 1000 if text.isdecimal() else parse_clock(text)) is None:
        raise InputError(f"row {number}: {text!r} is not a whole number of milliseconds")
    return seconds
