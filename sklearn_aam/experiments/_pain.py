"""The pain paper's Table 1: shape against appearance."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone

from ..exceptions import InputError
from ..features import CanonicalAppearanceDCT, SimilarityNormalizedShape
from ..fitting import AAMFitter
from ..frames import check_frames, get_fit_ok, has_landmark_columns
from ..metrics import roc_auc, scored_share
from ..model_selection import LeaveOneSubjectOut, predict_out_of_fold
from ..predictors import AUDetector
from ..targets import check_targets
from ._published import PAIN_SETS, Experiment, get_pain_table, name_dataset


def run_pain_paper(
    X: pd.DataFrame,
    y: Any,
    *,
    fitter: Any = None,
    detector: Any = None,
    cv: Any = None,
    dataset: str | None = "auto",
    n_jobs: int | None = None,
) -> Experiment:
    """Compare seven sets of shape and appearance features for detecting AUs in unseen subjects.

    As in the paper, every clip is tracked once from its keyframes, and only the detector is
    cross-validated. So the tracker and the base shape have seen every subject, but no label.

    Parameters
    ----------
    X : frame table
        With `image`, `subject`, and landmarks on all frames, some or none.
    y : array-like of shape (n_frames, n_AUs)
        Levels. An AU that is always or never present is left out.
    fitter : estimator, optional
        By default, `AAMFitter(annotations="keep")` fills in the frames that have no landmarks,
        unless X has a `fit_ok` column and so is tracked already.
    detector : estimator, optional
        Anything with a `decision_function` for each AU; by default `AUDetector`.
    cv : int or splitter, optional
        By default, one subject is left out at a time.
    dataset : {"auto", "UNBC"} or None, default="auto"
        On the UNBC-McMaster archive, which "auto" knows by its file names, the paper's ten AUs are
        scored and its figures are shown beside ours.
    n_jobs : int, optional
        The number of clips or folds to work on at once.

    Returns
    -------
    Experiment
        Its table has the number `N` of positive frames and each set's pooled ROC area in percent,
        for each AU and for `AVG`, the average weighted by `N`. `best` is picked with hindsight, as
        in the paper; `model_selection.FeatureSetPerAU` picks without.

    Examples
    --------
    >>> from sklearn_aam import datasets, experiments
    >>> X, y = datasets.make_faces(n_subjects=3, n_frames=30, random_state=0)
    >>> experiments.run_pain_paper(X, y[["AU04", "AU43"]]).table.index.tolist()
    ['AU04', 'AU43', 'AVG']
    """
    check_frames(X, needs=["image", "subject"])
    published = get_pain_table() if name_dataset(X, dataset, ("UNBC",)) else None
    targets = check_targets(y, X=X)
    labels = pd.DataFrame(targets.values, X.index, targets.names)
    if published is not None:
        labels = labels.filter(published.index)
    labels = labels.loc[:, (labels > 0).any() & (labels == 0).any()]
    if labels.empty:
        raise InputError("y has no AU that is both present and absent.")
    cv = LeaveOneSubjectOut() if cv is None else cv
    detector = AUDetector(probability=False) if detector is None else detector

    is_tracked = "fit_ok" in X or (has_landmark_columns(X.columns) and get_fit_ok(X).all())
    if fitter is None and not is_tracked:
        fitter = AAMFitter(annotations="keep", n_jobs=n_jobs)
    tracked = X if fitter is None else clone(fitter).fit(X, None).transform(X)
    parts = {"PTS": np.asarray(SimilarityNormalizedShape().fit_transform(tracked))}
    dct = np.asarray(CanonicalAppearanceDCT(500, n_jobs=n_jobs).fit_transform(tracked))
    parts |= {f"APP{count}": dct[:, :count] for count in (100, 200, 500)}

    areas = pd.DataFrame()
    for name in PAIN_SETS:
        scores = predict_out_of_fold(
            detector,
            np.hstack([parts[part] for part in name.split("+")]),
            labels,
            method="decision_function",
            cv=cv,
            groups=X["subject"],
            n_jobs=n_jobs,
        )
        areas[name] = 100 * roc_auc(labels, scores, average=None)

    n_positive = ((labels > 0) & ~np.isnan(scores)).sum()
    table = areas.dropna()
    best_set, table = table.idxmax(axis=1), table.assign(best=table.max(axis=1))
    n_positive = n_positive[table.index]
    table.loc["AVG"] = n_positive @ table / n_positive.sum()
    table.insert(0, "N", [*n_positive, n_positive.sum()])
    caption = (
        f"ROC area (%) on {len(X)} frames of {X['subject'].nunique()} subjects; "
        f"{scored_share(labels, scores):.1%} scored."
    )
    return Experiment(table.assign(best_set=[*best_set, ""]), published, caption)
