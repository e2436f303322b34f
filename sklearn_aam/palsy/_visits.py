"""Which patient, visit and task each of a clinic's files shows."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from ..exceptions import FileError
from ..frames import get_numbers, is_video
from ..io._annotations import is_annotations
from ..io._cells import DELETE, Values, to_text
from ..io._doubts import check_marks
from ..io._headers import Columns
from ..io._reading import ask, asking_at_once, tell
from ..io._recordings import get_end, locate, read_times
from ..io._spans import choose_first_frame
from ..io.files import (
    MEDIA_SUFFIXES,
    StrPath,
    count,
    list_files,
    list_some,
    natural_key,
    reading,
    report,
    resolve,
)
from ..io.sheets import Options, Sheet, Source, check_names, name_source, open_sheet, reject_cells
from ._chronology import are_dates, list_calendars, sort_visits
from ._folders import MIRRORED, read_folder
from ._sides import (
    DOUBTS,
    add_sides,
    add_worksheets,
    guess_role,
    may_be_flags,
    may_be_sides,
    read_words,
    read_worksheets,
    report_remarks,
)
from ._tasks import REST, TASK_ADVICE, TASKS, find_task, translate_tasks

FORMAT = "palsy-corrections"  # the files that a report's page saves are named so, and say so within
_BOUND = re.compile(r"(?i)(start|begin|onset)|offset|stop|duration|(?<![a-z])end")
_TIME_OF_DAY = re.compile(r"[ T,]+\d\d?:\d\d.*")
_DISTANCE = re.compile(r"(?i)dist|canth|ipd|(?<![a-z])[cm]m(?![a-z])")
_IDENTIFIER = re.compile(r"(?i)(?<![a-z])(id|mrn|nr|no|number|dob|birth|first.?name)(?![a-z])")


@asking_at_once()
def read_visits(
    path: Source,
    *,
    sheet: str | None = None,
    columns: Columns | None = None,
    values: Values | None = None,
    fill_down: bool = False,
    encoding: str | None = None,
    pattern: str | None = None,
    tasks: Columns | None = None,
    first_frame: int | None = None,
) -> pd.DataFrame:
    """List a clinic's photographs and videos by patient, visit and task.

    The tasks are rest, brow raise, (gentle) eye closure, tight eye closure, smile, show teeth,
    snarl and pucker.

    Parameters
    ----------
    path : path-like or DataFrame
        A folder whose files are named like `P01/2026-03-14/smile.jpg` or `P01_visit2_smile.mp4`.
        Or a sheet with the columns `patient`, `visit`, `task` and `file`, and optionally
        `mirrored`, `eye_distance_mm`, `age`, a video's `start` and `end` in seconds, a file of
        `landmarks`, the known `side`, and `house_brackmann`, `sunnybrook` or `eface`. Its paths
        count from its own folder.
    sheet, columns, values, fill_down, encoding
        As in `io.read_sheet`. For a folder, they are about a sheet within it that gives patients,
        visits or files a `side` or `mirrored`, as in ``columns={"Selfie": "mirrored"}``.
    pattern : str, optional
        How a folder's paths are made, such as ``"{visit}/{patient}_{side}_*_{task}"``.
    tasks : dict, optional
        The clinic's own words for the tasks, as in ``{"repos": "rest", "sourire": "smile"}``.
        None leaves a task out.
    first_frame : {0, 1}, optional
        The number of a video's first frame, for a sheet with `start_frame` and `end_frame`.

    Returns
    -------
    DataFrame
        A row a file, with `patient`, `visit`, `task` and `image`, and a sheet's other columns.
        Visits are in order of time as far as their names or a `date` column tell, and otherwise in
        a sheet's own order. Where that leaves a doubt, a column `in_order` is False. A file of
        points beside a photograph, and of the same name, is listed in `landmarks`. If a report's
        page has saved corrections there, `corrections_in` repeats the `path`.

    Examples
    --------
    >>> folder = getfixture("tmp_path")
    >>> for name in ["P01_visit2_rest.jpg", "P01_visit2_eyes-closed.jpg"]:
    ...     (folder / name).touch()
    >>> read_visits(folder)[["patient", "visit", "task"]]
      patient   visit         task
    0     P01  visit2  eye closure
    1     P01  visit2         rest
    """
    path = name_source(path)
    if str(path).lower().endswith(MEDIA_SUFFIXES):
        raise FileError(path, "is one recording; give the folder of a visit, or a sheet.")
    is_folder, words = Path(path).is_dir(), tasks or {}
    if pattern and not is_folder:
        raise FileError(path, "only a folder takes a pattern.")
    options = Options(sheet, columns, values, fill_down, encoding)
    if is_folder:
        table = add_sides(path, read_folder(path, pattern, words), options, words)
    else:
        table = _read_sheet(path, options, words, first_frame)
    for name in "patient", "visit":  # p01 is P01
        plain = table[name].str.normalize("NFKC").str.casefold()
        table[name] = table[name].groupby(plain).transform("first")
    for name in table.columns.intersection(list(DOUBTS)):
        table[name] = read_words(path, table, name, name)
    table = fill_mirrored(path, table)
    if find_corrections(path):
        table["corrections_in"] = str(Path(path).absolute())
    if (beside := table["image"].map(_find_points)).notna().any():
        table["landmarks"] = table["landmarks"].fillna(beside) if "landmarks" in table else beside
    table = _sort(table, is_folder)
    patients = table.groupby("patient", sort=False)["visit"].unique()
    tell(f"Found {count(len(table), 'file')} of {count(len(patients), 'patient')} in {path}:")
    for patient, visits in patients[:10].items():
        tell(f"  {patient}: visit {list_some(visits, 6)}")
    tell("  {image} is {task}, in visit {visit} of {patient}.".format(**table.iloc[0]))
    return table


def fill_mirrored(path: StrPath, table: pd.DataFrame) -> pd.DataFrame:
    """Give an empty cell of `mirrored` its visit's value."""
    if "mirrored" not in table:
        return table
    table = table.assign(mirrored=get_numbers(table, ["mirrored"])[:, 0])
    by_visit = table.groupby(["patient", "visit"])["mirrored"]
    is_unclear = table["mirrored"].isna() & (by_visit.transform("nunique") > 1)
    reject_cells(path, table, "mirrored", is_unclear, "yes or no, as its visit has both")
    return table.assign(mirrored=table["mirrored"].fillna(by_visit.transform("first")))


