"""Columns that give a palsy's side or say that pictures are mirrored, which swaps the sides."""

import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ..exceptions import FileError, InputError
from ..io._cells import MISSING, to_text
from ..io._doubts import is_fact
from ..io._headers import OTHER, Columns, advise, interpret, offer, squash
from ..io._names import split_name
from ..io._reading import ask, tell
from ..io._recordings import locate
from ..io.files import (
    MEDIA_SUFFIXES,
    SHEET_SUFFIXES,
    StrPath,
    list_files,
    list_some,
    read_text,
    reading,
    report,
)
from ..io.sheets import Options, read_cells, reject_cells
from ..limits import MAX_ANNOTATION_BYTES
from ._folders import MIRRORED
from ._tasks import find_task, translate_tasks

_FLAGS = dict.fromkeys(["1", "1.0", "true", "yes", "y", "x", "ja", "oui", "si", "sí"], 1.0)
_FLAGS |= dict.fromkeys(["0", "0.0", "false", "no", "n", "nein", "nee", "non"], 0.0)
_SIDES = dict.fromkeys(MISSING) | {"b": "both", "both": "both", "bilateral": "both"}
_SIDES |= dict.fromkeys(["r", "rt", "right"], "right") | dict.fromkeys(["l", "lt", "left"], "left")
_WORDS: dict[str, tuple[dict, str]] = {
    "mirrored": (_FLAGS, "yes or no; values={'WORD': 'yes'} can name others"),
    "side": (_SIDES, "right, left or both; values={'WORD': 'left'} can name others"),
}
DOUBTS = {
    "mirrored": "may say whether a picture is mirrored",
    "side": "may be the side of the palsy",
}
_LISTING = (
    "add a sheet with the columns patient, side and mirrored, and pass columns={'side': 'side'} "
    "and columns={'mirrored': 'mirrored'}"
)
_SIDE = re.compile(r"[0-3]|[^\d\s]*")
_SEXES = {"m", "f", "w", "male", "female"}
_KEYS = {"subject": "patient", "visit": "visit", "task": "task", "image": "image"}


def read_words(path: StrPath, table: pd.DataFrame, name: str, role: str) -> pd.Series:
    """Return the meanings of a column whose role is "side" or "mirrored"."""
    (meanings, expected), cells = _WORDS[role], table[name].map(to_text).str.lower()
    reject_cells(path, table, name, ~cells.isin(["", *meanings]), expected)
    return cells.map(meanings)


def guess_role(header: str, texts: pd.Series) -> str:
    """Return "mirrored" or "side" if a column's lower-case cells read as that, or else ""."""
    values = set(texts) - {""}
    # Of two words for yes and no, it is enough that we know one.
    is_pair = len(values) == 2 and any(len(word) > 1 and word in _FLAGS for word in values)
    is_flag = is_pair or (values and values <= _FLAGS.keys() and set(texts) != {"1"})
    if (is_flag and not is_fact(header)) or MIRRORED.search(" ".join([header, *values])):
        return "mirrored"
    return "side" if values <= _SIDES.keys() and values - {"b", *MISSING} else ""


def may_be_sides(header: str, texts: pd.Series) -> bool:
    """Tell whether a column's lower-case cells could be sides, in any language or code."""
    values = set(texts) - {"", *MISSING}
    is_other = is_fact(header) or values <= _SEXES
    return not is_other and len(values) <= 3 and all(map(_SIDE.fullmatch, values))


def may_be_flags(header: str, texts: pd.Series) -> bool:
    """Tell whether they could be yes and no, in a language that we do not know."""
    return may_be_sides(header, texts) and len(set(texts) - {"", *MISSING}) <= 2


