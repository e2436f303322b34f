"""Tables as people save them: CSV, Excel and Parquet.

Cells are first read as text, so that nothing is lost before a column's meaning is known.
"""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable
from datetime import time
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from .._parameters import check_option
from ..exceptions import FileError, InputError
from ..frames import is_landmark_column
from ..limits import MAX_ANNOTATION_BYTES
from . import _cells, _headers
from ._cells import DELETE, FLAGS, SKIP, Column, Values, convert_column, to_text, translate
from ._headers import FIELD, LAYOUT, OTHER, ROW, TIME_COLUMN, Columns, advise, offer, squash
from ._layouts import find_labels, join_headers, list_fields, reshape
from ._reading import ask, asking_at_once, get_assumption, hint, tell
from .files import StrPath, check_size, count, list_some, read_text, reading, report

Source: TypeAlias = StrPath | pd.DataFrame
UNITS = {"seconds": "_s", "milliseconds": "_ms", "frames": "_frame"}  # as roles end
_UNIT = r"(?i)(?<![a-z/])(?<!\d )(?:(?P<_s>s|secs?)|(?P<_ms>ms|msec)|(?P<_frame>frames?))\W*$"
_NOTED = re.compile(rf"(.+?)[(\[](?!{OTHER}\))")  # a header, and a note in brackets
_NAMES = ("image", "sequence", "subject", "coder", "visit", "date")  # often written only once
_NO_NAMES = pa.array(["n/a", "N/A", "#N/A"])
_LABELS = ("image", "subject", "coder", "side", "mirrored", "origin")  # may stand above a table
_TITLE_ROWS = 50  # how far down the header is looked for
_WORKSHEET = "worksheet"  # the column of the worksheets' names, which stacks them if it has a role
_FOREIGN = {  # how files that hold no table begin, and what to do with them
    rb"\*\*\* Header Start": "a raw E-Prime log; open its .edat file in E-DataAid, choose File > "
    "Export in the format for Excel, and pass that file",
    rb"Scenario -": "a log of Presentation; list its trials with `condition`, `onset` and "
    "`duration` in seconds (its times over 10,000), and the video's start as `origin`",
    rb'\s*(\[\s*)?\{\s*"|<\?xml': "JSON or XML; make a DataFrame with a row for each item",
    rb"#\d\s*\n\S+ \(": "a project that Datavyu saved as CSV; export its cells instead",
    rb"\s*(\d\.\d{7}e\+0+[01]\s+){2}": "a label file of CK+; load the folder that holds "
    "`cohn-kanade-images` (the pictures) and `FACS` with datasets.load_ckplus",
}
_Score = Callable[[list[str]], tuple[int, int]]  # how much a row is like a header


class Options(NamedTuple):
    """What the user says of a sheet. The fields are `load_study`'s parameters."""

    sheet: str | None = None
    columns: Columns | None = None
    values: Values | None = None
    fill_down: bool = False
    encoding: str | None = None
    time_unit: str | None = None
    frame_rate: float | None = None
    blanks: str | None = None
    is_alone: bool = True  # else `columns` may be about the other files that are read

    @property
    def has_header(self) -> bool:
        """Whether the columns go by their names, and not by numbers such as `#1`."""
        return not any(re.fullmatch(r"#\d+", name) for name in self.columns or ())


class Sheet(NamedTuple):
    """A table whose columns are named after their roles."""

    path: StrPath
    kind: str
    table: pd.DataFrame
    headers: dict[str, str]  # of the columns that have a role, as the file writes them
    unknown: list[str]  # the columns of which neither their header nor the user says anything
    titles: list[list[str]]  # the rows above the header

    def lacks(self, role: str, other_way: str = "") -> FileError:
        """Return the error for a role that no column has."""
        advice = advise("HEADER", role) + other_way
        return FileError(self.path, f"has no {role!r} column; pass {advice}.")

    def describe(self, names: list[str]) -> str:
        """Return columns' headers, each with its first few values."""
        top = (self.table[name].dropna().iloc[:1000].astype(str) for name in names[:20])
        shown = [f"{own.name!r} ({list_some(own.str.removesuffix('.0').unique())})" for own in top]
        return list_some(shown + names[20:], 20)

    def doubt(self, name: str, reason: str, role: str) -> None:
        """Ask whether an unknown column has a role."""
        reason = f"the column {self.describe([name])} {reason}. {offer(name, role)}"
        ask(FileError(self.path, reason))
        self.unknown.remove(name)


