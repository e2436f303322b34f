"""A lab's own study: recordings, landmark files and sheets of codes, joined by name and number."""

import os
import re
from collections.abc import Iterable
from functools import partial
from io import StringIO
from itertools import starmap
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._parameters import check_option
from ..exceptions import FileError, InputError
from ..facs import match_trials
from ..frames import (
    CLIP_COLUMNS,
    check_frames,
    get_times,
    is_video,
    number_subjects,
    split_sequences,
)
from ..io import read_frames, read_landmarks
from ..io._cells import Values, to_text
from ..io._doubts import check_people
from ..io._events import read_coded
from ..io._events._annotations import Tiers, check_events
from ..io._headers import Columns, advise, squash
from ..io._names import Names
from ..io._reading import ask, asking_at_once, show_reading, tell
from ..io._recordings import find_beside
from ..io._records import Records, read_records
from ..io._spans import choose_first_frame
from ..io._trials import open_trials
from ..io.files import (
    LANDMARK_SUFFIXES,
    SHAPE_SUFFIXES,
    SHEET_SUFFIXES,
    StrPath,
    check_folder,
    count,
    list_some,
    name_files,
    report,
)
from ..io.sheets import Options, Source, name_source, read_sheet, reject_cells
from ._join import Coder, Input, Join

_CODE_SUFFIXES = (*SHEET_SUFFIXES, ".eaf")
_Paths: TypeAlias = Source | Iterable[Source]
KEY = "picked_frames.csv"  # each picture's recording, frame and `sample_weight`
PREFIX = "picked-"  # of the pictures' names


