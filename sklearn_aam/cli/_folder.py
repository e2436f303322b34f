"""An output folder, which records what was written to it and never deletes anything else."""

import hashlib
import json
import os
import shlex
import shutil
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from filelock import FileLock, Timeout

from ..exceptions import FileError
from ..io.files import HIDDEN, digest, list_some
from ._common import STARTER, say

TABLES, OVERLAYS, KEPT, STATE = "frames", "overlays", "kept", ".sklearn-aam"
RUNS, TRIALS_PLOT = "runs.txt", "trials.png"
_N_DIGITS = 10
_RECORDS = "*-" + "[0-9a-f]" * _N_DIGITS + ".json"


@dataclass
class Record:
    """What one input gave. It is written after its outputs, and so vouches for them."""

    source: str  # the input's absolute path; a word, for outputs that cover all inputs
    outputs: list[str] = field(default_factory=list)  # paths within the folder
    digests: dict[str, str | None] = field(default_factory=dict)  # of the outputs, as written
    settings: dict[str, Any] = field(default_factory=dict)  # all that shaped the outputs
    stamps: dict[str, list[int] | None] = field(default_factory=dict)  # of every file read
    clips: list[dict[str, Any]] = field(default_factory=list)  # rows of the summary
    events: dict[str, list] = field(default_factory=dict)  # columns of the event table
    figures: list[tuple[str, str]] = field(default_factory=list)  # each clip's name and output
    overlays: dict[str, tuple[str, float]] = field(default_factory=dict)  # and start, by clip
    levels: str = ""  # the output from which trials are measured
    warnings: list[str] = field(default_factory=list)
    error: str = ""  # why the input gave nothing

    def is_current(self, settings: dict[str, Any]) -> bool:
        """Tell whether it was made with these settings, from the files as they are now."""
        return self.settings == settings and stamp(self.stamps) == self.stamps


def stamp(paths: Iterable[str]) -> dict[str, list[int] | None]:
    """Return what tells whether files have changed: their sizes and modification times."""
    found = {path: Path(path).stat() if Path(path).exists() else None for path in paths}
    return {path: s and [s.st_size, s.st_mtime_ns] for path, s in found.items()}


def record_run(folder: Path, args: Namespace, model: str | None) -> None:
    """Add the date, the release, the model and the command to a folder's list of runs."""
    if model and model != STARTER:
        model = f"{Path(model).name} (SHA-256 {digest(Path(model))})"
    about = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %z}, sklearn-aam {version('sklearn-aam')}"
    with (folder / RUNS).open("a", encoding="utf-8", errors="replace") as file:
        file.write(f"{about}, model: {model or 'trained'}, in {Path.cwd()}\n")
        file.write(f"  sklearn-aam {shlex.join(args.argv)}\n")


def name_outputs(source: str) -> str:
    """Return the stem of an input's outputs, which is the same in every run and unique to it."""
    identity = os.path.realpath(source) if Path(source).is_absolute() else source
    code = hashlib.sha256(os.fsencode(identity)).hexdigest()
    return f"{Path(source).stem[:50].lstrip('.')}-{code[:_N_DIGITS]}"


def is_output(path: Path) -> bool:
    """Tell whether a video or picture was drawn by any run, and so is no recording."""
    if path.parent.name in (OVERLAYS, KEPT):
        return (path.parent.parent / STATE).exists()
    return path.name == TRIALS_PLOT and (path.parent / STATE).exists()


def check_unused(path: Path) -> None:
    """Refuse a folder that holds other things and no results."""
    is_used = path.is_file() or any(not file.name.startswith(HIDDEN) for file in path.glob("*"))
    if is_used and not (path / STATE).exists():
        raise FileError(path, "is in use; give a new or empty folder for the results.")


@contextmanager
def open_folder(path: Path) -> Iterator["OutputFolder"]:
    """Hold a folder for one run. The system releases it if the run is killed."""
    lock = FileLock(path / STATE / "lock")
    try:
        (path / STATE).mkdir(parents=True, exist_ok=True)
        if _has_locks(path / STATE):
            lock.acquire(blocking=False)
    except Timeout:
        raise FileError(path, "is in use by another run; wait, or choose another folder.") from None
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}.") from error
    folder = OutputFolder(path)
    try:
        yield folder
    finally:
        shutil.rmtree(folder.drafts, ignore_errors=True)
        lock.release()
        if folder.kept:
            say(
                f"warning: {list_some(folder.kept, 1)} may hold your own changes, or be out of "
                f"date with nothing to replace it, and moved to {folder.path / KEPT}."
            )


