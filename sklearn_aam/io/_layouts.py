"""Wide sheets, and names in several columns: what `columns` can do beyond naming."""

import re

import pandas as pd

from ..exceptions import InputError
from . import _headers
from ._headers import DASH, FIELD, LISTS, OTHER, ROW, SPAN, Columns, interpret, names_levels, squash


def reshape(cells: pd.DataFrame, columns: Columns, kind: str) -> tuple[pd.DataFrame, Columns]:
    """Return a sheet's text with a row for each item, and the roles of its new columns.

    A key with headers in its braces joins those columns. One with roles stands for all the columns
    whose headers fit it: they are stacked or, if their role is "row", turned. A cell of "frames"
    gives a row for each.
    """
    twice = cells.columns.duplicated(keep=False)
    cells.columns = [f"{name} {n + 1}" if twice[n] else name for n, name in enumerate(cells)]
    spelled = {squash(name): name for name in cells}
    fields = {key: [n for n, _ in FIELD.findall(key)] for key in columns if key not in cells}
    joins = [k for k in fields if columns[k] != ROW and spelled.keys() & map(squash, fields[k])]
    aus = [name for name in cells if interpret(columns.get(name) or name, kind)[0] == "au"]
    label = [*aus, *cells][0] if ROW in columns.values() else ""  # it holds the new headers
    wide = {}
    for key in sorted((key for key in fields if fields[key] and key not in joins), key=len):
        texts, gap = FIELD.split(key)[::3], "(.*?)" if "nth" in fields[key] else "(.+?)"
        for name in cells.columns.difference([*columns, label], sort=False):
            match = re.fullmatch(gap.join(map(re.escape, texts)), name, re.IGNORECASE)
            is_free = names_levels(name) or not interpret(name, kind)[0]
            if match and (is_free or any(map(str.isalpha, "".join(texts)))):
                wide[name] = key, dict(zip(fields[key], match.groups(), strict=True))
    for position, (key, own) in enumerate(wide.values(), 1):
        if "nth" in own:  # such columns are paired by their order
            own["nth"] = str([other for other, _ in wide.values()][:position].count(key))
            columns = {**columns, "nth": OTHER}
    if wide:
        cells = cells.replace({label: {r"^(\d+)$": r"AU\1"}}, regex=True)
        for name in cells[label] if label in aus else ():
            if name and name not in columns and not interpret(name, kind)[0]:
                raise InputError(f"{name!r} is no AU. {_headers.offer(name, 'AU12')[:-1]}")
        cells = _stack(cells, wide, label)
        stacked = [key for key, role in columns.items() if key in cells and key in fields]
        if stacked and not any(names_levels(columns[key] or "") for key in stacked):
            cells = cells[(cells[stacked] != "").any(axis=1)]  # a task that somebody left out
        columns = {n: role for n, role in columns.items() if role != ROW and n != label}
        columns |= {n: n for key, _ in wide.values() for n in fields[key] if interpret(n, kind)[0]}
    for key in joins:
        names = [spelled.get(squash(name), name) for name in fields[key]]
        if absent := set(names) - set(cells):
            raise InputError(f"it has no column {absent.pop()!r}, which {key!r} names")
        cells[key] = [_join(key, parts) for parts in cells[names].to_numpy().tolist()]
        used = {name: OTHER for name in names if interpret(name, kind)[0] in ("", columns[key])}
        columns = {**used, **columns}
    for name in [name for name in cells if columns.get(name) == LISTS]:
        lists = cells[name].str.replace(rf"(\d{{1,6}}){DASH}(\d{{1,6}})\b", _count_up, regex=True)
        cells = cells.assign(**{name: lists.str.findall(r"[^,;\s]+|^$")}).explode(name)
        cells.index = cells.index.astype(str) + " (" + cells[name].to_numpy(object) + ")"
        cells, columns = cells[~cells.index.duplicated()], {**columns, name: "frame"}
    for name in [name for name in cells if columns.get(name) == SPAN]:
        unit = "_frame" * ("frame" in name.lower())
        bounds = {f"{bound} of {name}": bound + unit for bound in ("start", "end")}
        cells[list(bounds)] = cells.pop(name).str.extract(rf"^(.+?)(?:{DASH}(.+))?$")
        columns = {n: role for n, role in columns.items() if n != name} | bounds
    return cells, columns


def _count_up(bounds: re.Match) -> str:
    return " ".join(map(str, range(int(bounds[1]), int(bounds[2]) + 1))) or bounds[0]


def _stack(cells: pd.DataFrame, wide: dict[str, tuple[str, dict]], label: str) -> pd.DataFrame:
    """Move the cells of the `wide` columns, each with its key and its header's parts, to rows."""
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
