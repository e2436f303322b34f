"""Google's face mesh as a peer: it learns from the starter's codes, and is tuned as that is."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from sklearn_aam import facs

pytest.importorskip("ai_edge_litert")
pytest.importorskip("torch")

import torch

from training import calibration, gaze, teacher
from training.aus import NAMES
from training.faces import Faces, gather_photographs, join_sides
from training.head import HeadModel
from training.mesh_to_68 import learn_mesh_to_68
from training.optimising import Trainer
from training.photographs import add_codes, mark_photographs, read_codes
from training.solids import Solids

_MEMORY = joblib.Memory(Path(__file__).parent / "results" / "cache", verbose=0)


class Marked(NamedTuple):
    faces: Faces
    marks: list
    solids: Solids
    to_68: np.ndarray


@cache
def mark_fairface(data_dir):
    """Mark all coded pictures that the folder has, which takes minutes the first time."""
    table = read_codes()[["path"]]
    table = table[[(data_dir / path).exists() for path in table["path"]]].reset_index(drop=True)
    is_test = table["path"].str.contains("test")
    table = add_codes(
        table.assign(set=np.where(table["path"].str.contains("tight"), "tight", "wide"))
    )
    table.loc[is_test, ["held_out", "is_coded"]] = True, False  # neither learnt from nor tuned on
    marks = _MEMORY.cache(mark_photographs)(data_dir, table[["path", "set"]])
    to_68 = learn_mesh_to_68(data_dir)
    solids = Solids.of(marks, to_68, HeadModel(data_dir))
    return Marked(gather_photographs(table, marks, solids, to_68, 0), marks, solids, to_68)


@cache
def rate_aus(data_dir):
    """Return a result table by `image`, from a small network on the mesh's outputs."""
    faces, marks, solids, _ = mark_fairface(data_dir)
    torch.manual_seed(0)
    with TemporaryDirectory() as folder:
        trainer = Trainer(Path(folder), np.random.default_rng(0))
        scores = teacher.score_meshes(trainer, faces, teacher.describe_meshes(marks, solids))
    rows = calibration.list_tuning_rows(faces)
    levels, gazes = join_sides(faces.levels[rows]), faces.table["gaze"].iloc[rows]
    slope, thresholds = calibration.fit_scale(scores[rows], levels, gazes)
    below = expit(thresholds - slope * scores[..., None])
    chances = np.diff(below, prepend=0, append=1).swapaxes(0, 1)
    pain = facs.pspi_distribution(dict(zip(NAMES, chances, strict=True))) @ np.arange(17)
    levels, presence = (
        pd.DataFrame(values, _list_images(faces), NAMES)
        for values in ((below < 0.5).sum(axis=2), 1 - below[..., 0])
    )
    return levels.join(presence.add_suffix("_probability")).assign(PSPI=pain)


def rate_gaze(data_dir):
    """Return the probability of each gaze code by `image`, from a logistic regression."""
    faces, marks, solids, _ = mark_fairface(data_dir)
    blendshapes = np.array([mark.blendshapes for mark in marks])
    eyes = [gaze.describe_eyes(solids, blendshapes, axis) for axis in (0, 1)]
    features = np.hstack([teacher.describe_meshes(marks, solids)[:, 0], *eyes])
    rows = faces.is_usable & faces.table["gaze"].notna().to_numpy()
    model = LogisticRegression(C=0.03, max_iter=500).fit(features[rows], faces.table["gaze"][rows])
    return pd.DataFrame(model.predict_proba(features), _list_images(faces), model.classes_)


def _list_images(faces):
    return faces.table["path"].str.removeprefix("fairface/")
