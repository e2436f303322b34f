"""Plain stand-ins for the parts of a model that skops cannot store."""

import copy
import inspect
import os
from collections.abc import Iterator
from dataclasses import is_dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd
import scipy.stats
from sklearn.utils.metadata_routing import MetadataRequest

_KIND = "__sklearn_aam_stands_for__"
_Distribution = scipy.stats.rv_continuous | scipy.stats.rv_discrete


def to_plain(model: Any) -> Any:
    """Return a copy of `model` with stand-ins, and without its cache folders."""
    stand_ins = {id(part): _stand_in(part) for part in _walk(model) if _needs_stand_in(part)}
    plain = _without_memory(copy.deepcopy(model, stand_ins))
    for part in _walk(plain):
        # A request for metadata points back at its estimator, but a name serves it as well.
        is_request = type(part).__module__ == MetadataRequest.__module__ and hasattr(part, "owner")
        if is_request and not isinstance(part.owner, str):
            part.owner = type(part.owner).__name__
    return plain


def from_plain(model: Any) -> Any:
    """Undo `to_plain`, but for the cache folders."""
    for part in _walk(model):
        if is_dataclass(part) and hasattr(part, "__post_init__"):
            part.__post_init__()  # its checks, which loading skips
    parts = {id(p): _restore(p) for p in _walk(model) if isinstance(p, dict) and _KIND in p}
    return _without_memory(copy.deepcopy(model, parts) if parts else model)


def _without_memory(model: Any) -> Any:
    """Unset every `memory`: a cache belongs to one machine, and what it holds is unpickled."""
    for part in _walk(model):
        if hasattr(type(part), "get_params") and "memory" in getattr(part, "__dict__", ()):
            part.memory = None
    return model


def _walk(model: Any) -> Iterator[Any]:
    """Yield everything that `model` holds, once, without looking into what needs a stand-in."""
    stack, seen = [model], set()
    while stack:
        if isinstance(part := stack.pop(), str | int | float | type) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if _needs_stand_in(part):
            continue
        if isinstance(part, dict):
            stack += part.values()
        elif isinstance(part, list | tuple | set):
            stack += part
        elif isinstance(part, np.ndarray):
            stack += np.asarray(part).ravel().tolist() if part.dtype == object else []
        else:
            stack += getattr(part, "__dict__", {}).values()


def _needs_stand_in(part: Any) -> bool:
    if isinstance(part, pd.Index | pd.Series | pd.DataFrame | os.PathLike | joblib.Memory):
        return True
    if inspect.isgenerator(part) and inspect.getgeneratorstate(part) == inspect.GEN_CLOSED:
        return True
    return isinstance(getattr(part, "__dict__", {}).get("dist"), _Distribution)


def _stand_in(part: Any) -> Any:
    if inspect.isgenerator(part):  # a search's `cv=splitter.split(...)`, which fitting used up
        return []
    if isinstance(part, os.PathLike | joblib.Memory):
        return str(part.location if isinstance(part, joblib.Memory) else part)
    if isinstance(part, pd.Index):
        return {_KIND: "Index", "values": part.tolist(), "names": list(part.names)}
    if isinstance(part, pd.Series):
        values, index = part.to_numpy(), _stand_in(part.index)
        return {_KIND: "Series", "values": values, "index": index, "name": part.name}
    if isinstance(part, pd.DataFrame):
        values = [column.to_numpy() for _, column in part.items()]
        axes = [_stand_in(axis) for axis in part.axes]
        return {_KIND: "DataFrame", "values": values, "axes": axes}
    return {_KIND: "distribution", "name": part.dist.name, "args": part.args, "kwds": part.kwds}


def _restore(part: dict) -> Any:
    if part[_KIND] == "Index":
        return pd.Index(part["values"]).set_names(part["names"])
    if part[_KIND] == "Series":
        return pd.Series(part["values"], _restore(part["index"]), name=part["name"])
    if part[_KIND] == "DataFrame":
        index, columns = map(_restore, part["axes"])
        return pd.DataFrame(dict(enumerate(part["values"])), index).set_axis(columns, axis=1)
    if not isinstance(family := getattr(scipy.stats, part["name"]), _Distribution):
        raise ValueError(f"{part['name']!r} is not a distribution")
    return family(*part["args"], **part["kwds"])