def find_corrections(visits: StrPath) -> list[StrPath]:
    """Return the page's files in a folder of visits, or beside a sheet."""
    folder = Path(visits)
    paths = list_files(folder, (".json",)) if folder.is_dir() else folder.parent.glob("*.json")
    return sorted(filter(is_from_page, paths), key=str)


def is_from_page(path: StrPath) -> bool:
    """Tell whether a report's page saved a file, whatever its name is now."""
    with reading(path, "corrections"), Path(path).open("rb") as file:
        return Path(path).name.startswith(FORMAT) or f'"{FORMAT}"'.encode() in file.read(64)


def _find_points(image: str) -> str | None:
    """Return the file of landmarks that another tool has saved beside a photograph."""
    for suffix in () if is_video(image) else (".txt", ".pts", ".ljson"):
        if (path := Path(image).with_suffix(suffix)).is_file() and (
            suffix != ".txt" or is_annotations(path)
        ):
            return str(path)
    return None


def _sort(table: pd.DataFrame, is_folder: bool) -> pd.DataFrame:
    """Put each patient's visits in order of time."""
    dates = table.get("date", table["visit"]).fillna(table["visit"])
    dates = dates.groupby([table["patient"], table["visit"]]).transform("first")
    calendars, rows, unclear = list_calendars(dates.unique()), [], []
    for patient, own in table.groupby("patient", sort=False):
        visits = dates[own.index].groupby(own["visit"], sort=False).first()
        if order := sort_visits(visits.tolist(), calendars):
            ranks = dates[own.index].map(order.index)
        else:
            order = sort_visits(names := visits.index.tolist(), calendars)
            ranks = own["visit"].map((order or names).index)
            pairs = map(list, combinations(names, 2))
            is_against = any(sort_visits(pair, calendars) == pair[::-1] for pair in pairs)
            if not order and (is_folder or is_against or visits.isin(calendars[0]).any()):
                unclear.append(patient)
        rows.append(ranks.sort_values(kind="stable").index.tolist())
    if is_folder:
        rows.sort(key=lambda own: natural_key(table["patient"][own[0]]))
    advice = "number the visits, or write dates as 2026-03-14"
    report(f"Patients' visits have no clear order, so no change is marked; {advice}", unclear)
    table = table.loc[[row for own in rows for row in own]].reset_index(drop=True)
    return table.assign(in_order=~table["patient"].isin(unclear)) if unclear else table


