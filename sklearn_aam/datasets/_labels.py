"""A study's labels, gathered from columns of levels, FACS scores and events."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._au_names import BINARY_AUS
from .._notation import Code
from ..exceptions import FileError, InputError
from ..facs.notation import UNGRADED, finish_labels, get_level
from ..io._cells import to_text
from ..io._doubts import WRITTEN_LEVELS, check_levels
from ..io._events._tiers import read_codes, read_tier
from ..io._headers import OTHER, advise, names_levels, offer
from ..io._reading import ask
from ..io.files import report
from ..targets import au_name, au_number

_FEWEST_FRAMES = 3  # that are coded; fewer show no scale


class Labels:
    """What has been said so far of each AU and side in each of `n_frames` frames."""

    def __init__(self, n_frames: int) -> None:
        self.is_listed = np.zeros(n_frames, bool)  # its actions were listed, so others are absent
        self.is_graded = False  # whether a listed action had a grade
        self.in_columns: set[int] = set()  # the AUs whose levels are numbers in a sheet of frames
        # Where an AU is not coded although others are listed, as nobody was asked for it.
        self.unasked: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(n_frames, bool))
        self._levels: dict[tuple[int, str], np.ndarray] = defaultdict(
            lambda: np.full(n_frames, np.nan)
        )

    def put(self, au: int, side: str, rows: np.ndarray, levels: np.ndarray | float) -> np.ndarray:
        """Give frames a level, and tell which of them also have a different one."""
        known = self._levels[au, side]
        old = known[rows]
        np.fmax.at(known, rows, levels)
        return _differ(old, levels) | _differ(known[rows], levels)

    def get_table(self, labels: str, aus: Iterable[int | str] | None) -> pd.DataFrame:
        """Return the labels, each the higher of its sides; the options are `facs_to_labels`'s."""
        unlisted = np.where(self.is_listed, 0, np.nan)
        levels: dict[int, np.ndarray] = {}
        for (au, _), values in self._levels.items():
            absent = np.where(self.unasked[au], np.nan, unlisted)
            levels[au] = np.fmax(levels.get(au, absent), values)
        y = finish_labels(levels, unlisted, self.is_graded, aus=aus, labels=labels)
        if labels != "intensity":
            _check_scale({au: levels[au] for au in self.in_columns if au_name(au) in y}, labels)
        report(
            "AUs are listed without an intensity, which is NaN in y; labels='presence' keeps them",
            [
                name
                for au, values in sorted(levels.items())
                if (name := au_name(au)) in y and y[name][values == UNGRADED].hasnans
            ],
        )
        return y

    def get_sides(self) -> dict[str, np.ndarray]:
        """Return a column such as `AU12_side` for each AU that was coded with a side."""
        columns: dict[str, np.ndarray] = {}
        for (au, side), values in sorted(self._levels.items()):
            if side:
                sides = columns.setdefault(f"{au_name(au)}_side", np.full(len(values), None))
                sides[values > 0] = np.where(pd.isna(sides[values > 0]), side, "both")
        return columns


def _check_scale(levels: dict[int, np.ndarray], labels: str) -> None:
    """Refuse columns of numbers that do not seem to be levels from 0 to 5."""
    found = np.concatenate([[], *(own[own >= 0] for own in levels.values())])
    advice = "pass labels='intensity' if 1 is a trace"
    if 0 not in found and (set(found) == {1, 2} or 0 < (found > 1).sum() < (found == 1).sum()):
        option = "values={'1': 'no'} and values={'2': 'yes'} or the like"
        ask(InputError(f"No AU has a 0, so 1 may mean absent. Pass {option}, or {advice}."))
    for au, own in levels.items() if labels == "auto" and (found > 1).any() else ():
        if au not in BINARY_AUS and (own >= 0).sum() >= _FEWEST_FRAMES and np.nanmax(own) == 1:
            doubt = f"{au_name(au)} is only 0 or 1 beside graded AUs, so it may be a mere presence"
            ways = "Pass labels='presence' for all, leave it out with aus=,"
            ask(InputError(f"{doubt}. {ways} or {advice}."))


