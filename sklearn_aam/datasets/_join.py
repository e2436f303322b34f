"""Putting the rows of a study's files on the frames that they name."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..exceptions import FileError, InputError
from ..facs.notation import UNGRADED
from ..frames import has_landmark_columns, is_landmark_column, is_video, with_landmarks
from ..io._cells import MISSING, to_text
from ..io._events._annotations import COLUMNS, UNCODED
from ..io._headers import NAMING, advise, count_known, squash
from ..io._reading import ask, tell
from ..io._records import Records, fill_flags, get_shapes
from ..io.files import list_some, reading, report
from ..io.sheets import check_names
from ..targets import au_name, au_number
from ._labels import Labels, find_levels, list_aus, read_scores
from ._recordings import Recording, Recordings, is_clip

# These describe an event, and would mean something else in a frame's row.
_OF_EVENTS = ["apex", "apex_frame", "duration", "cut", "at_edge", "frame", "timestamp", "face"]
_OF_EVENTS += [*COLUMNS, UNCODED]
_BLANKS = ["", *MISSING]
_SAME_POINT = 0.06  # pixels: files round to a tenth
Coder = str | Iterable[str] | None


class Input(NamedTuple):
    """A file of codes or landmarks."""

    path: str
    name: str  # its path within the folder that it was found in, less the suffix
    is_alone: bool = False  # the only one of its kind


class Join:
    """A study's frame table, and what its files have said of each frame so far.

    `X` is that of the folder `root`. Two files may say the same of a frame, but not contradict each
    other. Rows that belong to no frame are described in `problems`.
    """

    def __init__(self, X: pd.DataFrame, root: str) -> None:
        self.problems: list[str] = []
        self.labels = Labels(len(X))
        self._X, self.recordings = X, Recordings(X, root)
        self._columns: dict[str, np.ndarray] = {}
        self._active: dict[str, list[dict]] = defaultdict(list)  # each file's AUs in a recording
        self._shapes: np.ndarray | None = None

    def add_codes(
        self, files: list[tuple[Input, Records]], coder: Coder, blanks: str | None
    ) -> None:
        """Take in event tables, and sheets of levels, scores or facts about the recordings."""
        tables = _keep_one_coder([self._match(f, codes.table) for f, codes in files], coder)
        for (file, codes), table in zip(files, tables, strict=True):
            if not codes.are_events:
                self._add_sheet(file.path, codes._replace(table=table), blanks)
                continue
            others = table[table["au"].isna()]["tier"].unique()
            report(f"Tiers of {file.path} name no AU, so they go into X and not into y", others)
            for recording, events in table.groupby("image", sort=False):
                self._add_events(file.path, events, self.recordings[recording], blanks)
        self._share_aus([list_aus(codes.table) for _, codes in files], tables)

    def find(self, file: Input, name: str | None) -> str | None:
        """Return the recording that a file calls `name`, or else the one that it is named after."""
        found = self.recordings.find(name or file.name, file.path)
        return found or (self.recordings.get_only() if file.is_alone and not name else None)

    def add_landmarks(self, file: Input, records: Records) -> None:
        """Take in the landmarks of a file that has many."""
        records = records._replace(table=self._match(file, records.table))
        sources, targets = self._locate(file.path, records, per_frame=True, expects_all=False)
        self._put_table_of_shapes(file.path, records.table.iloc[sources], targets)

    def add_shape(self, file: Input, shape: np.ndarray) -> None:
        """Take in the one shape of a file."""
        path = file.path
        found, number = self.recordings.find_frame(file.name, path)
        if found is None:
            self.problems.append(f"{path} is named after no image or frame")
        elif (targets := self.recordings[found].find_rows(np.array([number]))) < 0:
            self.problems.append(f"{path} is for frame {number}, but {self.recordings[found]}")
        else:
            self._put_shapes(path, shape[None], targets, [1])

    def get_frames(self) -> pd.DataFrame:
        """Return the frame table with the sheets' other columns, and the landmarks."""
        columns = self._columns | self.labels.get_sides()
        added = pd.DataFrame(columns, index=self._X.index).infer_objects()
        X = self._X.combine_first(added)[list(dict.fromkeys([*self._X, *added]))]
        for name in added.columns.intersection(["subject", "sequence"]):
            by_image = X[name].groupby(X["image"])  # a clip's uncoded frames show the same person
            X[name] = X[name].fillna(
                by_image.transform("first")[by_image.transform("nunique") == 1]
            )
        fill_flags(X)
        if "frame" in X and not X["frame"].hasnans:
            X["frame"] = X["frame"].astype(np.int64)
        return X if self._shapes is None else with_landmarks(X, self._shapes)

    def _share_aus(self, listed: list[set[int]], tables: list[pd.DataFrame]) -> None:
        """Give every AU of every coder a column, with NaN where a recording lacks its file.

        Files that share a recording share out the AUs, as between the upper and the lower face.
        """
        files: dict[str, list[set[int]]] = defaultdict(list)
        for aus, table in zip(listed, tables, strict=True):
            for au in aus:
                self.labels.put(au, "", np.arange(0), np.nan)
            for recording in table["image"].unique() if aus else ():
                files[recording].append(aus)
        most = max(files.values(), key=len, default=[])
        shared = {au for own in files.values() if len(own) == len(most) for au in set().union(*own)}
        for recording, own in files.items():
            for au in shared.difference(*own) if len(own) < len(most) else ():
                self.labels.unasked[au][self.recordings.rows[recording]] = True

    def _add_sheet(self, path: str, records: Records, blanks: str | None) -> None:
        table = records.table
        columns = find_levels(path, table, blanks)
        # A score beside columns of levels only repeats them.
        scores = {} if columns else read_scores(path, table)
        has_shapes, is_coded = has_landmark_columns(table), bool(columns or scores)
        sources, targets = self._locate(path, records, is_coded or has_shapes, is_coded)
        if scores:
            self.labels.is_listed[targets[scores.pop((0, ""))[sources] == 0]] = True
        if "facs" not in table and any((values == 0).any() for values in scores.values()):
            # Absent AUs are listed too, so an AU without a level was not coded.
            is_blank = table.get("intensity", table["au"]).map(to_text).str.lower().isin(_BLANKS)
            for (au, _), values in scores.items():
                values[rows := (values == UNGRADED) & is_blank.to_numpy()] = np.nan
                self.labels.unasked[au][targets[rows[sources]]] = True
        levels = [(*key, values, 1) for key, values in scores.items()]
        for name, code in columns.items():
            values = table[name].to_numpy(float, na_value=np.nan)
            is_tick = table[name].dtype.kind == "b"
            levels.append((code.au, code.side, values * (UNGRADED if is_tick else 1), 2))
            self.labels.in_columns.add(code.au)
        for au, side, values, lowest_grade in levels:  # in a column, 1 may be a mere presence
            self.labels.is_graded |= bool((values >= lowest_grade).any())
            clash = self.labels.put(au, side, targets, values[sources])
            self._reject(path, table.index[sources], targets, clash, au_name(au))
        for name in table.columns.difference(["image", "facs", "au", "intensity"], sort=False):
            if not (name in columns or is_landmark_column(name)):
                self._put(path, table[name], sources, targets)
        if has_shapes:
            self._put_table_of_shapes(path, table.iloc[sources], targets)

    def _add_events(
        self, path: str, events: pd.DataFrame, recording: Recording, blanks: str | None
    ) -> None:
        """Take in one recording's events. Its other frames have no AUs, unless `blanks` says."""
        clip, is_coded = recording.rows, events["au"].notna().to_numpy()
        self.labels.is_listed[clip] |= is_coded.any() and blanks != "uncoded"
        self.labels.is_graded |= bool((events["peak"] > 0).any())
        spans = recording.locate(path, events, self.problems)
        active: dict[str, set[int]] = defaultdict(set)
        cells = events.reindex(columns=["au", "side", "peak", UNCODED]).itertuples()
        for (row, name, side, peak, uncoded), (span, is_instant) in zip(cells, spans, strict=True):
            self.labels.is_listed[rows := clip[span]] |= pd.notna(name)
            if (au := au_number(name)) and uncoded is True:
                self.labels.unasked[au][rows] = True
            elif au:
                level = UNGRADED if np.isnan(peak) else peak
                clash = self.labels.put(au, to_text(side), rows, level)
                self._reject(path, [row] * len(rows), rows, clash & (not is_instant), name)
                if level and len(frames := recording.frames[span]):
                    active[name].update(rows.tolist())
                    where = f"frames {frames[0]:.0f} to {frames[-1]:.0f} of {recording.path}"
                    tell(f"  Row {row} of {path} is {name} in {where}.", "an event")
        for earlier in self._active[recording.path]:
            if (shared := earlier.keys() & active.keys()) and earlier != active:
                raise FileError(
                    path,
                    f"codes {min(shared)} in {recording.path}, as an earlier file does, but their "
                    "events differ. If they are two coders' files, pass those of one.",
                )
        self._active[recording.path].append(active)

        sources = np.repeat(np.arange(len(events)), [len(clip[span]) for span, _ in spans])
        targets = np.concatenate([clip[span] for span, _ in spans])
        for tier in events["tier"][~is_coded].unique():
            texts = events["annotation"].replace("", tier).where(events["tier"] == tier)
            name = f"tier {tier}" if count_known([tier]) or tier == "face" else tier
            self._put(path, texts.rename(name), sources, targets)
        for name in events.columns.intersection(["subject", "face"]):
            if len(names := events[name][is_coded].dropna().unique().tolist()) > 1:
                advice = f"export only one, or take them for coders with {advise(name, 'coder')}"
                raise FileError(path, f"codes the {name}s {names} in {recording.path}; {advice}.")
        for name in ["subject", *events.columns.difference(_OF_EVENTS, sort=False)]:
            if not (column := events[name][is_coded]).count():
                continue
            if name == "subject" or (name != "neutral" and column.nunique(dropna=False) == 1):
                first = np.full(len(clip), column.notna().argmax())  # a fact about the recording
                self._put(path, column, first, clip)
            else:
                self._put(path, events[name], sources, targets)

    def _match(self, file: Input, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of a table that name a recording, with its path as their `image`."""
        path, find = file.path, partial(self.recordings.find, source=file.path)
        column = next((name for name in NAMING if name in table and table[name].count()), None)
        found = np.full(len(table), None)
        # An ELAN file keeps its link to a video that was renamed; a sheet must be right.
        names = table[column].dropna().unique() if column else [""]
        is_loose = column != "image" or (path.lower().endswith(".eaf") and not find(str(names[0])))
        if len(names) == 1 and is_loose and (recording := self.find(file, None)):
            found[:] = recording
        elif column:
            check_names(path, table, [column])
            keys = table.reindex(columns=["subject"]).map(to_text)
            keys["name"], n_before = table[column].astype(str), len(self.problems)
            for (subject, name), rows in keys.groupby(list(keys), sort=False).indices.items():
                found[rows] = recording = find(name, subject=str(subject))
                if not recording:
                    self.problems.append(f"{path} row {table.index[rows[0]]}: there is no {name!r}")
            if (len(names) > 1 or column != "image") and not found.any():
                self.problems[n_before] += f" (or pass {advise('HEADER', 'image')})"
        elif len(table):
            reason = f"is named after no recording (rename it, or pass {advise('HEADER', 'image')})"
            self.problems.append(f"{path} has no 'image' column and {reason}")
        return table.assign(image=found)[pd.notna(found)]

    def _locate(
        self, path: str, records: Records, per_frame: bool, expects_all: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of a table's rows, and of the frames that each belongs to.

        Unless `per_frame`, a row without a frame number belongs to all the frames of its clip. If
        it `expects_all`, a table that covers a clip but for a few frames has a problem.
        """
        table = records.table
        frames, times = table.reindex(columns=["frame", "timestamp"]).to_numpy(float, copy=True).T
        pairs = [np.empty((2, 0), dtype=int)]
        for name, sources in table.groupby("image", sort=False).indices.items():
            clip = (recording := self.recordings[name]).rows
            if is_clip(name) and "frame" not in table:
                frames[sources] = recording.find_frames(times[sources])
            if is_clip(name) and np.isnan(frames[sources]).any():
                if per_frame:
                    row = table.index[sources[np.isnan(frames[sources])][0]]
                    counts = f"{len(sources)} rows are for the {len(clip)} frames of {name}"
                    advice = (
                        f"Pass {advise('HEADER', 'frame')} if a column counts frames, or "
                        f"{advise('HEADER', 'timestamp')} if it has each frame's time in the video."
                        " Rows that last longer need an 'onset' and a 'duration'."
                    )
                    if not np.isnan(frames).all():
                        advice = "Fill it in, or delete a row that holds no codes."
                    raise FileError(path, f"row {row} has no 'frame' number ({counts}). {advice}")
                whole = sources[np.isnan(frames[sources])]
                pairs.append(np.stack([np.repeat(whole, len(clip)), np.tile(clip, len(whole))]))
                sources = np.setdiff1d(sources, whole)
            targets = recording.find_rows(frames[sources], from_zero=records.counts_frames)
            is_found = targets >= 0
            n_missing = len(clip) - len(np.unique(targets[is_found]))
            is_short = 0 < n_missing <= max(2, len(clip) / 20) and 2 * n_missing < len(clip)
            if not is_found.all() or (expects_all and is_short):
                unit, own = ("frames", frames) if "frame" in table else ("seconds", times)
                span = f"{unit} {own[sources].min():.15g} to {own[sources].max():.15g}"
                span += "" if "frame" in table else " (or pass time_unit='milliseconds')"
                self.problems.append(f"{path} has {len(sources)} rows, for {span}, but {recording}")
            pairs.append(np.stack([sources[is_found], targets[is_found]]))
        sources, targets = np.hstack(pairs)
        return sources, targets

    def _put(self, path: str, column: pd.Series, sources: np.ndarray, targets: np.ndarray) -> None:
        """Copy a sheet's cells to their frames; subjects must not be contradicted."""
        name, is_number = str(column.name), column.dtype.kind in "iuf"
        is_filled = column.notna().to_numpy()[sources]
        sources, targets = sources[is_filled], targets[is_filled]
        values = column.to_numpy(dtype=float if is_number else object)[sources]
        if name not in self._columns:
            self._columns[name] = np.full(len(self._X), np.nan)
        if not is_number:
            self._columns[name] = self._columns[name].astype(object, copy=False)
        old = self._columns[name][targets]
        self._columns[name][targets] = values
        if name in ("subject", "neutral"):
            clash = (self._columns[name][targets] != values) | (pd.notna(old) & (old != values))
            self._reject(path, column.index[sources], targets, clash, name)

    def _put_table_of_shapes(self, path: str, table: pd.DataFrame, targets: np.ndarray) -> None:
        with reading(path, "landmarks"):
            shapes = get_shapes(table)
        is_filled = ~np.isnan(shapes).all(axis=(1, 2))
        self._put_shapes(path, shapes[is_filled], targets[is_filled], table.index[is_filled])

    def _put_shapes(self, path: str, shapes: np.ndarray, targets: np.ndarray, rows: Any) -> None:
        if self._shapes is None:
            self._shapes = np.full((len(self._X), *shapes.shape[1:]), np.nan)
        if (count := self._shapes.shape[1]) != shapes.shape[1]:
            raise FileError(path, f"has {shapes.shape[1]} landmarks; earlier files have {count}.")
        clash = (np.abs(self._shapes[targets] - shapes) > _SAME_POINT).any(axis=(1, 2))
        self._shapes[targets] = shapes
        clash |= (np.abs(self._shapes[targets] - shapes) > _SAME_POINT).any(axis=(1, 2))
        self._reject(path, rows, targets, clash, "shape")

    def _reject(self, path: str, rows: Any, targets: Any, clash: ArrayLike, what: str) -> None:
        """Refuse the first of some rows that contradicts what its frame was given."""
        for at in np.flatnonzero(clash)[:1]:
            image, number = self._X["image"].iat[targets[at]], self.recordings.frames[targets[at]]
            frame = f"frame {number:.0f} of {image}" if is_video(image) else image
            reason = f"row {rows[at]}: {frame} is given a second, different {what}"
            raise FileError(path, f"{reason}. If two people's files differ, pass those of one.")


def _keep_one_coder(tables: list[pd.DataFrame], coder: Coder) -> list[pd.DataFrame]:
    """Return tables without the rows of coders who were not chosen, given each row's `image`.

    Without a choice, two coders of the same frames are an error.
    """
    parts = [t.reindex(columns=["coder", "image", "frame"]) for t in [pd.DataFrame(), *tables]]
    rows = pd.concat([part.astype(object) for part in parts], ignore_index=True)
    coded = rows.dropna(subset="coder").astype({"frame": float})
    keys, names = coded["coder"].map(squash), coded["coder"].unique().tolist()
    same_frames = [coded["image"], coded["frame"].fillna(-1)]
    wanted = list(coder) if isinstance(coder, Iterable) and not isinstance(coder, str) else [coder]
    if coder is None:
        for image in coded["image"][keys.groupby(same_frames).transform("nunique") > 1][:1]:
            own = coded["coder"][coded["image"] == image].unique().tolist()
            tiers = "If they are one coder's tiers, name each as in tiers={'TIER': 'FACS'}."
            ask(InputError(f"{image} has the coders {own}; choose one with coder=. {tiers}"))
    elif not wanted or (len(rows) and not set(map(squash, wanted)) <= set(keys)):
        raise InputError(f"coder must be among the codes' coders, {names}; got {coder!r}.")
    order = list(map(squash, names if coder is None else wanted))
    rank = keys.map({key: order.index(key) for key in order}).astype(float)
    is_used = rank == rank.groupby(same_frames).transform("min")
    if used := list_some(coded["coder"][is_used].unique(), 6):
        tell(f"  Coders: {list_some(names, 6)}. Used: {used}.")
    is_kept = is_used.reindex(rows.index, fill_value=True).to_numpy(bool)
    kept = np.split(is_kept, np.cumsum([len(table) for table in tables], dtype=int))
    return [table[own] for table, own in zip(tables, kept, strict=False)]
