"""From the text in a sheet's cells to numbers, flags and names."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import InputError
from ..frames import BOX_COLUMNS, is_landmark_column
from ..targets import au_number
from ._headers import DASH, FLAG_COLUMNS, LISTS, OTHER, SPAN, TIME_COLUMN, advise, names_levels

_TEXT = {"image", "subject", "sequence", "coder", "input", "facs", "au", "intensity", "side"}
_TEXT |= {"visit", "date", "task", "mirrored", "behavior", "lengths", "landmarks"}
_NUMBERS = {"fit_quality", *BOX_COLUMNS, "eye_distance_mm", "eye_distance_cm", "age"}
_SECONDS = {"start", "end", "timestamp", "time", "origin", "onset_s", "offset_s", "duration_s"}
_DASHES = ["-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"]
SKIP = "skip"  # the meaning of a value whose rows are left out
END = "end"  # and of one whose rows only end a trial
DELETE = "or delete a row by a cell that marks it, as in values={'HEADER: CELL': 'skip'}"
MISSING = ["na", "n/a", "#n/a", "nan", "null", "none", *_DASHES]
_MISSING = f"^(?i)({'|'.join(map(re.escape, MISSING))})$"
FLAGS = {"true": 1, "false": 0, "yes": 1, "no": 0, "y": 1, "n": 0, "t": 1, "f": 0, "1": 1, "0": 0}
_TICK = r"^(?i)(yes|no|y|n|true|false|x)$"  # says only whether an AU is present
_GRADES = dict(zip("abcde", range(1, 6), strict=True))
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+|:\d{3})?)")  # Datavyu's ends in :mmm
TIMECODE = re.compile(r"(\d+):(\d\d):(\d\d)([:;])(\d\d)")
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}_", "-?", "\xa0\u202f")  # less thousands' blanks
_IN_MINUTES = re.compile(r"(?i)(?<![a-z])(min(ute)?s?|hours?|mm.?ss)(?![a-z])")
_GROUPED = r"^[1-9]\d{0,2}[.,]\d{3}$"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_ESCAPED = re.compile(f"^'({_FORMULA.pattern})")
Values = Mapping[Any, Any]  # from a cell as it is written to its meaning; None if it is not coded


class Column(NamedTuple):
    """One column of a sheet."""

    header: str
    role: str  # or ""
    cells: Any  # an Arrow array of stripped text, with null for an empty cell
    rows: pd.Index  # their numbers in the file
    separator: str  # the file's, if it is a CSV
    frame_rate: float | None  # of its time codes

    def refuse(self, text: str, reason: str) -> InputError:
        """Return an error about the first cell that holds `text`."""
        row = self.rows[pc.index(self.cells, text).as_py()]
        return InputError(f"row {row}: {self.header!r} is {text!r}, which {reason}")


def convert_column(column: Column) -> Any:
    """Give a column the type that its role calls for or, failing that, that its cells allow."""
    name, cells = column.role, column.cells
    if name in FLAG_COLUMNS:
        return _to_numbers(column, FLAGS)
    if names_levels(name) and (ticks := _select(cells, _TICK)):
        if grades := _select(cells, r"^(?i)([2-9a-e]|-\d+|\d\d+)(\.0)?$"):
            text = min(ticks, grades, key=len)[0].as_py()
            raise column.refuse(text, f"mixes ticks and numbers; {advise_values([text])}")
        return pd.array(_to_numbers(column, FLAGS | {"x": 1}), "boolean")
    if au_number(name) is not None:
        return _to_numbers(column, _GRADES)
    if name in ("intensity", "condition") and _select(cells, _MISSING):
        return _to_strings(column)  # here such a word is not the same as an empty cell
    if name == "intensity" or names_levels(name):
        with suppress(InputError):  # else it holds words, or is no column of levels after all
            return _to_numbers(column, _GRADES)
    if name == "frame" or (name.endswith(("_frame", "_ms")) and not names_levels(name)):
        marked = _select(cells, "[.,]")
        may_group = column.separator not in (",", "") or name.endswith("frame")
        if may_group and len(marked) and _all_match(marked, _GROUPED):
            raise column.refuse(marked[0].as_py(), "is ambiguous; write it without a separator")
        return _narrow(_to_numbers(column, {}))
    if name in _SECONDS | _NUMBERS or TIME_COLUMN.fullmatch(name) or is_landmark_column(name):
        if _IN_MINUTES.search(column.header) and (plain := _select(cells, r"^[^:]*[1-9][^:]*$")):
            advice = "write 1:30 for a minute and a half, or seconds under a header that says so"
            raise column.refuse(plain[0].as_py(), f"is not in seconds; {advice}")
        return _to_numbers(column, {})
    if name not in _TEXT and not _select(cells, r"^(0\d|\d{16,}$)"):  # else it is an identifier
        if not cells.null_count and _all_match(cells, r"^(?i)(true|false)$"):
            return _to_numbers(column, FLAGS).astype(bool)
        with suppress(InputError):
            numbers = _to_numbers(column, {})
            return numbers if _select(cells, "[.,]") else _narrow(numbers)
    return _to_strings(column)


def to_text(cell: Any) -> str:
    """Return a sheet's cell as it was written."""
    return "" if pd.isna(cell) else f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def translate(cells: Any, role: str, values: Values, blanks: str | None) -> Any:
    """Put what the user says in the place of a column's own codes, and of its empty cells."""
    is_level = names_levels(role)
    takes_numbers = is_level or role in ("intensity", "side", "condition", "mirrored")
    meanings = dict.fromkeys(["", *_DASHES], "0") if is_level and blanks == "absent" else {}
    for old, new in values.items():
        if takes_numbers or _parse_number(str(old)) is None:  # 999 may be a frame, too
            unsaid = "NA" if is_level or role == "intensity" else ""
            meanings[simplify(to_text(old))] = unsaid if new is None else str(new)
    if not meanings or is_landmark_column(role):
        return cells
    texts = (distinct := cells.unique()).fill_null("").to_pylist()
    meant = [meanings.get(simplify(text), text) or None for text in texts]
    return pa.array(meant, pa.string()).take(pc.index_in(cells, distinct))


