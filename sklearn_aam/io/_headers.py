"""What a sheet's columns stand for: what the user says, or else what their headers do."""

import re
from collections.abc import Mapping
from functools import lru_cache

from ..exceptions import InputError
from ..frames import BOX_COLUMNS, HIDDEN_COLUMNS
from ..targets import au_name, au_number
from .files import MEDIA_SUFFIXES

Columns = Mapping[str, str | None]  # from a header to its role; None leaves the column out
OTHER = "other"  # the role of a column that is only carried along
ROW = "row"  # the role of columns that are turned into rows
LISTS = "frames"  # the role of a column whose cells each list several
SPAN = "span"  # the role of a column whose cells each hold an onset and an offset
DASH = r"\s*(?:[-\N{EN DASH}\N{EM DASH}~]|to)\s*"  # between them
FIELD = re.compile(r"\{([^{}]+?)(?::(\d))?\}")  # in a key of `columns`; a number may be padded
NAMING = ["image", "sequence", "subject"]  # the first that a sheet has names its recordings
FLAG_COLUMNS = ("neutral", "fit_ok", *HIDDEN_COLUMNS)
LAYOUT = "A sheet needs a header, and a row for each item; reshape any other with columns=."
JOINING = (
    "Join a name that is in two columns as in columns={'{subject}_{session}': 'image'}. Give times "
    "such as 1.2-3.4 the role 'span', and runs as in columns={'{first}-{last}': 'frames'}. Reshape "
    "or merge any other tables, and pass them as one DataFrame."
)
WIDE = {
    "codes": "Turn a column for each picture into a row with columns={'{image}': 'row'}, or for "
    "each frame with columns={'{frame}': 'row'}. Stack a column for each coder as in "
    "columns={'AU4_{coder}': 'AU04'}, or others as in columns={'{au} onset': 'onset'}. "
    "Stack a row's AUs and grades as in columns={'AU{nth}': 'au'} and columns={'Grade{nth}': "
    "'intensity'}. Files of one AU each need a 'video' column, and a header such as AU04.",
    "trials": "Stack a column for each trial as in columns={'{condition}_start': 'onset'}, or turn "
    "it into a row with columns={'{trial}': 'row'}.",
    "visits": "Stack a column for each task as in columns={'{task}': 'image'} or "
    "columns={'{visit}_{task}': 'image'}.",
}
MAIN_ROLES = {
    "codes": "image, subject, coder, frame, onset, offset, duration, au, intensity, facs, AU04",
    "trials": "image, subject, condition, onset, offset, duration, origin",
    "visits": "image, patient, visit, date, task, side, mirrored, eye_distance_mm",
}

