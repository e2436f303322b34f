"""Fit many candidates on many folds, doing no work twice.

A candidate is a chain: the list of a pipeline's steps. Work is shared only where the result is the
same as that of fitting each candidate on each fold alone.

A predictor can share more: with `fit_path` it fits all folds at once, for all the values of the
parameter that its `_path_parameter` names. A first step whose `_learns_from(X)` is false runs once
for all folds, as a frozen one does.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain as concatenate
from numbers import Integral
from pickle import PicklingError
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn import clone, config_context
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter
from tqdm import tqdm

from .._steps import split_model
from ..exceptions import InputError
from ..frames import number_clips, number_people
from ..targets import check_targets
from ._split import SubjectKFold, get_subjects

Split = tuple[np.ndarray, np.ndarray]
Chains = dict[int, list[Any]]
Answers = Iterator[tuple[int, Any]]  # (candidate, answer), with each candidate's folds in order
Ask = Callable[[Any, Any], Any]  # (fitted last step, its test input) -> answer


class Data(NamedTuple):
    """Rows with their labels, and who is in them as far as that is known."""

    X: Any
    y: Any
    subjects: np.ndarray | None
    people: np.ndarray | None  # the subjects, or else the clips of a frame table

    def take(self, rows: np.ndarray) -> "Data":
        """Return the rows at some positions."""
        return Data(*(None if part is None else take(part, rows) for part in self))


def take(table: Any, rows: np.ndarray) -> Any:
    """Return the rows at some positions of an array or a pandas object."""
    return table.iloc[rows] if isinstance(table, pd.DataFrame | pd.Series) else table[rows]


def check_data(X: Any, y: Any, groups: Any) -> Data:
    """Check that X, y and the subjects match, and make them indexable."""
    X, y = (np.asarray(part) if isinstance(part, list | tuple) else part for part in (X, y))
    check_targets(y, X=X, allow_text=True)
    people = subjects = get_subjects(X, groups)
    if subjects is None and {"image", "sequence"} & set(getattr(X, "columns", ())):
        people = number_people(X)
    return Data(indexable(X)[0], y, subjects, people)


def make_splits(cv: Any, data: Data) -> list[Split]:
    """Return the folds of `cv`, which by default are five by subject."""
    if cv is None or isinstance(cv, Integral):
        cv = SubjectKFold() if cv is None else SubjectKFold(int(cv))
    if hasattr(cv, "split"):
        ignores_groups = isinstance(cv, BaseCrossValidator) and not _reads_groups(cv)
        cv = cv.split(data.X, data.y, None if ignores_groups else data.subjects)
    positions = np.arange(len(data.y))
    splits = [(positions[train], positions[test]) for train, test in cv]
    if not splits:
        raise InputError("cv gave no folds.")
    if np.bincount(get_tested(splits)).max() > 1:
        raise InputError("cv must test each row at most once.")
    return splits


def get_tested(splits: Sequence[Split]) -> np.ndarray:
    """Return the positions of the test rows, fold after fold."""
    return np.concatenate([test for _, test in splits])


def fit_in_place(estimator: Any, data: Data) -> Any:
    """Fit an estimator or a pipeline, and give the people to a last step that can use them."""
    with config_context(enable_metadata_routing=False):  # so that no step has to request them
        return estimator.fit(data.X, data.y, **_offer_groups(estimator, data))


def ask_folds(
    candidates: Sequence[Any], data: Data, splits: Sequence[Split], ask: Ask, n_jobs: int | None
) -> list[list[Any]]:
    """Fit each candidate on each training set, and return its answers on the test sets."""
    chains = {number: split_model(clone(one), to_fit=True) for number, one in enumerate(candidates)}
    while _start_alike_in_every_fold(chains, data, splits):  # so one pass over all rows serves
        data = data._replace(X=_fit_transform(chains[0][0], data))
        chains = {number: steps[1:] for number, steps in chains.items()}
    if all(len(steps) == 1 for steps in chains.values()):
        size = -(-len(splits) // joblib.effective_n_jobs(n_jobs))
        batches = [splits[start : start + size] for start in range(0, len(splits), size)]
        tasks = [partial(_ask_predictors, chains, data, batch, ask) for batch in batches]
    else:
        tasks = [partial(_ask_pipelines, chains, data, split, ask) for split in splits]
    # Bound arguments travel with a task, so Dask can run it again when a worker stops.
    results = Parallel(n_jobs=n_jobs, return_as="generator")(delayed(task)() for task in tasks)
    bar = tqdm(results, "Folds", len(tasks), leave=False, delay=2, disable=None)
    answers: list[list[Any]] = [[] for _ in candidates]
    for number, answer in concatenate.from_iterable(bar):
        answers[number].append(answer)
    return answers


def _ask_predictors(chains: Chains, data: Data, splits: Sequence[Split], ask: Ask) -> list[Any]:
    fits = _fit_predictors(chains, data, [train for train, _ in splits])
    return [(number, ask(model, take(data.X, splits[fold][1]))) for number, fold, model in fits]


def _ask_pipelines(chains: Chains, data: Data, split: Split, ask: Ask) -> list[Any]:
    return list(_descend(chains, data.take(split[0]), take(data.X, split[1]), ask))


def _descend(chains: Chains, train: Data, X_test: Any, ask: Ask) -> Answers:
    """Walk the tree of steps depth first, so that chains share the steps that they start with."""
    last_steps = {number: steps for number, steps in chains.items() if len(steps) == 1}
    for number, _, model in _fit_predictors(last_steps, train, None):
        yield number, ask(model, X_test)
    first_steps = {number: steps[0] for number, steps in chains.items() if len(steps) > 1}
    for numbers in _group_equal(first_steps):
        step = clone(first_steps[numbers[0]])
        features = train._replace(X=_fit_transform(step, train))
        rest = {number: chains[number][1:] for number in numbers}
        yield from _descend(rest, features, step.transform(X_test), ask)


def _fit_predictors(
    chains: Chains, data: Data, trains: list[np.ndarray] | None
) -> Iterator[tuple[int, int, Any]]:
    """Yield (candidate, fold, fitted model); with no `trains`, the one fold is all of `data`."""
    models = {number: steps[0] for number, steps in chains.items()}
    for numbers in _group_equal({n: _without_path_parameter(m) for n, m in models.items()}):
        model = models[numbers[0]]
        if (trains or len(numbers) > 1) and _offers(model, "_path_parameter"):
            rows = trains or [np.arange(len(data.y))]
            values = [getattr(models[number], model._path_parameter) for number in numbers]
            path = model.fit_path(data.X, data.y, rows, values, **_offer_groups(model, data))
        else:
            path = (_fit_folds(models[number], data, trains) for number in numbers)
        for number, fitted in zip(numbers, path, strict=True):
            yield from ((number, fold, one) for fold, one in enumerate(fitted))


def _without_path_parameter(model: Any) -> Any:
    if not _offers(model, "_path_parameter"):
        return model
    return clone(model).set_params(**{model._path_parameter: None})


def _fit_folds(model: Any, data: Data, trains: list[np.ndarray] | None) -> Iterator[Any]:
    if trains is None:
        yield fit_in_place(clone(model), data)
    else:
        yield from (fit_in_place(clone(model), data.take(train)) for train in trains)


def _fit_transform(step: Any, data: Data) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(data.X, data.y)
    return step.fit(data.X, data.y).transform(data.X)


def _group_equal(estimators: dict[int, Any]) -> list[list[int]]:
    """Return the keys of `estimators`, grouped by class and parameters."""
    groups: dict[object, list[int]] = {}
    for number, estimator in estimators.items():
        try:
            key = joblib.hash(estimator) if len(estimators) > 1 else number
        except PicklingError:  # it holds a lambda, say, and is fitted on its own
            key = number
        groups.setdefault(key, []).append(number)
    return list(groups.values())


def _start_alike_in_every_fold(chains: Chains, data: Data, splits: Sequence[Split]) -> bool:
    """Tell whether all chains start with the same transformer, and it learns nothing."""
    first, firsts = chains[0][0], {number: steps[0] for number, steps in chains.items()}
    if any(len(steps) == 1 for steps in chains.values()):
        return False
    if isinstance(first, FrozenEstimator):
        return all(step is first for step in firsts.values())
    if not _offers(first, "_learns_from") or first._learns_from(data.X):
        return False
    clips = number_clips(data.X)  # a part of a clip is not tracked as the whole clip is
    are_whole = not any(np.isin(clips[test], clips[train]).any() for train, test in splits)
    return are_whole and len(_group_equal(firsts)) == 1


def _offers(estimator: Any, method: str) -> bool:
    """Look on the class, because a `FrozenEstimator` lends out the methods of what it holds."""
    return hasattr(type(estimator), method)


def _reads_groups(cv: Any) -> bool:
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def _offer_groups(estimator: Any, data: Data) -> dict[str, np.ndarray]:
    """Return the arguments that pass the people to `fit`, if its last step takes them."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return {f"{name}__{key}": people for key, people in _offer_groups(last, data).items()}
    if data.people is None or not hasattr(estimator, "fit"):
        return {}
    takes_them = has_fit_parameter(estimator, "groups") or _reads_groups(vars(estimator).get("cv"))
    return {"groups": data.people} if takes_them else {}