@asking_at_once()
def load_study(
    folder: StrPath,
    codes: _Paths | None = None,
    *,
    landmarks: _Paths | None = None,
    subject: str | None = None,
    sequences: bool = False,
    first_frame: int | None = None,
    pts_origin: int = 1,
    time_unit: str | None = None,
    labels: str = "auto",
    aus: Iterable[int | str] | None = None,
    sheet: str | None = None,
    unmatched: str = "raise",
    coder: Coder = None,
    blanks: str | None = None,
    tiers: Tiers | None = None,
    frame_rate: float | None = None,
    columns: Columns | None = None,
    values: Values | None = None,
    fill_down: bool = False,
    encoding: str | None = None,
    coded: Source | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    r"""Join a folder of images or videos, landmark files and sheets of codes into `X, y`.

    Rows are joined by name and frame number, never by position. A sheet names its recordings in an
    `image` (or `video`, `file`) column or, failing that, by `sequence` or `subject`; a sheet
    without any belongs to the recording of its own name.

    Parameters
    ----------
    folder : path-like
        The images or videos, at any depth.
    codes : path-like, DataFrame or list, optional
        Sheets, files that `io.read_events` reads, or folders of them. A sheet's row holds columns
        of levels such as `AU04`; or a score such as `1C+2B` in `facs`; or an event, with `au`,
        `onset`, `offset` and `intensity`. Other columns, such as `subject`, `neutral` and
        landmarks, go into `X`.
    landmarks : path-like or list, optional
        Landmark files of any format, or folders of them. A file of one shape is named after its
        image (`rest.pts`) or its video and frame (`clip_0120.pts`, `clip/120.pts`). By default, the
        .pts, .ljson, .asf and .tem files in `folder`.
    subject : str, optional
        A regular expression whose first group finds the subject in a recording's path within
        `folder`. ``"(.+?)/"`` takes the first subfolder.
    sequences : bool, default=False
        Whether the images of each subfolder are the numbered frames of one sequence.
    first_frame : {0, 1}, optional
        The number that the sheets and the landmark files' names give a video's first frame. By
        default it is 0, and codes that have no frame 0 are an error.
    pts_origin : {1, 0}, default=1
        The number of the first pixel in .pts files.
    time_unit, sheet, columns, values, fill_down, encoding, tiers
        As in `io.read_events`.
    labels : {"auto", "intensity", "presence"}, default="auto"
        As in `facs.facs_to_labels`.
    aus : list of int or str, optional
        The columns of `y`. By default, the AUs that occur.
    unmatched : {"raise", "warn"}, default="raise"
        What to do about codes or landmarks that belong to no frame, and about a sheet that falls
        just short of its video. Frames without codes always give a warning.
    coder : str or list of str, optional
        Whose codes to take, which must be said if a recording has several coders. Of a list, each
        recording takes the first who coded it.
    blanks : {"absent", "uncoded"}, optional
        What an empty cell or a dash means in a column of levels. By default it is not coded, but a
        sheet with such cells and no 0 is an error. With "uncoded", so is the time between events.
    frame_rate : float, optional
        The frames a second of image sequences, which events in seconds need, or of time codes.
    coded : path-like, optional
        A sheet for `io.read_trials` with the spans that were coded, if not whole recordings were.

    Returns
    -------
    X : DataFrame
        A row for every image and every frame of a video. An AU that is coded with sides has a
        column such as `AU12_side`.
    y : DataFrame
        NaN where a frame is not coded. In a recording with events, the other frames are 0.

    Examples
    --------
    >>> from PIL import Image
    >>> folder = getfixture("tmp_path")
    >>> for name in ["007_rest.png", "007_smile.png"]:
    ...     Image.new("L", (64, 64)).save(folder / name)
    >>> _ = (folder / "codes.csv").write_text("File;FACS\n007_smile;6B+12D\n007_rest;0\n")
    >>> X, y = load_study(folder, folder / "codes.csv", subject=r"(\d+)_")
    >>> X[["subject"]].join(y)
      subject  AU06  AU12
    0     007   0.0   0.0
    1     007   2.0   4.0
    """
    check_option(unmatched, "unmatched", ["raise", "warn"])
    check_option(blanks, "blanks", [None, "absent", "uncoded"])
    check_option(labels, "labels", ["auto", "intensity", "presence"])
    root = str(check_folder(folder))
    X = read_frames(root, sequences=sequences, frame_rate=frame_rate)
    join = Join(X, root)
    files = _list_inputs(codes, _CODE_SUFFIXES)
    options = Options(sheet, columns, values, fill_down, encoding, time_unit, frame_rate, blanks)
    options = options._replace(is_alone=len(files) == 1 and not (landmarks or coded))
    read = [(f, read_coded(f.path, partial(join.find, f), options, tiers)) for f in files]
    read = [(file, _unblind(file.path, records)) for file, records in read]
    if any(map(is_video, X["image"].unique())):
        frames = np.concatenate([[], *(_list_frames(X, records) for _, records in read)])
        source = files[0].path if files else root
        join.recordings.first_frame = choose_first_frame(source, frames, first_frame)
    join.add_codes(read, coder, blanks)
    # Among the recordings, a .txt file is more likely a note than a shape.
    beside = {} if landmarks else name_files(root, tuple({*SHAPE_SUFFIXES} - {".txt"}))
    for file in list(starmap(Input, beside.items())) or _list_inputs(landmarks, LANDMARK_SUFFIXES):
        if file.path.lower().endswith(SHAPE_SUFFIXES):
            join.add_shape(file, read_landmarks(file.path, pts_origin=pts_origin))
        else:
            own = Options(columns=columns, encoding=encoding, is_alone=False)
            join.add_landmarks(file, read_records(file.path, own, find=partial(join.find, file)))
    X, y = join.get_frames(), join.labels.get_table(labels, aus)
    if codes is not None and y.shape[1] == 0 and not join.problems:
        raise InputError(
            f"{codes} has no codes: no column like 'AU04', no score in 'facs', and no tier that "
            f"is named like an AU. Name them as in {advise('HEADER', 'facs')} or with tiers=."
        )
    _check_problems(join.problems, unmatched)
    if subject is not None:
        found = X["image"].map(find_subjects(subject, X["image"].unique(), root))
        _check_subjects(X, found, subject)
        X["subject"] = found
    elif "observation" in X and "subject" in X:  # a tool's subjects belong to its coding scheme
        shared = X.groupby("subject")["image"].nunique().filter(regex=r"^\D+$").loc[lambda n: n > 1]
        way = f"if so, pass {advise('Subject', 'other')} and subject="
        report(f"Subjects of several recordings may be roles, and not people; {way}", shared.index)
    if "subject" in X:
        number_subjects(X["subject"])  # refuses two spellings of one name
        for image in X["image"][X["subject"].isna() & y.notna().any(axis=1)][:1]:
            advice = "name one, or pass fill_down=True if the one above holds"
            ask(InputError(f"{image} has codes but no subject; {advice}."))
    else:
        check_people(X.drop(columns=list(columns or ()), errors="ignore"))
    if coded is not None:
        spans = open_trials(name_source(coded), options._replace(sheet=None), None, first_frame)
        y = y.where(_find_coded(X, spans), axis=0)
    _tell_study(root, X, y)
    if codes is not None and coded is None and "sample_weight" not in X:
        counts = y.isna().all(axis=1).groupby(X["image"], sort=False).agg(["sum", "size"])
        uncoded = [f"{image} ({k} of {n})" for image, k, n in counts.itertuples() if k]
        report("Recordings have frames without codes, which are NaN in y", uncoded)
    return X, y


def events_to_labels(
    events: pd.DataFrame,
    X: pd.DataFrame,
    *,
    coder: Coder = None,
    labels: str = "auto",
    aus: Iterable[int | str] | None = None,
    first_frame: int = 0,
    unmatched: str = "raise",
) -> pd.DataFrame:
    """Turn a table of events into a row of labels for each frame.

    Parameters
    ----------
    events : DataFrame
        From `io.read_events` or `facs.find_events`. If `X` has several recordings, `image`,
        `sequence` or `subject` must name each event's.
    X : DataFrame
        The frame table, with one face in each recording.
    coder, labels, aus, first_frame, unmatched
        As in `load_study`.

    Returns
    -------
    DataFrame
        With the index of `X`. A recording without events is NaN; in any other, an AU is 0 outside
        its events.

    Examples
    --------
    >>> X = pd.DataFrame({"sequence": "a", "frame": range(4), "timestamp": [0, 0.5, 1, 1.5]})
    >>> events = pd.DataFrame([{"au": "AU12", "onset": 0.5, "offset": 1.5, "peak": 3}])
    >>> events_to_labels(events, X)["AU12"].tolist()
    [0.0, 3.0, 3.0, 0.0]
    """
    check_option(unmatched, "unmatched", ["raise", "warn"])
    table = check_frames(X).filter(["image", "sequence", "frame", "timestamp"])
    has_paths = "image" in X and not any(isinstance(image, np.ndarray) for image in X["image"])
    if has_paths and ("sequence" not in X or X["image"].map(is_video).all()):
        table["image"] = X["image"].map(os.fspath)
    else:  # the clips' names stand in for paths
        names = X.reindex(columns=["subject", "sequence"]).map(to_text)
        table["image"] = names["subject"] + "/" + names["sequence"].replace("", "clip")
    if "frame" in X and table.duplicated(["image", "frame"]).any():
        raise InputError("X has two rows for a frame; pass those of the face that was coded.")
    join = Join(table.assign(timestamp=get_times(X)).reset_index(drop=True), "")
    join.recordings.first_frame = first_frame
    records = Records(check_events(events), are_events=True)
    join.add_codes([(Input("events", "", is_alone=True), records)], coder, None)
    _check_problems(join.problems, unmatched)
    return join.labels.get_table(labels, aus).set_axis(X.index)


def list_coders(codes: _Paths, tiers: Tiers | None, **options: Any) -> list[str]:
    """Return the coders whom a study's codes name; the options are `load_study`'s."""
    said = {name: options[name] for name in options.keys() & Options._fields}
    names: dict[str, str] = {}
    for path, *_ in _list_inputs(codes, _CODE_SUFFIXES):
        found = read_coded(path, partial(find_beside, path), Options(**said, is_alone=False), tiers)
        names |= {squash(name): name for name in found.table.get("coder", []) if to_text(name)}
    return [names[key] for key in sorted(names)]


def _list_frames(X: pd.DataFrame, records: Records) -> np.ndarray:
    """Return a file's frame numbers, unless its format or their times show that they are ours."""
    names = ["onset_frame", "onset"] if records.are_events else ["frame", "timestamp"]
    own = records.table.reindex(columns=names).astype(float).dropna(subset=names[0])
    ours = X[["frame", "timestamp"]].round(3).set_axis(names, axis=1).dropna().drop_duplicates()
    are_ours = records.counts_frames or 2 * len(own.round(3).merge(ours)) > len(own)
    return own[names[0]].to_numpy()[: 0 if are_ours else None]


def _find_coded(X: pd.DataFrame, spans: pd.DataFrame) -> pd.Series:
    """Tell which frames lie within their recording's spans."""
    clips, times, is_coded = split_sequences(X), get_times(X) + 1e-6, np.zeros(len(X), bool)
    recordings = X.filter(CLIP_COLUMNS).iloc[[rows[0] for rows in clips]]
    for rows, own in zip(clips, match_trials(spans, recordings), strict=True):
        onset, offset = spans[["onset", "offset"]].to_numpy()[own].T[..., None]
        is_coded[rows] = ((onset <= times[rows]) & (times[rows] < offset)).any(axis=0)
    return pd.Series(is_coded, X.index)


def _tell_study(root: str, X: pd.DataFrame, y: pd.DataFrame) -> None:
    people = X["subject"].dropna().unique() if "subject" in X else []
    who = f"{count(len(people), 'subject')} ({list_some(people, 6) or 'none is named'})"
    files = count(X["image"].nunique(), "file")
    tell(f"Found {count(len(X), 'frame')} in {files} of {root}: {who}.")
    for au, levels in y.items():
        active = f"{(levels > 0).sum():,} of {count(levels.count(), 'coded frame')}"
        tell(f"  {au} is present in {active}, up to level {levels.max():g}.")


def _check_problems(problems: list[str], unmatched: str) -> None:
    if problems and unmatched == "raise":
        raise InputError(
            f"The study does not match up: {list_some(problems)}. "
            "Mend this, say what a name means as in values={'P 1': 'p1.mp4'}, or pass "
            "unmatched='warn' to load what does match."
        )
    report("The study does not match up", problems)


def _check_subjects(X: pd.DataFrame, found: pd.Series, pattern: str) -> None:
    """Refuse a pattern that finds other subjects than the sheets name."""
    pairs = X.reindex(columns=["image", "subject"]).assign(found=found).dropna().drop_duplicates()
    for image, named, in_path in pairs.itertuples(index=False):
        if squash(to_text(named)).lstrip("0") != squash(in_path).lstrip("0"):
            raise InputError(
                f"subject={pattern!r} finds {in_path!r} in {image}, but the codes say that its "
                f"subject is {named!r}. Mend one of them, or leave out subject=."
            )


def _list_inputs(paths: _Paths | None, suffixes: tuple[str, ...]) -> list[Input]:
    """Return each file among or within `paths`, with its name."""
    found: list[tuple[str, str]] = []
    paths = [paths] if isinstance(paths, str | os.PathLike | pd.DataFrame) else paths
    for path in map(name_source, paths or []):
        if not Path(path).is_dir():
            found.append((os.fspath(path), Path(path).stem))
        elif within := name_files(path, suffixes):
            found += within.items()
        else:
            raise FileError(path, f"holds no files that end in {', '.join(suffixes)}; export one.")
    return [Input(path, name, is_alone=len(found) == 1) for path, name in found]


def find_subjects(pattern: str, images: Iterable[str], root: str) -> dict[str, str]:
    """Return whom a regular expression finds in each path within `root`."""
    try:
        regex = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise InputError(f"subject must be a regular expression: {error}.") from None
    subjects = {}
    for image in images:
        name = image[len(root) :].replace(os.sep, "/").lstrip("/")
        if not (match := regex.search(name)):
            raise FileError(image, f"subject={pattern!r} finds nothing in {name!r}.")
        subjects[image] = match[min(regex.groups, 1)]
    return subjects


def _unblind(path: str, codes: Records) -> Records:
    """Return a sheet of picked pictures as one of their frames, and any other as it is."""
    names = codes.table.reindex(columns=["image"])["image"].map(str)
    if not names.str.contains(rf"(?i){PREFIX}\d+-[0-9a-f]{{4}}\b").any():
        return codes._replace(counts_frames=True) if Path(path).name == KEY else codes
    keys = [folder / KEY for folder in Path(path).absolute().parents if (folder / KEY).is_file()]
    if not keys:
        raise FileError(path, f"is about picked pictures; put it in the folder that has {KEY}.")
    with show_reading(StringIO()):
        key = read_sheet(keys[0], columns={"picture": "other", "timestamp": None})
    tell(f"  {keys[0]} gives each picture's frame, and its weight in the scores.")
    found = names.map(Names(key["picture"]).find)
    reject_cells(path, codes.table, "image", found.str.len() != 1, f"a picture of {keys[0]}")
    frames = key.set_index("picture").loc[found.str[0]].set_axis(names.index)
    return Records(codes.table.assign(**frames), counts_frames=True)
