"""Coders' events, whichever tool they come from."""

from functools import partial
from pathlib import Path

import pandas as pd

from ...exceptions import FileError, InputError
from .._cells import Values
from .._doubts import check_naming, check_whole_videos
from .._headers import Columns, advise
from .._reading import asking_at_once, tell
from .._recordings import Finder, find_beside
from .._records import Records, to_records
from ..files import StrPath, count, list_some, reading
from ..sheets import Options, Source, name_source, open_sheet
from . import _sheets
from ._annotations import Tiers, make_events
from ._datavyu import find_columns, read_datavyu
from ._elan import is_elan_text, read_eaf, read_elan_text
from ._logs import read_log
from ._tiers import read_tier

_PROJECTS = {".boris": "BORIS", ".opf": "Datavyu", ".odx": "The Observer XT"}


@asking_at_once()
def read_events(
    path: Source,
    *,
    sheet: str | None = None,
    columns: Columns | None = None,
    values: Values | None = None,
    fill_down: bool = False,
    time_unit: str | None = None,
    frame_rate: float | None = None,
    tiers: Tiers | None = None,
) -> pd.DataFrame:
    r"""Read coded events from ELAN, BORIS, Datavyu, The Observer XT or a plain sheet.

    Parameters
    ----------
    path : path-like or DataFrame
        An ELAN .eaf file, or any of these tools' exports as text, CSV or Excel.
    sheet, columns, values, fill_down
        As in `read_sheet`.
    time_unit : {"seconds", "milliseconds", "frames"}, optional
        The unit of times, where the file does not give it.
    frame_rate : float, optional
        The frames a second of time codes such as `00:01:05:12`.
    tiers : dict, optional
        What tiers or behaviours stand for, where their names do not say: an AU, "FACS" for scores,
        or None for neither, as in ``{"Smile": "AU12", "Condition": None}``.

    Returns
    -------
    DataFrame
        A row for each event and AU, indexed by the file's row:

        - `au`: such as "AU12". "AU00" is a neutral face. It is empty on a tier without codes.
        - `side`: "left", "right", "top", "bottom", "asymmetric", "unilateral" or empty.
        - `peak`: the intensity, from 0 to 5; NaN if the AU is present but not graded.
        - `onset`, `offset` in seconds, and `onset_frame`, `offset_frame`, as far as they are given.
        - `coder`, `image`, `sequence`, `subject`: empty unless the file names them.
        - `tier` and `annotation` as written, and then the file's other columns.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "visit.txt"
    >>> _ = path.write_text("FACS@anna\t\t1.04\t2.0\t4+L12C\n")
    >>> read_events(path)[["coder", "au", "side", "peak", "onset", "offset"]].tail(1)
      coder    au  side  peak  onset  offset
    1  anna  AU12  left  3.0   1.04     2.0
    """
    options = Options(sheet, columns, values, fill_down, time_unit, frame_rate)
    found = read_coded(path := name_source(path), partial(find_beside, path), options, tiers)
    if not found.are_events:
        raise FileError(path, f"has no events; pass {advise('HEADER', 'au')}, 'onset' or 'offset'.")
    return found.table


def read_elan(path: StrPath) -> pd.DataFrame:
    """Read the AU tiers of an ELAN file or export. `read_events` keeps the other tiers too.

    Parameters
    ----------
    path : path-like
        An .eaf file, or ELAN's tab-delimited text.

    Returns
    -------
    DataFrame
        With `au`, `onset`, `offset` and `peak`, and with `side`, `coder` and `image` where they
        tell events apart.
    """
    events = read_events(path)
    if len(events) and events["au"].isna().all():
        raise FileError(path, "no line has a tier named like AU12, or a FACS score.")
    events = events[events["au"].notna()]
    kept = [name for name in ("side", "coder") if events[name].notna().any()]
    kept += ["image"] * (events["image"].nunique() > 1)
    return events[["au", "onset", "offset", "peak", *kept]].infer_objects()


def read_coded(path: StrPath, find: Finder, options: Options, tiers: Tiers | None) -> Records:
    """Return a file's events or, if its rows are frames or recordings, those."""
    for name, meaning in (tiers := tiers or {}).items():
        if not (meaning is None or str(meaning).upper() == "FACS" or read_tier(str(meaning)).codes):
            raise InputError(f"tiers[{name!r}] must be an AU, 'FACS' or None; got {meaning!r}.")
    if (suffix := Path(path).suffix.lower()) in _PROJECTS:
        raise FileError(path, f"is a project of {_PROJECTS[suffix]}; export its events as a table.")
    sheet = None
    with reading(path, "events"):
        if suffix == ".eaf":
            annotations = read_eaf(path, find)
        elif is_elan_text(path, options):
            annotations = read_elan_text(path, find, options)
        elif find_columns((sheet := open_sheet(path, options)).table):
            annotations = read_datavyu(sheet.table)
        else:
            check_naming(sheet, find)
            _sheets.check_score_columns(sheet)
            if sheet.kind != "log" and not _sheets.is_events(sheet):
                if "neutral" in sheet.headers:  # other facts may well hold for a whole video
                    check_whole_videos(sheet, find)
                _sheets.check_frame_columns(sheet)
                return to_records(path, sheet.table, find)
            is_log = sheet.kind == "log"
            annotations = read_log(sheet, find) if is_log else _sheets.read_event_sheet(sheet)
        events = make_events(path, annotations, tiers)
    if sheet is not None:
        _sheets.check_event_columns(sheet, events)
    if sheet is None or sheet.kind != "codes":
        found = events.groupby("tier", sort=False)["au"].agg(lambda aus: sorted(set(aus.dropna())))
        read = [f"{tier!r} has {'+'.join(aus) or 'no AU'}" for tier, aus in found.items()]
        tell(f"Read {count(len(events), 'event')} of {path}:\n  {list_some(read, 12)}", "tiers")
    return Records(events, are_events=True)