def _read_sheet(path: StrPath, options: Options, words: Columns, first: int | None) -> pd.DataFrame:
    pages = read_worksheets(path, options)
    elsewhere = {name for cells in pages.values() for name in cells}
    is_alone = elsewhere.isdisjoint(options.columns or ())
    sheet = open_sheet(path, options._replace(is_alone=is_alone), "visits")
    for role in ("patient", "task", "image"):
        if role.replace("patient", "subject") not in sheet.headers:
            raise sheet.lacks(role, " or, if the paths say it, give the sheet's folder instead")
    table = sheet.table.rename(columns={"patient": "patient (other)", "subject": "patient"})
    table = _spread_facts(table)
    if "date" in table:
        table["date"] = _drop_times(path, table)
    if "visit" not in table:
        table["visit"] = table.pop("date") if "date" in table else "1"
    check_names(path, table, ["patient", "visit"])
    for name in "patient", "visit", "task", "image":
        reject_cells(path, table, name, table[name].isna(), f"a value in every row, {DELETE}")
    names = table.columns.intersection(["patient", "visit", "date", "task"])
    table[names] = table[names].map(to_text, na_action="ignore")
    texts = table["task"].map(lambda text: translate_tasks(text, words))
    if (table := table[texts != ""].copy()).empty:
        raise FileError(path, "all its tasks are left out.")
    tasks = texts[table.index].map(lambda text: (find_task(text) or [None])[0])
    if odd := table["task"][tasks.isna()].unique().tolist():
        reason = f"row {tasks.isna().idxmax()}: 'task' is {list_some(list(map(repr, odd)), 8)}"
        ask(FileError(path, f"{reason}; expected one of {', '.join(TASKS)}; {TASK_ADVICE}."))
    if "landmarks" in table:
        table["landmarks"] = table["landmarks"].map(lambda n: resolve(n, path), na_action="ignore")
    if "eye_distance_cm" in table and "eye_distance_mm" not in table:
        table["eye_distance_mm"] = 10 * table.pop("eye_distance_cm")
    images = table["image"].map(locate(path, table["image"].tolist()))
    if not (are_files := images.str.lower().str.endswith(MEDIA_SUFFIXES)).any() and not odd:
        reject_cells(path, table, "image", ~are_files, "the name of a photograph or a video")
    table = table.assign(task=tasks, image=images)
    _check_unknown(sheet, table, is_foreign=bool(words))
    check_marks(sheet)
    titles = [cell for row in sheet.titles for cell in row if MIRRORED.search(cell)]
    problem = f"Titles of {path} are not read; if pictures are mirrored, add a column 'mirrored'"
    report(problem, [] if "mirrored" in table else titles)
    add_worksheets(path, pages, table, options, words)
    table = _frames_to_times(path, table, first)
    _check_spans(path, table)
    return table[list(dict.fromkeys(["patient", "visit", "task", "image", *table]))]


def _spread_facts(table: pd.DataFrame) -> pd.DataFrame:
    """Move what a row without a file says of its patient, as in REDCap, to the patient's others."""
    is_bare = table[["task", "image"]].isna().all(axis=1) & table["patient"].notna()
    names = table.columns.intersection(["side", "age", "eye_distance_mm", "eye_distance_cm"])
    if not (facts := [name for name in names if table[name][~is_bare].isna().all()]):
        return table
    is_kept = ~(is_bare & table[facts].notna().any(axis=1))
    return table.fillna(table.groupby("patient")[facts].transform("first"))[is_kept].copy()


def _drop_times(path: StrPath, table: pd.DataFrame) -> pd.Series:
    """Return the dates without their times of day, which differ between a visit's pictures."""
    days = table["date"].map(lambda date: _TIME_OF_DAY.sub("", to_text(date)), na_action="ignore")
    if "visit" not in table:
        n_times = table.groupby(["patient", days, "task"])["date"].transform("nunique")
        expected = "a 'visit' column too, as its task is repeated on that day"
        reject_cells(path, table, "date", n_times > 1, expected)
    return days


