"""Write the model that every later release must open: `python tests/files/store_model.py`.

Run it once for each new file format. The frames are stored too, as `make_faces` may change.
"""

from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

import sklearn_aam as aam
from sklearn_aam.persistence import FORMAT


def store(folder):
    X, y = aam.datasets.make_faces(n_subjects=4, n_frames=20, image_size=96, random_state=0)
    y = y[y.nunique().nlargest(2).index]
    train = X["subject"] != X["subject"].iloc[-1]
    features = make_union(
        aam.SimilarityNormalizedShape(),
        aam.CanonicalAppearanceDCT(n_coefficients=20, n_pixels=1000),
        aam.CombinedAAMParams(n_components=4, n_pixels=1000),
    )
    search = GridSearchCV(aam.OrdinalCLM(), {"alpha": [1, 10]}, cv=2)
    model = make_pipeline(aam.AAMFitter(n_pixels=1000), features, search).fit(X[train], y[train])
    test = X.loc[~train, ["image"]][::5]
    path = Path(folder, f"format{FORMAT}.skops")
    if path.exists():
        raise SystemExit(f"{path} exists, and must never be replaced.")
    aam.save(model, path)
    np.savez_compressed(
        path.with_suffix(".npz"),
        images=np.stack(test["image"]),
        landmarks=aam.frames.get_landmarks(model[0].transform(test)),
        probabilities=model.predict_proba(test),
    )
    return path


if __name__ == "__main__":
    print(store(Path(__file__).parent / "stored"))
