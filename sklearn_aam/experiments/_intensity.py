"""The intensity paper's Table 2: six predictors on two feature sets."""

from collections.abc import Mapping, Sequence
from timeit import repeat
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from .._parameters import check_count, check_option
from ..exceptions import InputError
from ..features import CanonicalAppearance, CombinedAAMParams, SimilarityNormalizedShape
from ..fitting import AAMFitter
from ..frames import (
    check_frames,
    get_fit_ok,
    get_landmarks,
    get_sources,
    has_landmark_columns,
    spread_evenly,
)
from ..io import iter_images
from ..metrics import recognition_rate
from ..model_selection import PooledSearchCV, predict_out_of_fold
from ..predictors import GPIntensityRegressor, OrdinalCLM, PerAU
from ..targets import LEVELS, check_targets, encode_levels
from ._published import (
    INTENSITY_DATASETS,
    INTENSITY_ROWS,
    RATES,
    TIMES,
    Experiment,
    get_intensity_table,
    name_dataset,
)

_COSTS = [10.0**power for power in range(-5, 6)]
_N_TUNING_FOLDS = 3
# These see only distances and angles, so principal components give the same predictions.
_BLIND_TO_ROTATION = ("mlr", "lsvm", "1nn")


def make_intensity_predictors() -> dict[str, Any]:
    """Return the intensity paper's six predictors, unfitted, by its names.

    They are linear regression (mlr), the Gaussian process (gpr), the cumulative link model (clm),
    linear regression on the features and their squares (nls), one-against-one linear SVMs (lsvm)
    and the nearest neighbour (1nn).

    Examples
    --------
    >>> from sklearn_aam.experiments import make_intensity_predictors
    >>> make_intensity_predictors()["mlr"]
    PerAU(estimator=LinearRegression())
    """
    squares = FeatureUnion([("x", "passthrough"), ("squares", FunctionTransformer(np.square))])
    return {
        "mlr": PerAU(LinearRegression()),
        "gpr": GPIntensityRegressor(),
        "clm": OrdinalCLM(levels=LEVELS),
        "nls": make_pipeline(squares, PerAU(LinearRegression())),
        "lsvm": PerAU(SVC(kernel="linear"), levels=LEVELS),
        "1nn": PerAU(KNeighborsClassifier(1), levels=LEVELS),
    }


def make_spts_capp(n_pixels: int = 8000) -> FeatureUnion:
    """Return the features that the intensity paper compares its own with: landmarks and pixels.

    Examples
    --------
    >>> from sklearn_aam import datasets, experiments
    >>> X, _ = datasets.make_faces(n_subjects=1, n_frames=3, random_state=0)
    >>> experiments.make_spts_capp().fit(X).get_feature_names_out()[0]
    'spts__shape_x_0'
    """
    return FeatureUnion(
        [("spts", SimilarityNormalizedShape()), ("capp", CanonicalAppearance(n_pixels=n_pixels))]
    )