def _frames_to_times(path: StrPath, table: pd.DataFrame, first: int | None) -> pd.DataFrame:
    """Fill `start` and `end` from frames, by their videos' own times. The last frame is inside."""
    if (frames := table.filter(["start_frame", "end_frame"])).isna().all(axis=None):
        return table
    first = choose_first_frame(path, frames.min(axis=1), first)
    for name, bound in zip(frames, frames.columns.str.removesuffix("_frame"), strict=True):
        seconds = table.reindex(columns=[bound])[bound].astype(float)
        for video, own in frames[name][seconds.isna()].dropna().groupby(table["image"]):
            times = read_times(video)
            is_outside = ~(own - first).isin(range(len(times)))
            expected = f"one of the {count(len(times), 'frame')} of {video}"
            reject_cells(path, own.to_frame(), name, is_outside, expected)
            edges = np.append(times, get_end(times))
            seconds[own.index] = edges[own.astype(int) - first + (bound == "end")]
        table = table.assign(**{bound: seconds})
    return table


def _check_spans(path: StrPath, table: pd.DataFrame) -> None:
    """Refuse a row whose part of a file holds all of another task, unless that is the rest."""
    spans = table.reindex(columns=["image", "task", "start", "end"])
    spans = spans.fillna({"start": 0, "end": np.inf})
    reject_cells(path, table, "end", spans["end"] <= spans["start"], "a time after 'start'")
    pairs = spans.reset_index(names="row").merge(spans[spans["task"] != REST], on="image")
    holding = pairs.query("task_x != task_y and start_x <= start_y and end_y <= end_x")["row"]
    expected = "a file for each task, or a video with its 'start' and 'end' in seconds"
    reject_cells(path, table, "image", table.index.isin(holding), expected)


def _check_unknown(sheet: Sheet, table: pd.DataFrame, *, is_foreign: bool) -> None:
    """Refuse an unknown column that may tell a side, set a scale or time, or name people."""
    patients, rests = table["patient"], table[table["task"] == REST]
    has_video = table["image"].map(is_video).any()
    visits = table.groupby("patient")["visit"].unique()
    calendars = list_calendars(table["visit"])
    has_order = all(sort_visits(list(own), calendars) for own in visits)
    for name in table.columns.intersection(sheet.unknown):
        texts = table[name].map(to_text).str.lower()
        values = set(texts) - {""}
        is_steady = texts.groupby([patients, table["visit"]]).nunique().max() == 1
        n_twice = [rests.duplicated(["patient", "visit", *n]).sum() for n in ([], [name])]
        splits_rests = n_twice[0] > n_twice[1] == 0 and not texts.is_unique
        changes = table[name].groupby(patients).nunique().max() > 1
        may_count_rows = not is_steady and texts.str.contains(r"\d").any()
        splits_names = not may_count_rows and texts.groupby(patients).nunique().max() > 1
        may_order = "date" not in sheet.headers and changes and not (has_order and is_steady)
        if (role := guess_role(name, texts)) and role not in table:
            sheet.doubt(name, DOUBTS[role], role)
        elif "eye_distance_mm" not in table and values and _DISTANCE.search(name):
            role = f"eye_distance_{'cm' if 'cm' in name.lower() else 'mm'}"
            sheet.doubt(name, "may be the distance between the outer eye corners", role)
        elif (bound := _BOUND.search(name)) and table[name].dtype.kind in "if" and has_video:
            role = ("start" if bound[1] else "end") + "_frame" * ("frame" in name.lower())
            reason = "may time a task: 'start' and 'end' are seconds, unlike 'start_frame'"
            sheet.doubt(name, reason, role)
        elif may_order and are_dates(values):
            sheet.doubt(name, "may be the visits' dates, which give their order", "date")
        elif _IDENTIFIER.search(name) and (splits_rests or splits_names):
            sheet.doubt(name, "tells apart people of one name", "patient")
        elif splits_rests:
            sheet.doubt(name, "tells apart two pictures at rest", "visit")
        elif "side" not in table and not changes and may_be_sides(name, texts):
            sheet.doubt(name, DOUBTS["side"], "side")
        elif is_foreign and "mirrored" not in table and may_be_flags(name, texts):
            sheet.doubt(name, DOUBTS["mirrored"], "mirrored")
        elif "side" not in table:
            report_remarks(sheet.path, table[name])
