"""Wide sheets, and names in several columns: what `columns` can do beyond naming."""

import re
from collections.abc import Iterable
from itertools import accumulate, product, zip_longest

import pandas as pd

from ..exceptions import InputError
from . import _headers
from ._headers import DASH, FIELD, LISTS, OTHER, ROW, SPAN, Columns, interpret, names_levels, squash

_Layout = tuple[pd.DataFrame, Columns]
_Wide = dict[str, tuple[str, dict]]  # from a header to its key, and its parts by the key's fields


def join_headers(upper: list[str], lower: list[str], *, is_known: bool) -> list[str] | None:
    """Return one header for two rows, if merged cells of the upper one group the lower one's.

    A grouped column is named like `onset_AU4`. `is_known` says that the lower row is a header.
    """
    rows = pd.DataFrame(zip_longest(upper, lower, fillvalue=""), columns=["above", "below"])
    rows = rows.assign(group=list(accumulate(rows["above"], lambda left, cell: cell or left)))
    named = rows[(rows["below"] != "") & (rows["group"] != "")]
    grouped = named[named.duplicated("group", keep=False)]
    is_repeated = named.duplicated("below", keep=False)
    if is_known:  # so the upper row may be a title, unless it tells like columns apart
        grouped = named[is_repeated]
        is_header = len(grouped) > 0
    else:  # so the lower row may be the first item
        members = grouped.groupby("group")["below"].agg(tuple)
        are_alike = members.duplicated().any() and grouped["below"].str.match(r"\D").all()
        is_alone = len(grouped) == (rows["below"] != "").sum() > 0 and not lower[0]
        is_header = (are_alike or is_alone) and not grouped.duplicated(["group", "below"]).any()
    header = rows["below"].mask(rows["below"] == "", rows["above"])
    header[grouped.index] = grouped["below"] + "_" + grouped["group"]
    return header.tolist() if is_header else None


def find_labels(titles: list[list[str]], table: pd.DataFrame) -> pd.DataFrame:
    """Return what cells such as `Patient: P01`, above a header or its repeats, say of each row.

    The rows that hold those cells are left out.
    """
    is_repeat = pd.Series((table.to_numpy() == table.columns.to_numpy()).sum(axis=1) > 1)
    blocks, is_kept = [{k: v for row in titles for k, v in _pair_up(row).items()}], ~is_repeat
    for row in table.index[is_repeat]:
        blocks.append({})
        while row and (own := _pair_up(table.loc[row := row - 1])).keys() <= blocks[0].keys():
            blocks[-1], is_kept[row] = blocks[-1] | own, False
    return pd.DataFrame(blocks).loc[is_repeat.cumsum()].set_axis(table.index)[is_kept]


def _pair_up(row: Iterable[str]) -> dict[str, str]:
    parts = [part for cell in row for part in re.split(r"\s*:(?:\s+|$)", cell, maxsplit=1) if part]
    parts = ["title", *parts] if len(parts) == 1 else parts
    return dict(zip(parts[::2], parts[1::2], strict=False))


def reshape(cells: pd.DataFrame, columns: Columns, kind: str) -> _Layout:
    """Return a sheet's text with a row for each item, and the roles of its new columns.

    A key with headers in its braces joins those columns. One with roles stands for all the columns
    whose headers fit it: they are stacked or, if their role is "row", turned. A cell of "frames"
    gives a row for each.
    """
    twice = cells.columns.duplicated(keep=False)
    cells.columns = [f"{name} {n + 1}" if twice[n] else name for n, name in enumerate(cells)]
    keys = [key for key in columns if key not in cells and list_fields(key)]
    headers = set(map(squash, cells))
    joins = [k for k in keys if columns[k] != ROW and headers & set(map(squash, list_fields(k)))]
    cells, columns = _stack_wide(cells, columns, [key for key in keys if key not in joins], kind)
    for key in joins:
        cells, columns = _join_columns(cells, columns, key, kind)
    for name in [name for name in cells if columns.get(name) == LISTS]:
        cells, columns = _split_lists(cells, name), {**columns, name: "frame"}
    for name in [name for name in cells if columns.get(name) == SPAN]:
        cells, columns = _split_spans(cells, columns, name)
    return cells, columns


def list_fields(key: str) -> list[str]:
    """Return the names in the braces of a key of `columns`."""
    return [name for name, _ in FIELD.findall(key)]