def add_sides(
    folder: StrPath, visits: pd.DataFrame, options: Options, tasks: Columns
) -> pd.DataFrame:
    """Give a folder's files the `side` and `mirrored` of the sheets beside them.

    Such a sheet may be about something else, so the user must name or dismiss those columns.
    """
    if "side" in visits:
        visits["side"] = _translate(visits["side"], options)
        read_words(folder, visits.set_axis("of " + visits["image"]), "side", "side")
    points = {str(Path(image).with_suffix(".txt")) for image in visits["image"]}
    notes: list[str] = []
    unread, unmet = [], {squash(name): name for name in options.columns or ()}
    for path in [file for file in list_files(folder, SHEET_SUFFIXES) if file not in points]:
        cells = _read_text(path, options)
        notes += [path] * (cells.shape[1] < 2 or path.lower().endswith(".txt"))
        cells = _read_foreign(path, visits, options) if cells.empty else cells
        if {"measure", "weak_side"} <= set(cells):  # the table of an earlier report
            continue
        unmet = {key: name for key, name in unmet.items() if key not in map(squash, cells)}
        doubts = _add_columns(path, cells, visits, options, tasks)
        other = " Or give this sheet in the place of its folder." * _lists_files(cells, options)
        for name, role in doubts.items():
            doubt = f"the column {name!r} ({list_some(cells[name][cells[name] != ''].unique())})"
            ask(FileError(path, f"{doubt} {DOUBTS[role]}. {offer(name, role)}{other}"))
        unread += [] if doubts or _find_said(cells, options) else [path]
    dismissed = {squash(Path(path).name) for path in unread} & unmet.keys()
    for key in unmet.keys() - dismissed:
        raise FileError(folder, f"holds no sheet with a column {unmet[key]!r}.")
    unread = [path for path in unread if squash(Path(path).name) not in dismissed]
    for path in [path for path in notes if path in unread] if "mirrored" not in visits else ():
        _check_note(path, options.encoding)
    problem = "Sheets in the folder are not read, so they give no side or mirroring"
    report(f"{problem}; for those, {_LISTING}", unread)
    return visits


def _check_note(path: str, encoding: str | None) -> None:
    """Refuse a note that speaks of mirroring: free text is not read, and it swaps the sides."""
    with suppress(InputError), reading(path, "a note"):  # else it is a workbook
        lines = read_text(path, MAX_ANNOTATION_BYTES, encoding).splitlines()
        for line in [line for line in lines if MIRRORED.search(line)][:1]:
            other = f"or else pass {advise(Path(path).name, OTHER)}"
            ask(FileError(path, f"says {line[:100]!r}. If any are mirrored, {_LISTING}; {other}."))


def report_remarks(path: StrPath, cells: pd.Series) -> None:
    """Warn of a column of free text that names sides, in a sheet that has none."""
    advice = f"pass {advise(str(cells.name), 'side')}, or add a column 'side'"
    remarks = cells[cells.map(to_text).str.contains(r"(?i)\b(?:left|right)\b")].unique()
    report(f"Remarks in {path} are not read; if they give the palsy's side, {advice}", remarks)


def read_worksheets(path: StrPath, options: Options) -> dict[str, pd.DataFrame]:
    """Return a workbook's worksheets, but for those that list files; any may give sides."""
    if not str(path).lower().endswith((".xlsx", ".xlsm")):
        return {}
    with reading(path, "a table"), pd.ExcelFile(path, engine="openpyxl") as book:
        names = [str(name) for name in book.sheet_names if name != options.sheet]
    pages = {name: _read_text(str(path), options._replace(sheet=name)) for name in names}
    return {name: cells for name, cells in pages.items() if not _lists_files(cells, options)}


def add_worksheets(
    path: StrPath,
    pages: dict[str, pd.DataFrame],
    visits: pd.DataFrame,
    options: Options,
    tasks: Columns,
) -> None:
    """Give visits the `side` and `mirrored` that the user names in other worksheets, or warn."""
    found = []
    for page, cells in pages.items():
        if cells.empty:
            cells = _read_foreign(str(path), visits, options._replace(sheet=page))
        for name, role in _add_columns(str(path), cells, visits, options, tasks).items():
            found += [f"{advise(name, role)} for {name!r} in {page!r}"] * (role not in visits)
    report(f"Other worksheets of {path} may give sides or mirroring; if so, pass", found)


def _find_said(cells: pd.DataFrame, options: Options) -> dict[str, str | None]:
    """Return the roles that the user gives a sheet's columns."""
    said = {squash(name): role for name, role in (options.columns or {}).items()}
    return {name: said[squash(name)] for name in cells if squash(name) in said}


def _find_roles(cells: pd.DataFrame, options: Options) -> dict[str, str]:
    said = _find_said(cells, options)
    return {name: interpret(said.get(name, name) or OTHER, "visits")[0] for name in cells}


def _lists_files(cells: pd.DataFrame, options: Options) -> bool:
    are_media = cells.map(lambda cell: cell.lower().endswith(MEDIA_SUFFIXES)).any(axis=None)
    return bool(are_media) or "image" in _find_roles(cells, options).values()


def _translate(cells: pd.Series, options: Options) -> pd.Series:
    values = {to_text(word).lower(): to_text(new) for word, new in (options.values or {}).items()}
    return cells.str.lower().replace(values)


