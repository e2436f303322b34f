"""The output folder of a batch, which remembers how it was made and which files are finished."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..exceptions import FileError
from ..io.files import HIDDEN, natural_key, write_text

SUMMARY, EVENTS, REPORT = "summary.csv", "events.csv", "report.html"
TABLES, OVERLAYS = "frames", "overlays"
_STATE = ".sklearn-aam"
_N_DIGITS = 10
_OUR_FILES = "*-" + "[0-9a-f]" * _N_DIGITS + ".*"


@dataclass
class Record:
    """What one input gave. It is written after its other outputs, and so vouches for them."""

    source: str
    stamps: dict[str, list[int] | None]  # of every file that was read
    outputs: list[str]  # within the folder; the per-frame table comes first
    clips: list[dict[str, Any]]  # rows of the summary
    events: dict[str, list]  # columns of the event table
    figures: list[tuple[str, str]]  # each clip's name, and a PNG in base 64


def stamp(paths: Iterable[str]) -> dict[str, list[int] | None]:
    """Return what tells whether files have changed: their sizes and modification times."""
    found = {path: Path(path).stat() if Path(path).exists() else None for path in paths}
    return {path: s and [s.st_size, s.st_mtime_ns] for path, s in found.items()}


def name_outputs(source: str) -> str:
    """Return the stem of an input's outputs, which is the same in every run and unique to it."""
    digest = hashlib.sha256(os.fsencode(Path(source).resolve())).hexdigest()
    return f"{Path(source).stem[:50].lstrip('.')}-{digest[:_N_DIGITS]}"


def is_overlay(path: Path) -> bool:
    """Tell whether a video is the output of any batch, and so is no recording."""
    return path.parent.name == OVERLAYS and (path.parent.parent / _STATE).exists()


@dataclass(frozen=True)
class OutputFolder:
    """The results of one model and one set of options."""

    path: Path

    def claim(self, settings: dict[str, Any], *, overwrite: bool) -> None:
        """Start a new folder, or carry on in one that was made with the same settings."""
        file = self.path / _STATE / "settings.json"
        if not file.exists():
            if self.path.is_file() or any(
                not f.name.startswith(HIDDEN) for f in self.path.glob("*")
            ):
                raise FileError(self.path, "is in use; give a new or empty folder for the results.")
        elif (earlier := json.loads(file.read_bytes())) != settings:
            if not overwrite:
                changed = next(name for name in settings if earlier.get(name) != settings[name])
                raise FileError(
                    self.path,
                    f"holds results made with another {changed}; choose another folder, or pass "
                    "--overwrite to replace them all.",
                )
            self._clear()
        write_text(file, json.dumps(settings), overwrite=True)

    def is_finished(self, source: str, outputs: list[str]) -> bool:
        """Tell whether these outputs are there, and were made from the input as it is now."""
        if not (file := self._locate(source)).exists():
            return False
        record = _read(file)
        are_there = all(name in record.outputs and (self.path / name).exists() for name in outputs)
        return are_there and stamp(record.stamps) == record.stamps

    def add(self, record: Record) -> None:
        """Mark an input as finished."""
        write_text(self._locate(record.source), json.dumps(asdict(record)), overwrite=True)

    def read(self, *, without: Iterable[str]) -> Iterator[Record]:
        """Yield the record of every finished input, in the order of their paths."""
        files = set((self.path / _STATE).glob(_OUR_FILES)) - set(map(self._locate, without))
        for file in sorted(files, key=lambda file: natural_key(_read(file).source)):
            yield _read(file)

    def _locate(self, source: str) -> Path:
        return self.path / _STATE / f"{name_outputs(source)}.json"

    def _clear(self) -> None:
        """Delete what earlier runs wrote, starting with the records, and nothing else."""
        for folder in _STATE, TABLES, OVERLAYS:
            for file in list((self.path / folder).glob(_OUR_FILES)):
                file.unlink()
        for name in SUMMARY, EVENTS, REPORT:
            (self.path / name).unlink(missing_ok=True)


def _read(file: Path) -> Record:
    return Record(**json.loads(file.read_bytes()))
