"""Unknown columns whose values show that ignoring them could change a number."""

import re
from contextlib import suppress

import pandas as pd
from pandas.api.typing import SeriesGroupBy

from ..exceptions import FileError, InputError
from ..frames import is_video
from ..targets import LEVELS
from ._cells import END, TIMECODE, advise_values, parse_clock, to_text
from ._headers import NAMING, OTHER, ROW, advise, interpret, offer
from ._names import list_owners, split_name
from ._reading import ask
from ._recordings import Finder, get_end, read_times
from .files import IMAGE_SUFFIXES, MEDIA_SUFFIXES, StrPath, list_some, report
from .sheets import Sheet, reject_cells

WRITTEN_LEVELS = [*LEVELS, True, False, *"012345ABCDE"]  # a column with an odd word stays text
_KEYS = [*NAMING, "coder", "face"]
_REMARK = re.compile(r"(?i)comment|note|remark|descri|condition|task|phase|trial|rating|emotion")
_FACT = re.compile(
    r"(?i)(?<![a-z])(pain|score|scale|age|sex|gender|group|block|session|diagnos[ie]s|a?etiology"
    r"|treatment)s?(?![a-z])"
)
_EXCLUDING = re.compile(r"(?i)exclu|includ|discard|reject|ignore|usable")
_START = re.compile(r"(?i)start|onset(?!.?delay)|begin|cam|trigger|sync")
_DECISIVE = re.compile(r"(?i)frame|start|onset|begin|apex|time|side|[\W_](m?s|sec\w*)\W*$")
_AMOUNT = re.compile(
    r"(?i)(?<![a-z])(rate|count|total|date|fps|per.?s\w*)\b|^n(um)?_?frames|^rt(?![a-z])"
    r"|(reaction|response).?time"
)
# The first of a cell's numbers, which may be a list or a range, and have a unit; but not a date's.
_MOMENTS = r"(?i)^(?!\d+[-./]\d+[-./]\d+$)[f#\[(]?(\d[\d:.]*)(?:[\W\d]|m?s|sec)*$"
_MARKERS = [
    rf"(?i)(?:^|[\W_])(?:{words})$" for words in ("on(?:set)?|start", "off(?:set)?|stop|end")
]
_FEW = 4  # values; as many people may code one recording, or be seen in it


def is_fact(header: str) -> bool:
    """Tell whether a header says that its column holds no frames, times, sides or mirroring."""
    if role := interpret(header, "visits")[0] or interpret(header, "trials")[0]:
        return not role.startswith(("onset", "offset", "origin", "start", "end", "image"))
    is_named = _REMARK.search(header) or _FACT.search(header)
    return bool(_AMOUNT.search(header) or (is_named and not _DECISIVE.search(header)))


def list_suspects(sheet: Sheet, table: pd.DataFrame) -> dict[str, pd.Series]:
    """Return a table's unknown columns as text, less remarks and measurements; few values first."""
    names = [n for n in sheet.unknown if n in table and not _REMARK.search(n)]
    kept = [n for n in names if table[n].dtype.kind != "f" or not (table[n] % 1).any()]
    return {
        n: table[n].map(to_text).astype(object) for n in table[kept].nunique().sort_values().index
    }


def check_marks(sheet: Sheet) -> None:
    """Warn of a column that seems to mark a few rows to leave out, with a short word or by name."""
    marks, conditions = [], sheet.table.get("condition")
    for name in sheet.unknown if "fit_ok" not in sheet.headers else ():
        counts = sheet.table[name].map(to_text).value_counts()
        are_flags = len(counts) == 2 and counts.index.str.fullmatch(r"[^\W\d]{1,5}").all()
        is_rare = are_flags and 3 * counts.min() <= counts.max() and not is_fact(name)
        if is_rare and conditions is not None:  # it may only say again what the condition does
            is_rare = sheet.table[name].groupby(conditions).nunique(dropna=False).max() > 1
        marks += [name] if is_rare or (_EXCLUDING.search(name) and len(counts) > 1) else []
    way = "unless you pass values={'HEADER: CELL': 'skip'}, all rows are read"
    report(f"Columns of {sheet.path} seem to mark rows to leave out; {way}", marks)


def check_levels(path: StrPath, table: pd.DataFrame, name: str) -> None:
    """Refuse a filled cell that is no level."""
    is_odd = table[name].notna() & ~table[name].isin(WRITTEN_LEVELS)
    way = advise_values(table[name][is_odd].map(to_text).unique().tolist())
    expected = f"a level from 0 to 5; {way}. If it lists AUs, stack it with columns="
    reject_cells(path, table, name, is_odd, expected)


