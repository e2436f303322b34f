"""FACS scores such as `1+2+5B` or `L12B`, to and from labels."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._parameters import check_option
from ..exceptions import InputError
from ..targets import LEVELS, au_name, au_number

_GRADES = "ABCDE"
_BINARY_AUS = (43, 45)  # closed eyes and blinks are present or not
_CODE = re.compile(r"(?:A[UD])?([LRTBAUM]?)(?:A[UD])?0*(\d{1,2})([A-E]?)")
_LEAD_IN = re.compile(r"(A[UD])[\s_]+(?=[LRTBAUM]?\d)")
_BREAK = re.compile(r"\s*[+,;]\s*|\s+")


class Code(NamedTuple):
    """One action of a FACS score."""

    au: int
    intensity: int | None = None  # 1 to 5 for A to E; None if present but not graded
    prefix: str = ""  # L(eft), R(ight), T(op), B(ottom), A(symmetric), U(nilateral) or M(ovement)

    def __str__(self) -> str:
        return f"{self.prefix}{self.au}{_GRADES[self.intensity - 1] if self.intensity else ''}"


def parse_facs(score: str) -> list[Code]:
    """Split a FACS score into its actions.

    Parameters
    ----------
    score : str
        Actions joined by `+`, blanks or commas, in any letter case, with or without `AU`. The
        neutral face is `0`.

    Returns
    -------
    list of Code
        Each has `au`, `intensity` and `prefix`.

    Examples
    --------
    >>> parse_facs("au 4 + L12B")
    [Code(au=4, intensity=None, prefix=''), Code(au=12, intensity=2, prefix='L')]
    """
    text = _LEAD_IN.sub(r"\1", str(score).upper().strip())
    codes = []
    for token in _BREAK.split(text) if text not in ("", "NEUTRAL") else []:
        if not (match := _CODE.fullmatch(token)):
            raise InputError(f"{score!r} is not a FACS score such as '1+2+5B': see {token!r}.")
        prefix, number, grade = match.groups()
        if int(number):
            codes.append(Code(int(number), _GRADES.index(grade) + 1 if grade else None, prefix))
    return codes


def format_facs(actions: Iterable[Code] | Mapping[str, float] | pd.Series) -> str:
    """Write actions, or one frame's levels, as a FACS score.

    Parameters
    ----------
    actions : list of Code, or a mapping or Series from AU names to levels
        AUs at level 0 or NaN are left out. AUs 43 and 45 at level 1 get no grade.

    Returns
    -------
    str

    Examples
    --------
    >>> format_facs({"AU01": 3, "AU04": 0, "AU12": 2, "AU43": 1})
    '1C+12B+43'
    >>> format_facs(parse_facs("l12b, 25"))
    'L12B+25'
    """
    if not isinstance(actions, Mapping | pd.Series):
        return "+".join(map(str, actions)) or "0"
    codes = []
    for name, level in actions.items():
        if (au := au_number(name)) is None or pd.isna(level) or level == 0:
            continue
        if level not in LEVELS:
            raise InputError(f"{name} is {level!r}; expected a whole level from 0 to 5.")
        codes.append(Code(au, None if au in _BINARY_AUS and level == 1 else int(level)))
    return format_facs(sorted(codes, key=lambda code: code.au))


def facs_to_labels(
    scores: Iterable[str | None] | pd.Series,
    *,
    aus: Iterable[int | str] | None = None,
    labels: str = "auto",
) -> pd.DataFrame:
    """Turn a FACS score for each frame into a table of labels.

    An AU that a score does not list is 0, and one that it lists twice takes the higher intensity.

    Parameters
    ----------
    scores : sequence or Series of str
        An empty or missing score is a frame that was not coded; `0` is a neutral one.
    aus : list of int or str, optional
        The columns. By default, the AUs that occur.
    labels : {"auto", "intensity", "presence"}, default="auto"
        "intensity" gives 0 to 5, and NaN for an action without a grade; "presence" gives 0 or 1.
        "auto" is "intensity" unless no action has a grade.

    Returns
    -------
    DataFrame of shape (n_frames, n_AUs)

    Examples
    --------
    >>> facs_to_labels(["1C 2C 4B", "L4A+R4D+2", "0", None])
       AU01  AU02  AU04
    0   3.0   3.0   2.0
    1   0.0   NaN   4.0
    2   0.0   0.0   0.0
    3   NaN   NaN   NaN
    """
    series = pd.Series(
        scores if isinstance(scores, pd.Series | str) else list(scores), dtype=object
    )
    which, distinct = pd.factorize(series.mask(series.map(lambda s: not str(s).strip())))
    parsed = []
    for i, score in enumerate(distinct):
        try:
            parsed.append(parse_facs(f"{score:g}" if isinstance(score, float) else score))
        except InputError as error:
            raise InputError(f"Row {series.index[(which == i).argmax()]}: {error}") from None
    table = codes_to_labels(parsed, aus=aus, labels=labels)
    return table.reindex(which).set_axis(series.index)


def codes_to_labels(
    frames: list[list[Code]], *, aus: Iterable[int | str] | None = None, labels: str = "auto"
) -> pd.DataFrame:
    """Return a row of labels for each list of actions; the options are `facs_to_labels`'s."""
    check_option(labels, "labels", ["auto", "intensity", "presence"])
    found = {code for codes in frames for code in codes}
    is_graded = any(code.intensity for code in found) if labels == "auto" else labels == "intensity"
    numbers = sorted({code.au for code in found}) if aus is None else check_aus(aus)
    column = {au: i for i, au in enumerate(numbers)}
    values = np.zeros((len(frames), len(numbers)))
    for row, codes in enumerate(frames):
        for au, intensity, _ in sorted(codes, key=lambda code: code.intensity or 0):
            if au in column:
                level = intensity or (1 if au in _BINARY_AUS else np.nan)
                values[row, column[au]] = level if is_graded else 1
    return pd.DataFrame(values, columns=[au_name(au) for au in numbers])


def check_aus(aus: Iterable[int | str]) -> list[int]:
    """Return the numbers of AUs that are given as numbers or names."""
    given = [aus] if isinstance(aus, int | str) else list(aus)
    numbers = [au_number(au) or au_number(f"AU{au}") or 0 for au in given]
    if not (numbers and all(numbers)) or len(set(numbers)) < len(numbers):
        raise InputError(f"aus must list distinct AUs, as in [4, 'AU12']; got {aus!r}.")
    return numbers
