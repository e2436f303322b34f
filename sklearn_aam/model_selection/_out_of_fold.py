"""Predict each row with a model that has not seen it, and score that."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import clone

from .._steps import is_detector, split_model
from ..exceptions import InputError
from ..metrics import Predictions, Report, get_predictions, make_report
from ..targets import check_targets
from ._folds import Split, ask_folds, check_data, get_tested, make_splits, take


def predict_out_of_fold(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    method: str = "predict",
    cv: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """Predict each row with a model that was fitted on the other folds.

    Unlike `cross_val_predict`, this passes y on as it is, NaN and missing levels included, and it
    splits by subject unless told otherwise.

    Parameters
    ----------
    estimator : estimator or Pipeline
        It is cloned. Frozen steps at the start of a pipeline transform all rows once.
    X : frame table, or array-like of shape (n_frames, n_features)
    y : array-like of shape (n_frames,) or (n_frames, n_AUs)
    method : str, default="predict"
        Any method of the last step, such as "decision_function" or "predict_expected".
        "predict_proba" gives a column for each level that any fold knows.
    cv : int, splitter or list of (train, test), optional
        An int is that many folds by subject; the default is five. Each row must be tested once.
    groups : array-like of shape (n_frames,), optional
        The subjects, by default `X["subject"]`. A search in the last step gets them too.
    n_jobs : int, optional
        The number of folds to fit at once, through joblib.

    Returns
    -------
    What `method` returns, for all rows in their order.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn_aam.model_selection import predict_out_of_fold
    >>> predict_out_of_fold(DummyRegressor(), [[0]] * 4, [0, 2, 4, 4], groups=["a", "a", "b", "b"])
    array([4., 4., 1., 1.])
    """
    data = check_data(X, y, groups)
    if not hasattr(last := split_model(estimator, to_fit=True)[-1], method):
        raise InputError(f"method is {method!r}, which {last!r} does not have.")
    splits = make_splits(cv, data)
    tested = get_tested(splits)
    if len(tested) < len(data.y):
        raise InputError(f"cv must test every row; it tests {len(tested)} of {len(data.y)}.")
    (answers,) = ask_folds([estimator], data, splits, partial(_call, method=method), n_jobs)
    parts, classes = zip(*answers, strict=True)
    join = partial(_join, order=np.argsort(tested), is_proba=method == "predict_proba")
    if not isinstance(parts[0], list):
        return join(parts, classes)
    return [
        join([part[au] for part in parts], [levels[au] for levels in classes])
        for au in range(len(parts[0]))
    ]


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Report:
    """Cross-validate a system by subject, and report its figures on the out-of-fold predictions.

    Parameters
    ----------
    estimator, X, y, cv, groups, n_jobs
        See `predict_out_of_fold`. Rows that `cv` never tests are left out of the report. A column
        `sample_weight` of X, as of picked frames, weighs the scores but not the training.
    **options
        `metrics`, `n_resamples`, `confidence` and `random_state` of `metrics.make_report`.

    Returns
    -------
    metrics.Report
        If the system starts from the starter, `summary` and `details` have a column `starter` with
        its pooled figures on the same rows, and `per_au` has `starter_roc_auc` and so on. Its means
        leave out the AUs that it lacks.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn_aam.model_selection import evaluate
    >>> X, y = [[0], [3], [0], [4], [1], [5]], [0, 3, 0, 5, 0, 4]
    >>> report = evaluate(Ridge(), X, y, groups=["a", "a", "b", "b", "c", "c"])
    >>> report.summary.loc["roc_auc", ["pooled", "per_subject", "always_zero"]].tolist()
    [1.0, 1.0, 0.5]
    """
    data = check_data(X, y, groups)
    if data.subjects is None:
        raise InputError("A report needs subjects: give X a 'subject' column, or pass groups=.")
    splits = make_splits(cv, data)
    rows = np.sort(get_tested(splits))
    labels, subjects = take(data.y, rows), data.subjects[rows]
    ask = partial(_ask_with_starter, aus=check_targets(data.y).names)
    (answers,) = ask_folds([estimator], data, splits, ask, n_jobs)
    own, starters = zip(*answers, strict=True)
    options.setdefault("is_detector", is_detector(clone(estimator)))
    if "sample_weight" in getattr(X, "columns", ()):
        options["sample_weight"] = X["sample_weight"].iloc[rows]
    report = make_report(labels, pool_folds(own, splits), subjects, **options)
    if None in starters:
        return report
    options |= {"metrics": list(report.summary.index), "n_resamples": 0}
    starter = make_report(labels, pool_folds(starters, splits), subjects, **options)
    return replace(
        report,
        starter=starter.predictions,
        summary=report.summary.assign(starter=starter.summary["pooled"]),
        details=report.details.assign(starter=starter.details["pooled"]),
        per_au=report.per_au.join(starter.per_au[options["metrics"]].add_prefix("starter_")),
    )


def pool_folds(folds: Sequence[Predictions], splits: Sequence[Split]) -> Predictions:
    """Put the folds' predictions into the order of the rows."""
    order = np.argsort(get_tested(splits))
    return Predictions._make(
        None if any(part is None for part in parts) else np.concatenate(parts)[order]
        for parts in zip(*folds, strict=True)
    )


def _ask_with_starter(model: Any, X: Any, aus: list[str]) -> tuple[Predictions, Predictions | None]:
    """Return a model's predictions, and those of the starter if it was trained from that."""
    *steps, last = split_model(model)
    if (starter := last.get_starter() if hasattr(last, "get_starter") else None) is None:
        return get_predictions(model, X, aus=aus), None
    for step in steps:
        X = step.transform(X)
    return get_predictions(last, X, aus=aus), get_predictions(starter, X, aus=aus)


def _call(model: Any, X: Any, method: str) -> tuple[Any, Any]:
    return getattr(model, method)(X), getattr(model, "classes_", None)


def _join(parts: Sequence[Any], classes: Sequence[Any], order: np.ndarray, is_proba: bool) -> Any:
    """Put the folds' answers into the order of the rows."""
    if is_proba and any(not np.array_equal(levels, classes[0]) for levels in classes):
        # Text levels are in the order of the fold that knows most of them.
        known = list(dict.fromkeys(np.concatenate(sorted(classes, key=len, reverse=True))))
        known = known if isinstance(known[0], str) else sorted(known)
        parts = [
            part @ np.equal.outer(levels, known)
            for part, levels in zip(parts, classes, strict=True)
        ]
    if len({np.shape(part)[1:] for part in parts}) > 1:
        raise InputError("The folds know different levels: declare them, or use predict_proba.")
    return np.concatenate(parts)[order]
