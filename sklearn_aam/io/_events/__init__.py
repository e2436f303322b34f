"""Coders' events, from a lab's own sheet or from whichever tool."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from ...exceptions import FileError, InputError
from ...targets import au_name
from .._cells import DELETE, FLAGS, Values, to_text
from .._doubts import (
    check_levels,
    check_marks,
    check_naming,
    check_splits,
    check_whole_videos,
    list_suspects,
)
from .._headers import OTHER, TIME_COLUMN, Columns, advise, names_levels, offer
from .._reading import ask, asking_at_once, tell
from .._recordings import Finder, find_beside
from .._records import Records, to_records
from .._spans import read_spans
from ..files import IMAGE_SUFFIXES, StrPath, count, list_some, reading
from ..sheets import Options, Sheet, Source, check_names, name_source, open_sheet, reject_cells
from ._annotations import COLUMNS, UNCODED, Annotation, Tiers, make_events
from ._datavyu import find_columns, read_datavyu
from ._elan import is_elan_text, read_eaf, read_elan_text
from ._logs import read_log
from ._tiers import are_grades, is_score, read_tier, spell_side, split_list

_PROJECTS = {".boris": "BORIS", ".opf": "Datavyu", ".odx": "The Observer XT"}
_NAMES_AU = re.compile(r"(?i)[\W_]AU ?(\d\d?)(?!\d)")
_ABOUT_AUS = re.compile(r"(?i)(?<![a-z])(aus?|facs|action.?units?)(?![a-z])")


@asking_at_once()
def read_events(
    path: Source,
    *,
    sheet: str | None = None,
    columns: Columns | None = None,
    values: Values | None = None,
    fill_down: bool = False,
    encoding: str | None = None,
    time_unit: str | None = None,
    frame_rate: float | None = None,
    tiers: Tiers | None = None,
) -> pd.DataFrame:
    r"""Read coded events from ELAN, BORIS, Datavyu, The Observer XT or a plain sheet.

    Parameters
    ----------
    path : path-like or DataFrame
        An ELAN .eaf file, or any of these tools' exports as text, CSV or Excel.
    sheet, columns, values, fill_down, encoding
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
    options = Options(sheet, columns, values, fill_down, encoding, time_unit, frame_rate)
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
            check_marks(sheet)
            _check_score_columns(sheet)
            if sheet.kind != "log" and not _is_events(sheet):
                if "neutral" in sheet.headers:  # other facts may well hold for a whole video
                    check_whole_videos(sheet, find)
                _check_frame_columns(sheet)
                return to_records(path, sheet.table, find)
            is_log = sheet.kind == "log"
            annotations = read_log(sheet, find) if is_log else _read_event_sheet(sheet, options)
        events = make_events(path, annotations, tiers)
    if sheet is not None:
        _check_event_columns(sheet, events)
    if sheet is None or sheet.kind != "codes":
        found = events.groupby("tier", sort=False)["au"].agg(lambda aus: sorted(set(aus.dropna())))
        read = [f"{tier!r} has {'+'.join(aus) or 'no AU'}" for tier, aus in found.items()]
        tell(f"Read {count(len(events), 'event')} of {path}:\n  {list_some(read, 12)}", "tiers")
    return Records(events, are_events=True)


def _is_events(sheet: Sheet) -> bool:
    """Tell whether a sheet's rows are events, and not frames or photographs."""
    bounds = {match[1] for match in map(TIME_COLUMN.fullmatch, sheet.headers) if match}
    has_spans = "au" in sheet.table or (len(bounds) > 1 and not _are_stills(sheet))
    return "onset" in bounds and has_spans


def _are_stills(sheet: Sheet) -> bool:
    images = sheet.table.get("image")
    return images is not None and images.str.lower().str.endswith(IMAGE_SUFFIXES).all()


def _read_event_sheet(sheet: Sheet, options: Options) -> Iterator[Annotation]:
    """Yield an annotation for each row's `au` or `facs`, or else for each of its levels."""
    path, spans = sheet.path, read_spans(sheet)
    times = list(filter(TIME_COLUMN.fullmatch, sheet.headers))
    if all(name.startswith("onset") for name in times):
        raise sheet.lacks("offset")
    table = sheet.table.drop(columns=times).join(spans)
    if "au" not in table and "facs" not in table:
        table = _stack_levels(path, table, options.blanks)
    column = "facs" if "facs" in table else "au"
    is_timed = table[list(spans)].notna().any(axis=1)
    reject_cells(path, table, column, is_timed & table[column].isna(), f"the event's AU, {DELETE}")
    table = table[table[column].notna()].drop(columns=["tier", "annotation"], errors="ignore")
    check_names(path, table, ["image", "sequence", "coder"])
    for number, row in zip(table.index, table.to_dict("records"), strict=True):
        score, grade, side = (to_text(row.pop(n, None)) for n in (column, "intensity", "side"))
        text = "|".join(filter(None, [grade, spell_side(side)]))
        yield Annotation(
            number, score, text, row.pop("onset"), row.pop("offset"), row, is_code=True
        )


