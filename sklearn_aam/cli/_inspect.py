"""`inspect`: what the other commands would understand of their inputs."""

from argparse import Namespace
from contextlib import suppress
from functools import partial
from io import StringIO
from pathlib import Path

from ..exceptions import FileError
from ..facs import match_trials
from ..frames import CLIP_COLUMNS, split_sequences
from ..io import read_frames, show_reading
from ..io._events import read_coded
from ..io._headers import names_levels
from ..io._reading import asking_at_once
from ..io._recordings import find_beside
from ..io.files import ANNOTATION_SUFFIXES, MEDIA_SUFFIXES, count
from ..io.sheets import Options, open_sheet
from ._common import SHEET_OPTIONS, load_trials, load_visits
from ._study import load_coded_study


def inspect(args: Namespace) -> int:
    """Print the reading of a study, a clinic's folder or a single sheet."""
    path = Path(args.folder)
    options = Options(**{name: getattr(args, name) for name in Options._fields if name in args})
    is_file = not path.is_dir()
    is_sheet = is_file and path.suffix.lower() not in (*MEDIA_SUFFIXES, *ANNOTATION_SUFFIXES)
    with show_reading(StringIO()):  # these tries are not shown
        kind = _find_kind(path, options) if is_sheet else ""
    kind = "visits" if args.visits or args.pattern or args.tasks else kind
    with show_reading(), asking_at_once():
        if kind == "visits":
            load_visits(path, args)
        elif kind == "trials":
            load_trials(path, args)
        elif kind == "list":
            X = read_frames(path, **{name: getattr(args, name) for name in SHEET_OPTIONS})
            print(f"Found {count(len(X), 'frame')} in {path}.")
        elif is_sheet:
            read_coded(path, partial(find_beside, path), options, args.tiers)
        elif args.trials:
            X = read_frames(path, frame_rate=args.frame_rate if args.sequences else None)
            recordings = X.filter(CLIP_COLUMNS).iloc[[rows[0] for rows in split_sequences(X)]]
            match_trials(load_trials(args.trials, args), recordings)
        elif is_file:
            print(f"Found {count(len(read_frames(path)), 'frame')} in {path}.")
        else:
            load_coded_study(args)
    return 0


def _find_kind(path: Path, options: Options) -> str:
    """Tell a sheet of "visits" or "trials", or a "list" of recordings, from any other file."""
    with suppress(FileError):  # it may be a coders' tool's own file
        if open_sheet(path, options).kind != "frames":
            return ""
    for kind, roles in ("trials", ["onset"]), ("visits", ["task", "image"]):
        with suppress(FileError):
            found = open_sheet(path, options, kind).headers
            if {role.partition("_")[0] for role in found} >= set(roles):
                return kind
    with suppress(FileError):
        found = open_sheet(path, options).headers
        return "list" if "image" in found and not any(map(names_levels, found)) else ""
    return ""
