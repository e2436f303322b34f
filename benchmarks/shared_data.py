"""The rendered clips as frame tables, and the keyframe protocol that the benchmarks follow."""

from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_aam.frames import is_landmark_column

FRAMES_PER_SECOND = 25
KEYFRAME_STEP = 10
N_NEUTRAL = 10


def load_rendered(data_dir, folder="rendered", *, n_subjects=None):
    """Return `X, y` of a folder of clips, with the true landmarks on every frame."""
    paths = sorted((Path(data_dir) / folder).glob("*.mp4"))
    subjects = sorted({path.stem.partition("_")[0] for path in paths})[:n_subjects]
    table = pd.concat(
        [_read_clip(path) for path in paths if path.stem.partition("_")[0] in subjects],
        ignore_index=True,
    )
    y = table.filter(regex=r"^AU\d+$")
    return table.drop(columns=y.columns), y.astype(float)


def load_one_sided(data_dir):
    """Return `X, y` of the one-sided clips; `weak_side` is the subject's "left" or "right"."""
    X, y = load_rendered(data_dir, "rendered_one_sided")
    return X.assign(weak_side=X["sequence"].str.rsplit("_", n=1).str[1]), y


def training_view(X):
    """Return `X` with landmarks on every 10th frame only."""
    X = X.copy()
    X.loc[X["frame"] % KEYFRAME_STEP != 0, list(filter(is_landmark_column, X))] = np.nan
    return X


def unseen_view(X):
    """Return `X` as a test clip comes: with no landmarks."""
    return X.drop(columns=list(filter(is_landmark_column, X)))


def subject_folds(X, n_folds=5):
    """Yield boolean masks `train, test` that hold out every `n_folds`-th subject in turn."""
    folds = pd.factorize(X["subject"], sort=True)[0] % n_folds
    for fold in range(n_folds):
        yield folds != fold, folds == fold


def _read_clip(path):
    table = pd.read_csv(path.with_suffix(".csv"))
    about = {
        "image": str(path),
        "subject": path.stem.partition("_")[0],
        "sequence": path.stem,
        "timestamp": table["frame"] / FRAMES_PER_SECOND,
        "neutral": table["frame"] < N_NEUTRAL,
    }
    return pd.concat([pd.DataFrame(about), table], axis=1).copy()
