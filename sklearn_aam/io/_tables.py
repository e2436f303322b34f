"""Writing tables as CSV or Parquet, at once or block by block."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ..exceptions import InputError
from ._cells import escape
from .files import StrPath, writing

_ROWS_AT_ONCE = 4096


def write_table(table: pd.DataFrame, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a table as CSV or Parquet, whole or not at all.

    In a CSV, text that a spreadsheet would take for a formula gets an apostrophe in front, which
    `read_sheet` and `read_frames` take off again. Numbers keep all their digits.

    Parameters
    ----------
    table : DataFrame
        Its index is written if it has a name. An `image` column of arrays is left out.
    path : path-like
        A .csv, .tsv or .parquet file.
    overwrite : bool, default=False
        Whether to replace an existing file.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "results.csv"
    >>> write_table(pd.DataFrame({"subject": ["007", "=1+1"], "AU12": [2.5, None]}), path)
    >>> print(path.read_text())
    "subject","AU12"
    "007",2.5
    "'=1+1",
    """
    with writing_table(path, overwrite=overwrite) as write:
        write(table)


@contextmanager
def writing_table(
    path: StrPath, *, overwrite: bool = False
) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that appends rows to a file like that of `write_table`.

    Every block of rows must have the same columns. The file appears when the context ends, and not
    at all after an error.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "results.parquet"
    >>> with writing_table(path) as write:
    ...     for level in 1, 2:
    ...         write(pd.DataFrame({"AU12": [level]}))
    >>> pd.read_parquet(path)["AU12"].tolist()
    [1, 2]
    """
    suffix = Path(path).suffix.lower()
    waiting: list[pa.Table] = []  # Parquet needs many rows at once to be compact
    writer = schema = None

    def write(table: pd.DataFrame) -> None:
        nonlocal writer, schema
        for part in _iter_arrow(table, is_csv=suffix != ".parquet"):
            if writer is None:
                schema = part.schema
                writer = stack.enter_context(_open_writer(file, suffix, schema))
            waiting.append(part if part.schema == schema else part.cast(schema))
            if suffix != ".parquet" or sum(map(len, waiting)) >= _ROWS_AT_ONCE:
                flush()
            else:  # many small parts would pin the freed memory of an overlay's pictures
                waiting[:] = [pa.concat_tables(waiting).combine_chunks()]

    def flush() -> None:
        if writer is not None and waiting:
            writer.write_table(pa.concat_tables(waiting))
            waiting.clear()

    with ExitStack() as stack:
        draft = stack.enter_context(writing(path, ".csv", ".tsv", ".parquet", overwrite=overwrite))
        file = stack.enter_context(draft.open("wb"))
        yield write
        flush()


def _open_writer(file: Any, suffix: str, schema: pa.Schema) -> Any:
    if suffix == ".parquet":
        repetitive = [field.name for field in schema if not pa.types.is_floating(field.type)]
        options = {"use_dictionary": repetitive, "write_page_checksum": True}
        return pyarrow.parquet.ParquetWriter(file, schema, **options)
    delimiter = pyarrow.csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
    return pyarrow.csv.CSVWriter(file, schema, write_options=delimiter)


def _iter_arrow(table: pd.DataFrame, *, is_csv: bool) -> Iterator[pa.Table]:
    """Yield the table in parts; one without rows gives one part, for its header."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"table must be a DataFrame; got {type(table).__name__}.")
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named) if named else table
    names, columns = [], []
    for name, column in table.items():
        if name == "image" and any(isinstance(image, np.ndarray) for image in column.tolist()):
            continue
        names.append(escape(str(name)) if is_csv else str(name))
        is_float = column.dtype == np.float64  # the bulk, which is converted a part at a time
        columns.append(column.to_numpy() if is_float else _convert(column, is_csv=is_csv))
    for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        yield pa.table([pa.array(c[rows], from_pandas=True) for c in columns], names=names)


def _convert(column: pd.Series, *, is_csv: bool) -> pa.Array:
    if column.dtype.kind == "O":
        if column.isna().all():  # a later block may have text here
            return pa.nulls(len(column), pa.large_string())
        column = column.astype(object).infer_objects()
    if column.dtype.kind == "O":
        column = column.map(_as_text if is_csv else str, na_action="ignore")
    return pa.array(column, from_pandas=True)


def _as_text(value: object) -> str:
    return str(value) if isinstance(value, int | float | np.number) else escape(str(value))
