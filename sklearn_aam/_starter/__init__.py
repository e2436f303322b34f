"""The weights that come with the package, and the networks' arithmetic. `training/` makes them."""

from dataclasses import MISSING, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from .._states import build, flatten

FOLDER = Path(__file__).parent


@cache
def read_weights(kind: type, name: str, folder: Path = FOLDER) -> Any:
    """Return the dataclass that `write_weights` wrote under this name."""
    with np.load(folder / f"{name}.npz") as file:
        state = {key: array if array.ndim else array.item() for key, array in file.items()}
    weights = {key: state[key].astype(np.float32) for key in state if key.endswith(".weights")}
    return build(kind, state | weights)


def write_weights(part: Any, path: Path) -> None:
    """Write what a dataclass has learnt, which is its fields without a default."""
    learnt = {field.name for field in fields(part) if field.default is MISSING}
    arrays: dict[str, Any] = {
        key: np.asarray(value, np.float16 if key.endswith(".weights") else None)
        for key, value in flatten(part).items()
        if key.partition(".")[0] in learnt
    }
    np.savez_compressed(path, **arrays)
