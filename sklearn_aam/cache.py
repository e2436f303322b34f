"""The `memory=` option: results stored per sequence, under keys that cannot go stale."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from sklearn.utils.validation import check_memory

from .frames import Sources

Result = TypeVar("Result")
_VERSION = 1  # raise it whenever equal inputs come to give other results


def fingerprint(*values: Any) -> str:
    """Hash arrays, plain values and dataclasses of them. Equal DataFrames may hash differently."""
    return joblib.hash(values, coerce_mmap=True)


def cached(
    memory: Any,
    compute: Callable[..., Result],
    model_key: str,
    sources: Sources,
    *arrays: np.ndarray,
) -> Result:
    """Return `compute(sources, *arrays)`, from `memory` (a folder or `joblib.Memory`) if there.

    `model_key` is the `fingerprint` of everything else that the result depends on. Files count by
    path, size and modification time.
    """
    if memory is None:
        return compute(sources, *arrays)
    if isinstance(memory, os.PathLike):
        memory = os.fspath(memory)
    stamps = {path: _stamp(path) for path in {i for i in sources.image if isinstance(i, str)}}
    images = [stamps[i] if isinstance(i, str) else fingerprint(i) for i in sources.image]
    key = fingerprint(_VERSION, model_key, "\n".join(images), sources.frame, *arrays)
    stored = check_memory(memory).cache(_call, ignore=["compute"])
    return stored(key, lambda: compute(sources, *arrays))


def _call(key: str, compute: Callable[[], Result]) -> Result:
    return compute()


def _stamp(name: str) -> str:
    path = Path(name).resolve()
    if not path.exists():
        return name  # the reader reports it
    status = path.stat()
    return f"{path} {status.st_size} {status.st_mtime_ns}"