class _Cells(NamedTuple):
    titles: list[list[str]]  # the rows above the header
    table: pa.Table  # with null for an empty cell
    rows: Any  # their numbers in the file
    separator: str = ""
    is_text: bool = True  # Parquet's cells have their types


class _Unsaved(str):
    """A name under which a DataFrame passes for a file in the working folder."""

    table: pd.DataFrame


def name_source(source: Source) -> StrPath:
    """Return a path that exists, or a name that `open_sheet` takes for its DataFrame."""
    if not isinstance(source, pd.DataFrame):
        if not Path(source).exists():
            raise FileError(source, "there is no such file or folder.")
        return source
    name = _Unsaved("DataFrame")
    name.table = source
    return name


@asking_at_once()
def read_sheet(
    path: Source,
    *,
    sheet: str | None = None,
    columns: Columns | None = None,
    values: Values | None = None,
    fill_down: bool = False,
    encoding: str | None = None,
    blank_is_absent: bool = False,
) -> pd.DataFrame:
    """Read a table of frames, codes or results.

    The separator and the header row are found, empty rows are dropped, and known columns get their
    standard names (`au 4` becomes `AU04`). Names stay text, so subject `007` keeps its zeros.

    Parameters
    ----------
    path : path-like or DataFrame
        A .csv, .tsv, .txt, .xlsx or .parquet file, or a table that you have reshaped.
    sheet : str, optional
        The worksheet, if a workbook has several tables.
    columns : dict, optional
        The roles of columns whose headers do not say, as in ``{"Picture ID": "image"}``. "other"
        carries a column along unread, and None leaves it out. Without a header row, they are "#1",
        "#2" and so on. A role for "worksheet" reads all worksheets, with their names as a column.
        :doc:`/files` shows how to join, stack, turn and split columns.
    values : dict, optional
        What your own codes mean, as in ``{"999": None, "ja": "yes"}``. None is not coded.
        ``{"Valid: 0": "skip"}`` leaves out the rows with that cell; a word needs no header.
    fill_down : bool, default=False
        Whether an empty or merged cell repeats the recording, subject, coder or visit above it.
    encoding : str, optional
        That of a text file, such as "cp1250" or "gbk", if it is not UTF-8, UTF-16 or Windows-1252.
    blank_is_absent : bool, default=False
        Whether an empty cell or a dash in a column of levels is 0, and not NaN.

    Returns
    -------
    DataFrame
        Indexed by the row numbers that a spreadsheet shows.
    """
    blanks = "absent" if blank_is_absent else None
    options = Options(sheet, columns, values, fill_down, encoding, blanks=blanks)
    return open_sheet(name_source(path), options).table


