"""ELAN's own files and its delimited text, read and written."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import combinations, count, pairwise, product, zip_longest
from mimetypes import guess_type
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import defusedxml.ElementTree
import numpy as np
import pandas as pd

from ..._au_names import BINARY_AUS
from ..._notation import GRADES, SIDES
from ...exceptions import InputError
from ...frames import CLIP_COLUMNS, check_frames, get_numbers, is_video, reject_rows
from ...limits import MAX_ANNOTATION_BYTES
from ...targets import au_name, au_number
from .._cells import TIMECODE, parse_clock, to_text
from .._headers import FIELD, WIDE, advise, count_known, interpret, names_levels, squash
from .._recordings import Finder
from ..files import StrPath, read_bytes, read_text, report, write_text
from ..sheets import Options, split_line
from ._annotations import Annotation

_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
_MOST_NUMBERS = 5  # in a line without words: a tier, three times and an annotation
_HEAD_LENGTH, _HEAD_LINES = 2**16, 50
_MEDIA_LINE = re.compile(r"#(.+) -- offset: (-?\d+)(?:, duration: .*)?")
# ELAN translates its headers, and the names of its formats of time, but not their punctuation.
_TIME_HEADER = re.compile(
    r"(?i)(.+?)\s+-\s+(?:\w+:\w+:\w+\.\w+|[^\W\d]+\.\w+"
    r"|(?P<ms>ms\w*|\w*[秒초]|мс\w*)|(?P<code>pal.*|ntsc.*))"
)
_TIME = re.compile(r"\d+[:.,][\d:.,]+")
_ANNOTATION_ID = re.compile(r"\s*\[a\d+\]$")
_BOUNDS = ["Begin Time", "End Time", "Duration"]
# The formats of a time, in the order in which ELAN writes those that were asked for.
_FORMATS = {
    "hh:mm:ss.ms": re.compile(r"(\d+:)?\d+:[0-5]\d([.,]\d+)?"),
    "ss.msec": re.compile(r"\d+([.,]\d+)?(E[+-]?\d+)?"),
    "msec": re.compile(r"\d+"),
    "PAL": TIMECODE,
}
_SHORTEST, _LONGEST = 0.034, 100  # seconds that a typical annotation lasts


def read_eaf(path: StrPath, find: Finder) -> Iterator[Annotation]:
    """Yield the annotations of an .eaf file, on the clock of its first video that is found.

    They are numbered in the file's order. One on a dependent tier has the times of its parent.
    """
    root = defusedxml.ElementTree.fromstring(read_bytes(path, MAX_ANNOTATION_BYTES))
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"it begins with <{root.tag}>, not <ANNOTATION_DOCUMENT>")
    if root.find("HEADER[@TIME_UNITS]") is not root.find("HEADER[@TIME_UNITS='milliseconds']"):
        raise InputError("its TIME_UNITS are not milliseconds")
    videos = [m for m in root.iter("MEDIA_DESCRIPTOR") if is_video(m.get("MEDIA_URL"))]
    video = _choose_video({_name_media(m.get("MEDIA_URL")): m for m in videos}, find, Element(""))
    image, origin = _name_media(video.get("MEDIA_URL")), float(video.get("TIME_ORIGIN", 0))
    nearby = _name_media(video.get("RELATIVE_MEDIA_URL"))
    image = nearby if nearby and (Path(path).parent / nearby).exists() else image
    times = {
        slot.get("TIME_SLOT_ID"): (float(slot.get("TIME_VALUE", "nan")) + origin) / 1000
        for slot in root.iter("TIME_SLOT")
    }
    by_id = {one.attrib["ANNOTATION_ID"]: one for one in root.iterfind("TIER/ANNOTATION/*")}
    numbers = count(1)
    for tier in root.iter("TIER") if by_id else ():
        name, signs = tier.attrib["TIER_ID"].strip(), ("ANNOTATOR", "PARTICIPANT")
        about = dict(zip(["coder", "participant"], map(tier.get, signs), strict=True), image=image)
        if len(tier) == 0 and names_levels(name):  # an AU that was looked for, and never seen
            yield Annotation(len(by_id) + 1, name, "0", np.nan, np.nan, about)
        for one in tier.iterfind("ANNOTATION/*"):
            parent, seen = one, set()
            while (link := parent.get("ANNOTATION_REF")) and link not in seen:
                parent = by_id[link]
                seen.add(link)
            onset, offset = (times[parent.attrib[f"TIME_SLOT_REF{end}"]] for end in (1, 2))
            text = (one.findtext("ANNOTATION_VALUE") or "").strip()
            yield Annotation(next(numbers), name, text, onset, offset, about, id(parent))


def _choose_video(videos: dict[str | None, Any], find: Finder, default: Any) -> Any:
    """Return the value of the first name that is found, or else of the first."""
    found = [value for name, value in videos.items() if len(videos) > 1 and find(name)]
    return [*found, *videos.values(), default][0]


def is_elan_text(path: StrPath, options: Options) -> bool:
    """Tell ELAN's text, which has its own header or none, from a sheet."""
    is_sheet = not options.has_header or any(map(FIELD.search, options.columns or ()))
    if is_sheet or Path(path).suffix.lower() not in (".txt", ".tsv", ".csv", ".tab"):
        return False
    head = read_text(path, MAX_ANNOTATION_BYTES, options.encoding)[:_HEAD_LENGTH]
    is_timed = False
    for cells in _split_lines(head.splitlines()[:_HEAD_LINES]):
        if _is_header(cells):
            return True
        is_time = [any(form.fullmatch(cell) for form in _FORMATS.values()) for cell in cells]
        if not any(is_time) and (count_known(cells) > 1 or sum(map(bool, cells)) > 2):
            return False
        is_long = len(cells) > _MOST_NUMBERS and cells[0].isdecimal()
        is_named = cells and interpret(cells[0], "frames")[0] in ("image", "frame", "timestamp")
        if (is_long or is_named) and all(map(str.isdecimal, cells[1:])):
            return False
        is_timed |= any(map(all, pairwise(is_time[:4])))
    is_blank = not head.strip()  # as ELAN's export of empty tiers is
    return is_timed or (is_blank and Path(path).suffix.lower() != ".csv")