# For each kind of sheet, its roles and their other headers, in order of preference. Headers are
# compared by their letters and digits alone. A column that is missed here is judged by its values.
_NAMING = {
    "image": "file|filename|image(name|file|path)|path|photo|video(file|path)? video(id|name)",
    "subject": "(subject|participant|patient)(id|nr|no|number|code)? (participant|patient)name",
    "sequence": "sequenceid|clip",
}
_TRACKED = _NAMING | {
    "frame": "frame(number|num|no|nr|index|idx)",
    "timestamp": "timestamps|times",
    "coder": "(facs)?(coder|rater|annotator|scorer)(id|name|initials|no|number)?|codedby",
    "facs": "facs(codes?|score)|aus|actionunits",
    "au": "actionunit|aucode|aunumber",
    **dict.fromkeys(["fit_quality", *BOX_COLUMNS, "success", "confidence", "face_id", "input"], ""),
}
_CODES = _TRACKED | dict.fromkeys([*FLAG_COLUMNS, "onset"], "")
_CODES |= {
    "coder": f"{_TRACKED['coder']}|observer(id|name)?",
    "intensity": "(au|facs|peak|apex|max)?(int|intens[a-zäé]+|grade|level|strength|peak)(score)?"
    "(ae|[01]5)?",
    "side": "(au)?(side|laterality)(lr.?)?",
}
_ROLES = {
    "py-feat": _TRACKED,  # its `neutral` is an emotion
    "frames": _TRACKED | dict.fromkeys(FLAG_COLUMNS, ""),
    "codes": _CODES,
    "log": _CODES  # of BORIS or The Observer XT
    | {
        "behavior": "behaviour tier",
        "time": "timerelativesf timerelativehmsf relativetimeseconds",
        "kind": "eventtype status behaviortype",
        "observation": "observationid observationname",
        "log": "eventlog eventlogfilename",
        "media": "mediafilename mediafilepath mediafile",
        **{"source": "", "lengths": "mediadurations", "total": "totallength"},
        "origin": "timeoffsets",
    },
    "trials": _NAMING
    | dict.fromkeys(["onset", "origin", "trial", "face"], "")
    | {"condition": "trialtype stimulus stim event task label"},
    "visits": {
        "image": f"photograph|picture|{_NAMING['image']}",
        "subject": f"{_NAMING['subject']} id|name",
        "visit": "visit(id|number) session|timepoint",
        "date": "visitdate",
        "task": "expression|movement|pose",
        "mirrored": "mirror(ed)?(yn|yesno)?",
        **{"eye_distance_mm": "eyedistance", "eye_distance_cm": ""},
        "start": "(start|begin|from)(time)?(s|secs?|seconds)?",
        "end": "(end|stop|to)(time)?(s|secs?|seconds)?",
        "start_frame": "(start|begin|from|first)frames?|frame(start|begin|from)",
        "end_frame": "(end|stop|to|last)frames?|frame(end|stop|to)",
        "landmarks": "(landmarks?|points|emotrics)(file)?",
        "age": "age(in)?(y|yrs|years)",
        "side": "(known|affected|weak|palsy|paraly[sz]ed)side|laterality|sidelr"
        "|sideof(facial)?(palsy|paraly[sz]is|paresis|weakness)",
        "house_brackmann": "(hb|housebrackmann?)(grade|score|scale)?",
        "sunnybrook": "(sunnybrook|sb|s?fgs)(composite|total)?(score)?",
        "eface": "eface(total)?(score)?",
    },
}
_BOUND = re.compile(
    r"(?:stim|stimulus|trial|event|time|(?P<frame>frame))?"
    r"(?:(?P<onset>onset|start|begin|from|first(?=frame))"
    r"|(?P<offset>offset|end|stop|to|last(?=frame))|(?P<duration>duration|length))(?:time)?(?:in)?"
    r"(?:(?P<s>sf?|secs?|seconds|ssmsec|h*mmss(?:ms)?)|(?P<ms>ms|msecs?|milliseconds)"
    r"|(?P<frames>f|frames?(?:number|no)?))?"
)
TIME_COLUMN = re.compile(r"(onset|offset|duration)(_s|_ms|_frame|)")
_VALUE = re.compile(rf"(?i)\d[\d:.,]*|.+({'|'.join(map(re.escape, MEDIA_SUFFIXES))})")
_LOG_COLUMN = re.compile(r"behaviou?r|tier|.*ordinal")  # marks the header of a coders' tool
_LANDMARK = re.compile(r"([xy])_0*(\d+)")
_SEPARATORS = re.compile(r"[\W_]+")
_LIKE_AN_AU = re.compile(
    r"(?i)(left|right|[LR])?[\W_]*AU[\W_]*[LR]?\d{1,2}(?!\d)|[^\d(]+\(AU ?\d+\)$"
)
# What predictors and OpenFace write beside an AU's level. `AU12_R` is a side.
_ESTIMATE = re.compile(r".*_(probability|expected|std|side|r|c)|.* \(other\)")


def squash(cell: object) -> str:
    """Return a name's letters and digits, in lower case."""
    return _SEPARATORS.sub("", str(cell).lower())


def count_known(cells: list[str], kind: str | None = None, columns: Columns | None = None) -> int:
    """Return how much a row is like a header: the different columns of ours that it names."""
    words = [cell for cell in cells if not cell[:1].isdigit()]
    if any(map(_VALUE.fullmatch, cells)):  # beside a number or a file's name, `AU12` is a value too
        words = [cell for cell in words if au_number(cell) is None and not names_levels(cell)]
    known = {interpret(cell, kind or "codes")[0] for cell in words} - {""}
    said = [name for key in columns or () for name in [key, *dict(FIELD.findall(key))]]
    known |= set(map(squash, cells)).intersection(map(squash, said))
    return len(known) + 2 * any(_LOG_COLUMN.fullmatch(squash(cell)) for cell in words)


