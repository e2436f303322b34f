"""The AUs of a table: their columns, their names, and which of them are hidden."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._au_names import AU_NAMES as AU_NAMES
from .._au_names import AU_REGIONS, BINARY_AUS, PAIN_SCORES
from .._predictions import column_name, parse_column
from ..exceptions import InputError
from ..frames import REGIONS, check_frames, get_flags, get_hidden, get_numbers, reject_rows
from ..targets import LEVELS, au_name, au_number

SIDES = ("right", "left")  # the subject's own
_CURVE_KINDS = ("expected", "level", "probability")  # the first that a table has is drawn


def name_aus(columns: Iterable[Any]) -> dict[str, Any]:
    """Map `AU04` to the column `AU04`, `AU4` or `au 04`, and so on; other columns are left out."""
    found: dict[str, Any] = {}
    for column in columns:
        number = au_number(column)
        if number is not None and found.setdefault(au_name(number), column) != column:
            raise InputError(f"{found[au_name(number)]!r} and {column!r} are the same AU.")
    return found


def get_levels(table: pd.DataFrame, columns: list[Any]) -> np.ndarray:
    """Return columns of levels, with NaN where a frame is not coded or its fit failed."""
    levels = get_numbers(check_frames(table), columns)
    outside = (levels < LEVELS[0]) | (levels > LEVELS[-1])
    name = columns[outside.any(axis=0).argmax()]
    reject_rows(table, np.any(outside, axis=1), f"{name!r} is outside 0 to 5")
    levels[~get_flags(table, "fit_ok", default=True)] = np.nan
    return levels


def list_curves(results: pd.DataFrame) -> list[str]:
    """Return the AUs that have a column of levels or of probabilities, and then the pain scores."""
    outputs = filter(None, map(parse_column, results.columns))
    stems = [output for output, kind in outputs if kind in _CURVE_KINDS]
    return [*name_aus(stems).values(), *results.columns.intersection(list(PAIN_SCORES))]


def get_curve(results: pd.DataFrame, name: str) -> np.ndarray:
    """Return an AU's expected level, or else its level, or else its probability."""
    columns = [column_name(name, kind) for kind in _CURVE_KINDS]
    return get_numbers(results, [next(filter(results.__contains__, columns), name)])[:, 0]


def get_presence(results: pd.DataFrame, name: str) -> np.ndarray:
    """Return 1 where an AU's level, or else its probability, rounds to 1 or more; else 0 or NaN.

    PSPI must reach 1, because the doubts about its six AUs add up even in a face at rest.
    """
    values = get_numbers(results, [name])[:, 0] if name in results else get_curve(results, name)
    return np.where(np.isnan(values), np.nan, values >= (1 if name in PAIN_SCORES else 0.5))


def get_top(name: str) -> int:
    """Return the highest value on the scale of an AU or of a pain score."""
    return {"PSPI": 16, "PSPI_upper_face": 11}.get(name, 1 if au_number(name) in BINARY_AUS else 5)


def describe_au(name: str) -> str:
    """Return a column's name, followed by its action in words if it has one.

    Examples
    --------
    >>> describe_au("AU12"), describe_au("PSPI")
    ('AU12 lip corner puller', 'PSPI')
    """
    return f"{name} {AU_NAMES.get(au_number(name) or 0, '')}".rstrip()


def find_hidden_aus(X: pd.DataFrame, aus: Iterable[int | str]) -> np.ndarray:
    """Tell which AUs lie in a region that a row marks as hidden.

    Parameters
    ----------
    X : DataFrame
        A frame table, with any of `brows_hidden`, `eyes_hidden` and `mouth_hidden`.
    aus : list of int or str
        Numbers or column names. One that lies in no region is never hidden.

    Returns
    -------
    ndarray of bool, of shape (n_frames, n_AUs)

    Examples
    --------
    >>> find_hidden_aus(pd.DataFrame({"eyes_hidden": [True, False]}), ["AU07", 12]).tolist()
    [[True, False], [False, False]]
    """
    return get_hidden(X) @ locate_aus(aus)


def locate_aus(aus: Iterable[int | str]) -> np.ndarray:
    """Tell which of the `REGIONS` each AU lies in, as (3, n_AUs)."""
    numbers = [au_number(au) or 0 if isinstance(au, str) else au for au in aus]
    return np.array([[AU_REGIONS.get(au) == region for au in numbers] for region in REGIONS], bool)