def run_intensity_paper(
    X: pd.DataFrame,
    y: Any,
    *,
    parameters: str = "fitted",
    aam_data: pd.DataFrame | None = None,
    fitter: Any = None,
    predictors: Sequence[str] | None = None,
    max_samples: int = 128,
    cv: Any = None,
    dataset: str | None = "auto",
    n_jobs: int | None = None,
) -> Experiment:
    """Compare predictors of AU intensity on combined AAM parameters and on landmarks and pixels.

    As in the paper, the AAM is trained on the very images that are then left out one at a time, and
    a subject's other images stay in training. So these are not figures for unseen people: for
    those, pass `cv=LeaveOneSubjectOut()` and other people as `aam_data`.

    Parameters
    ----------
    X : frame table
        The rows that have labels are used. If the AAM learns from annotations in X, they need
        landmarks too.
    y : array-like of shape (n_frames, n_AUs)
        Levels. An AU with fewer than two active samples is left out.
    parameters : {"fitted", "ideal"}, default="fitted"
        Take the features at the landmarks that the fitter finds, or at the annotated ones.
    aam_data : frame table, optional
        Train the fitter and the features on these annotated frames, from another data set.
    fitter : estimator, optional
        By default `AAMFitter()`.
    predictors : list of str, optional
        Some of the keys of `make_intensity_predictors()`; by default all.
    max_samples : int, default=128
        Use at most this many rows, evenly spread; the default is the size of the paper's largest
        set. Leaving one out takes time with the square of this, or more.
    cv : int or splitter, optional
        By default, one row is left out at a time.
    dataset : {"auto", "Ek60", "MPAFC", "CK+"} or None, default="auto"
        Show this data set's published figures beside ours. "auto" knows CK+ by its file names. Of
        CK+, only the images with an active AU whose AUs are all graded are used.
    n_jobs : int, optional
        The number of folds to fit at once.

    Returns
    -------
    Experiment
        Its table has the three recognition rates in percent, the seconds to fit all samples, and
        the milliseconds to predict one, for each feature set and predictor.

    Examples
    --------
    >>> from sklearn_aam import datasets, experiments
    >>> X, y = datasets.make_faces(n_subjects=2, n_frames=20, random_state=0)
    >>> options = {"parameters": "ideal", "predictors": ["gpr"], "max_samples": 12}
    >>> experiments.run_intensity_paper(X, y, **options).table.index.tolist()
    [('AAM', 'gpr'), ('SPTS+CAPP', 'gpr')]
    """
    check_option(parameters, "parameters", ("fitted", "ideal"))
    check_count(max_samples, "max_samples", least=_N_TUNING_FOLDS)
    models = make_intensity_predictors()
    for name in (predictors := list(models) if predictors is None else predictors):
        check_option(name, "predictors", models)
    dataset = name_dataset(check_frames(X, needs=["image"]), dataset, INTENSITY_DATASETS)
    is_annotated = has_landmark_columns(X.columns) and bool(get_fit_ok(X).any())
    needs_landmarks = parameters == "ideal" or (aam_data is None and is_annotated)
    X, labels = _choose_samples(X, y, max_samples, needs_landmarks, dataset == "CK+")

    source = X if aam_data is None else aam_data
    if parameters == "fitted":
        fitter = AAMFitter() if fitter is None else clone(fitter)
        X = fitter.fit(source, None).transform(X)
    is_fitted = ~np.isnan(get_landmarks(X)[:, 0, 0])
    X, labels = X[is_fitted], labels[is_fitted]
    labels = labels.loc[:, (labels > 0).sum() >= 2]
    if labels.empty or len(labels) < _N_TUNING_FOLDS:
        raise InputError(f"No AU has two active samples among the {len(labels)} that were fitted.")
    if aam_data is None and not is_annotated:
        source = X
    steps = {"AAM": CombinedAAMParams(), "SPTS+CAPP": make_spts_capp()}
    features = {name: np.asarray(step.fit(source).transform(X)) for name, step in steps.items()}

    folds = {
        "cv": LeaveOneOut() if cv is None else cv,
        "groups": X.get("subject"),
        "n_jobs": n_jobs,
    }
    rows = {
        (kind, name): _score_and_time(name, models[name], features[kind], labels, folds)
        for kind, name in INTENSITY_ROWS
        if name in predictors
    }
    index = pd.MultiIndex.from_tuples(rows, names=["features", "predictor"])
    caption = (
        f"Average recognition rates (%) of {labels.shape[1]} AUs on {len(is_fitted)} images, with "
        f"{features['AAM'].shape[1]} {parameters} AAM parameters; {is_fitted.mean():.1%} scored."
    )
    published = None if dataset is None else get_intensity_table(dataset)
    return Experiment(pd.DataFrame(rows.values(), index, RATES + TIMES), published, caption)


def _choose_samples(
    X: pd.DataFrame, y: Any, max_samples: int, needs_landmarks: bool, only_graded: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    targets = check_targets(y, X=X)
    encode_levels(targets, LEVELS)
    labels = pd.DataFrame(targets.values, X.index, targets.names)
    usable = ~np.isnan(targets.values).all(axis=1)
    if only_graded:
        usable = ~np.isnan(targets.values).any(axis=1) & (targets.values > 0).any(axis=1)
    if needs_landmarks:
        usable &= ~np.isnan(get_landmarks(X)[:, 0, 0])
    if usable.sum() < _N_TUNING_FOLDS:
        raise InputError(f"Only {usable.sum()} rows have both labels and landmarks.")
    rows = np.flatnonzero(usable)[spread_evenly(usable.sum(), max_samples)]
    return _decode_video_frames(X.iloc[rows]), labels.iloc[rows]


def _decode_video_frames(X: pd.DataFrame) -> pd.DataFrame:
    """Put the pixels of video frames into the table, since each step would decode every clip."""
    sources = get_sources(X)
    images, in_video = sources.image.copy(), np.flatnonzero(sources.frame >= 0)
    for position, pixels in iter_images(sources.take(in_video)):
        images[in_video[position]] = pixels
    return X.assign(image=images)


def _score_and_time(
    name: str, model: Any, features: np.ndarray, labels: pd.DataFrame, folds: Mapping[str, Any]
) -> list[float]:
    """Return a row of the table."""
    compact = features
    if name in _BLIND_TO_ROTATION and features.shape[1] > len(features):
        compact = PCA(len(features) - 1, svd_solver="full").fit_transform(features)
    if name == "lsvm":
        search = PooledSearchCV(
            model, {"estimator__C": _COSTS}, scoring="exact", cv=_N_TUNING_FOLDS
        ).fit(compact, labels, groups=np.arange(len(labels)))
        model = search.best_estimator_
    levels = predict_out_of_fold(model, compact, labels, **folds)
    times = [
        min(repeat(lambda: model.fit(features, labels), number=1, repeat=2)),
        1000 * min(repeat(lambda: model.predict(features[:1]), number=1)),
    ]
    return [100 * recognition_rate(labels, levels, measure=rate) for rate in RATES] + times