def check_naming(sheet: Sheet, find: Finder) -> None:
    """Refuse an unknown column that names recordings, where no known one does."""

    def fits_any(name: str) -> bool:
        with suppress(FileError):  # else it fits several, which the subjects may tell apart
            return bool(find(name))
        return True

    if wide := [name for name in sheet.unknown if name.lower().endswith(MEDIA_SUFFIXES)]:
        advice = f"pass {advise('{image}', ROW)} if each is a picture's codes"
        raise FileError(sheet.path, f"the column {wide[0]!r} is named after a recording; {advice}.")
    if {"image", "sequence", "media", "source", "observation"}.isdisjoint(sheet.headers):
        for is_recording in lambda name: name.lower().endswith(MEDIA_SUFFIXES), fits_any:
            for name in sheet.unknown:
                values = sheet.table[name].dropna().unique()
                if len(values) and all(is_recording(to_text(value)) for value in values):
                    return sheet.doubt(name, "names recordings", "image")


def check_people(table: pd.DataFrame) -> None:
    """Refuse a column that names the people whom the names of several recordings show."""
    facts = table.groupby("image").first().drop(columns=[*_KEYS, "frame"], errors="ignore")
    for name, cells in ((name, cells.dropna()) for name, cells in facts.items()):
        are_owners = all(split_name(own) in list_owners(image) for image, own in cells.items())
        people = set(map(split_name, cells)) if are_owners else set()
        if 1 < len(people) < sum(bool(people & list_owners(image)) for image in facts.index):
            doubt = f"The column {name!r} ({list_some(cells.map(to_text).unique())})"
            ask(InputError(f"{doubt} seems to name people. {offer(str(name), 'subject')}"))


def check_whole_videos(sheet: Sheet, find: Finder, key: str = "image") -> None:
    """Refuse an unknown column whose cells could be frames or times of videos that count whole.

    It passes if its header names a fact, or its numbers are ratings or lie beyond the videos' ends.
    """
    if key not in sheet.headers or "frame" in sheet.headers or "timestamp" in sheet.headers:
        return
    videos = sheet.table[key].dropna()
    videos = videos[~videos.str.lower().str.endswith(IMAGE_SUFFIXES)]
    for name in list(sheet.unknown):
        if is_fact(name) and not any(TIMECODE.match(to_text(c)) for c in sheet.table[name][:1]):
            continue
        texts = sheet.table[name][videos.index].dropna().map(to_text).astype(str)
        are_ratings = texts.str.fullmatch(r"-?\d|10").all() and 1 < texts.nunique() < len(texts)
        if are_ratings and videos.is_unique and not _DECISIVE.search(name):
            continue
        firsts = texts.str.extract(_MOMENTS, expand=False).dropna()
        if any(_is_within(find(videos[row]), text) for row, text in firsts.items()):
            is_time = firsts.str.contains("[:.]").any() or "time" in name.lower()
            role = "onset" if sheet.kind == "trials" else "timestamp" if is_time else "frame"
            reason = "may choose frames of videos that would be read whole; each needs a row"
            sheet.doubt(name, reason, role)


def _is_within(video: str | None, text: str) -> bool:
    """Tell whether a number could be a frame, a second or a millisecond of a video."""
    with suppress(FileError, ValueError):  # else it is a clock's time, or the length is not known
        return not (video and is_video(video)) or float(text) < 1000 * get_end(read_times(video))
    return True