def simplify(code: str) -> str:
    """Return a code without what programs add to it: `-99.00` is `-99`."""
    return re.sub(r"(?<=\d)[.,]0+$", "", code.casefold())


def advise_values(texts: list[str]) -> str:
    """Return the advice on cells that are not understood."""
    options = " and ".join(f"values={ {text: None} }" for text in texts[:4])
    return f"pass {options} if that means not coded, put its meaning in the place of None, {DELETE}"


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    """Undo `escape`."""
    return _ESCAPED.sub(r"\1", text)


def parse_clock(text: str, frame_rate: float | None = None) -> float | None:
    """Return the seconds in `h:mm:ss.s`, `m:ss.s` or, given its rate, a time code; else None."""
    if frame_rate and (code := TIMECODE.fullmatch(text)):
        minutes, nominal = 60 * int(code[1]) + int(code[2]), round(frame_rate)
        # After a semicolon, NTSC skips some numbers in nine minutes of ten.
        skips = code[4] == ";" and nominal != frame_rate
        dropped = skips * (nominal // 15) * (minutes - minutes // 10)
        return (nominal * (60 * minutes + int(code[3])) + int(code[5]) - dropped) / frame_rate
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(re.sub("[,:]", ".", clock[3]))


def _to_strings(column: Column) -> pd.Series:
    cells = column.cells
    if column.role:  # after a comma and a blank, a CSV parser leaves the quotes on
        cells = pc.replace_substring_regex(cells, r'^"([^"]*)"$', r"\1")
    text = pc.replace_substring_regex(cells, _ESCAPED.pattern, r"\1")
    text = text.to_pandas().set_axis(column.rows)
    # A Mac may write an accent apart from its letter. A file's name must stay as it is.
    return text.str.normalize("NFC") if column.role in ("subject", "coder", "condition") else text


def _to_numbers(column: Column, words: dict[str, int]) -> np.ndarray:
    """Return floats; `words` are other ways to write one."""
    with suppress(pa.ArrowInvalid):
        return _cast(column.cells)
    if with_comma := _select(column.cells, ","):
        # Semicolons are the mark of a language that writes decimal commas.
        may_be_thousands = column.separator != ";" and _all_match(with_comma, _GROUPED)
        if may_be_thousands or _select(column.cells, r"\d\.\d"):
            raise column.refuse(with_comma[0].as_py(), "is ambiguous; write 1234 or 1.234")
    plain = pc.replace_substring(pc.utf8_lower(column.cells), ",", ".")
    plain = pc.if_else(pc.is_in(plain, pa.array(MISSING)), None, plain)
    with suppress(pa.ArrowInvalid):
        return _cast(plain)
    known: dict[Any, float | None] = {None: np.nan, **words}
    for text in set(texts := plain.to_pylist()) - known.keys():
        clock = parse_clock(text, column.frame_rate) if column.role in _SECONDS else None
        known[text] = _parse_number(text) if clock is None else clock
    numbers = [known[text] for text in texts]
    if odd := column.cells.filter([number is None for number in numbers]).unique().to_pylist():
        if TIMECODE.fullmatch(odd[0]):
            raise column.refuse(odd[0], "is a time code; pass its rate, as in frame_rate=25")
        is_range = re.search(rf"\d{DASH}\d", odd[0]) and column.role.startswith(("onset", "time"))
        if is_range or (column.role == "frame" and re.search(r"\d", odd[0])):
            ways = [f"{advise(column.header, LISTS)} for lists such as '5, 20-30'"] * (not is_range)
            ways += [f"{advise(column.header, SPAN)} for the start and end of an event or a trial"]
            raise column.refuse(odd[0], f"is not one frame or time; pass {', or '.join(ways)}")
        expected = "true or false" if words is FLAGS else "a number"
        other = f"If the column is something else, pass {advise(column.header, OTHER)}"
        raise column.refuse(odd[0], f"is not {expected}; {advise_values(odd)}. {other}")
    return np.array(numbers, dtype=float)


def _parse_number(text: str) -> float | None:
    with suppress(ValueError):
        return float(text.translate(_TYPOGRAPHY))
    return None


def _cast(cells: Any) -> np.ndarray:
    return np.array(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False))


def _narrow(numbers: np.ndarray) -> np.ndarray:
    is_whole = (np.abs(numbers) < 2**53).all() and not (numbers % 1).any()
    return numbers.astype(np.int64) if is_whole else numbers


def _select(cells: Any, pattern: str) -> Any:
    return cells.filter(pc.match_substring_regex(cells, pattern))


def _all_match(cells: Any, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())
