"""Tables as people save them: CSV, Excel and Parquet.

Cells are first read as text, so that nothing is lost before a column's meaning is known.
"""

import csv
import io
import re
import zipfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..exceptions import FileError, InputError
from ..frames import BOX_COLUMNS, is_landmark_column
from ..limits import MAX_ANNOTATION_BYTES
from ..targets import au_number
from ._headers import NAME_COLUMNS, count_known, name_columns
from .files import StrPath, check_size, read_text, reading

FORMULA = r"'*[=+\-@\t\r]"  # text that starts so is written after an apostrophe
_TITLE_ROWS = 50  # how far down the header is looked for
_NO_HEADER = "no row names a column such as 'image', 'frame', 'x_0' or 'AU04'"
_TEXT = (*NAME_COLUMNS, "input", "facs", "au")
_TIMES = ("timestamp", "onset", "offset", "onset_s", "offset_s")
_FRAMES = ("frame", "onset_frame", "offset_frame")
_MISSING = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "-", "."])
_FLAGS = {"true": 1, "false": 0, "yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0}
_GRADES = dict(zip("abcde", range(1, 6), strict=True))
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)")
_GROUPED = r"^[1-9]\d{0,2}[.,]\d{3}$"


class _Cells(NamedTuple):
    header: list[str]
    columns: list[Any]  # Arrow arrays of text
    rows: np.ndarray  # their numbers in the file
    separator: str = ""


def read_sheet(path: StrPath, *, sheet: str | None = None) -> pd.DataFrame:
    """Read a table of frames, codes or results.

    The separator and the header row are found, empty rows are dropped, and known columns get their
    standard names (`au 4` becomes `AU04`). Names stay text, so subject `007` keeps its zeros.

    Parameters
    ----------
    path : path-like
        A .csv, .tsv, .txt, .xlsx or .parquet file.
    sheet : str, optional
        The worksheet, if a workbook has several tables.

    Returns
    -------
    DataFrame
        Indexed by the row numbers that a spreadsheet shows.
    """
    suffix = Path(path).suffix.lower()
    with reading(path, "a table"):
        if suffix in (".xls", ".ods", ".numbers"):
            raise FileError(path, "is in a format that is not read; save it as .xlsx or .csv.")
        if suffix == ".parquet":
            return _read_parquet(path)
        is_excel = suffix in (".xlsx", ".xlsm")
        header, columns, rows, separator = _read_excel(path, sheet) if is_excel else _read_csv(path)
        columns = [_trim(column) for column in columns]
        is_filled = np.zeros(len(rows), dtype=bool)
        for column in columns:
            is_filled |= column.is_valid().to_numpy(zero_copy_only=False)
        header = [re.sub(f"^'({FORMULA})", r"\1", cell) for cell in header]
        table, index = {}, pd.Index(rows[is_filled])
        for cell, name, column in zip(header, name_columns(header), columns, strict=True):
            if cell or column.null_count < len(column):
                column = column if is_filled.all() else column.filter(is_filled)
                table[name] = _convert(name, column, index, separator)
        return pd.DataFrame(table, index=index, copy=False)


def reject_cells(
    path: StrPath, table: pd.DataFrame, name: str, bad: np.ndarray | pd.Series, expected: str
) -> None:
    """Raise an error that names the first row of a sheet where `bad` is true, if there is one."""
    if (bad := np.asarray(bad)).any():
        value = table[name].iloc[bad.argmax()]
        found = "empty" if pd.isna(value) else f"'{value}'"
        row = table.index[bad.argmax()]
        raise FileError(path, f"row {row}: {name!r} is {found}; expected {expected}.")


def parse_clock(text: str) -> float | None:
    """Return the seconds in `h:mm:ss.s` or `m:ss.s`, and None for any other text."""
    clock = _CLOCK.fullmatch(text)
    return clock and 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])


def _score_header(cells: list[str]) -> tuple[int, int]:
    return count_known(cells), sum(map(bool, cells))