def open_sheet(path: StrPath, options: Options, kind: str | None = None) -> Sheet:
    """Read a sheet of "trials" or "visits" or, by default, of the kind that its header shows."""
    check_option(options.time_unit, "time_unit", [None, *UNITS])
    said = options.columns or {}
    roles, wide = _headers.MAIN_ROLES[kind or "codes"], _headers.WIDE[kind or "codes"]
    hint(f"The main roles are {roles}. {wide} {_headers.JOINING}")
    with reading(path, "a table"):
        cells = read_cells(path, options, kind)
        if cells.is_text and not len(cells.rows):
            raise InputError("it has a header but no rows, or a layout that needs columns=")
        header = list(map(_cells.unescape, cells.table.column_names))
        spelled = {squash(cell): cell for cell in header}
        keys = [n if n in header or "{" in n else spelled.get(squash(n), n) for n in said]
        own: Columns = dict(zip(keys, said.values(), strict=True))
        cells = _fill_down(cells, own, kind or "codes") if options.fill_down else cells
        is_turned = ROW in own.values()  # else a skipped cell takes only its own stacked row along
        cells = _skip_rows(path, cells, options) if is_turned else cells
        has_fields = any(map(FIELD.search, own.keys() - header))
        if has_fields or _headers.LISTS in own.values() or _headers.SPAN in own.values():
            frame = cells.table.to_pandas().set_axis(cells.rows).map(_show).astype(object)
            frame, own = reshape(frame, own, kind or "codes")
            cells = cells._replace(table=_from_frame(frame).table, rows=frame.index, is_text=True)
            header = cells.table.column_names
        cells = cells if is_turned else _skip_rows(path, cells, options)
        if options.is_alone and (absent := own.keys() - header):
            raise InputError(f"it has no column {absent.pop()!r}, only {list_some(header, 12)}")
        kind = kind or _headers.find_kind(header, own)
        sheet = _name_columns(path, cells, header, kind, options._replace(columns=own))
    lost = [row for row in cells.titles if sum(bool(re.fullmatch(r"[\d.,:]+", c)) for c in row) > 1]
    report(f"Rows above the header of {path} hold numbers, but are not read", lost)
    _check_notes(sheet)
    if guess := get_assumption(path):  # a file's name is found or not, but any other name passes
        names = sheet.table.filter([*_NAMES[1:], "condition"]).map(to_text).to_numpy().flat
        report(f"{guess}. Check these names", sorted({n for n in names if not n.isascii()}))
    if sheet.unknown:
        hint(f"These columns have no role yet: {sheet.describe(sheet.unknown)}.")
    _tell_columns(sheet)
    return sheet


def _fill_down(cells: _Cells, said: Columns, kind: str) -> _Cells:
    """Repeat names down the filled rows, before any row is left out or any name joined."""
    table, is_filled = cells.table, np.any([own.is_valid() for own in cells.table.columns], axis=0)
    joined = [name for key, role in said.items() if role in _NAMES for name in list_fields(key)]
    for n, name in enumerate(table.column_names):
        if name in joined or _headers.interpret(said.get(name) or name, kind)[0] in _NAMES:
            own = pc.if_else(pc.is_in(table[n], pa.array([*'"\N{DITTO MARK}'])), None, table[n])
            above = pc.fill_null_forward(pc.if_else(pc.equal(own, name), None, own))
            filled = pc.coalesce(own, pc.if_else(is_filled, above, None))
            table = table.set_column(n, name, filled)
    return cells._replace(table=table)


def _skip_rows(path: StrPath, cells: _Cells, options: Options) -> _Cells:
    """Leave out the rows that have a cell, which must be tied to a column if it may be in any."""
    for key in [to_text(key) for key, meaning in (options.values or {}).items() if meaning == SKIP]:
        found, rows = {}, pd.Index(cells.rows)
        for name, own in zip(cells.table.column_names, cells.table.columns, strict=True):
            cell = _cells.simplify(re.sub(rf"(?i)^{re.escape(name)}: *", "", key))
            if (is_it := own.to_pandas().fillna("").map(_cells.simplify).to_numpy() == cell).any():
                found[name] = is_it
        is_code = not re.search(r"[^\W\d]{2}|\D:", key) or key.lower() in FLAGS
        if (found and is_code) or len(set(map(tuple, found.values()))) > 1:
            ways = " or ".join(f"values={ {f'{name}: {key}': SKIP} }" for name in found)
            raise InputError(f"say in which column {key!r} marks the rows to skip, as in {ways}")
        report(f"No row of {path} has a cell to skip", [key] * (options.is_alone and not found))
        for name, is_it in list(found.items())[:1]:
            tell(f"Rows of {path} are left out by {name!r}: {list_some(rows[is_it], 20)}.")
            cells = cells._replace(table=cells.table.filter(~is_it), rows=rows[~is_it])
    return cells