def _stack_wide(cells: pd.DataFrame, columns: Columns, keys: list[str], kind: str) -> _Layout:
    """Stack or turn the columns whose headers fit some keys."""
    roles = {name: interpret(columns.get(name) or name, kind)[0] for name in cells}
    aus = [name for name in cells if roles[name] == "au"]
    label = [*aus, *cells][0] if ROW in columns.values() else ""  # it holds the new headers
    wide = _find_wide(cells.columns.difference([*columns, label], sort=False), keys, kind)
    if not wide:
        return cells, columns
    cells = cells.replace({label: {r"^(\d+)$": r"AU\1"}}, regex=True)
    for name in cells[label] if label in aus else ():
        if name and name not in columns and not interpret(name, kind)[0]:
            raise InputError(f"{name!r} is no AU. {_headers.offer(name, 'AU12')[:-1]}")
    cells = _move_to_rows(cells, wide, label)
    stacked = [key for key in keys if key in cells]
    if stacked and not any(names_levels(columns[key] or "") for key in stacked):
        is_item = ~cells[stacked].isin(["", "n/a", "N/A", "NA", "-"]).all(axis=1)  # else left out
        facts = cells.columns[(cells[is_item] == "").all()]  # in a row of their own, as in REDCap
        for name in [name for name in cells if roles.get(name) == "subject"]:
            cells[facts] = cells.groupby(name)[facts].transform("max")
        cells = cells[is_item]
    fields = [n for _, parts in wide.values() for n in parts if n == "nth" or interpret(n, kind)[0]]
    kept = {n: role for n, role in columns.items() if role != ROW and n != label}
    return cells, kept | {name: OTHER if name == "nth" else name for name in fields}


def _find_wide(headers: pd.Index, keys: list[str], kind: str) -> _Wide:
    """Give each header the longest key that it fits."""
    wide: _Wide = {}
    for key, name in product(sorted(keys, key=len), headers):
        fields, texts = list_fields(key), FIELD.split(key)[::3]
        gap = "(.*?)" if "nth" in fields else "(.+?)"
        match = re.fullmatch(gap.join(map(re.escape, texts)), name, re.IGNORECASE)
        is_free = names_levels(name) or not interpret(name, kind)[0]
        if match and (is_free or any(map(str.isalpha, "".join(texts)))):
            wide[name] = key, dict(zip(fields, match.groups(), strict=True))
    for position, (key, parts) in enumerate(wide.values(), 1):
        if "nth" in parts:  # such columns are paired by their order
            parts["nth"] = str([other for other, _ in wide.values()][:position].count(key))
    return wide


def _join_columns(cells: pd.DataFrame, columns: Columns, key: str, kind: str) -> _Layout:
    """Add a column of the cells whose headers are in a key's braces."""
    spelled = {squash(name): name for name in cells}
    names = [spelled.get(squash(name), name) for name in list_fields(key)]
    if absent := set(names) - set(cells):
        raise InputError(f"it has no column {absent.pop()!r}, which {key!r} names")
    cells[key] = [_join(key, parts) for parts in cells[names].to_numpy().tolist()]
    used = {name: OTHER for name in names if interpret(name, kind)[0] in ("", columns[key])}
    return cells, {**used, **columns}


def _split_lists(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    """Give a row to each frame in cells such as `5, 20-30`."""
    lists = cells[name].str.replace(rf"(\d{{1,6}}){DASH}(\d{{1,6}})\b", _count_up, regex=True)
    cells = cells.assign(**{name: lists.str.findall(r"[^,;\s]+|^$")}).explode(name)
    cells.index = cells.index.astype(str) + " (" + cells[name].to_numpy(object) + ")"
    return cells[~cells.index.duplicated()]


def _split_spans(cells: pd.DataFrame, columns: Columns, name: str) -> _Layout:
    """Put a start and an end in the place of cells such as `1.2-3.4`."""
    unit = "_frame" * ("frame" in name.lower())
    bounds = {f"{bound} of {name}": bound + unit for bound in ("start", "end")}
    cells[list(bounds)] = cells.pop(name).str.extract(rf"^(.+?)(?:{DASH}(.+))?$")
    return cells, {n: role for n, role in columns.items() if n != name} | bounds


def _count_up(bounds: re.Match) -> str:
    return " ".join(map(str, range(int(bounds[1]), int(bounds[2]) + 1))) or bounds[0]


def _move_to_rows(cells: pd.DataFrame, wide: _Wide, label: str) -> pd.DataFrame:
    rows: dict[tuple, dict] = {}
    places: dict[tuple, str] = {}
    for number, row in cells[(cells != "").any(axis=1)].to_dict("index").items():
        kept = {name: cell for name, cell in row.items() if name not in wide and name != label}
        for name, (key, parts) in wide.items():
            item, header = (*kept.values(), *parts.values(), label or number), row.get(label, key)
            if header in (own := rows.setdefault(item, kept | parts)):
                raise InputError(f"row {number} gives {name!r} a second {header!r}")
            own[header] = row[name]
            places.setdefault(item, f"{number} ({' '.join(parts.values())})")
    return pd.DataFrame(list(rows.values()), list(places.values())).fillna("")


def _join(key: str, parts: list[str]) -> str:
    """Fill in a key's braces. An empty part makes an empty name, but a list can do without it."""
    remaining = iter(parts)
    text = FIELD.sub(lambda field: next(remaining).zfill(int(field[2] or 0)), key)
    if not all(parts) and (mark := re.search(r"\} *([+,;])", key)):
        return mark[1].join(filter(str.strip, text.split(mark[1])))
    return text if all(parts) else ""