def _has_locks(folder: Path) -> bool:
    """Tell whether a disk can lock files, which those of some clusters cannot."""
    with TemporaryFile(dir=folder) as file:
        try:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        except (ImportError, OSError) as error:
            return isinstance(error, ImportError)  # Windows has its own
    return True


class OutputFolder:
    """Outputs are written under `drafts`, and `add` moves them into place.

    A file is deleted only for its replacement, and only if it is as a record describes it or holds
    nothing new. Any other, such as a table that the user corrected or one whose input has gone, is
    moved to the subfolder `KEPT`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.drafts = self.path / STATE / "drafts"
        self.kept: list[str] = []  # the files that were moved aside
        self._added: set[str] = set()  # the sources of this run
        self._records: dict[str, Record] = {}  # by the stem of their file
        for file in (self.path / STATE).glob(_RECORDS):
            try:
                self._records[file.stem] = Record(**json.loads(file.read_bytes()))
            except (OSError, ValueError, TypeError):
                say(f"warning: {file} is damaged, so its input does not count as done.")

    def claim(self, settings: dict[str, Any], *, overwrite: bool) -> None:
        """Make sure that the folder holds no input's results made with other settings."""
        stale = [record for record in self.list_inputs() if record.settings != settings]
        if stale and not overwrite:
            earlier = stale[0].settings
            changed = (name for name in settings if earlier.get(name) != settings[name])
            raise FileError(
                self.path,
                f"holds results made with another {next(changed, 'version')}; choose another "
                "folder, or pass --overwrite to replace them all.",
            )

    def retire_inputs(self, settings: dict[str, Any]) -> bool:
        """Move aside the results of inputs that have gone or changed, and those of other settings.

        Return False, and touch nothing, if that would leave only failures of the new settings.
        """
        inputs = {stem: record for stem, record in self._records.items() if record.stamps}
        if inputs and all(record.settings != settings for record in inputs.values()):
            return False
        for stem, record in inputs.items():
            if stem != name_outputs(record.source) or not record.is_current(settings):
                self._retire(stem)
        return True

    def retire_overviews(self) -> None:
        """Move aside the files about all inputs that an earlier run wrote and this one did not."""
        for stem, record in list(self._records.items()):
            if not record.stamps and record.source not in self._added:
                self._retire(stem)

    def list_inputs(self) -> list[Record]:
        """Return the record of every input that any run has finished."""
        return [record for record in self._records.values() if record.stamps]

    def is_finished(self, source: str, settings: dict[str, Any], *, overlay: bool) -> bool:
        """Tell whether an input's outputs are as written, and were made from it as it is now."""
        record = self._records.get(name_outputs(source))
        if record is None or not record.is_current(settings):
            return False
        plain = [name for name in record.outputs if not name.startswith(OVERLAYS)]
        if overlay and plain == record.outputs:
            return False
        needed = record.outputs if overlay else plain
        return all(digest(self.path / name) == record.digests.get(name, "") for name in needed)

    def add(self, record: Record) -> None:
        """Put a record's drafts in the place of the earlier outputs of its source."""
        stem = name_outputs(record.source)
        earlier = self._records.get(stem, Record(record.source))
        record.digests = {name: digest(self.drafts / name) for name in record.outputs}
        if None in record.digests.values():
            raise FileError(record.source, "a worker sees other folders than this machine.")
        # No flush to disk is needed: the digests expose whatever a power cut leaves unfinished.
        (draft := self.drafts / "record.json").write_text(json.dumps(vars(record)))
        for name in dict.fromkeys(earlier.outputs + record.outputs):
            self._remove(name, {earlier.digests.get(name), record.digests.get(name)})
        for name in record.outputs:
            (self.path / name).parent.mkdir(exist_ok=True)
            shutil.move(self.drafts / name, self.path / name)
        draft.replace(self.path / STATE / f"{stem}.json")
        self._records[stem] = record
        self._added.add(record.source)

    def _retire(self, stem: str) -> None:
        for name in self._records.pop(stem).outputs:
            self._remove(name, set())
        (self.path / STATE / f"{stem}.json").unlink()

    def _remove(self, name: str, expendable: set[str | None]) -> None:
        path = self.path / name
        if not os.path.lexists(path):
            return
        is_empty = path.is_file() and path.stat().st_size == 0
        if is_empty or name.startswith(STATE) or digest(path) in expendable - {None}:
            path.unlink()
            return
        (self.path / KEPT).mkdir(exist_ok=True)
        names = (f"{path.stem}.{n}{path.suffix}" if n > 1 else path.name for n in count(1))
        places = (self.path / KEPT / name for name in names)
        shutil.move(path, next(place for place in places if not os.path.lexists(place)))
        self.kept.append(name)
