"""Sets of annotated photographs."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ..exceptions import FileError
from ..frames import with_landmarks
from ..io import read_landmarks
from ..io.files import IMAGE_SUFFIXES, StrPath, list_files
from ..schemes import convert_landmarks, get_scheme


def load_imm(folder: StrPath) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load the IMM Face Database."""
    rows, shapes = [], []
    for image in list_files(folder, IMAGE_SUFFIXES):
        if name := re.fullmatch(r"(\d\d)-([1-6])[mf]", Path(image).stem, re.IGNORECASE):
            rows.append((image, name[1], int(name[2])))
            shapes.append(read_landmarks(Path(image).with_suffix(".asf")))
    if not rows:
        raise FileError(folder, "holds no IMM photographs, named like 07-2m.jpg.")
    X = pd.DataFrame(rows, columns=["image", "subject", "condition"])
    X["neutral"] = X["condition"] == 1
    y = pd.DataFrame({"AU12": X["condition"].map({1: 0.0, 2: 1.0})})
    return with_landmarks(X, np.array(shapes)), y


def load_london(
    folder: StrPath, *, scheme: str | int = "london-189"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Load the Face Research Lab London Set."""
    rows, shapes = [], []
    for image in list_files(folder, IMAGE_SUFFIXES):
        if name := re.fullmatch(r"(\d{3})_0([38])", Path(image).stem):
            rows.append((image, name[1], name[2] == "3"))
            template = Path(image).with_suffix(".tem")
            shapes.append(read_landmarks(template) if name[2] == "3" else np.full((189, 2), np.nan))
    X = pd.DataFrame(rows, columns=["image", "subject", "neutral"])
    y = pd.DataFrame({"AU12": 1.0 - X["neutral"]})
    return with_landmarks(X, convert_landmarks(shapes, get_scheme(scheme).name)), y