def read_elan_text(path: StrPath, find: Finder, options: Options) -> Iterator[Annotation]:
    """Yield the annotations of an export with a line for each, or with a column for each tier."""
    lines: list[tuple[int, list[str], str | None, float]] = []  # with their video and its offset
    header, videos = None, dict[str | None, Any]()
    video: Any = None, 0
    text = read_text(path, MAX_ANNOTATION_BYTES, options.encoding)
    for number, cells in enumerate(_split_lines(text.splitlines()), 1):
        filled = [cell for cell in cells if cell]
        files = [cell[:-4] for cell in cells if _is_eaf(cell)]
        if len(filled) == 1 and (media := _MEDIA_LINE.fullmatch(filled[0])):
            if is_video(name := _name_media(media[1])):
                videos[name] = name, int(media[2]) / 1000
                video = _choose_video(videos, find, video)
        elif len(filled) == 1 and files:  # the file that the next lines are from
            video, videos = (files[0], 0), {}
        elif _is_header(cells):
            lines = [line for line in lines if header or sum(map(bool, line[1])) > 2]  # less titles
            header = cells
        elif filled and (len(filled) > 1 or lines):
            cells = ["" if _is_eaf(cell) else _ANNOTATION_ID.sub("", cell) for cell in cells]
            lines.append((number, cells, video[0] or [None, *files][-1], video[1]))
            videos = {}
    report(
        f"{path} is taken to be exported without adding the offset of its video, as ELAN does by "
        "default. The .eaf file leaves no doubt",
        {image for _, _, image, origin in lines if origin},
    )
    width = max((len(line[1]) for line in lines), default=0)
    table = [cells + [""] * (width - len(cells)) for _, cells, _, _ in lines]
    header = header or _guess_header(table, options.time_unit)
    for (number, _, image, origin), cells in zip(lines, table, strict=True):
        if not (own := header or _guess_header([cells], options.time_unit)):  # joined exports
            raise InputError(
                f"line {number} needs a begin time, an end time and then an annotation, as from "
                f"ELAN. Any other sheet without a header needs {advise('#1', 'au')} and so on. "
                f"{WIDE['codes']}"
            )
        onset, offset, texts = _read_line(number, own, cells)
        span, named = (onset + origin, offset + origin), {squash(n): text for n, text in texts}
        about = {name: named.get(name) for name in ("participant", "description")}
        if "annotation" in named:
            about |= {"image": image, "coder": named.get("annotator")}
            yield Annotation(number, named.get("tier", ""), named["annotation"], *span, about)
        else:
            yield from (Annotation(number, n, t, *span, {"image": image}) for n, t in texts if t)