def _add_columns(
    path: str, cells: pd.DataFrame, visits: pd.DataFrame, options: Options, tasks: Columns
) -> dict[str, str]:
    """Give visits the `side` and `mirrored` that the user names; return others that may be so."""
    said, roles = _find_said(cells, options), _find_roles(cells, options)
    ranked = sorted(cells, key=lambda name: (name not in said, interpret(name, "visits")[1]))
    keys = {_KEYS[roles[name]]: name for name in ranked[::-1] if roles[name] in _KEYS}
    for name, role in [(name, roles[name]) for name in said if roles[name] in DOUBTS]:
        words = cells.assign(**{name: _translate(cells[name], options)})
        words[name] = read_words(path, words, name, role)
        # A side holds for all of a patient's visits, but mirroring only for its date's.
        dates = [n for n in roles if roles[n] == "date" and role == "mirrored"]
        own = {"visit": dates[0]} | keys if dates else keys
        found = _match(path, words, own, name, visits, tasks)
        visits[role] = found.combine_first(visits.get(role, found))
        tell(f"{name!r} in {path} gives {found.count()} files their {role!r}.")
    doubts = {}
    for name in cells.columns.difference(list(said), sort=False):
        texts = cells[name].str.lower()
        role = roles[name] or guess_role(name, texts) or "side" * may_be_sides(name, texts)
        is_idle = all(text in ("", *MISSING) or _FLAGS.get(text) == 0 for text in texts)
        if role in DOUBTS and not is_idle and not (role == "side" and "side" in visits):
            doubts[name] = role
    return doubts


def _read_text(path: str, options: Options) -> pd.DataFrame:
    """Return the cells of all a file's worksheets as text; none if it is no table of patients."""
    every = {} if options.sheet else {"worksheet": OTHER}
    with suppress(FileError), reading(path, "a table"):
        own = options._replace(columns={**every, **(options.columns or {})})
        cells = read_cells(path, own, "visits")
        table = cells.table.to_pandas().set_axis(cells.rows).dropna(how="all")
        table = table.loc[:, ~table.columns.duplicated()].drop(columns=[*every], errors="ignore")
        for name in table if options.fill_down else ():
            if interpret((options.columns or {}).get(name) or name, "visits")[0] in _KEYS:
                table[name] = table[name].ffill()
        return table.map(to_text).astype(str)
    return pd.DataFrame()


def _read_foreign(path: str, visits: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return a sheet that has no header of ours, if it names one of the patients."""
    cells = _read_text(path, options._replace(columns={"#1": OTHER}))
    if set(map(split_name, visits["patient"])).isdisjoint(map(split_name, cells.to_numpy().flat)):
        return pd.DataFrame()
    top = int((cells != "").sum(axis=1).argmax())
    cells = cells.set_axis(cells.iloc[top].tolist(), axis=1).iloc[top + 1 :]
    return cells.loc[:, ~cells.columns.duplicated()]


def _match(
    path: str,
    cells: pd.DataFrame,
    keys: dict[str, str],
    name: str,
    visits: pd.DataFrame,
    tasks: Columns,
) -> pd.Series:
    """Return each file's cell in the column `name`. `keys` are the headers that name the rows."""
    rows = pd.DataFrame({key: cells[header] for key, header in keys.items()}, cells.index)
    if keys.keys().isdisjoint(["patient", "image"]):  # it may be in one patient's own folder
        is_beside = visits["image"].map(lambda image: Path(path).parent in Path(image).parents)
        if visits["patient"][is_beside].nunique() != 1:
            raise FileError(path, f"names no patient or file; pass {advise('HEADER', 'patient')}.")
        visits = visits[is_beside]
        rows["patient"] = visits["patient"].iloc[0]
    if "image" in keys:
        rows = rows["image"].map(locate(path, rows["image"].tolist())).to_frame()
    elif "task" in keys:
        rows["task"] = [(find_task(translate_tasks(t, tasks)) or [t])[0] for t in rows["task"]]
    theirs, ours = (t[list(rows)].map(split_name).apply(tuple, axis=1) for t in (rows, visits))
    meanings: dict[tuple, object] = {}
    known, is_unlisted = set(ours), ~ours.isin(set(theirs))
    for row, meaning in cells[name].dropna().items():
        if meanings.setdefault(theirs[row], meaning) != meaning:
            advice = f"pass {advise('HEADER', 'visit')} if a column tells them apart"
            raise FileError(path, f"row {row}: {name!r} contradicts an earlier row; {advice}.")
        if theirs[row] not in known and is_unlisted.any():
            own = " ".join(visits[list(rows)][is_unlisted].iloc[0])
            reason = f"row {row}: {' '.join(rows.loc[row])!r} fits no file, and {own!r} has no row"
            dismiss = f"pass {advise('HEADER', OTHER)} if a column is about something else"
            raise FileError(path, f"{reason}; name them alike, or {dismiss}.")
    return pd.Series([meanings.get(key) for key in ours], visits.index, object)