def _check_notes(sheet: Sheet) -> None:
    """Refuse a header that names a missing role but for a note, as `Side (1=right)` does."""
    main = _headers.MAIN_ROLES.get(sheet.kind, _headers.MAIN_ROLES["codes"]).split(", ")
    missing = set(main) - {role.partition("_")[0] for role in sheet.headers}
    for match in list(filter(None, map(_NOTED.match, sheet.unknown))):
        if (role := _headers.find_roles([match[1]], sheet.kind, {})[0]) in missing:
            sheet.doubt(match.string, "has a note that may change its meaning", role)


def _name_columns(
    path: StrPath, cells: _Cells, header: list[str], kind: str, options: Options
) -> Sheet:
    """Give each column its role's name and type. Empty rows and repeats of the header go."""
    arrays, roles = cells.table.columns, _headers.find_roles(header, kind, options.columns or {})
    is_filled = np.logical_or.reduce([np.asarray(array.is_valid()) for array in arrays])
    is_filled |= not cells.is_text
    if cells.is_text and pc.index(arrays[0], header[0]).as_py() >= 0:
        are_names = [pc.is_in(a, pa.array([n])) for a, n in zip(arrays, header, strict=True)]
        is_filled &= ~np.all(are_names, axis=0)
    index, table, headers, unknown = pd.Index(cells.rows)[is_filled], {}, {}, []
    for cell, role, array in zip(header, roles, arrays, strict=True):
        if role is None:
            continue
        name, array = cell, array if is_filled.all() else array.filter(is_filled)
        if role in ("", OTHER):
            if name in table or name in roles or _headers.find_roles([name], kind, {}) == [name]:
                name += f" ({OTHER})"  # lest it be taken for that role
            unknown += [] if role else [name]
        else:
            headers[name := _add_unit(role, cell, array, options.time_unit)] = cell
            array = translate(array, name, options.values or {}, options.blanks)
            array = pc.fill_null_forward(array) if options.fill_down and name in _NAMES else array
            if name in _NAMES and cells.is_text and "fit_ok" not in roles:  # `NA` may be initials
                array = pc.if_else(pc.is_in(array, _NO_NAMES), None, array)
        role = name if name in headers else ""
        column = Column(cell, role, array, index, cells.separator, options.frame_rate)
        table[name] = convert_column(column) if cells.is_text else array.to_pandas().set_axis(index)
        if role == "timestamp" and _add_unit("onset", cell, array, options.time_unit) == "onset_ms":
            table[name] = table[name] / 1000
    return Sheet(path, kind, pd.DataFrame(table, index=index), headers, unknown, cells.titles)


def _add_unit(role: str, header: str, cells: Any, time_unit: str | None) -> str:
    """Return the role of times with their unit: a clock's, or the header's, or the user's."""
    if not (bound := TIME_COLUMN.fullmatch(role)):
        return role
    is_clock = cells.type == pa.string() and pc.any(pc.match_substring(cells, ":")).as_py()
    written = (word := re.search(_UNIT, header)) and word.lastgroup
    return bound[1] + ("_s" if is_clock else bound[2] or written or UNITS.get(time_unit or "", ""))


