"""What the free text of a tier's name and of an annotation says about AUs."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ..._au_names import AU_NAMES
from ..._notation import GRADES, SIDES, Code, drop_droop, parse_code, parse_facs
from ...exceptions import InputError
from .._cells import MISSING
from .._headers import advise, squash

GRADE_WORDS = {"intensity", "intensities", "grade", "level", "strength"}
SIDE_WORDS = {"side", "laterality"}
REMARK_WORDS = {"comment", "comments", "note", "notes", "description", "cv"}
_LEVELS = {
    **{str(level): level for level in range(6)},
    **{grade.lower(): level for level, grade in enumerate(GRADES, 1)},
    **{"trace": 1, "slight": 2, "marked": 3, "pronounced": 3, "severe": 4, "extreme": 4},
    **{"maximum": 5, "absent": 0, "none": 0, "no": 0, "n": 0, "false": 0, "off": 0},
}
_PREFIXES = {word: prefix for prefix, word in SIDES.items()} | {"l": "L", "r": "R"}
_FILLERS = {"present", "yes", "y", "x", "true", "on", "active", "ungraded", "bilateral", "both"}
_FILLERS |= {"facs", "au", "symmetric", *GRADE_WORDS, *SIDE_WORDS}
_UNSAID = set(MISSING) - _LEVELS.keys()
_BY_NAME = {squash(name): au for au, name in AU_NAMES.items()}
_CODER = re.compile(r"(?i)@\s*(.+)|(?<![a-z])((?:coder|rater|annotator)[\s_-]*[^\W_]+)")
_SCALE = re.compile(r"(?i)[(\[]\s*(a\s*-\s*e|[01]\s*-\s*5)\s*[)\]]")
_LEAD_IN = re.compile(r"(?<![a-z])(?:au|action[ _]?unit)[\s_-]*(?=[lr]?\d)")
split_list = re.compile(r"\s*[,;+]\s*").split
_WORD = re.compile(r"[+?<>]|(?<![^|])-\d|au\d+(?=[a-z]{3})|\d+\.\d+|[^\W_]+")


class Tier(NamedTuple):
    """What the name of a tier, a behaviour or a column says."""

    codes: tuple[Code, ...]  # empty if it names no AU
    words: tuple[str, ...]  # those that say nothing of the AUs
    coder: str | None

    @property
    def grade(self) -> str:
        """The lone letter of `AU12 C`, which in a tier's name may be a person instead; or ""."""
        return word if (word := " ".join(self.words)).upper() in set(GRADES) else ""

    @property
    def is_score(self) -> bool:
        """Whether it names actions and nothing else."""
        return bool(self.codes) and bool(self.grade or not self.words)


@lru_cache(4096)
def read_tier(name: str) -> Tier:
    """Read a name such as `12`, `AU12L`, `AU04_brow@anna` or `Lip corner puller (left)`."""
    signed = _CODER.search(name)
    coder = signed and (signed[1] or signed[2]).strip()
    name = _SCALE.sub("", _CODER.sub("", name)).strip(" _-")
    with suppress(InputError):  # else it is no plain score
        if name:
            return Tier(tuple(parse_facs(name)) or (Code(0),), (), coder)
    words = _split(name)
    sides = {_PREFIXES[word] for word in words if word in _PREFIXES}
    codes: list[Code] = []
    rest, spelt = [], "".join(words[1:])
    for before, word in zip(["", *words], words, strict=False):
        code = parse_code(word)
        is_led = "au" in word or (codes and before == "+")
        if code and (is_led or (not before and spelt == squash(AU_NAMES.get(code.au)))):
            codes.append(code)
        elif word != "+" and word not in _PREFIXES:
            rest.append(word)
    unqualified = "".join(word for word in rest if word not in _FILLERS)
    if not codes and unqualified in _BY_NAME:
        codes = [Code(_BY_NAME[unqualified])]
    if not codes:
        if any(re.match(r"[lr]?au\d", word) for word in words):
            parse_facs(name)  # raises, and says which word is wrong
        return Tier((), tuple(words), coder)
    if any(word.isdecimal() and words.index(word) for word in rest):
        ways = f"values={ {name: 'AU1+AU2'} } or the like, or for a header {advise(name, 'other')}"
        raise InputError(f"{name!r} could name several AUs; pass {ways}.")
    rest = [word for word in rest if word not in _FILLERS | _get_own_words(codes)]
    side = sides.pop() if len(sides) == 1 else ""
    return Tier(tuple(c._replace(prefix=c.prefix or side) for c in codes), tuple(rest), coder)


