"""Write the models and tables that every later release must open.

Run `python tests/persistence/store_models.py` once for each released format. It stores one model of
every class that can be saved, trained on drawn faces, with a clip and each model's outputs for it.
"""

import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import scipy.stats
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline, make_union

import sklearn_aam as aam
from sklearn_aam import metrics
from sklearn_aam.model_selection import (
    FeatureSetPerAU,
    LeaveOneSubjectOut,
    PooledSearchCV,
    SubjectKFold,
)
from sklearn_aam.persistence import FORMAT

# Few landmarks keep the files small. Their 42 coordinates do not fill whole SIMD registers.
POINTS = [0, 4, 8, 12, 16, 17, 19, 21, 22, 24, 26, 27, 30, 36, 39, 42, 45, 48, 51, 54, 57]
AUS = ["AU04", "AU06", "AU07", "AU09", "AU10", "AU43"]
METHODS = ["transform", "predict", "predict_proba", "decision_function"]


def make_models(X, y, memory):
    shape = aam.SimilarityNormalizedShape
    union = make_union(shape(), aam.CanonicalAppearanceDCT(10, n_pixels=500))
    scorers = {name: metrics.get_scorer(name) for name in ("roc_auc", "icc", "scored_share")}
    fitter = aam.AAMFitter(pretrained=False, memory=memory)
    models = {
        name: aam.AAMFitter(name, pretrained=False, n_pixels=1000)
        for name in ("regression", "project_out", "simultaneous")
    }
    for baseline in None, "neutral", "median":
        models[f"system_{baseline}"] = aam.make_au_pipeline(
            baseline, pretrained=False, causal=baseline == "median", memory=memory
        )
    models |= {
        "fitter_search": GridSearchCV(
            fitter, {}, scoring=metrics.get_scorer("neg_landmark_error"), cv=[(range(60), [0])]
        ),
        "frozen": make_pipeline(FrozenEstimator(fitter.fit(X)), shape(), aam.AUDetector()),
        "pixels": aam.CanonicalAppearance(n_pixels=100, warp="similarity", normalize=False),
        "gradients": aam.CanonicalGradients(radius=20),
        "combined": aam.CombinedAAMParams(3, n_pixels=200),
        "context": aam.TemporalContext(aam.NeutralBaseline(shape()), causal=True),
        "sides": aam.AUEvidence(aam.CanonicalGradients(radius=20), per_side=True),
        "calibrator": make_pipeline(aam.AUEvidence(shape()), aam.OrdinalCalibrator("probit")),
        "gp": make_pipeline(shape(), aam.GPIntensityRegressor(max_exact_rows=20, n_inducing=10)),
        "ordinal_gp": make_pipeline(shape(), aam.GPOrdinalClassifier(n_inducing=10)),
        "per_au": make_pipeline(shape(), aam.PerAU(LogisticRegression(C=100, max_iter=500))),
        "feature_sets": FeatureSetPerAU(union, aam.AUDetector(), cv=SubjectKFold(2)),
        "pooled_search": PooledSearchCV(
            make_pipeline(shape(), aam.AUDetector(class_weight="balanced")),
            {"audetector__C": [0.1, 10]},
            scoring=metrics.get_scorer("f1"),
            cv=LeaveOneSubjectOut(),
        ),
        "grid_search": GridSearchCV(
            make_pipeline(shape(), aam.PerAU(Ridge())),
            {"perau": [aam.PerAU(Ridge(0.01)), aam.OrdinalCLM()]},
            scoring=scorers | {"error": make_scorer(metrics.mean_absolute_error)},
            refit="icc",
            cv=LeaveOneSubjectOut(),
        ),
        "random_search": RandomizedSearchCV(
            make_pipeline(shape(), aam.OrdinalCLM("cloglog", levels=range(6))),
            {"ordinalclm__alpha": scipy.stats.loguniform(0.1, 1)},
            n_iter=2,
            cv=SubjectKFold(2, random_state=0),
            random_state=0,
        ),
    }
    mixed = make_pipeline(shape(), PCA(2), aam.OrdinalCLMM())
    mixed.fit(X, y["AU04"], ordinalclmm__groups=X["subject"])
    return {name: model.fit(X, y) for name, model in models.items()} | {"mixed": mixed}


def make_default_models(X, y, memory):
    """What users get with default settings: these hold the starter's networks."""
    plain = X.drop(columns=X.filter(regex="^[xy]_"))
    models = {
        "system_None": aam.make_au_pipeline(memory=memory).fit(X, y),
        "system_neutral": aam.make_au_pipeline("neutral").fit(plain, y),
        "system_median": aam.make_au_pipeline("median", causal=True).fit(plain, y),
        "fitter": aam.AAMFitter(pretrained=False, memory=memory).fit(X),
    }
    return models | {f"starter_{b}": aam.load_starter(b) for b in (None, "neutral", "median")}


def get_outputs(model, X):
    """Return what a model says about a clip, as arrays of at most 200 columns by name."""
    outputs = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    if isinstance(outputs.get("transform"), pd.DataFrame):
        outputs["transform"] = aam.frames.get_landmarks(outputs["transform"])
    return {name: np.asarray(output, float)[..., :200] for name, output in outputs.items()}


def read_clip(folder):
    with np.load(folder / "clip.npz") as file:
        columns = dict(file)
    shapes, images = columns.pop("shapes"), list(columns.pop("images"))
    X = pd.DataFrame(columns).assign(image=images, subject="007", sequence="clip")
    return aam.frames.with_landmarks(X, shapes)


def store(folder, make):
    X, y = aam.datasets.make_faces(n_subjects=4, n_frames=40, image_size=96, random_state=0)
    shapes = aam.frames.get_landmarks(X)[:, POINTS]
    X = aam.frames.with_landmarks(X.drop(columns=X.filter(regex="^[xy]_")), shapes)
    train, test = slice(0, 120, 2), slice(120, 132)
    np.savez(
        folder / "clip.npz",
        images=np.stack(X["image"][test])[..., 1],
        shapes=shapes[test],
        **{name: X[name][test].to_numpy() for name in ("frame", "timestamp", "neutral")},
    )
    clip = read_clip(folder)
    with tempfile.TemporaryDirectory() as memory:
        models = make(X[train], y[AUS][train], memory)
        for name, model in models.items():
            aam.save(model, folder / f"{name}.skops")
            np.savez(folder / f"{name}.npz", **get_outputs(model, clip))
        results = aam.predict_frames(models["system_None"], clip, per_side=True)
    results["image"] = "clip.mp4"
    results.loc[5, results.columns.str.match("AU|PSPI|[xy]_|head_")] = np.nan
    results.loc[5, "fit_ok"] = False
    aam.io.write_table(results, folder / "results.csv")
    aam.io.write_table(results, folder / "results.parquet")
    aam.io.write_openface(results, folder / "openface.csv")


def write_archive(name, make):
    path = Path(__file__).parent / "stored" / f"format{FORMAT}{name}.tar.xz"
    with tempfile.TemporaryDirectory() as scratch:
        store(Path(scratch), make)
        with tarfile.open(path, "x:xz", preset=9) as archive:  # never replaces one
            for file in sorted(Path(scratch).iterdir()):
                member = tarfile.TarInfo(file.name)
                member.size = file.stat().st_size
                with file.open("rb") as content:
                    archive.addfile(member, content)


if __name__ == "__main__":
    write_archive("_defaults", make_default_models)
    # The detector of hidden regions would bring the starter's weights into every fitter's file.
    with patch("sklearn_aam.landmarks._occlusion.OcclusionDetector.over", return_value=None):
        write_archive("", make_models)
