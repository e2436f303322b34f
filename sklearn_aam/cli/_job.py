"""The work on one input of a batch, from its frames to drafts of its outputs."""

import re
import warnings
from argparse import Namespace
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from .. import io, plotting
from .._steps import split_model
from ..exceptions import FileError, InputError
from ..facs import Timeline, find_events
from ..fitting import AAMFitter
from ..frames import (
    BOX_COLUMNS,
    get_frame_numbers,
    get_times,
    number_recordings_and_faces,
    split_sequences,
)
from ..io.files import check_name
from ..pipelines import MainFaceChanged, iter_predictions
from ._common import SHEET_OPTIONS, list_baselines, mark_neutral
from ._errors import describe_error, describe_warning
from ._folder import OVERLAYS, STATE, TABLES, Record, name_outputs, stamp
from ._inputs import is_still
from ._summary import draw_clips, extract_levels, name_clip, read_levels, summarize_clips

_CSV_ROW = re.compile(rb'(?:[^"\n]++|"[^"]*+")*+\n')  # a quoted cell may hold a line break


@dataclass(frozen=True)
class Job:
    """A model and options, which may be sent to another process or another machine."""

    model: Any
    drafts: Path
    args: Namespace
    subjects: dict[str, str | None]  # of each input

    @property
    def shares_baselines(self) -> bool:
        """Whether each person's inputs must be processed together."""
        return self.args.subject is not None and bool(list_baselines(self.model))

    def attempt(self, sources: list[str], *, is_alone: bool) -> list[Record]:
        """Process one recording or sheet, one person's recordings, or several stills.

        Work that `is_alone` shows its progress and may use all the jobs.
        """
        if isinstance(fitter := split_model(self.model)[0], AAMFitter):
            fitter.progress = is_alone
        try:
            with (
                nullcontext() if is_alone else parallel_config("sequential"),
                threadpool_limits(1),  # the same arithmetic wherever it runs
                warnings.catch_warnings(record=True) as caught,
            ):
                warnings.simplefilter("always", UserWarning)
                are_stills = all(map(is_still, sources))
                records = (self._process_stills if are_stills else self._process)(sources)
        except Exception as error:
            if self.args.traceback:
                raise
            return self._salvage(sources, error, is_alone=is_alone)
        for warning in (one.message for one in caught):
            by_still = are_stills and getattr(warning, "stills", None)
            by_name = {n: warning for n, name in enumerate(sources) if name in str(warning)}
            for number, text in (by_still or by_name or {0: warning}).items():
                remark = describe_warning(text).removeprefix(f"{sources[number]}: ")
                if remark not in records[number].warnings:
                    records[number].warnings.append(remark)
        for record in records:
            if not any(clip["share_tracked"] for clip in record.clips):
                record.warnings = ["no face was found."]
        return records

    def _salvage(self, sources: list[str], error: Exception, *, is_alone: bool) -> list[Record]:
        """Try again without the bad input, if it can be told from the others."""
        reason, half = describe_error(error), len(sources) // 2
        failed = [Record(name, error=reason.removeprefix(f"{name}: ")) for name in sources]
        attempt = partial(self.attempt, is_alone=is_alone)
        if half and isinstance(error, FileError) and str(error.path) in sources:
            bad = failed.pop(sources.index(str(error.path)))
            return [bad, *attempt([record.source for record in failed])]
        if half and not self.shares_baselines:
            return attempt(sources[:half]) + attempt(sources[half:])
        return failed

    def _process(self, sources: list[str]) -> list[Record]:
        """Predict the inputs as one table, and write each one's part of it."""
        stamps, tables = stamp(sources), list(map(self._read, sources))
        X = self._prepare(pd.concat(tables, ignore_index=True))
        stamps = stamp(X["image"].unique() if "image" in X else []) | stamps
        owners = pd.Series(np.repeat(range(len(sources)), list(map(len, tables))))

        def finish(blocks: Iterable) -> list[Record]:
            records = [Record(source, stamps=stamps) for source in sources]
            for number, own in _group_blocks(blocks, owners):
                self._complete(records[number], X[owners == number], own)
            return records

        try:
            return finish(self._predict(X))
        except MainFaceChanged as change:
            return finish(change.blocks)

    def _complete(self, record: Record, X: pd.DataFrame, blocks: Iterable) -> None:
        """Write the drafts of one input, and describe them in its record."""
        clips, stem = split_sequences(X), name_outputs(record.source)
        if self.args.format == "openface" and 1 < len(clips) < len(X):
            raise InputError(f"it has {len(clips)} clips, and an OpenFace file holds one.")
        overlays = self._name_overlays(X, [stem])
        levels = f"{STATE}/{stem}.parquet"
        self._write(self._draw(X, blocks, overlays), stem, levels)
        results = read_levels(self.drafts / levels)
        record.overlays = _find_starts(X, overlays)
        record.clips = summarize_clips(results).to_dict("records")
        for clip in record.clips:
            clip["table"] = self._name_table(stem, clip.get("face"))
        record.outputs = [*dict.fromkeys(clip["table"] for clip in record.clips), *overlays]
        if self.args.command == "analyze" and len(clips) < len(X):  # stills have no course in time
            shortest = 0 if np.isnan(get_times(X, clips)).any() else self.args.min_duration
            record.events = find_events(results, min_duration=shortest).to_dict("list")
            for number, (title, picture) in enumerate(draw_clips(results, self.args.per_side)):
                record.figures.append((title, name := f"{STATE}/{stem}-{number}.png"))
                picture.save(self.drafts / name)
            record.levels = levels
            record.outputs += [record.levels, *(name for _, name in record.figures)]

    def _read(self, source: str) -> pd.DataFrame:
        options = {name: getattr(self.args, name) for name in ("frame_rate", *SHEET_OPTIONS)}
        X = io.read_frames(source, **options)
        if Path(source).is_dir():  # its subfolders and videos are inputs of their own
            X = X[X["sequence"] == Path(source).name].assign(sequence=source)
        return X if self.args.subject is None else X.assign(subject=self.subjects[source])

    def _write(self, parts: Generator[pd.DataFrame], stem: str, levels: str) -> None:
        """Write the tables as their parts come, and to `levels` what the summaries need."""
        tables = {}
        with ExitStack() as stack:
            write_levels = stack.enter_context(
                io.writing_table(self.drafts / levels, overwrite=True)
            )
            for table in stack.enter_context(closing(parts)):
                for face, rows in table.groupby("face") if self.args.all_faces else [(0, table)]:
                    if face not in tables:
                        path = self.drafts / self._name_table(stem, face)
                        tables[face] = stack.enter_context(self._open_table(path))
                    tables[face](rows)
                write_levels(extract_levels(table))

    def _process_stills(self, sources: list[str]) -> list[Record]:
        """Predict and format many stills as one table: a table costs more than a face does."""
        stems = list(map(name_outputs, sources))
        shared = sources if self.shares_baselines else []
        records = [Record(source, stamps=stamp([source, *shared])) for source in sources]
        X = pd.DataFrame(
            {"image": map(check_name, sources), "subject": map(self.subjects.get, sources)}
        )
        X = self._prepare(X.dropna(axis=1))
        overlays = self._name_overlays(X, stems)
        results = pd.concat(self._draw(X, self._predict(X), overlays))
        clips = summarize_clips(results).to_dict("records")
        for number, clip in zip(results.index, clips, strict=True):
            clip["table"] = self._name_table(stems[number], clip.get("face"))
            records[number].clips.append(clip)
            records[number].outputs.append(clip["table"])
        for record, overlay in zip(records, overlays, strict=False):
            record.outputs.append(overlay)
        self._write_each_row(results, [self.drafts / clip["table"] for clip in clips])
        return records

    def _write_each_row(self, results: pd.DataFrame, paths: list[Path]) -> None:
        with self._open_table(paths[0]) as write:
            write(results.assign(frame=0) if self.args.format == "openface" else results)
        if self.args.format == "parquet":
            table = pyarrow.parquet.read_table(paths[0])
            for row, path in enumerate(paths):
                plain = {"use_dictionary": False, "write_statistics": False, "compression": None}
                pyarrow.parquet.write_table(table.slice(row, 1), path, **plain)
        else:
            header, *rows = _CSV_ROW.findall(paths[0].read_bytes())
            for line, path in zip(rows, paths, strict=True):
                path.write_bytes(header + line)

    def _prepare(self, X: pd.DataFrame) -> pd.DataFrame:
        """Apply the options that are columns of the frame table."""
        if self.args.box:
            boxes = np.full((len(X), len(BOX_COLUMNS)), np.nan)
            boxes[[rows[0] for rows in split_sequences(X)]] = self.args.box
            X[BOX_COLUMNS] = boxes
        X = mark_neutral(X, self.args)
        if "neutral" in list_baselines(self.model) and "neutral" not in X:
            raise InputError("the model needs frames at rest: pass --neutral-until.")
        return X

    def _predict(self, X: pd.DataFrame) -> Iterator:
        return iter_predictions(
            self.model,
            X,
            per_side=self.args.per_side,
            all_faces=self.args.all_faces,
            picture_height=plotting.choose_overlay_height(X) if self.args.overlay else None,
        )

    def _draw(self, X: pd.DataFrame, blocks: Iterable, names: list[str]) -> Generator[pd.DataFrame]:
        """Yield each block's table, once it is drawn onto the overlays of its recordings."""
        if not names:
            yield from (block.table for block in blocks)
            return
        recordings, faces = number_recordings_and_faces(X)
        several = self.args.all_faces or len(np.unique(faces)) > 1
        writing = partial(plotting.writing_overlay, several=several, overwrite=True)
        for number, own in _group_blocks(blocks, pd.Series(recordings, X.index)):
            with writing(X[recordings == number], self.drafts / names[number]) as draw:
                for block in own:
                    draw(block.table, block.pictures, block.scales)
                    yield block.table

    def _name_overlays(self, X: pd.DataFrame, stems: list[str]) -> list[str]:
        """Return an output for each recording. Those of one sheet are numbered."""
        if not self.args.overlay:
            return []
        frames = pd.Series(get_frame_numbers(X)).groupby(number_recordings_and_faces(X)[0])
        suffixes = np.where(frames.nunique() > 1, "mp4", "jpg")
        if len(suffixes) > len(stems):
            stems = [f"{stems[0]}-{number + 1}" for number in range(len(suffixes))]
        return [f"{OVERLAYS}/{stem}.{end}" for stem, end in zip(stems, suffixes, strict=True)]

    def _name_table(self, stem: str, face: Any) -> str:
        person = f"-face{face}" if self.args.all_faces else ""
        return f"{TABLES}/{stem}{person}.{'parquet' if self.args.format == 'parquet' else 'csv'}"

    def _open_table(self, path: Path) -> Any:
        writing = io.writing_openface if self.args.format == "openface" else io.writing_table
        return writing(path, overwrite=True)