def _stack_levels(path: StrPath, table: pd.DataFrame, blanks: str | None) -> pd.DataFrame:
    """Return a row with an `au` and an `intensity` for each level that is above 0 or not coded.

    A 0 says no more than the time between events does, and must not contradict a row that overlaps
    its own. So it is kept only for an AU or a row that would otherwise count as not coded.
    """
    names = list(filter(names_levels, table))
    for name in names:
        if (tier := read_tier(name)).codes and not tier.is_score:  # such as `AU4 count`
            advice = offer(name, au_name(tier.codes[0].au))
            ask(FileError(path, f"the column {name!r} may hold levels. {advice}"))
        expected = "a level from 0 to 5; pass blanks='absent' if empty is 0, or blanks='uncoded'"
        reject_cells(path, table, name, table[name].isna() & (blanks != "uncoded"), expected)
        check_levels(path, table, name)
    levels, rest = table[names], table.drop(columns=names)
    is_shown = levels.isna() | ~levels.isin([0, "0"])
    parts = [rest.assign(au="0", intensity=None)[~is_shown.any(axis=1)]]
    for name, own in levels.astype(object).items():
        said = {"au": name, "intensity": own.where(own.notna(), 0)}
        said |= {UNCODED: own.isna()} if own.hasnans else {}
        parts.append(rest.assign(**said)[is_shown[name] | ~is_shown[name].any()])
    return pd.concat(parts).sort_index(kind="stable")


def _check_grades(sheet: Sheet, table: pd.DataFrame, is_graded: pd.Series) -> None:
    """Refuse an unknown column that may hold the grades of ungraded actions, or their presence."""
    recordings = table.reindex(columns=["image"])["image"].map(to_text)
    for name, texts in list_suspects(sheet, table).items() if not is_graded.all() else ():
        is_count = texts.tolist() == [str(n + 1) for n in range(len(texts))]
        is_fact = len(texts) > 1 and texts.nunique() == 1 and texts.iloc[0].isdecimal()
        words, flags = set(split_list(",".join(texts))), texts.str.lower().map(FLAGS)
        if are_grades(words) and not (is_count or is_fact or is_graded.any()):
            return sheet.doubt(name, "looks like grades, and no action has one", "intensity")
        varies = flags.notna().all() and flags.groupby(recordings).nunique().max() > 1
        if varies and flags[is_graded].all():
            join = advise(f"{{{name}}},{{{sheet.headers.get('intensity')}}}", "intensity")
            reason = "may say whether each action is present"
            reason += f". To add it to the grades, pass {join}" * ("intensity" in sheet.headers)
            return sheet.doubt(name, reason, "intensity")


def _check_score_columns(sheet: Sheet) -> None:
    """Refuse an unknown column that holds more actions than the known ones do."""
    has_levels = any(map(names_levels, sheet.headers))
    for match in list(filter(None, map(_NAMES_AU.search, sheet.unknown))) if has_levels else ():
        if (au := au_name(int(match[1]))) not in sheet.headers:
            sheet.doubt(match.string, "may hold levels", au)
    if has_levels or {"facs", "au"}.isdisjoint(sheet.headers):
        return
    for name in [name for name in sheet.unknown if name not in COLUMNS]:
        texts = set(sheet.table[name].dropna().map(to_text)) - {"0"}
        is_telling = _ABOUT_AUS.search(name) or any("+" in text for text in texts)
        if texts and is_telling and all(map(is_score, texts)):
            role = "facs" if "facs" in sheet.headers else "au"
            join = advise(f"{{{sheet.headers[role]}}}+{{{name}}}", role)
            advice = f"Pass {join} to add them, or else {advise(name, OTHER)}"
            ask(FileError(sheet.path, f"the column {name!r} holds actions too. {advice}."))


def _check_frame_columns(sheet: Sheet) -> None:
    """Refuse an unknown column that may hold the grades or the coders of frames' codes."""
    table = sheet.table
    moments = table.get("frame", 1000 * table.get("timestamp", 0))
    if "au" in table:
        _check_grades(sheet, table, table.reindex(columns=["intensity"])["intensity"].notna())
    has_codes = sheet.kind == "codes" or any(map(names_levels, sheet.headers))
    if has_codes and ("frame" in table or "timestamp" in table or _are_stills(sheet)):
        check_names(sheet.path, table, ["coder"])
        check_splits(sheet, table.assign(onset=moments, offset=moments + 1), "coder")


def _check_event_columns(sheet: Sheet, events: pd.DataFrame) -> None:
    """Refuse an unknown column that may hold the events' grades, or their coders."""
    events = events[events["au"].notna() & (events["au"] != au_name(0))].reset_index(drop=True)
    _check_grades(sheet, events, events["peak"].notna())
    frames = {"onset": events["onset_frame"], "offset": events["offset_frame"] + 1}
    check_splits(sheet, events.fillna(frames), "coder", any_split=True)