def _read_csv(path: StrPath) -> _Cells:
    content = read_text(path, MAX_ANNOTATION_BYTES).encode()
    lines = [line.decode() for line in _head(content, 2 * _TITLE_ROWS)]
    candidates = [
        (_split(line, separator), separator, number)
        for number, line in enumerate(lines[:_TITLE_ROWS], 1)
        for separator in ",;\t|"
        if separator == "," or separator in line
    ]
    best = max(candidates, key=lambda candidate: _score_header(candidate[0]), default=None)
    if best is None or not count_known(best[0]):
        raise InputError(_NO_HEADER)
    header, separator, number = best
    # Programs differ on a separator at the end of the header and of the rows.
    first = next(filter(any, (_split(line, separator) for line in lines[number:])), None)
    if first is None:
        raise InputError("it has a header but no rows")
    if not any(header[len(first) :] + first[len(header) :]):
        header = (header + [""] * len(first))[: len(first)]
    ragged: list[Any] = []
    names = list(map(str, range(len(header))))
    start = sum(len(line.encode()) for line in lines[:number])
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
    for row in ragged:
        if row.text.strip(f' \t"{separator}'):
            raise InputError(
                f"row {number + row.number} has {row.actual_columns} cells, but the header has "
                f"{len(header)}: {row.text[:60]!r}"
            )
    rows = np.delete(np.arange(len(table) + len(ragged)), [row.number - 1 for row in ragged])
    return _Cells(header, table.columns, rows + number + 1, separator)


def _head(content: bytes, n_lines: int) -> list[bytes]:
    return b"".join(islice(io.BytesIO(content), n_lines)).splitlines(keepends=True)[:n_lines]


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _read_excel(path: StrPath, sheet: str | None) -> _Cells:
    import openpyxl

    with Path(path).open("rb") as file:
        with zipfile.ZipFile(file) as archive:
            check_size(path, sum(m.file_size for m in archive.infolist()), MAX_ANNOTATION_BYTES)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        tables = {}
        for page in book.worksheets if sheet is None else [book[sheet]]:
            page.reset_dimensions()  # some programs record them wrongly
            top = [_show_cells(row) for row in page.iter_rows(max_row=_TITLE_ROWS)]
            if count_known(header := max(top, key=_score_header, default=[])):
                tables[page.title] = header, top.index(header) + 2
        if len(tables) > 1:
            raise InputError(f"it has the worksheets {list(tables)}; choose one with sheet=")
        if not tables:
            raise InputError(_NO_HEADER)
        [(title, (header, start))] = tables.items()
        rows = [_show_cells(row) for row in book[title].iter_rows(min_row=start)]
    if not any(map(any, rows)):
        raise InputError("it has a header but no rows")
    header += [""] * (max(map(len, rows)) - len(header))
    columns = [[row[i] if i < len(row) else "" for row in rows] for i in range(len(header))]
    return _Cells(header, [pa.array(c, pa.string()) for c in columns], start + np.arange(len(rows)))


def _show_cells(row: Iterable[Any]) -> list[str]:
    """Return the cells as text; a whole number keeps the zeros that its format shows."""
    cells = []
    for cell in row:
        text = "" if cell.value is None else str(cell.value).strip()
        is_padded = isinstance(cell.value, int) and not cell.number_format.strip("0")
        cells.append(text.zfill(len(cell.number_format)) if is_padded else text)
    return cells


def _read_parquet(path: StrPath) -> pd.DataFrame:
    import pyarrow.parquet

    with Path(path).open("rb") as handle:
        file = pyarrow.parquet.ParquetFile(handle, page_checksum_verification=True)
        n_cells = file.metadata.num_rows * file.metadata.num_columns
        check_size(path, 8 * n_cells, MAX_ANNOTATION_BYTES)
        table = file.read().to_pandas(ignore_metadata=True)
    return table.set_axis(name_columns(list(table)), axis=1).set_axis(table.index + 1)


