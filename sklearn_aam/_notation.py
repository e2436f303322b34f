"""Reading FACS scores such as `1+2+5B` or `L12B`."""

import re
from typing import NamedTuple

from .exceptions import InputError

GRADES = "ABCDE"
SIDES = {
    "L": "left",
    "R": "right",
    "T": "top",
    "B": "bottom",
    "A": "asymmetric",
    "U": "unilateral",
}
_PREFIX = "[LRTBAUMG]"
_CODE = re.compile(
    rf"(?:A[UD])?(?P<prefix>{_PREFIX}?)(?:A[UD])?0*(?P<au>\d{{1,2}})(?:\.0+)?"
    r"(?:[_(-]?(?P<side>[LR])\)?)?(?:\(?(?P<grade>[A-E])\)?)?(?:[_(-]?(?P<last_side>[LR])\)?)?"
)
_LEAD_IN = re.compile(rf"(A[UD])[\s_-]+(?={_PREFIX}?\d)")
_BREAK = re.compile(r"\s*[+,;]\s*|\s+")


class Code(NamedTuple):
    """One action of a FACS score."""

    au: int
    intensity: int | None = None  # 1 to 5 for A to E; None if present but not graded
    prefix: str = ""  # a key of SIDES, or M(ovement) or G(aze)

    @property
    def side(self) -> str:
        """The side in words, or ""."""
        return SIDES.get(self.prefix, "")

    def __str__(self) -> str:
        return f"{self.prefix}{self.au}{GRADES[self.intensity - 1] if self.intensity else ''}"


def parse_facs(score: str) -> list[Code]:
    """Split a FACS score into its actions.

    Parameters
    ----------
    score : str
        Actions joined by `+`, blanks or commas, in any letter case, with or without `AU`. A side
        may come first or last: `L12B`, `12BL`, `AU12_R`. The neutral face is `0`.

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
        if (code := parse_code(token)) is None:
            raise InputError(f"{score!r} is not a FACS score such as '1+2+5B': see {token!r}.")
        if code.au:
            codes.append(code)
    return codes


def drop_droop(code: Code) -> Code:
    """Return `43A`, the trace of a drooping lid, as absent: at level 1 it would pass for shut."""
    return code._replace(intensity=0) if code[:2] == (43, 1) else code


def parse_code(token: str) -> Code | None:
    """Return the action that one word of a score stands for, if any."""
    if not (match := _CODE.fullmatch(token.upper())):
        return None
    prefix = "".join(filter(None, match.group("prefix", "side", "last_side")))
    grade = GRADES.index(match["grade"]) + 1 if match["grade"] else None
    return Code(int(match["au"]), grade, prefix) if len(prefix) <= 1 else None