def _tell_columns(sheet: Sheet) -> None:
    roles = {role: cell for role, cell in sheet.headers.items() if not is_landmark_column(role)}
    found = [role if role == cell else f"{cell!r} is {role}" for role, cell in roles.items()]
    if n_coordinates := len(sheet.headers) - len(roles):
        found.insert(0, count(n_coordinates // 2, "landmark"))
    lines = [f"  Columns: {list_some(found, 24)}"]
    topic = (*lines, *(unused := [name for name in sheet.table if name not in sheet.headers]))
    lines += [f"  Not used: {sheet.describe(unused)}"] * bool(unused)
    for row, cells in sheet.table[:1][list(roles)].astype(object).iterrows():
        values = [f"{role} {to_text(value)}" for role, value in cells.dropna().items()]
        lines.append(f"  Row {row}: {list_some(values, 8)}")
    tell("\n".join([f"Reading {sheet.path}, {count(len(sheet.table), 'row')}:", *lines]), topic)


def reject_cells(
    path: StrPath, table: pd.DataFrame, name: str, bad: np.ndarray | pd.Series, expected: str
) -> None:
    """Raise an error that names the first row of a sheet where `bad` is true, if there is one."""
    if (bad := np.asarray(bad)).any():
        found = repr(text) if (text := to_text(table[name].iloc[bad.argmax()])) else "empty"
        row = table.index[bad.argmax()]
        raise FileError(path, f"row {row}: {name!r} is {found}; expected {expected}.")


def check_names(path: StrPath, table: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse columns of names that are only partly filled, as by merged cells."""
    for name in table.columns.intersection(list(names)):
        is_empty = table[name].isna() & table[name].notna().any()
        way = f"Pass fill_down=True if the one above holds, {DELETE}."
        way = LAYOUT if is_empty.iloc[:1].any() else way
        reject_cells(path, table, name, is_empty, f"a value in every row. {way[:-1]}")


def read_cells(path: StrPath, options: Options, kind: str | None) -> _Cells:
    """Return a sheet's cells as they are written, below the row that is most like a header."""

    def score(cells: list[str]) -> tuple[int, int]:
        if not options.has_header:  # so the first row wins
            return any(cells), 0
        if ROW in (options.columns or {}).values():  # so the first of the longest wins
            return max((n for n, cell in enumerate(cells) if cell), default=0), 0
        return _headers.count_known(cells, kind, options.columns), sum(map(bool, cells))

    if isinstance(path, _Unsaved):
        return _from_frame(path.table)
    if (suffix := Path(path).suffix.lower()) == ".parquet":
        cells = _read_parquet(path)
        is_plain = not (options.values or options.fill_down or options.blanks == "absent")
        return cells if is_plain else _from_frame(cells.table.to_pandas())
    if suffix in (".xlsx", ".xlsm"):
        return _read_excel(path, options, kind, score)
    return _add_labels(_read_csv(path, options, score), options, kind)


def _add_labels(cells: _Cells, options: Options, kind: str | None) -> _Cells:
    """Make columns of the labels above a table, unless they cannot matter."""
    if not (any(map(any, cells.titles)) and len(cells.rows)):
        return cells
    table, said = cells.table, options.columns or {}
    labels = find_labels(cells.titles, table.to_pandas().astype(object).fillna(""))
    table, rows = table.take(labels.index.to_numpy()), pd.Index(cells.rows)[labels.index]
    names, is_judged = [*table.column_names, *labels], kind or _WORKSHEET in said
    roles = {n: _headers.interpret(said.get(n) or n, kind or "log")[0] for n in names}
    listed = [table[n] for n in table.column_names if roles[n] in ("image", "sequence")]
    has_several = kind != "visits" and any(pc.count_distinct(own).as_py() > 1 for own in listed)
    for name in labels.columns.difference(table.column_names, sort=False):
        is_new = roles[name] not in map(roles.get, cells.table.column_names)
        may_matter = labels[name].nunique() > 1 or (name != "title" and is_judged)
        is_for_all = roles[name] == "subject" and is_new and labels[name].nunique() == 1
        if is_for_all and has_several and name not in said:
            reason = f"its title {name!r} would give all its recordings one person"
            raise InputError(f"{reason}. {offer(name, 'subject')[:-1]}")
        if name in said or (roles[name] in _LABELS and is_new if roles[name] else may_matter):
            table = table.append_column(name, pa.array(labels[name], pa.string()))
    return cells._replace(table=table, rows=rows)


def _split_header(
    rows: list[list[str]], options: Options, score: _Score
) -> tuple[list[list[str]], list[str], int]:
    """Return the titles and the header among a sheet's top rows, and how many rows they take."""
    header = max(rows, key=score, default=[])
    if not score(header)[0]:
        raise InputError(
            "no row names a column such as 'image', 'onset' or 'AU04'; its widest has "
            f"{list_some(header, 20) or 'no cells'}. Give each its role, as in "
            f"{advise('HEADER', 'image')}, or {advise('#1', 'image')} if there is no header row. "
            "Commas, semicolons or tabs must part the cells"
        )
    if not options.has_header:
        return [], [f"#{n + 1}" for n in range(max(map(len, rows)))], 0
    at = rows.index(header)
    for top in [top for top in (at, at - 1) if 0 <= top < len(rows) - 1]:
        if joined := join_headers(rows[top], rows[top + 1], is_known=top < at):
            return rows[:top], joined, top + 2
    return rows[:at], header, at + 1


def _read_csv(path: StrPath, options: Options, score: _Score) -> _Cells:
    content = read_text(path, MAX_ANNOTATION_BYTES, options.encoding).encode()
    if is_list := set(options.columns or ()) == {"#1"}:  # of names, which may hold blanks
        content = re.sub(rb"(?m)^# .*", b"", content)
    elif re.match(rb".*\S  +\S", content) and not re.search(rb"[,;\t|]", content):  # lined up
        content = re.sub(rb"(?<=\S)  +(?=\S)", b"\t", content)
    head = b"".join(islice(io.BytesIO(content), 2 * _TITLE_ROWS)).splitlines(keepends=True)
    lines = [line.decode() for line in head[: 2 * _TITLE_ROWS]]
    for beginning, remedy in _FOREIGN.items():
        if re.match(beginning, content):
            raise InputError(f"it is {remedy}")
    marks = ",;\t|" if options.has_header or is_list else "\t;|, "
    tops = {m: [split_line(line, m) for line in lines] for m in marks if m in "".join(lines) + ","}
    widths = {m: {len(row) for row in rows if any(row)} for m, rows in tops.items()}
    even = [m for m in tops if len(widths[m]) == 1 < max(widths[m])] or tops
    separator = max(even, key=lambda m: max((score(r) for r in tops[m] if r[1:]), default=(0, 0)))
    titles, header, number = _split_header(tops[separator][:_TITLE_ROWS], options, score)
    # Programs differ on a separator at the end of the header and of the rows.
    if (first := next(filter(any, tops[separator][number:]), None)) is None:
        return _Cells(titles, pa.table({}), [])
    if not any(header[len(first) :] + first[len(header) :]):
        header = (header + [""] * len(first))[: len(first)]
    ragged: list[Any] = []
    names = list(map(str, range(len(header))))
    start = sum(map(len, head[:number]))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(content)[start:]),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**23),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: ragged.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if b'"' in content and content.count(b"\n", start, -1) >= len(table) + len(ragged):
        _check_quotes(content[start:].decode(), separator, number + 1)
    rows = np.delete(np.arange(len(table) + len(ragged)), [row.number - 1 for row in ragged])
    below = [row.text for row in ragged if row.number > rows.max(initial=0)]
    notes = [line for line in below if separator not in line and len(line.split()) > 1]
    report(f"Lines below the table of {path} are left out", notes)
    for row in ragged:
        if row.text.strip(f' \t"{separator}') and row.text not in notes:
            counts = f"has {row.actual_columns} cells, but the header has {len(header)}"
            raise InputError(f"row {number + row.number} {counts}: {row.text[:60]!r}")
    return _Cells(titles, _gather(header, table.columns), rows + number + 1, separator)


def _check_quotes(text: str, separator: str, row: int) -> None:
    """Tell cells of several lines from a stray quote, after which Arrow swallows whole rows."""
    try:
        for _ in csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True):
            row += 1
    except csv.Error:
        raise InputError(f"row {row} opens a quote that is not closed") from None


