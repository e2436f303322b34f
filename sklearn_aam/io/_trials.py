"""A sheet of a study's trials: what was shown or done, and when."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ..exceptions import FileError
from ._cells import DELETE, END, SKIP, Values, to_text
from ._doubts import check_markers, check_marks, check_trial_columns, check_whole_videos
from ._headers import NAMING, TIME_COLUMN, Columns, advise
from ._reading import ask, asking_at_once, tell
from ._spans import choose_first_frame, read_spans
from .files import SHEET_SUFFIXES, StrPath, count, list_some, name_files, report
from .sheets import Options, Source, check_names, name_source, open_sheet, reject_cells

_BIDS = "_events.tsv"
Length = float | Literal["next"] | None
_DAY = 86_400  # seconds; no recording is that long


@asking_at_once()
def read_trials(
    path: Source,
    *,
    sheet: str | None = None,
    columns: Columns | None = None,
    values: Values | None = None,
    fill_down: bool = False,
    encoding: str | None = None,
    duration: Length = None,
    time_unit: str | None = None,
    frame_rate: float | None = None,
    first_frame: int | None = None,
    clock_offset: float = 0.0,
) -> pd.DataFrame:
    r"""Read a sheet with a row for each trial.

    Parameters
    ----------
    path : path-like or DataFrame
        A sheet with these columns, or a folder of sheets (such as BIDS's events files) that are
        named after their recordings:

        - `onset` (or `start`), and `offset` (or `end`) or `duration`: seconds of the recording, or
          times such as `1:05.2`. A header such as `onset_ms` or `Onset (ms)` means milliseconds.
        - `condition` (or `trial_type`, `stimulus`), if there are conditions.
        - `video` (or `file`), `subject`, `sequence` or `face`, unless every recording has the same
          trials.
    sheet, columns, values, fill_down, encoding, time_unit
        As in `read_events`.
    duration : float or "next", optional
        The seconds that a trial lasts where the sheet gives it no length. Without any times, a
        recording that has one row is a trial from its start. "next" ends it at the next row,
        and `values` can mark rows that are only an "end".
    frame_rate, first_frame
        For times in frames: the frames a second, and the number of the first.
    clock_offset : float, default=0
        Seconds to add to every time: what the recordings' clock shows when the sheet's shows 0.

    Returns
    -------
    DataFrame
        With `onset` and `offset` in seconds, `condition`, `image` for the video, and the sheet's
        other columns. It is indexed by the row numbers that a spreadsheet shows.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "trials.csv"
    >>> _ = path.write_text("Video;Event;Onset (ms);Duration (s)\nP01.mp4;heat;1500;2,5\n")
    >>> read_trials(path)
         image condition  onset  offset
    2  P01.mp4      heat    1.5     4.0
    """
    options = Options(sheet, columns, values, fill_down, encoding, time_unit, frame_rate)
    table = open_trials(name_source(path), options, duration, first_frame)
    if clock_offset:
        tell(f"  A time of 0 in the sheet is {clock_offset:g} s in the recordings.")
    table[["onset", "offset"]] += clock_offset
    expected = (
        "a time within a recording. Give the time at which each recording began in an 'origin' "
        "column, or pass clock_offset= with minus that time"
    )
    reject_cells(path, table, "onset", table["onset"] > _DAY, expected)
    return table


def open_trials(
    path: StrPath, options: Options, duration: Length, first: int | None
) -> pd.DataFrame:
    """Return what `read_trials` does."""
    if not Path(path).is_dir():
        table, name = _read_file(path, options, duration, first), Path(path).name
        if name.startswith("sub-") and name.endswith(_BIDS) and table.filter(NAMING).empty:
            table["image"] = name.removesuffix(_BIDS)
    elif files := name_files(path, (_BIDS,)) or name_files(path, SHEET_SUFFIXES):
        options = options._replace(is_alone=False)
        parts = {name: _read_file(f, options, duration, first) for f, name in files.items()}
        table = pd.concat(parts)
        table = table.set_axis([f"{row} of {name}" for name, row in table.index])
        names = pd.Series([n for n, part in parts.items() for _ in part.index], table.index)
        people = table.reindex(columns=["subject"])["subject"]
        stems = names.map(lambda name: Path(name).name.removesuffix("_events"))
        if len(parts) > stems.nunique() == 1 and table.filter(NAMING).empty:  # as in P01/trials.csv
            table["subject"] = names.map(lambda name: Path(name).parent.name)
        elif "image" not in table and (people.hasnans or names.groupby(people).nunique().max() > 1):
            table["image"] = stems if stems.nunique() == len(parts) else names
    else:
        raise FileError(path, f"holds no {', '.join(SHEET_SUFFIXES)}; pass any other file alone.")
    for name in table.columns.intersection([*NAMING, "condition"]):
        values = table[name].dropna().unique()
        tell(f"  {count(len(values), name)}: {list_some(values, 6)}")
    if table.columns.intersection(NAMING).empty:
        tell("  Every recording has all the trials.")
    return table


def _read_file(
    path: StrPath, options: Options, duration: Length, first: int | None
) -> pd.DataFrame:
    if is_bids := Path(path).name.endswith(_BIDS):  # of one recording, and in seconds
        options = options._replace(time_unit=options.time_unit or "seconds")
    found = kept = open_sheet(path, options, "trials")
    values = options.values or {}
    if has_ends := duration == "next" and END in values.values():
        skips = {cell: SKIP if meaning == END else meaning for cell, meaning in values.items()}
        kept = open_sheet(path, options._replace(values=skips), "trials")
    cells = found.table
    keys = [own.map(to_text) for _, own in cells.reindex(columns=NAMING).items()]
    if "origin" in cells:  # it may be written once for each recording
        cells["origin"] = cells["origin"].groupby(keys).ffill()
    if not any(map(TIME_COLUMN.fullmatch, found.headers)) and not cells.filter(NAMING).empty:
        if duration in (None, 0, "next") or cells.filter(NAMING).duplicated().any():
            whole = " or, if each row is a whole recording, pass duration=10 with its seconds"
            raise found.lacks("onset", whole)
        check_whole_videos(found, lambda _: None, cells.filter(NAMING).columns[0])
        cells["onset_s"], found.headers["onset_s"] = 0.0, "onset"
        tell("  Each trial starts with its recording.")
    spans, times = read_spans(found), list(filter(TIME_COLUMN.fullmatch, found.headers))
    if spans["onset"].isna().all() and spans["onset_frame"].notna().any():
        if not (options.frame_rate and options.frame_rate > 0):
            ask(FileError(path, "its times are in frames; give their rate with frame_rate=."))
        first = choose_first_frame(path, spans["onset_frame"], first)
        frames = spans[["onset_frame", "offset_frame"]] + [0, 1] - first
        spans[["onset", "offset"]] = frames / (options.frame_rate or 1)
    table = found.table.drop(columns=times).assign(onset=spans["onset"], offset=spans["offset"])
    # Programs also log rows that are no trials, such as that of a welcome screen.
    has_length = (cells[times].filter(like="duration") > 0).any(axis=1)
    table = table[has_length | table.filter(["onset", "offset", "condition"]).notna().any(axis=1)]
    if len(table) == 0:
        raise FileError(path, "no row has an onset.")
    reject_cells(path, table, "onset", ~np.isfinite(table["onset"]), f"a time, {DELETE}")
    has_no_end = table["offset"].isna() | (table["offset"] == table["onset"])
    if has_no_end.all() and not is_bids:
        check_markers(kept)
    if duration == "next":
        if SKIP in values.values() and not has_ends:
            raise FileError(path, "a skipped row would lengthen a trial; call it 'end' instead.")
        ends = table["onset"].groupby([key[table.index] for key in keys]).shift(-1)
        is_last = has_no_end & ends.isna() & (is_kept := table.index.isin(kept.table.index))
        report(f"Rows of {path} only end the trial before them", table.index[is_last])
        table = table.assign(offset=table["offset"].mask(has_no_end, ends))[is_kept & ~is_last]
    elif duration:
        table["offset"] = table["offset"].mask(has_no_end, table["onset"] + duration)
    elif has_no_end.any():
        advice = f"pass {advise('HEADER', 'offset')}, or pass duration=1 or the like, in seconds"
        advice += f", or pass duration='next' if it lasts until the next row, {DELETE}"
        raise FileError(path, f"row {has_no_end.idxmax()}: the trial has no length; {advice}.")
    is_late = np.isfinite(table["offset"]) & (table["offset"] > table["onset"])
    reject_cells(path, table, "offset", ~is_late, "the trial to end after its onset")
    check_names(path, table, [*NAMING, "origin"])
    if "condition" in table:
        reject_cells(path, table, "condition", table["condition"].isna(), "a name in every row")
        text = table["condition"].astype(str)
        usual = text.groupby(text.str.normalize("NFKC").str.casefold()).transform("first")
        for name in usual[text != usual][:1]:
            expected = f"one spelling for each condition, as with values={ {name: name} }"
            reject_cells(path, table, "condition", text != usual, expected)
    if not is_bids:
        check_trial_columns(found, table, is_alone=options.is_alone)
    check_marks(kept)
    return table