def check_trial_columns(sheet: Sheet, trials: pd.DataFrame, *, is_alone: bool) -> None:
    """Refuse an unknown column that may hold the trials' people, conditions or zero of time."""
    check_splits(sheet, trials, "image" if "subject" in trials else "subject")
    for key in trials.columns.intersection(NAMING)[:1] if "subject" not in trials else ():
        check_people(trials[sheet.unknown].assign(image=trials[key].map(to_text)))
    recordings = trials.reindex(columns=_KEYS).groupby(_KEYS, dropna=False).ngroup()
    said = trials.reindex(columns=["condition"])["condition"].map(to_text).astype(str).str.lower()
    are_files = said.str.endswith(MEDIA_SUFFIXES).any()
    is_for_all = is_alone and trials.filter(_KEYS).empty
    onsets = sheet.table.filter(regex="^onset(_m?s|_frame)?$").iloc[:, 0].groupby(recordings).min()
    for name, cells in sheet.table[sheet.unknown].ffill().loc[trials.index].dropna(axis=1).items():
        own, is_number = cells.groupby(recordings), cells.dtype.kind in "if"
        clocks = cells.map(lambda cell: parse_clock(to_text(cell))).astype(float)
        are_times = cells.any() if is_number else (clocks <= trials["onset"]).all()
        leads = onsets - (cells if is_number else clocks).groupby(recordings).first()
        goes_with_onsets = leads.min() >= 0 and leads.std() < onsets.std() / 4
        is_start = (_START.search(name) or goes_with_onsets) and are_times and clocks.max() != 0
        is_steady = (n_values := own.nunique().max()) == 1 < len(cells)
        is_balanced = is_number and not is_fact(name) and _is_balanced(own)
        if recordings.is_unique and not (cells.is_unique or is_fact(name)):
            n_values = cells.nunique()  # each trial has its own clip
        are_labels = cells.dtype.kind == "O" and n_values > 1 and not trials[name].hasnans
        are_remarks = (cells.is_unique and len(cells) > _FEW) or re.search("(?i)comment|note", name)
        # A run of rows for each code may be a person's; `match_trials` asks if it is.
        are_runs = (cells != cells.shift()).sum() == cells.nunique()
        may_name = is_for_all and are_runs and cells.astype(str).str.contains(r"\d").all()
        is_lacking = "condition" not in trials and not (are_remarks or may_name)
        if (are_labels or is_balanced) and (are_files or is_lacking):
            sheet.doubt(name, "may be the trials' condition", "condition")
        elif is_start and is_steady and "origin" not in trials:
            sheet.doubt(name, "may be the time at which the recording began", "origin")


def _is_balanced(by_recording: SeriesGroupBy) -> bool:
    """Tell whether most recordings have the same numbers, which do not count their trials."""
    if by_recording.ngroups <= 2 or by_recording.is_monotonic_increasing.all():
        return False
    designs = by_recording.apply(lambda numbers: tuple(sorted(numbers)))
    return bool(designs.value_counts(normalize=True).max() > 2 / 3)


def check_markers(sheet: Sheet) -> None:
    """Refuse an unknown column by which some rows begin a trial and others end it."""
    for name in sheet.table.filter([*sheet.unknown, "condition"]):
        texts = sheet.table[name].map(to_text).astype(str)
        if all(texts.str.contains(marker).any() for marker in _MARKERS):
            if name == "condition":
                return report(f"Marks of ends in {sheet.path} begin trials too", texts.unique())
            advice = f"If each row is a trial, pass {advise(name, OTHER)}"
            ends = {f"{name}: {texts[texts.str.contains(_MARKERS[1])].iloc[0]}": END}
            advice += f"; or else pass duration='next' and values={ends}"
            ask(FileError(sheet.path, f"the column {name!r} marks starts and ends. {advice}."))


def check_splits(sheet: Sheet, spans: pd.DataFrame, role: str, *, any_split: bool = False) -> None:
    """Refuse an unknown column that tells apart rows which are about the same moment.

    `spans` has `onset` and `offset`. With `any_split`, it is enough that a few names share out the
    rows of one recording.
    """
    if not sheet.unknown or len(spans) == 0:
        return
    keys = spans.reindex(columns=[*_KEYS, "au", "side", "condition"])
    recordings, alike = (keys.groupby(by, dropna=False).ngroup() for by in (_KEYS, list(keys)))
    n_twice = _count_overlaps(spans, [alike])
    for name, texts in list_suspects(sheet, spans).items() if n_twice or any_split else ():
        n_values = texts.groupby(recordings).nunique().max()
        are_names = texts.str.fullmatch(r"(?!True|False|[\d:.,-]+$)\S+( \S+)?").all()
        is_index = any_split and texts.is_unique and not are_names
        # More than a few rows overlap, and hardly any do within one of the column's values.
        is_repeat = n_twice > len(spans) / 10 + 10 * _count_overlaps(spans, [alike, texts])
        if (is_repeat and not is_index) or (any_split and are_names and 1 < n_values <= _FEW):
            reason = "splits the rows that would count for one recording"
            if role == "image":
                join = advise(f"{{{sheet.headers['subject']}}}_{{{name}}}", role)
                reason += f". If it is only a part of the videos' names, pass {join}"
            are_videos = "image" not in spans and is_video(texts.iloc[0])
            return sheet.doubt(name, reason, "image" if are_videos else role)


def _count_overlaps(spans: pd.DataFrame, keys: list[pd.Series]) -> int:
    """Count the rows that begin before an earlier one with the same keys has ended."""
    groups = spans.groupby([key.to_numpy() for key in keys]).ngroup()
    table = spans[["onset", "offset"]].assign(group=groups).sort_values("onset", kind="stable")
    ends = table.groupby("group")["offset"].cummax().groupby(table["group"].to_numpy()).shift()
    return int((table["onset"] < ends - 1e-3).sum())