def split_line(line: str, separator: str) -> list[str]:
    """Return the stripped cells of one line."""
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _read_excel(path: StrPath, options: Options, kind: str | None, score: _Score) -> _Cells:
    import openpyxl

    with Path(path).open("rb") as file:
        with zipfile.ZipFile(file) as archive:
            check_size(path, sum(m.file_size for m in archive.infolist()), MAX_ANNOTATION_BYTES)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        if options.sheet not in (None, *book.sheetnames):
            raise InputError(f"it has no worksheet {options.sheet!r}, only {book.sheetnames}")
        pages: dict[str, Any] = {}
        for page in [book[options.sheet]] if options.sheet else book.worksheets:
            page.reset_dimensions()  # some programs record them wrongly
            pages[page.title] = [row and _show_cells(row) for row in page.iter_rows()] or [[]]
    known = {name: max(map(score, rows[:_TITLE_ROWS]))[0] for name, rows in pages.items()}
    names = [name for name in pages if known[name]] or [*pages][:1]
    if is_stacked := _WORKSHEET in (options.columns or ()):
        minor = [name for name in names if 0 < 2 * known[name] <= max(known.values())]
        report(f"Worksheets of {path} have other columns, so they are left out", minor)
        names = [name for name in names if name not in minor] or names
    elif len(names) > 1:
        raise InputError(
            f"it has the worksheets {names}; choose one with sheet=, or read all with "
            f"{advise(_WORKSHEET, 'subject')} or whichever role their names have"
        )
    tables, labels = [], list[int | str]()
    for name in names:
        titles, header, start = _split_header(pages[name][:_TITLE_ROWS], options, score)
        rows = {number: row for number, row in enumerate(pages[name][start:], start + 1) if row}
        cells = _Cells(titles, _to_table(header, rows.values()), list(rows))
        cells = _add_labels(cells, options, kind)
        own = pa.array([name] * len(cells.rows), pa.string())
        tables.append(cells.table.append_column(_WORKSHEET, own) if is_stacked else cells.table)
        labels += [f"{number} of {name!r}" if is_stacked else number for number in cells.rows]
    table = pa.concat_tables(tables, promote_options="default") if is_stacked else tables[0]
    return _Cells(titles, table, labels)