def _trim(column: Any) -> Any:
    """Strip the cells, and make the empty ones null."""
    column = pc.utf8_trim_whitespace(column)
    is_empty = pc.equal(column, "")
    return pc.if_else(is_empty, None, column) if pc.any(is_empty).as_py() else column


def _convert(name: str, column: Any, rows: pd.Index, separator: str) -> Any:
    """Give a column of text the type that its name calls for or, if it is not ours, allows."""
    is_flag = name in ("neutral", "fit_ok", "success")
    is_level = name == "intensity" or au_number(name) is not None
    is_plain = name in (*_TIMES, *_FRAMES, *BOX_COLUMNS, "fit_quality") or is_landmark_column(name)
    if is_flag or is_level or is_plain:
        words = _FLAGS if is_flag else _GRADES if is_level else {}
        return _to_numbers(name, column, rows, separator, words)
    if name not in _TEXT and not _any_match(column, r"^(0\d|\d{16,}$)"):
        if not column.null_count and not _any_match(column, r"^(?i)(true|false)$", invert=True):
            return pc.equal(pc.utf8_lower(column), "true").to_numpy(zero_copy_only=False)
        try:
            return _to_numbers(name, column, rows, separator, {})
        except InputError:
            pass
    text = pc.replace_substring_regex(column, f"^'({FORMULA})", r"\1").to_pandas()
    if name in _TEXT:  # after a comma and a blank, a CSV parser leaves the quotes on
        text = text.str.replace(r'^"([^"]*)"$', r"\1", regex=True)
    return text.set_axis(rows)


def _any_match(column: Any, pattern: str, *, invert: bool = False) -> bool:
    matches = pc.match_substring_regex(column, pattern)
    return bool(pc.any(pc.invert(matches) if invert else matches).as_py())


def _to_numbers(
    name: str, column: Any, rows: pd.Index, separator: str, words: dict[str, int]
) -> np.ndarray:
    """Return floats, or integers for a full column of them. `words` are other ways to write one."""

    def refuse(text: str, reason: str) -> None:
        position = pc.index(column, text).as_py()
        raise InputError(f"row {rows[position]}: {name!r} is {text!r}, which {reason}")

    if name in _FRAMES and _any_match(column, r"^\d+$"):
        for text in column.filter(pc.match_substring_regex(column, _GROUPED))[:1].to_pylist():
            refuse(text, "is ambiguous; write frame numbers without separators")
    try:
        values = pc.cast(column, pa.float64())
    except pa.ArrowInvalid:
        with_comma = column.filter(pc.match_substring(column, ","))
        # Semicolons are the mark of a language that writes decimal commas.
        may_group = separator != ";" and not _any_match(with_comma, _GROUPED, invert=True)
        if len(with_comma) and (may_group or _any_match(column, r"\d\.\d")):
            refuse(with_comma[0].as_py(), "is ambiguous; write 1234 or 1.234 throughout")
        plain = pc.replace_substring(pc.utf8_lower(column), ",", ".")
        plain = pc.if_else(pc.is_in(plain, _MISSING), None, plain)
        try:
            values = pc.cast(plain, pa.float64())
        except pa.ArrowInvalid:
            known: dict[Any, float | None] = {None: np.nan, **words}
            for position, text in enumerate(cells := plain.to_pylist()):
                if text not in known:
                    known[text] = _parse_number(text, is_time=name in _TIMES)
                if known[text] is None:
                    refuse(column[position].as_py(), "is not a number")
            values = pa.array([known[text] for text in cells], pa.float64())
    numbers = np.array(values.to_numpy(zero_copy_only=False))
    is_whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
    # A time that is written with a point or a colon is not a frame number, so it stays a float.
    return numbers.astype(np.int64) if is_whole and not _any_match(column, "[.,:]") else numbers


def _parse_number(text: str, *, is_time: bool) -> float | None:
    try:
        return float(text.replace("\N{MINUS SIGN}", "-").replace("_", "?"))
    except ValueError:
        return parse_clock(text) if is_time else None
