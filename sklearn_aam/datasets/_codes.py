"""The three ways in which a sheet gives codes: levels, FACS scores and events."""

import re

import numpy as np
import pandas as pd

from ..exceptions import FileError, InputError
from ..facs.notation import Code, parse_facs
from ..io.files import StrPath
from ..io.sheets import reject_cells
from ..targets import LEVELS, au_number
from ._archive import report

_SPANS = {
    "frames": ["onset_frame", "offset_frame"],
    "seconds": ["onset_s", "offset_s"],
    None: ["onset", "offset"],
}
# Such as "AU6 (cheek)" or "AU12L", but not what `predict_frames` adds to a level.
_LIKE_AN_AU = re.compile(r"(?i)AU\W*_?\d+(?!\d|_(probability|expected|std|left|right)$)")
_ROUNDING = 0.00051  # seconds: times are written to the millisecond


def is_events(table: pd.DataFrame) -> bool:
    """Tell whether a sheet's rows are events."""
    count = max(len(set(names) & set(table)) for names in _SPANS.values())
    return count == 2 if "facs" in table else count > 0 and "au" in table


def get_levels(path: StrPath, table: pd.DataFrame) -> pd.DataFrame:
    """Return a sheet's columns of levels."""
    names = [name for name in table if au_number(name)]
    others = [name for name in table if _LIKE_AN_AU.match(name) and au_number(name) is None]
    if names:  # without any, the sheet is refused or holds no codes
        report(f"Columns of {path} are not named like 'AU04', so they are left out of y", others)
    for name in names:
        bad = table[name].notna() & ~table[name].isin(LEVELS)
        reject_cells(path, table, name, bad, "a level from 0 to 5, or an empty cell if not coded")
    return table[names].astype(float)


def get_actions(path: StrPath, table: pd.DataFrame) -> list[tuple[Code, ...] | None]:
    """Return each row's actions, from `facs` or from `au` and `intensity`; None if it is empty."""
    name = "facs" if "facs" in table else "au"
    if name not in table:
        return [None] * len(table)
    levels = table["intensity"] if "intensity" in table else pd.Series(np.nan, table.index)
    reject_cells(path, table, "intensity", levels.notna() & ~levels.isin(LEVELS), "A-E or 0-5")
    cells = list(zip(table[name].fillna("").astype(str), levels.fillna(-1), strict=True))
    parsed: dict[tuple[str, float], tuple[Code, ...]] = {}
    for row, (score, level) in zip(table.index, cells, strict=True):
        if score and (score, level) not in parsed:
            try:
                codes = parse_facs(score) if level else []
            except InputError as error:
                raise FileError(path, f"row {row}: {error}") from None
            grade = int(level) if level > 0 else None
            parsed[score, level] = tuple(c._replace(intensity=c.intensity or grade) for c in codes)
    return [parsed.get(cell) for cell in cells]


def get_spans(
    path: StrPath,
    table: pd.DataFrame,
    actions: list[tuple[Code, ...] | None],
    time_unit: str | None,
) -> tuple[np.ndarray, str]:
    """Return each event's onset and offset, and whether these are "frames" or "seconds"."""
    pairs = [(unit, names) for unit, names in _SPANS.items() if set(names) <= set(table)]
    column = "facs" if "facs" in table else "au"
    if not pairs:
        raise FileError(path, "events need the columns 'au' (or 'facs'), 'onset' and 'offset'.")
    unit, (onset, offset) = pairs[0]
    is_timed = table[onset].notna() & table[column].isna()
    reject_cells(path, table, column, is_timed, "the event's AU")
    spans = table.loc[list(map(bool, actions)), [onset, offset]]
    for name in spans:
        reject_cells(path, spans, name, ~(spans[name] >= 0), "a time or frame from 0")
    reject_cells(path, spans, offset, spans[offset] < spans[onset], f"no less than {onset!r}")
    is_whole = not (spans % 1).to_numpy().any()
    unit = unit or time_unit or (None if is_whole and len(spans) else "seconds")
    if unit is None:
        raise FileError(
            path,
            "'onset' and 'offset' are whole numbers, so they could be frames or seconds. Pass "
            "time_unit='frames' or 'seconds', or name them onset_frame or onset_s, and so on.",
        )
    if unit == "frames":
        for name in spans:
            reject_cells(path, spans, name, spans[name] % 1 > 0, "a whole frame number")
    return spans.reindex(table.index).to_numpy(dtype=float), unit


def locate_span(span: np.ndarray, unit: str, clock: np.ndarray) -> slice | None:
    """Return the frames of an event, or None if it reaches outside the clip.

    `clock` holds the clip's frame numbers or timestamps. An event takes in its last frame, but ends
    just before its offset in seconds; one between two frames takes the frame then on show.
    """
    if unit == "frames":
        is_inside = clock[0] <= span[0] and span[1] <= clock[-1]
        start, stop = clock.searchsorted(span + np.array([0, 1]))
    else:
        step = clock[-1] - clock[-2] if len(clock) > 1 else np.inf
        is_inside = span[0] < clock[-1] + step and span[1] <= clock[-1] + 2 * step + _ROUNDING
        start, stop = clock.searchsorted(span - _ROUNDING)
        if start == stop:
            stop = clock.searchsorted(span[0] + _ROUNDING)
            start = stop - 1
    return slice(start, stop) if is_inside else None
