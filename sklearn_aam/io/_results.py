"""Results for other programs: CSV, Parquet and OpenFace-style CSV."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .._parameters import check_option
from ..exceptions import FileError, InputError
from ..frames import (
    check_frames,
    get_flags,
    get_landmarks,
    get_numbers,
    has_landmark_columns,
    landmark_columns,
    split_sequences,
)
from ..targets import au_name, au_number
from ._cells import escape
from .files import StrPath, writing

_ROWS_AT_ONCE = 8192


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
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".parquet"):
        raise FileError(path, "a table's name must end in .csv, .tsv or .parquet.")
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"table must be a DataFrame; got {type(table).__name__}.")
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named) if named else table
    is_csv, names, columns = suffix != ".parquet", [], []
    for name, column in table.items():
        if name == "image" and any(isinstance(image, np.ndarray) for image in column.tolist()):
            continue
        if column.dtype.kind == "O":
            column = column.astype(object).infer_objects()
        if column.dtype.kind == "O":
            column = column.map(_as_text if is_csv else str, na_action="ignore")
        names.append(escape(str(name)) if is_csv else str(name))
        is_float = column.dtype == np.float64  # the bulk, which is converted a part at a time
        columns.append(column.to_numpy() if is_float else pa.array(column, from_pandas=True))

    def take(rows: slice) -> pa.Table:
        return pa.table([pa.array(c[rows], from_pandas=True) for c in columns], names=names)

    schema = take(slice(0)).schema
    with writing(path, overwrite=overwrite) as scratch, scratch.open("wb") as file:
        if is_csv:
            options = pyarrow.csv.WriteOptions(delimiter="," if suffix == ".csv" else "\t")
            writer = pyarrow.csv.CSVWriter(file, schema, write_options=options)
        else:
            writer = pyarrow.parquet.ParquetWriter(file, schema, write_page_checksum=True)
        with writer:
            for start in range(0, len(table), _ROWS_AT_ONCE):
                writer.write_table(take(slice(start, start + _ROWS_AT_ONCE)))


def write_openface(
    results: pd.DataFrame, path: StrPath, *, separator: str = ", ", overwrite: bool = False
) -> None:
    """Write one clip's results with the columns of OpenFace's FeatureExtraction.

    Frames count from 1. A failed frame has `success` 0 and zeros for its values, as in OpenFace. An
    AU without results has no column, because zeros would read as no action.

    Parameters
    ----------
    results : DataFrame
        A frame table of one clip, or of stills, with landmarks, columns of levels such as `AU04`,
        or both. `AU04_r` is taken from `AU04_expected` if it is there, and `AU04_c` from the level.
    path : path-like
        The .csv file.
    separator : {", ", ","}, default=", "
        Builds of OpenFace differ, and so do the scripts written for them.
    overwrite : bool, default=False
        Whether to replace an existing file.
    """
    check_option(separator, "separator", [", ", ","])
    if Path(path).suffix.lower() != ".csv":
        raise FileError(path, "an OpenFace file's name ends in .csv.")
    clips = split_sequences(results)
    if 1 < len(clips) < len(results):
        raise InputError(f"results has {len(clips)} clips; an OpenFace file holds one.")
    results = results.iloc[np.concatenate(clips)]
    estimates = _get_openface_estimates(results)
    success = get_flags(results, "fit_ok", default=True)
    success &= estimates.notna().all(axis=1).to_numpy()
    frame, time, quality = (
        get_numbers(results, [name])[:, 0] for name in ("frame", "timestamp", "fit_quality")
    )
    columns = {
        "frame": np.where(np.isnan(frame), np.arange(len(frame)), frame) + 1,
        "face_id": np.zeros(len(frame)),
        "timestamp": np.nan_to_num(time),
        "confidence": np.where(np.isnan(quality), success, quality),
        "success": success,
    }
    values = np.column_stack([*columns.values(), np.where(success[:, None], estimates, 0)])
    line = separator.join(["%d", "%d", "%.3f", "%.2f", "%d", *["%.2f"] * estimates.shape[1]]) + "\n"
    with writing(path, overwrite=overwrite) as scratch, scratch.open("w", newline="") as file:
        file.write(separator.join([*columns, *estimates]) + "\n")
        file.writelines(line % tuple(row.tolist()) for row in values)


def _get_openface_estimates(results: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    if has_landmark_columns(results):
        shapes = get_landmarks(results)
        flat = shapes.transpose(2, 1, 0).reshape(-1, len(shapes))
        columns = dict(zip(landmark_columns(shapes.shape[1]), flat, strict=True))
    given = {name for name in results if re.fullmatch(r"AU\d\d_[rc]", str(name))}
    aus = {name: get_numbers(results, [name])[:, 0] for name in given}
    for name in check_frames(results):
        if (number := au_number(name)) is not None:
            levels = get_numbers(results, [name])[:, 0]
            if np.isnan(levels).all() and get_flags(results, "fit_ok", default=True).any():
                continue
            expected = get_numbers(results, [f"{name}_expected"])[:, 0]
            aus[f"{au_name(number)}_r"] = np.where(np.isnan(expected), levels, expected)
            aus[f"{au_name(number)}_c"] = np.where(np.isnan(levels), np.nan, levels > 0.5)
    if not (columns or aus):
        raise InputError("results has neither landmarks nor columns of levels, such as 'AU04'.")
    in_order = sorted(aus, key=lambda name: (name.endswith("c"), name))
    return pd.DataFrame(columns | {name: aus[name] for name in in_order})


def _as_text(value: object) -> str:
    return str(value) if isinstance(value, int | float | np.number) else escape(str(value))
