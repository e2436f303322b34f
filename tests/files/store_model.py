"""Write the models that every later release must open: `python tests/files/store_model.py`.

Run it once for each new file format. The frames are stored too, as `make_faces` may change.
"""

from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

import sklearn_aam as aam
from sklearn_aam.persistence import FORMAT


def make_models(X, y):
    """Return fitted models by name. Only the first has a fitter, which is most of the size."""
    system = aam.make_au_pipeline(baseline="neutral").set_params(aamfitter__n_pixels=1000)
    features = make_union(
        aam.SimilarityNormalizedShape(),
        aam.CanonicalAppearance(n_pixels=100),
        aam.CanonicalAppearanceDCT(n_coefficients=20, n_pixels=1000),
    )
    parameters = aam.CombinedAAMParams(n_components=4, n_pixels=1000)
    models = {
        "system": system,
        "detector": make_pipeline(features, aam.AUDetector()),
        "search": GridSearchCV(
            make_pipeline(parameters, aam.OrdinalCLM()), {"ordinalclm__alpha": [1, 10]}, cv=2
        ),
        "gp": make_pipeline(parameters, aam.GPIntensityRegressor()),
        "ordinal_gp": make_pipeline(parameters, aam.GPOrdinalClassifier()),
        "per_au": make_pipeline(parameters, aam.PerAU(Ridge())),
    }
    return {name: model.fit(X, y) for name, model in models.items()}


def store(folder):
    if folder.exists():
        raise SystemExit(f"{folder} exists, and must never be replaced.")
    X, y = aam.datasets.make_faces(n_subjects=4, n_frames=20, image_size=96, random_state=0)
    y = y[y.nunique().nlargest(2).index]
    train = X["subject"] != X["subject"].iloc[-1]
    test = X[~train][::4]
    models = make_models(X[train], y[train])
    outputs = {}
    for name, model in models.items():
        aam.save(model, folder / f"{name}.skops")
        outputs[name] = getattr(model, "predict_proba", model.predict)(test)
    np.savez_compressed(
        folder / "expected.npz",
        images=np.stack(test["image"]),
        annotations=aam.frames.get_landmarks(test),
        landmarks=aam.frames.get_landmarks(models["system"][0].transform(test)),
        **{name: test[name].to_numpy() for name in ("frame", "timestamp", "neutral")},
        **outputs,
    )
    return folder


if __name__ == "__main__":
    print(store(Path(__file__).parent / "stored" / f"format{FORMAT}"))