def _group_blocks(blocks: Iterable, numbers: pd.Series) -> Iterator[tuple[int, Iterator]]:
    """Cut blocks where the number of their rows changes, and yield each number with its blocks."""

    def cut() -> Iterator[tuple[int, Any]]:
        for block in blocks:
            own = numbers.loc[block.table.index].to_numpy()
            for start, stop in pairwise(np.flatnonzero(np.diff(own, prepend=-1, append=-1))):
                parts = (part if part is None else part[start:stop] for part in block)
                yield own[start], block._make(parts)

    return ((number, map(itemgetter(1), own)) for number, own in groupby(cut(), itemgetter(0)))


def _find_starts(X: pd.DataFrame, overlays: list[str]) -> dict[str, tuple[str, float]]:
    """Return each clip's overlay, and the time at which that begins: a player counts from there."""
    if not overlays:
        return {}
    timeline = Timeline.of(X)
    recordings = number_recordings_and_faces(X)[0][timeline.rows]
    starts = pd.Series(timeline.start).fillna(np.inf).groupby(recordings)
    names = pd.DataFrame(timeline.describe_clips(X, starts.idxmin().to_numpy())).to_dict("records")
    return dict(zip(map(name_clip, names), zip(overlays, starts.min(), strict=True), strict=True))
