"""When the rows of a sheet of events or trials begin and end."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..exceptions import FileError, InputError
from ._headers import OTHER, TIME_COLUMN, advise, interpret, squash
from ._reading import ask, tell
from .files import StrPath
from .sheets import UNITS, Sheet

_LONGEST = 100  # seconds; a typical span that is longer is more likely in milliseconds
_UNIT_NAMES = {suffix: unit for unit, suffix in UNITS.items()}
_BOUND = re.compile(
    r"(?i)(?P<onset>onset|start(ed)?|begin)|(?P<offset>offset|stop(ped)?|end)|(?P<duration>duration)"
)


def read_spans(sheet: Sheet) -> pd.DataFrame:
    """Return `onset` and `offset` in seconds, and `onset_frame` and `offset_frame`; NaN if unsaid.

    Times without a unit are seconds, unless they are beside milliseconds or frames, or are whole
    numbers that could be either: those are refused. An `origin`, in the onsets' unit, is taken off.
    """
    table = sheet.table
    found = [match for name in sheet.headers if (match := TIME_COLUMN.fullmatch(name))]
    _check_rivals(sheet, {match[1]: sheet.headers[match[0]] for match in found})
    in_frames = {match[1]: match[0] for match in found if match[2] == "_frame"}
    in_time = {match[1]: match[0] for match in found if match[2] != "_frame"}
    spans = pd.DataFrame(np.nan, table.index, ["onset", "offset", "onset_frame", "offset_frame"])
    if has_frames := "onset" in in_frames and (len(in_frames) > 1 or not in_time):
        spans["onset_frame"], spans["offset_frame"] = _add_up(table, in_frames, last=1)
        tell("  Times are in frames, and a span takes in its last frame.")
    if "onset" not in in_time and not in_frames:
        raise sheet.lacks("onset")
    if has_frames and "onset" not in in_time:
        return spans
    if "offset" in in_time and table[in_time["offset"]].notna().all():
        _check_durations(sheet, in_time)
        in_time.pop("duration", None)
    names = [*in_time.values(), *([] if has_frames else in_frames.values())]
    units = {match[2] for match in found if match[0] in names}
    if "_frame" in units or {"", "_ms"} <= units:
        raise FileError(
            sheet.path,
            f"{' and '.join(repr(sheet.headers[name]) for name in names)} may be in different "
            "units. Pass time_unit='seconds' or the like for a column that names none.",
        )
    scaled = pd.DataFrame({n: table[n] / (1000 if n.endswith("_ms") else 1) for n in names})
    onset, offset = _add_up(scaled, in_time, last=0)
    length = offset - onset if (offset > onset).any() else onset / 10
    is_long, are_whole = length[length > 0].median() >= _LONGEST, not (scaled % 1).any(axis=None)
    if units == {""} and length.max() > 0:
        if has_frames and are_whole:
            return spans
        # Coders count frames, but a trial or a "time" is taken in seconds if that is plausible.
        header = sheet.headers["onset"].lower()
        is_time = sheet.kind == "trials" or "time" in header
        is_foreign = "time" not in header and not interpret(header, "trials")[0]  # of any unit
        if (is_long and is_time) or (are_whole and (is_foreign or not is_time)):
            reason = (
                f"its times are {'whole' if are_whole else 'large'} numbers, so they could be "
                "frames or seconds, or milliseconds. Pass time_unit='seconds', "
                "time_unit='milliseconds', or time_unit='frames' with first_frame=0 or 1."
            )
            ask(FileError(sheet.path, reason))
    tell(f"  Times are in {' and '.join(sorted({_UNIT_NAMES[unit or '_s'] for unit in units}))}.")
    origin = table.get("origin", 0) / (1000 if in_time["onset"].endswith("_ms") else 1)
    return spans.assign(onset=onset - np.nan_to_num(origin), offset=offset - np.nan_to_num(origin))


def choose_first_frame(path: StrPath, frames: ArrayLike, first_frame: int | None) -> int:
    """Return the number of a video's first frame. It must be given unless there is a frame 0."""
    if first_frame not in (None, 0, 1):
        raise InputError(f"first_frame must be 0 or 1; got {first_frame!r}.")
    lowest = pd.Series(frames, dtype=float).min()
    if first_frame is None and lowest > 0:
        advice = "Pass first_frame=1 if they do, or else first_frame=0"
        ask(FileError(path, f"it has no frame 0, so its frames may count from 1. {advice}."))
        return 1
    tell(f"  The frames of a video count from {first_frame or 0}.")
    return first_frame or 0


def _check_rivals(sheet: Sheet, headers: dict[str, str]) -> None:
    """Refuse a bound that may time something else, as `trial_start` does beside `au_onset`."""
    topics = {bound: squash(_BOUND.sub("", header)) for bound, header in headers.items()}
    for match in list(filter(None, map(_BOUND.search, sheet.unknown))):
        bound, topic = str(match.lastgroup), squash(_BOUND.sub("", match.string))
        if (held := topics.get(bound, topic)) != topic:
            times_a_trial = sheet.kind != "trials" and held.startswith(("trial", "stim"))
            is_numbered = re.sub(r"\d", "", topic) == held  # a second span in the same row
            if times_a_trial or is_numbered or (held and topic in topics.values()):
                reason = f"may be the {bound}, and not {headers[bound]!r}"
                sheet.doubt(match.string, reason, bound)


def _check_durations(sheet: Sheet, names: dict[str, str]) -> None:
    """Refuse durations that are far from most spans, as beside an `offset` that is a delay."""
    if len(names) == 3 and len({name.partition("_")[2] for name in names.values()}) == 1:
        onset, offset, duration = (sheet.table[names[b]] for b in ("onset", "offset", "duration"))
        if ((offset - onset - duration).abs() / duration[duration > 0]).median() > 0.5:
            first, second = (advise(sheet.headers[names[b]], OTHER) for b in ("offset", "duration"))
            ask(FileError(sheet.path, f"offsets and durations differ; pass {first} or {second}."))


def _add_up(table: pd.DataFrame, names: dict[str, str], last: int) -> tuple[pd.Series, pd.Series]:
    """Return onsets and offsets, given each bound's column. `last` is 1 if an offset is inside."""
    onset, offset, duration = (
        table[names[bound]].astype(float) if bound in names else pd.Series(np.nan, table.index)
        for bound in ("onset", "offset", "duration")
    )
    return onset, offset.fillna(onset + duration - last)
