"""A lab's own sheet of events."""

import re
from collections.abc import Iterator

import pandas as pd

from ...exceptions import FileError
from ...targets import LEVELS, au_name
from .._cells import FLAGS, to_text
from .._doubts import check_splits, list_suspects
from .._headers import OTHER, TIME_COLUMN, advise, names_levels, offer
from .._reading import ask
from .._spans import read_spans
from ..files import IMAGE_SUFFIXES, StrPath
from ..sheets import Sheet, check_names, reject_cells
from ._annotations import COLUMNS, Annotation
from ._tiers import are_grades, is_score, read_tier, spell_side

_ABOUT_AUS = re.compile(r"(?i)(?<![a-z])(aus?|facs|action.?units?)(?![a-z])")


def is_events(sheet: Sheet) -> bool:
    """Tell whether a sheet's rows are events, and not frames or photographs."""
    bounds = {match[1] for match in map(TIME_COLUMN.fullmatch, sheet.headers) if match}
    has_spans = "au" in sheet.table or (len(bounds) > 1 and not _are_stills(sheet))
    return "onset" in bounds and has_spans


def _are_stills(sheet: Sheet) -> bool:
    images = sheet.table.get("image")
    return images is not None and images.str.lower().str.endswith(IMAGE_SUFFIXES).all()


def read_event_sheet(sheet: Sheet) -> Iterator[Annotation]:
    """Yield an annotation for each row's `au` or `facs`, or else for each of its levels."""
    path, spans = sheet.path, read_spans(sheet)
    times = list(filter(TIME_COLUMN.fullmatch, sheet.headers))
    if all(name.startswith("onset") for name in times):
        raise sheet.lacks("offset")
    table = sheet.table.drop(columns=times).join(spans)
    if "au" not in table and "facs" not in table:
        table = _stack_levels(path, table)
    column = "facs" if "facs" in table else "au"
    is_timed = table[list(spans)].notna().any(axis=1)
    reject_cells(path, table, column, is_timed & table[column].isna(), "the event's AU")
    table = table[table[column].notna()].drop(columns=["tier", "annotation"], errors="ignore")
    check_names(path, table, ["image", "sequence", "coder"])
    for number, row in zip(table.index, table.to_dict("records"), strict=True):
        score, grade, side = (to_text(row.pop(n, None)) for n in (column, "intensity", "side"))
        text = "|".join(filter(None, [grade, spell_side(side)]))
        yield Annotation(
            number, score, text, row.pop("onset"), row.pop("offset"), row, is_code=True
        )


def _stack_levels(path: StrPath, table: pd.DataFrame) -> pd.DataFrame:
    """Return a row with an `au` and an `intensity` for each level above 0.

    A 0 says no more than the time between events does, and must not contradict a row that overlaps
    its own. So it is kept only for an AU or a row that would otherwise count as not coded.
    """
    names = list(filter(names_levels, table))
    for name in names:
        if (tier := read_tier(name)).codes and not tier.is_score:  # such as `AU4 count`
            advice = offer(name, au_name(tier.codes[0].au))
            ask(FileError(path, f"the column {name!r} may hold levels. {advice}"))
        expected = "a level from 0 to 5: pass blanks='absent' if empty is 0, or list frames instead"
        reject_cells(path, table, name, ~table[name].isin(LEVELS), expected)
    levels, rest = table[names], table.drop(columns=names)
    is_shown = levels > 0
    parts = [rest.assign(au="0", intensity=None)[~is_shown.any(axis=1)]]
    for name in names:
        is_kept = is_shown[name] | ~is_shown[name].any()
        parts.append(rest.assign(au=name, intensity=levels[name].astype(object))[is_kept])
    return pd.concat(parts).sort_index(kind="stable")


def _check_grades(sheet: Sheet, table: pd.DataFrame) -> None:
    """Refuse an unknown column that may hold the grades of ungraded actions, or their presence."""
    recordings = table.reindex(columns=["image"])["image"].map(to_text)
    for name, texts in list_suspects(sheet, table).items():
        is_count = texts.tolist() == [str(n + 1) for n in range(len(texts))]
        is_fact = len(texts) > 1 and texts.nunique() == 1 and texts.iloc[0].isdecimal()
        if are_grades(set(texts)) and not (is_count or is_fact):
            return sheet.doubt(name, "looks like grades, and no action has one", "intensity")
        if texts.str.lower().isin(FLAGS).all() and texts.groupby(recordings).nunique().max() > 1:
            return sheet.doubt(name, "may say whether each action is present", "intensity")


def check_score_columns(sheet: Sheet) -> None:
    """Refuse an unknown column that holds more actions than the column of scores does."""
    if {"facs", "au"}.isdisjoint(sheet.headers) or any(map(names_levels, sheet.headers)):
        return
    for name in [name for name in sheet.unknown if name not in COLUMNS]:
        texts = set(sheet.table[name].dropna().map(to_text)) - {"0"}
        is_telling = _ABOUT_AUS.search(name) or any("+" in text for text in texts)
        if texts and is_telling and all(map(is_score, texts)):
            role = "facs" if "facs" in sheet.headers else "au"
            join = advise(f"{{{sheet.headers[role]}}}+{{{name}}}", role)
            advice = f"Pass {join} to add them, or else {advise(name, OTHER)}"
            ask(FileError(sheet.path, f"the column {name!r} holds actions too. {advice}."))


def check_frame_columns(sheet: Sheet) -> None:
    """Refuse an unknown column that may hold the grades or the coders of frames' codes."""
    table = sheet.table
    moments = table.get("frame", 1000 * table.get("timestamp", 0))
    if "au" in table and "intensity" not in table:
        _check_grades(sheet, table)
    has_codes = sheet.kind == "codes" or any(map(names_levels, sheet.headers))
    if has_codes and ("frame" in table or "timestamp" in table or _are_stills(sheet)):
        check_names(sheet.path, table, ["coder"])
        check_splits(sheet, table.assign(onset=moments, offset=moments + 1), "coder")


def check_event_columns(sheet: Sheet, events: pd.DataFrame) -> None:
    """Refuse an unknown column that may hold the events' grades, or their coders."""
    events = events[events["au"].notna() & (events["au"] != au_name(0))].reset_index(drop=True)
    if events["peak"].isna().all():
        _check_grades(sheet, events)
    frames = {"onset": events["onset_frame"], "offset": events["offset_frame"] + 1}
    check_splits(sheet, events.fillna(frames), "coder", any_split=True)