def names_levels(name: str) -> bool:
    """Tell whether a column is named as an AU's levels are: `AU06`, `AU6 (cheek)` or `AU12L`."""
    return bool(_LIKE_AN_AU.match(name)) and not _ESTIMATE.fullmatch(name)


def find_kind(cells: list[str], columns: Columns) -> str:
    """Tell a sheet of "frames" from one that lists "codes", which has more roles, or a "log"."""
    texts = [columns.get(cell, cell) or "" for cell in cells]
    names = {interpret(text, "log")[0] for text in texts}
    bounds = {match[1] for match in map(TIME_COLUMN.fullmatch, names) if match}
    if "FaceRectX" in cells:
        return "py-feat"
    if names & {"au", "facs"}:
        return "codes"
    if names & {"frame", "fit_ok"}:
        return "frames"
    if "behavior" in names and ("onset" in bounds or "time" in names):
        return "log"
    has_spans = "onset" in bounds and len(bounds) > 1
    return "codes" if has_spans and any(map(names_levels, texts)) else "frames"


def find_roles(cells: list[str], kind: str, columns: Columns) -> list[str | None]:
    """Return each column's role: "" if it is unknown, and None if the user leaves it out."""
    said = {header: _check_role(header, role, kind) for header, role in columns.items()}
    has_3d = "Z_0" in cells and ("x_0" in cells or "success" in cells)  # OpenFace's, in millimetres
    claims = [
        (said[cell], -1) if cell in said else interpret(cell, kind)
        for cell in ("" if has_3d and cell[:2] in ("X_", "Y_") else cell for cell in cells)
    ]
    roles, holders = [role for role, _ in claims], dict[str, int]()
    for position in sorted(range(len(cells)), key=lambda position: claims[position][1]):
        if (role := roles[position]) in (None, "", OTHER):
            continue
        holder = holders.setdefault(re.sub(r"_m?s$", "", str(role)), position)
        if holder != position and claims[holder][1] == claims[position][1]:
            if cells[holder] == cells[position]:
                raise InputError(f"it has two columns {cells[holder]!r}. {LAYOUT[:-1]}")
            raise InputError(
                f"the columns {cells[holder]!r} and {cells[position]!r} both stand for {role!r}; "
                f"pass {advise(cells[holder], role)} or {advise(cells[position], role)}"
            )
        roles[position] = role if holder == position else ""
    return roles


def advise(header: str, role: str | None) -> str:
    """Return the option that gives a column a role."""
    return f"columns={ {header: role} }"


def offer(header: str, role: str) -> str:
    """Return the two options that settle a doubt about a column."""
    return f"Pass {advise(header, role)} if that is its role, or else {advise(header, OTHER)}."


def _check_role(header: str, role: str | None, kind: str) -> str | None:
    if role is None or role == OTHER or (name := interpret(str(role), kind)[0]):
        return role if role in (None, OTHER) else name
    if not any(interpret(str(role), other)[0] for other in _ROLES):
        raise InputError(f"{advise(header, role)} names no role")
    return ""  # it has that role in another kind of sheet


@lru_cache(2**14)
def interpret(cell: str, kind: str) -> tuple[str, int]:
    """Return the role that a header names, or "", and its rank among that role's headers."""
    parted, word, roles = _SEPARATORS.sub("_", cell.lower()).strip("_"), squash(cell), _ROLES[kind]
    if landmark := _LANDMARK.fullmatch(parted):
        return f"{landmark[1]}_{landmark[2]}", 0
    if "au" in roles and names_levels(cell):
        return cell if (number := au_number(parted)) is None else au_name(number), 0
    for role, others in roles.items() if parted != "times" else ():
        for rank, pattern in enumerate([squash(role), *others.split()]):
            if re.fullmatch(pattern, word):
                return role, rank
    if "onset" in roles and (match := _BOUND.fullmatch(word)):
        bound = next(bound for bound in ("onset", "offset", "duration") if match[bound])
        unit = "_frame" if match["frame"] or match["frames"] else "_ms" if match["ms"] else ""
        return (role := bound + ("_s" if match["s"] else unit)), int(word != squash(role))
    return "", 0
