"""`pick`: blind pictures and an empty sheet for a coder."""

import os
import shlex
from argparse import Namespace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

from .._predictions import column_name
from ..datasets import load_study
from ..datasets._study import KEY, PREFIX
from ..exceptions import FileError
from ..facs import describe_au
from ..facs.notation import check_aus
from ..frames import get_landmarks, get_sources, is_video, number_people
from ..io import iter_images, write_table
from ..io.files import check_folder, count
from ..model_selection import pick_frames
from ..pipelines import predict_frames
from ..targets import au_name
from ._common import STARTER, check_output, open_model, say
from ._folder import record_run

_FOR_CODER, _SHEET = "for_coder", "codes.csv"
_NAMING = ["image", "frame", "timestamp", "subject"]
_SIZE, _REACH = 640, 0.85  # a picture's pixels, and its half width in extents of the landmarks


def pick(args: Namespace) -> int:
    """Write the pictures, the sheet and the key, all or none."""
    output, model = args.output.resolve(), open_model(STARTER)
    if output.is_relative_to(Path(args.folder).resolve()):
        raise FileError(args.output, "lies in the study, where its pictures would pass for inputs.")
    if output.is_file() or any(output.glob("*")):
        raise FileError(args.output, "is in use, and may hold codes; give a new or empty folder.")
    check_output(output / KEY, overwrite=False)
    known = [au for au in model[-1].output_names_ if au != "AU45"]
    aus = list(map(au_name, check_aus(args.aus or known)))
    X = load_study(args.folder, subject=args.subject)[0].filter(_NAMING)
    videos = X.groupby(X["image"].where(X["image"].map(is_video), ""))  # and all stills as one
    results = pd.concat(_keep_little(predict_frames(model, rows)) for _, rows in videos)
    picked = pick_frames(results, args.frames, aus=[au for au in aus if au in known] or None)
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=output.parent) as scratch:
        _write(picked, aus, str(check_folder(args.folder)), draft := Path(scratch, "draft"))
        record_run(draft, args, STARTER)
        if output.exists():
            output.rmdir()
        draft.rename(output)
    people = number_people(picked)
    print(f"Picked {_count_frames(people)}. The starter sees:")
    for au in picked.columns.intersection(aus):
        print(f"  {describe_au(au):<28}in {_count_frames(people[picked[au] > 0])}")
    command = shlex.join(["evaluate", args.folder, "--codes", str(args.output / _FOR_CODER)])
    say(
        f"Give the coder {args.output / _FOR_CODER} alone. They write a level from 0 to 5 in each "
        f"cell of {_SHEET} (0 or 1 for AU43), and leave it empty if they cannot tell. Then run:\n"
        f"  sklearn-aam {command}"
    )
    return 0


def _count_frames(people: np.ndarray) -> str:
    return f"{count(len(people), 'frame')} of {count(len(set(people)), 'subject')}"


def _keep_little(results: pd.DataFrame) -> pd.DataFrame:
    """Return each frame's names, levels and probabilities, and the square around its face."""
    low, high = np.quantile(get_landmarks(results), [0, 1], axis=1)
    reach = _REACH * (high - low).max(axis=1)
    x, y = (low + high).T / 2
    aus = results.filter(regex=r"^AU\d+$").columns.tolist()
    kept = results.filter([*_NAMING, *aus, *(column_name(au, "probability") for au in aus)])
    return kept.assign(left=x - reach, top=y - 1.2 * reach, width=2 * reach)


def _write(picked: pd.DataFrame, aus: list[str], study: str, folder: Path) -> None:
    key = picked.filter([*_NAMING, "sample_weight"])
    key["image"] = [Path(image).relative_to(study).as_posix() for image in key["image"]]
    # The mark keeps a sheet from being read with the key of another draw.
    mark, digits = sha256(key.to_csv().encode()).hexdigest()[:4], len(str(len(key)))
    names = [f"{PREFIX}{number + 1:0{digits}}-{mark}.jpg" for number in range(len(key))]
    key.insert(0, "picture", names)
    write_table(key, folder / KEY)
    sheet = pd.DataFrame({"image": names}).reindex(columns=["image", *aus, "coder"])
    write_table(sheet, folder / _FOR_CODER / _SHEET)
    now = (folder / KEY).stat().st_mtime
    for row, pixels in iter_images(get_sources(picked), color=True):
        left, top, width = picked[["left", "top", "width"]].iloc[row].round()
        face = Image.fromarray(pixels).crop((left, top, left + width, top + width))
        face = face.resize((_SIZE, _SIZE), Image.Resampling.LANCZOS)
        face.save(path := folder / _FOR_CODER / names[row], quality=95)
        os.utime(path, (now, now))  # or sorting by date would give away the videos' order
