"""The one loop that reads pixels for feature steps: in batches, in parallel, and cached."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed

from ..cache import cached, fingerprint
from ..frames import Sources, get_sources
from ..io import iter_images

Describe = Callable[[np.ndarray, np.ndarray], np.ndarray]
Reduce = Callable[[np.ndarray, np.ndarray], np.ndarray]
_BATCH_SIZE = 64


def describe_frames(
    X: pd.DataFrame,
    shapes: np.ndarray,
    describe: Describe,
    reduce: Reduce | None = None,
    *,
    n_features: int,
    dtype: type = float,
    model: tuple = (),
    memory: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Return a row of features for each frame; NaN, without reading it, where its shape is NaN.

    `describe(image, shape)` gives one frame's vector, and `reduce(vectors, shapes)` shortens a
    batch of them, so that only the result grows with the number of frames. `model` holds whatever
    else the two depend on, as the cache's key.
    """
    sources = get_sources(X)
    compute = partial(_describe_in_batches, describe, reduce, n_features, dtype)
    key = "" if memory is None else fingerprint(*model)
    jobs = _split_jobs(X, sources, ~np.isnan(shapes[:, 0, 0]), is_cached=memory is not None)
    # Bound arguments travel with a task, so Dask can run it again when a worker stops.
    tasks = (partial(cached, memory, compute, key, sources.take(r), shapes[r]) for r in jobs)
    results = Parallel(n_jobs, prefer="threads", return_as="generator")(
        delayed(task)() for task in tasks
    )
    features: np.ndarray = np.full((len(X), n_features), np.nan, dtype)
    for rows, result in zip(jobs, results, strict=True):
        features[rows] = result
    return features


def _describe_in_batches(
    describe: Describe,
    reduce: Reduce | None,
    n_features: int,
    dtype: type,
    sources: Sources,
    shapes: np.ndarray,
) -> np.ndarray:
    features: np.ndarray = np.empty((len(shapes), n_features), dtype)
    described = ((row, describe(image, shapes[row])) for row, image in iter_images(sources))
    while batch := dict(islice(described, _BATCH_SIZE)):
        rows, vectors = list(batch), np.array(list(batch.values()))
        features[rows] = vectors if reduce is None else reduce(vectors, shapes[rows])
    return features


def _split_jobs(
    X: pd.DataFrame, sources: Sources, wanted: np.ndarray, *, is_cached: bool
) -> list[np.ndarray]:
    """Group the wanted rows so that a video is decoded once and a cache entry is one sequence."""
    in_video = sources.frame >= 0
    jobs = np.arange(len(X)) // (1 if is_cached else _BATCH_SIZE)
    if is_cached and "sequence" in X.columns:
        sequences = pd.factorize(X["sequence"])[0]
        jobs = np.where(sequences < 0, jobs, len(X) + sequences)
    jobs[in_video] = -1 - pd.factorize(sources.image[in_video])[0]
    order = np.lexsort((sources.frame, jobs))
    order = order[wanted[order]]
    return np.split(order, np.flatnonzero(np.diff(jobs[order])) + 1) if len(order) else []
