"""AU events as ELAN's tab-delimited text."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ..exceptions import FileError, InputError
from ..frames import check_frames, get_numbers, reject_rows
from ..limits import MAX_ANNOTATION_BYTES
from ..targets import au_name, au_number
from ._cells import parse_clock
from .files import StrPath, read_text, reading, write_text

_GRADES = ["", "A", "B", "C", "D", "E"]
_TIME = re.compile(r"[\d:.]{2,}")
_LEVELS = {mark: i for i in range(6) for mark in (str(i), _GRADES[i] or "0")}
_FIRST_LINE = re.compile(rb"(?:[^\t\n]*\t){1,2}\d+:\d\d:\d\d\.\d+\t")


def write_elan(events: pd.DataFrame, path: StrPath, *, overwrite: bool = False) -> None:
    """Write one clip's events for ELAN's import of tab-delimited text, with a tier for each AU.

    The four columns are the tier, the begin time, the end time and the annotation: the peak
    intensity, from A to E. There is no header.

    Parameters
    ----------
    events : DataFrame
        With `au`, `onset` and `offset` in seconds, and `peak`, as from `facs.find_events`.
    path : path-like
        A .txt or .tsv file.
    overwrite : bool, default=False
        Whether to replace an existing file.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "clip.txt"
    >>> write_elan(pd.DataFrame([{"au": "AU12", "onset": 1.2, "offset": 2.04, "peak": 3}]), path)
    >>> path.read_text().split()
    ['AU12', '00:00:01.200', '00:00:02.040', 'C']
    """
    if Path(path).suffix.lower() not in (".txt", ".tsv"):
        raise FileError(path, "a file for ELAN must end in .txt or .tsv.")
    if isinstance(events, pd.DataFrame) and len(events) == 0:
        return write_text(path, "", overwrite=overwrite)
    check_frames(events, needs=["au", "onset", "offset"])
    for name in events.columns.intersection(["subject", "sequence"]):
        if events[name].nunique() > 1:
            raise InputError(f"events has several values of {name!r}; an ELAN file holds one clip.")
    aus = np.array([au_number(au) or au_number(f"AU{au}") or 0 for au in events["au"]])
    begin, end = np.rint(1000 * get_numbers(events, ["onset", "offset"])).astype(np.int64).T
    peaks = np.nan_to_num(get_numbers(events, ["peak"])[:, 0]).round()
    reject_rows(events, aus == 0, "'au' must name an AU, such as 'AU04'")
    reject_rows(events, (begin < 0) | (end <= begin), "it needs 0 <= onset < offset")
    reject_rows(events, (peaks < 0) | (peaks > 5), "'peak' must be from 0 to 5")
    order = np.lexsort((begin, aus))
    overlaps = (np.diff(aus[order]) == 0) & (begin[order][1:] < end[order][:-1])
    reject_rows(events.iloc[order[1:]], overlaps, "it overlaps another event of its AU")
    lines = [
        f"{au_name(aus[i])}\t{_clock(begin[i])}\t{_clock(end[i])}\t{_GRADES[int(peaks[i])]}\n"
        for i in order
    ]
    return write_text(path, "".join(lines), overwrite=overwrite)


def read_elan(path: StrPath) -> pd.DataFrame:
    """Read AU tiers that `write_elan` wrote, or that ELAN exported as tab-delimited text.

    Parameters
    ----------
    path : path-like
        Each line has a tier named like `AU12`, its begin and end as `hh:mm:ss.mmm`, and last an
        intensity: A to E, 0 to 5, or nothing. Tiers with other names are skipped.

    Returns
    -------
    DataFrame
        With `au`, `onset`, `offset` and `peak`, indexed by line number.
    """
    events = {}
    with reading(path, "ELAN tiers"):
        lines = read_text(path, MAX_ANNOTATION_BYTES).splitlines()
        for number, line in enumerate(lines, 1):
            tier, *cells = (
                cell.strip() for cell in next(csv.reader([line + "\t"], delimiter="\t"))
            )
            if au := au_number(tier):
                events[number] = (au_name(au), *_parse_annotation(cells, number))
        if not events and any(map(str.strip, lines)):
            raise InputError("no line starts with a tier named like AU12, and a tab")
    columns = ["au", "onset", "offset", "peak"]
    return pd.DataFrame(list(events.values()), index=list(events), columns=columns)


def is_elan(path: StrPath) -> bool:
    """Tell whether a file starts with one of ELAN's lines rather than with a header."""
    with reading(path, "a table"), Path(path).open("rb") as file:
        return _FIRST_LINE.match(file.readline(1000)) is not None


def _parse_annotation(cells: list[str], line: int) -> tuple[float, float, float]:
    """Return the begin, end and intensity; an export may have each time in other units too."""
    times = [time for time in map(parse_clock, cells) if time is not None]
    if len(times) < 2 or times[1] < times[0] or parse_clock(cells[-2]) is not None:
        raise InputError(
            f"line {line} needs a begin and an end as hh:mm:ss.mmm, then an annotation"
        )
    marks = [cell for cell in cells if cell and not _TIME.fullmatch(cell)]
    grades = [_LEVELS[mark.upper()] for mark in marks if mark.upper() in _LEVELS]
    if not grades and cells[-2] in marks:
        raise InputError(f"line {line}: {cells[-2]!r} is not an intensity")
    return times[0], times[1], float(grades[-1]) if grades else np.nan


def _clock(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{rest / 1000:06.3f}"
