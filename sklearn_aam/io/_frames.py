"""Frame tables from videos, folders, sheets and annotation files."""

import os
import re
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from .._parameters import check_number
from .._predictions import parse_column
from ..exceptions import FileError, InputError
from ..frames import (
    BOX_COLUMNS,
    CLIP_COLUMNS,
    get_frame_numbers,
    get_times,
    is_video,
    split_sequences,
)
from ._cells import Values
from ._doubts import check_people
from ._headers import Columns, advise
from ._reading import asking_at_once
from ._recordings import find_beside, find_input, find_on_show, locate, read_times
from ._records import add_openface_levels, read_records
from ._spans import choose_first_frame
from .files import IMAGE_SUFFIXES, MEDIA_SUFFIXES, StrPath, check_name, list_files, list_media
from .sheets import Options, Source, check_names, name_source, reject_cells

_LAST_NUMBER = re.compile(r"(\d+)\D*$")
_DITTO = ", with its suffix, or else a ditto mark and fill_down=True"
_STREAMS = (".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".vob", ".mod", ".tod")  # of a fixed rate


@asking_at_once()
def read_frames(
    path: Source,
    *,
    sequences: bool = False,
    frame_rate: float | None = None,
    video: StrPath | None = None,
    sheet: str | None = None,
    columns: Columns | None = None,
    values: Values | None = None,
    fill_down: bool = False,
    encoding: str | None = None,
    image_size: tuple[int, int] | None = None,
    first_frame: int | None = None,
) -> pd.DataFrame:
    r"""Return the frame table of a video, an image, a folder, a sheet or an annotation file.

    Parameters
    ----------
    path : path-like or DataFrame
        One of:

        - A video: a row for each frame, with `frame` and the container's `timestamp`.
        - An image, or a folder of images and videos, at any depth. Hidden files are skipped.
        - A .csv, .tsv, .xlsx or .parquet sheet of frames. Paths count from the sheet's folder, and
          a video without a `frame` or a `timestamp` stands for all its frames.
        - The CSV output of OpenFace or py-feat, with their AUs as in a result table.
        - CVAT, COCO, LabelMe, Label Studio, Emotrics, dlib or TPS annotations: a row for each face.
    sequences : bool, default=False
        Whether the images in each folder are one `sequence`, with the last number in each name as
        its `frame`. Otherwise they are stills.
    frame_rate : float, optional
        Frames a second, for sequences that have no times of their own: each gets a `timestamp` from
        0 at its first frame. The images of a folder are then sequences.
    video : path-like, optional
        The video, photograph or folder of frames that a file of landmarks is about, if it is not
        found by its name.
    sheet, columns, values, fill_down, encoding
        As in `read_sheet`.
    image_size : (width, height), optional
        For TPS or MediaPipe's points, if their images are not there.
    first_frame : {0, 1}, optional
        As in `datasets.load_study`.

    Returns
    -------
    DataFrame
        With absolute paths in `image`.

    Examples
    --------
    >>> folder = getfixture("tmp_path")
    >>> _ = (folder / "frames.csv").write_text("Subject;File\n007;rest.jpg\n")
    >>> X = read_frames(folder / "frames.csv")
    >>> X.columns.tolist(), X["subject"].tolist()
    (['subject', 'image'], ['007'])
    """
    path = name_source(path)
    name = check_name(os.path.abspath(path))  # noqa: PTH100 (links keep their names)
    if not ((is_folder := Path(name).is_dir()) or name.lower().endswith(MEDIA_SUFFIXES)):
        options = Options(sheet, columns, values, fill_down, encoding, frame_rate=frame_rate)
        X = _read_table(path, video, options, image_size, first_frame)
    elif video is not None:
        raise InputError(f"video is for a file of landmarks, which {path} is not.")
    elif files := list(map(check_name, list_media(name))) if is_folder else [name]:
        X = pd.DataFrame({"image": files})
        are_frames = is_folder and (sequences or frame_rate is not None)
        X = _expand_videos(_number_images(X, name) if are_frames else X)
    else:
        raise FileError(path, "holds no images or videos.")
    return X if frame_rate is None else add_frame_rate(X, frame_rate)


def add_frame_rate(X: pd.DataFrame, frame_rate: float) -> pd.DataFrame:
    """Return `X` with a `timestamp` for the rows of each sequence that has none."""
    check_number(frame_rate, "frame_rate")
    frames, times = get_frame_numbers(X), get_times(X)
    if np.isnan(frames).all():
        raise InputError("frame_rate is for sequences, but no row has a 'frame'.")
    clips = split_sequences(X)
    if "sequence" not in X and len(clips) == len(X) > 1 and np.isnan(times).all():
        raise InputError("frame_rate is for sequences, but there is no 'sequence' column.")
    for rows in clips:
        if np.isnan(times[rows]).all():
            times[rows] = (frames[rows] - frames[rows[0]]) / frame_rate
    return X.assign(timestamp=times)


def _read_table(
    path: StrPath,
    video: StrPath | None,
    options: Options,
    image_size: tuple[int, int] | None,
    first_frame: int | None,
) -> pd.DataFrame:
    given = None if video is None else os.path.abspath(name_source(video))  # noqa: PTH100

    @cache
    def find(name: str | None) -> str | None:
        return given or (find_beside(path, name) if name else find_input(path))

    X, counts_frames, _ = read_records(path, options, image_size=image_size, find=find)
    if counts_frames:
        X = add_openface_levels(X)
    if "image" not in X:
        if not (given or counts_frames or "x_0" in X or any(map(parse_column, X))):
            advice = f"pass {advise('HEADER', 'image')}"
            raise FileError(path, f"has no 'image' column and no landmarks; {advice}.")
        if "frame" in X and "sequence" not in X:
            X.insert(0, "sequence", Path(path).stem)
    if given:
        X = _name_recording(path, X, given)
    elif "image" not in X and counts_frames and (found := find(None)):
        with suppress(FileError):  # it only shares the table's name
            X = _name_recording(path, X, found)
    if "image" in X:
        if counts_frames and "timestamp" in X:  # OpenFace assumes a constant rate
            is_there = X["image"].map(cache(lambda name: is_video(name) and bool(find(name))))
            X["timestamp"] = X["timestamp"].mask(is_there.astype(bool))
        check_names(path, X, ["image"] if "fit_ok" in X else ["image", "subject"])
        reject_cells(path, X, "image", X["image"].isna(), "a file's name")
        paths = locate(path, X["image"].unique().tolist())
        unlike = [image for image in paths if "." not in image and not Path(paths[image]).exists()]
        reject_cells(path, X, "image", X["image"].isin(unlike), f"a file's name{_DITTO}")
        X["image"] = X["image"].map(paths)
        if not (counts_frames or "subject" in X or "fit_ok" in X):
            others = X.select_dtypes(exclude=float).columns.difference(list(options.columns or ()))
            check_people(X[others.union(["image"])])
        videos = X["image"].map(is_video)
        is_own = counts_frames or (first_frame is None and "timestamp" in X) or "fit_ok" in X
        if "frame" in X and not is_own and videos.any():
            X.loc[videos, "frame"] -= choose_first_frame(path, X["frame"][videos], first_frame)
        if "timestamp" in X and "frame" not in X and videos.any():
            X = _find_frames_on_show(path, X)
        cells = X.reindex(columns=["frame", "x_0"])
        is_whole = videos & cells["frame"].isna()
        is_lost = is_whole & cells["x_0"].notna()
        reject_cells(path, cells, "frame", is_lost, "the frame that the landmarks are for")
        is_again = is_whole & X.filter([*CLIP_COLUMNS, *BOX_COLUMNS]).duplicated()
        expected = f"a video once; pass {advise('HEADER', 'frame')}, or 'timestamp' for seconds"
        reject_cells(path, X, "image", is_again, expected)
        return _expand_videos(X)
    return X.reset_index(drop=True)


def _find_frames_on_show(path: StrPath, X: pd.DataFrame) -> pd.DataFrame:
    """Give rows of videos the frame that a player shows at their times, and that frame's time."""
    X = X.assign(frame=np.nan)
    expected = f"a time within the video, or else {advise('HEADER', 'other')}"
    for video, own in X[X["image"].map(is_video) & X["timestamp"].notna()].groupby("image"):
        frames = find_on_show(times := read_times(video), own["timestamp"].to_numpy())
        reject_cells(path, own, "timestamp", frames < 0, expected)
        X.loc[own.index, ["frame", "timestamp"]] = np.column_stack([frames, times[frames]])
    return X


def _name_recording(path: StrPath, X: pd.DataFrame, recording: str) -> pd.DataFrame:
    """Put a video, a photograph or the images of a folder in the `image` column."""
    if "image" in X and X["image"].nunique() > 1:
        raise FileError(path, "names several images or videos, so video= cannot stand for them.")
    frames = X["frame"].to_numpy(float) if "frame" in X else np.full(len(X), np.nan)
    if is_video(recording):
        images = [recording] * len(read_times(recording))
    elif Path(recording).is_dir():  # OpenFace takes a folder's own files, in the order of text
        files = list_files(recording, IMAGE_SUFFIXES)
        images = sorted(file for file in files if Path(file).parent == Path(recording))
    else:
        images, frames = [recording], np.nan_to_num(frames)
    if np.isnan(frames).any():
        raise FileError(path, f"needs a 'frame' in every row, to be matched with {recording}.")
    if frames.max() >= len(images):
        counts = f"has rows for {frames.max() + 1:.0f} frames, but {recording} has {len(images)}"
        raise FileError(path, f"{counts}.")
    column = pd.Series(np.array(images, object)[frames.astype(int)], X.index, name="image")
    return pd.concat([column, X.drop(columns="image", errors="ignore")], axis=1)


def _number_images(X: pd.DataFrame, root: str) -> pd.DataFrame:
    """Make the images of each folder a sequence."""
    sequences: list[str] = []
    frames: list[int | None] = []
    for image in X["image"].tolist():
        path = Path(image[len(root) :].lstrip(os.sep))
        if is_video(image):
            sequences.append(path.as_posix())
            frames.append(None)
        elif number := _LAST_NUMBER.search(path.stem):
            sequences.append(path.parent.as_posix() if path.parent.name else Path(root).name)
            frames.append(int(number[1]))
        else:
            raise FileError(image, "has no frame number in its name.")
    X = X.assign(sequence=sequences, frame=pd.to_numeric(pd.Series(frames)))
    if (again := X.duplicated(["sequence", "frame"])).any():
        raise FileError(X["image"][again.idxmax()], "has the frame number of another image.")
    return X


def _expand_videos(X: pd.DataFrame) -> pd.DataFrame:
    """Give a video without a frame all its frames, and untimed frames the container's times."""
    X = X.reset_index(drop=True)
    if (is_whole := X.reindex(columns=["frame"])["frame"].isna() & X["image"].map(is_video)).any():
        counts = X["image"][is_whole].map(lambda video: len(read_times(video)))
        X = X.loc[X.index.repeat(counts.reindex(X.index, fill_value=1))]
        rows, places = is_whole[X.index].to_numpy(), X.groupby(level=0).cumcount().to_numpy()
        X = X.reset_index(drop=True).assign(frame=np.where(rows, places, X.get("frame", np.nan)))
        X.loc[rows, "timestamp"] = np.nan
    untimed = X["image"].map(is_video) & X.reindex(columns=["timestamp"])["timestamp"].isna()
    for image, rows in X[untimed].groupby("image").groups.items():
        # Landmarks are of use without their video; reading its pixels will say what is wrong.
        with suppress(FileError):
            times = pd.Series(read_times(image))
            _check_steady_rate(image, times)
            X.loc[rows, "timestamp"] = times.reindex(X["frame"][rows]).to_numpy()
    if "frame" in X:
        X["frame"] = X["frame"].astype(float if X["frame"].hasnans else np.int64)
    return X


def _check_steady_rate(video: str, times: pd.Series) -> None:
    """Warn of a stream that has lost frames, which it does not count anywhere."""
    if video.lower().endswith(_STREAMS) and (step := times.diff().quantile(0.25)) > 0:
        n_expected = round(np.ptp(times) / step) + 1
        if len(times) < 0.9 * n_expected:
            message = f"{video} has {len(times)} of the {n_expected} frames that its clock implies."
            warnings.warn(f"{message} It may be damaged.", stacklevel=2)