def _split_lines(lines: list[str]) -> Iterator[list[str]]:
    """Split at tabs, or else at the semicolons or commas of an export as CSV."""
    head = [re.sub(r'"[^"]*"', "", line) for line in lines[:_HEAD_LINES]]
    separator = next((s for s in "\t;" if any(line.count(s) > 1 for line in head)), ",")
    for line in lines:
        cells = split_line(line, separator)
        is_swallowed = separator == "\t" and len(cells) <= line.count("\t")  # by a lone quote
        yield [cell.strip() for cell in line.split("\t")] if is_swallowed else cells


def _is_header(cells: list[str]) -> bool:
    return sum(bool(_TIME_HEADER.fullmatch(cell)) for cell in cells) > 1


def _is_eaf(cell: str) -> bool:
    return cell.lower().endswith(".eaf")


def _name_media(url: str | None) -> str | None:
    return url and str(PurePosixPath(re.sub("^file:/*(?=/)|^file:", "", unquote(url))))


def _read_line(number: int, header: list[str], cells: list[str]) -> tuple[float, float, list]:
    """Return a line's onset and offset, and its other cells with their headers."""
    if any(cells[len(header) :]):
        raise InputError(f"line {number} has {len(cells)} cells, but the header has {len(header)}")
    times, texts = dict[str, float](), []
    for name, cell in zip_longest(header, cells[: len(header)], fillvalue=""):
        if not (match := _TIME_HEADER.fullmatch(name)):
            texts.append((name, cell))
        elif np.isnan(times.setdefault(match[1].title(), _to_seconds(cell, name))):
            raise InputError(f"line {number}: {cell!r} is not a time")
    if len(times) < 2:
        raise InputError("it needs two of the begin time, the end time and the duration")
    if not times.keys() <= set(_BOUNDS):  # they are in ELAN's language
        times = dict(zip(_BOUNDS, times.values(), strict=False))
    begin, end, duration = (times.get(bound, np.nan) for bound in _BOUNDS)
    begin = round(end - duration, 6) if np.isnan(begin) else begin
    return begin, round(begin + duration, 6) if np.isnan(end) else end, texts


def _guess_header(table: list[list[str]], time_unit: str | None) -> list[str] | None:
    """Return the header of lines of a tier, a participant, times, an annotation and a description.

    Participants and annotations may be numbers too, so the times are the longest run that adds up.
    """
    for n_forms, n_bounds, start in product((4, 3, 2, 1), (3, 2), (2, 1, 0)) if table else ():
        stop = start + n_bounds * n_forms
        for forms in combinations(_FORMATS, n_forms) if stop < len(table[0]) else ():
            runs = [cells[start:stop] for cells in table]
            is_whole = forms == ("ss.msec",) and all(c.isdecimal() for run in runs for c in run)
            stops_early = all(_TIME.fullmatch(c[stop]) and any(c[stop + 1 :]) for c in table)
            if not (is_whole or stops_early) and all(_adds_up(run, forms) for run in runs):
                forms = (_choose_unit(runs, forms[0], time_unit),) if n_forms == 1 else forms
                times = [f"{bound} - {form}" for bound in _BOUNDS[:n_bounds] for form in forms]
                rest = ["Annotation", "Description", *[""] * len(table[0])]
                return [*["Tier", "Participant"][:start], *times, *rest]
    return None