def _differ(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
    """Tell where two levels contradict each other: an ungraded action fits any grade."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return (low < high) & (low != UNGRADED)


def find_levels(path: str, table: pd.DataFrame, blanks: str | None) -> dict[str, Code]:
    """Return a sheet's columns of levels, checked, with the AU and side of each."""
    tiers = {name: read_tier(name) for name in table if names_levels(name)}
    aus = [tier.codes[0].au for tier in tiers.values() if tier.codes]
    plain = set(map(au_number, tiers))
    found, others = dict[str, Code](), {}
    for name, tier in tiers.items():
        is_level = table[name].isna() | table[name].isin(WRITTEN_LEVELS)
        code = tier.codes[0] if len(tier.codes) == 1 else Code(0)
        if au_number(name) is None and code.au in plain and code.prefix and not is_level.all():
            continue  # what `predict_frames` expects of each side
        is_remark = tier.words and (aus.count(code.au) > 1 or not is_level.all())
        if is_remark or not code.au or code.intensity or tier.coder:
            others[name] = code.au
        elif twin := next((other for other in found if found[other] == code), None):
            ways = f"{advise(twin, OTHER)} or {advise(name, OTHER)}"
            ask(FileError(path, f"{twin!r} and {name!r} are about one AU; pass {ways}."))
        else:
            check_levels(path, table, name)
            found[name] = code
    for name, au in others.items():  # they may be the only columns of their AU
        if au and au not in {code.au for code in found.values()}:
            ask(FileError(path, f"the column {name!r} may hold levels. {offer(name, au_name(au))}"))
    report(f"Columns of {path} are not named like 'AU04', so they are left out of y", others)
    if blanks != "uncoded":
        _check_blanks(path, table[list(found)].astype(float))
    return found


def _check_blanks(path: str, levels: pd.DataFrame) -> None:
    """Refuse levels whose empty cells seem to mean absent."""
    advice = "pass blanks='absent' (for NA, values={'NA': '0'}) if they mean 0, or blanks='uncoded'"
    has_no_zero = levels.isna().any() & (levels.min() > 0)
    if has_no_zero.any() and not (levels == 0).any(axis=None):
        return ask(FileError(path, f"no AU has a 0, and some cells are empty or dashes; {advice}."))
    report(f"AUs of {path} have empty cells and no 0; {advice}", levels.columns[has_no_zero])


def list_aus(table: pd.DataFrame) -> set[int]:
    """Return the AUs that a table's events or scores list."""
    scores = table.get("facs", table.get("au", pd.Series())).dropna().unique()
    if any(map(names_levels, table)):  # a score beside them only repeats them
        return set()
    return {code.au for score in scores for code in read_tier(to_text(score)).codes} - {0}


def read_scores(path: str, table: pd.DataFrame) -> dict[tuple[int, str], np.ndarray]:
    """Return levels by AU and side, from `facs` or `au` with any `intensity`.

    AU 0 is 0 in each row that has a score. A `facs` is whole, so the AUs that it omits are 0 too.
    """
    name = "facs" if "facs" in table else "au"
    details = ["intensity", "side"] if name == "au" else ["intensity"]
    cells = table.reindex(columns=[name, *details]).map(to_text)
    unlisted = np.where((cells[name] != "") & (name == "facs"), 0, np.nan)
    levels: dict[tuple[int, str], np.ndarray] = defaultdict(unlisted.copy)
    for (score, *rest), rows in cells.groupby(list(cells), sort=False).indices.items():
        try:
            codes = (Code(0, 0), *read_codes(score, "|".join(rest))) if score else ()
        except InputError as error:
            raise FileError(path, f"row {table.index[rows[0]]}: {error}") from None
        for code in codes:
            np.fmax.at(levels[code.au, code.side], rows, get_level(code) if code.au else 0)
    return levels