def _to_table(header: list[str], rows: Iterable[list[str]]) -> pa.Table:
    used = [cells for cells in zip_longest(header, *rows, fillvalue="") if any(cells)]
    return _gather([c[0] for c in used], (pa.array(c[1:], pa.string()) for c in used))


def _gather(header: list[str], columns: Iterable[Any]) -> pa.Table:
    """Return a table without the nameless empty columns."""
    pairs = enumerate(zip(header, map(_trim, columns), strict=True), 1)
    kept = [(name or f"column_{n}", c) for n, (name, c) in pairs if name or c.null_count < len(c)]
    return pa.table([cells for _, cells in kept], [name for name, _ in kept])


def _from_frame(frame: pd.DataFrame) -> _Cells:
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    rows = [list(map(_show, row)) for row in frame.astype(object).to_numpy()]
    return _Cells([], _to_table(list(map(str, frame)), rows), range(len(frame)))


def _show(value: Any) -> str:
    return to_text(value).strip().removesuffix(" 00:00:00")


def _show_cells(row: Iterable[Any]) -> list[str]:
    """Return the cells as text, up to the last filled one. A whole number keeps its zeros."""
    cells = []
    for cell in row:
        if isinstance(value := cell.value, time) and "s" not in cell.number_format:
            # Excel takes a typed 1:05 for hours and minutes. It must read as it does in a CSV.
            value = value if value.second else value.isoformat("minutes")
        is_padded = isinstance(value, int) and not cell.number_format.strip("0")
        cells.append(_show(value).zfill(len(cell.number_format) if is_padded else 0))
    return cells[: max((i for i, cell in enumerate(cells, 1) if cell), default=0)]


def _read_parquet(path: StrPath) -> _Cells:
    with Path(path).open("rb") as handle:
        file = pyarrow.parquet.ParquetFile(handle, page_checksum_verification=True)
        n_cells = file.metadata.num_rows * file.metadata.num_columns
        check_size(path, 8 * n_cells, MAX_ANNOTATION_BYTES)
        table = file.read()
    return _Cells([], table, range(1, len(table) + 1), is_text=False)


def _trim(column: Any) -> Any:
    """Strip the cells, and make the empty ones null."""
    column = pc.utf8_trim_whitespace(column)
    is_empty = pc.equal(column, "")
    return pc.if_else(is_empty, None, column) if pc.any(is_empty).as_py() else column