def _choose_unit(runs: list[list[str]], form: str, time_unit: str | None) -> str:
    """Return the format of times in one alone, unless it makes whole numbers implausible."""
    if form == "PAL":
        raise InputError("it has time codes without a rate; export hh:mm:ss.ms too")
    times = np.array([[_to_seconds(cell, f"Time - {form}") for cell in run[:2]] for run in runs])
    typical, is_whole = np.median(np.diff(times)), form == "ss.msec" and not (times % 1).any()
    if not ((form == "msec" and typical < _SHORTEST) or (is_whole and typical > _LONGEST)):
        return form
    if time_unit not in ("seconds", "milliseconds"):
        advice = "pass time_unit='seconds' or 'milliseconds'"
        raise InputError(f"its lines' times are whole numbers, in no clear unit; {advice}")
    return "ss.msec" if time_unit == "seconds" else "msec"


def _adds_up(cells: list[str], forms: tuple[str, ...]) -> bool:
    """Tell whether cells are a begin, an end and maybe a duration, each in all these formats."""
    pairs = list(zip(cells, forms * 3, strict=False))
    if not all(_FORMATS[form].fullmatch(cell) for cell, form in pairs):
        return False
    times = [_to_seconds(c, f"Time - {f}") for c, f in pairs if f != "PAL" or len(forms) == 1]
    begin, end, *duration = np.reshape(times, (len(cells) // len(forms), -1))
    errors = [*(begin - begin[0]), *(end - end[0]), *np.ravel(duration) - (end[0] - begin[0])]
    return end[0] >= begin[0] and max(map(abs, errors)) < 0.0025


def _to_seconds(cell: str, header: str) -> float:
    """Read a time in the format that its header names; NaN if it is none."""
    form: Any = _TIME_HEADER.fullmatch(header)
    if _FORMATS["ss.msec"].fullmatch(cell):
        return float(cell.replace(",", ".")) / (1000 if form["ms"] else 1)
    rate = None
    if standard := form["code"]:  # its NTSC always drops frames
        rate = 30_000 / 1001 if "ntsc" in standard.lower() else 50 if "50" in standard else 25
        cell = re.sub(r":(?=\d+$)", ";", cell)
    return np.nan if (seconds := parse_clock(cell, rate)) is None else round(seconds, 6)


def write_elan(
    events: pd.DataFrame, path: StrPath, *, media: StrPath | None = None, overwrite: bool = False
) -> None:
    """Write one clip's events for ELAN, with a tier for each AU, side and coder.

    An annotation is the peak intensity, from A to E. Tiers are named like `AU12` or
    `AU12_left@anna`.

    Parameters
    ----------
    events : DataFrame
        With `au`, `onset` and `offset` in seconds, and optionally `peak`, `side` and `coder`, as
        from `facs.find_events` or `read_events`.
    path : path-like
        An .eaf file, which ELAN opens, or a .txt or .tsv file for its import of tab-delimited text:
        the tier, the begin time, the end time and the annotation, with no header.
    media : path-like, optional
        The video that an .eaf file links to.
    overwrite : bool, default=False
        Whether to replace an existing file.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "clip.txt"
    >>> write_elan(pd.DataFrame([{"au": "AU12", "onset": 1.2, "offset": 2.04, "peak": 3}]), path)
    >>> path.read_text().split()
    ['AU12', '00:00:01.200', '00:00:02.040', 'C']
    """
    is_empty = isinstance(events, pd.DataFrame) and len(events) == 0
    rows = [] if is_empty else _list_annotations(events)
    if Path(path).suffix.lower() == ".eaf":
        text = _format_eaf(rows, path, media)
    else:
        text = "".join(f"{tier}\t{_clock(a)}\t{_clock(b)}\t{mark}\n" for tier, a, b, mark in rows)
    write_text(path, text, ".eaf", ".txt", ".tsv", overwrite=overwrite)


def _list_annotations(events: pd.DataFrame) -> list[tuple[str, int, int, str]]:
    """Return each event's tier, begin and end in milliseconds, and annotation, in order."""
    check_frames(events, needs=["au", "onset", "offset"])
    for name in events.columns.intersection(CLIP_COLUMNS):
        if events[name].nunique() > 1:
            raise InputError(f"events has several values of {name!r}; an ELAN file holds one clip.")
    aus = [au_number(au) or au_number(f"AU{to_text(au)}") or 0 for au in events["au"]]
    begin, end = np.rint(1000 * get_numbers(events, ["onset", "offset"])).astype(np.int64).T
    peaks = get_numbers(events, ["peak"])[:, 0].round()
    sides, coders = events.reindex(columns=["side", "coder"]).map(to_text).to_numpy().T
    reject_rows(events, np.equal(aus, 0), "'au' must name an AU, such as 'AU04'")
    reject_rows(events, (begin < 0) | (end <= begin), "it needs 0 <= onset < offset")
    reject_rows(events, (peaks < 0) | (peaks > 5), "'peak' must be from 0 to 5")
    reject_rows(events, ~np.isin(sides, ["", *SIDES.values()]), "'side' must be 'left' or 'right'")
    tiers = np.array([
        au_name(au) + (side and f"_{side}") + (coder and "@" + " ".join(coder.split()))
        for au, side, coder in zip(aus, sides, coders, strict=True)
    ])  # fmt: skip
    order = np.lexsort((begin, tiers))
    overlaps = (tiers[order][1:] == tiers[order][:-1]) & (begin[order][1:] < end[order][:-1])
    reject_rows(events.iloc[order[1:]], overlaps, "it overlaps another event of its AU")
    is_ungraded = np.isnan(peaks) | (np.isin(aus, BINARY_AUS) & (peaks == 1))
    marks = ["" if is_ungraded[i] else f"0{GRADES}"[int(peak)] for i, peak in enumerate(peaks)]
    return [(str(tiers[i]), int(begin[i]), int(end[i]), marks[i]) for i in order]


def _format_eaf(rows: list[tuple[str, int, int, str]], path: StrPath, media: StrPath | None) -> str:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    root = Element(
        "ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0"
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if media is not None:
        video, kind = Path(media).absolute(), guess_type(media)[0] or "video/*"
        link = SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=video.as_uri(), MIME_TYPE=kind)
        if video.drive == (folder := Path(path).absolute().parent).drive:
            link.set("RELATIVE_MEDIA_URL", f"./{Path(os.path.relpath(video, folder)).as_posix()}")
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(rows))
    order, times = SubElement(root, "TIME_ORDER"), (row[end] for row in rows for end in (1, 2))
    for time, slot in sorted(zip(times, count(1))):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{slot}", TIME_VALUE=str(time))
    tiers: dict[str, Element] = {}
    for i, (name, _, _, mark) in enumerate(rows, 1):
        if name not in tiers:
            signed = {"ANNOTATOR": name.partition("@")[2]} if "@" in name else {}
            tiers[name] = SubElement(root, "TIER", signed, LINGUISTIC_TYPE_REF="AU", TIER_ID=name)
        slots = {"TIME_SLOT_REF1": f"ts{2 * i - 1}", "TIME_SLOT_REF2": f"ts{2 * i}"}
        wrapper = SubElement(tiers[name], "ANNOTATION")
        aligned = SubElement(wrapper, "ALIGNABLE_ANNOTATION", slots, ANNOTATION_ID=f"a{i}")
        SubElement(aligned, "ANNOTATION_VALUE").text = mark
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="AU", TIME_ALIGNABLE="true")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _clock(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{rest / 1000:06.3f}"