@lru_cache(4096)
def qualify(codes: tuple[Code, ...], text: str) -> tuple[Code, ...]:
    """Give actions the grade and side in an annotation: `C`, `3 left`, `L12C` or `present`.

    An action that the text calls absent gets the intensity 0.
    """
    levels, sides = set(), set()
    for word in _split("|".join(p for p in text.split("|") if p.strip().lower() not in _UNSAID)):
        word = word.removesuffix(".0")
        code = parse_code(word) or parse_code(f"{codes[0].au}{word}" if word.isalpha() else "")
        if word in _LEVELS:
            levels.add(_LEVELS[word])
        elif word in _PREFIXES:
            sides.add(_PREFIXES[word])
        elif code and [code.au] == [own.au for own in codes]:
            levels |= {code.intensity} - {None}  # type: ignore[arg-type]
            sides |= {code.prefix} - {""}
        elif word not in _FILLERS | _get_own_words(codes):
            written = next((part for part in text.split("|") if word in part.lower()), text)
            reason = f"{written!r} is not an intensity (A to E, or 0 to 5) or a side"
            raise InputError(
                f"{reason}; in a sheet, values={ {written: 'C'} } can say what it means."
            )
    if len(codes) == 1 and codes[0].intensity:
        levels.add(codes[0].intensity)
    if len(levels) > 1:
        raise InputError(f"{text!r} gives AU{codes[0].au} two intensities.")
    level, side = next(iter(levels), None), sides.pop() if len(sides) == 1 else ""
    return tuple(Code(c.au, c.intensity or level, c.prefix or side) for c in codes)


def read_codes(score: str, details: str) -> tuple[Code, ...]:
    """Return the actions in a cell that must name some, with the grade and side in `details`."""
    try:
        if not (tier := read_tier(score)).is_score:
            parse_facs(score)  # raises, and says which word is wrong
    except InputError as error:
        ways = f"values={ {score: '0'} } for no action, or '74' for a face that cannot be scored"
        raise InputError(f"{error} Rewrite it, or say what it means, as in {ways}.") from None
    grades = split_list(details.strip("|"))
    if len(grades) == len(tier.codes) > 1 and are_grades({*grades}):
        return tuple(qualify((one,), text)[0] for one, text in zip(tier.codes, grades, strict=True))
    pairs = zip(tier.codes, qualify(tier.codes, f"{tier.grade}|{details}"), strict=True)
    return tuple(drop_droop(code) if written.intensity else code for written, code in pairs)


def is_score(text: str) -> bool:
    """Tell whether an annotation starts with a score, as `12C` or `AU12|left` do."""
    with suppress(InputError):
        tier = read_tier(text.partition("|")[0])
        return any(code.au for code in tier.codes) and tier.is_score
    return False


def spell_side(text: str) -> str:
    """Return a cell of a column of sides as `qualify` reads it: there, B is not a grade."""
    letters = {"b": "both", "a": "asymmetric", "u": "unilateral", "t": "top"}
    return "" if text.lower() in MISSING else letters.get(text.lower(), text)


def are_grades(texts: set[str]) -> bool:
    """Tell whether cells are all grades, in letters, digits or words, and not a mere yes or no."""
    levels = {_LEVELS.get(text.lower()) for text in texts - {""}}
    return None not in levels and not levels <= {0, 1}


def _split(text: str) -> list[str]:
    return _WORD.findall(_LEAD_IN.sub("au", text.lower()))


def _get_own_words(codes: tuple[Code, ...] | list[Code]) -> set[str]:
    return {word for code in codes for word in _split(AU_NAMES.get(code.au, ""))}
