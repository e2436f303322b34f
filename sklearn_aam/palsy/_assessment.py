"""From a clinic's files to each visit's measures and weak side."""

from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..frames import check_frames, get_flags, get_numbers, reject_rows
from ..io.files import StrPath
from ._corrections import correct_tracks
from ._movements import EYE_DISTANCES_MM, measure_visits
from ._readings import EXERCISES, TYPICAL_EYE_DISTANCE_MM, VISIT, load_norms
from ._tracking import track_files
from ._verdict import add_ranges, judge
from ._visits import fill_mirrored, find_corrections, read_visits


class Assessment(NamedTuple):
    """What `assess_visits` finds. Sides are the patient's own.

    Attributes
    ----------
    findings : DataFrame
        A row a visit. `weak_side` is "right", "left", "mixed" if the regions differ, or missing.
        `brows`, `eyes` and `mouth` hold the region's weak side, or else "outside range" (some value
        is not a healthy face's), "too small" (neither side moved enough to compare), "even", "even
        at rest" (no task moves it) or "not measured". `lid_gap_right` and `lid_gap_left` are the
        millimetres by which an eye fails to close. `affected_side` is the known side, or else the
        patient's first weak one, and `synkinesis` describes any there. All are otherwise missing.
    measures : DataFrame
        A row a visit, task and `measure`, with its `unit`, `right`, `left` and `difference` (left
        less right). Then the range of healthy faces (`healthy_low`, `healthy_high` and
        `healthy_difference`, either way), the smallest change between two visits that exceeds the
        noise of repeated photographs (`detectable_change`, `detectable_difference`), and whether
        each value is `outside_right`, `outside_left` or `outside_difference`.
    files : DataFrame
        A row a file, with whether it was `measured`, a `note` of any trouble, the `frame`,
        `landmarks` and `irises` that show its task (NaN without a face), and where they were
        `corrected`, if they were. `eye_distance_mm` is the visit's, and `scale` says whether it is
        "given", from the "iris" or "typical".
    """

    findings: pd.DataFrame
    measures: pd.DataFrame
    files: pd.DataFrame


def assess_visits(
    visits: StrPath | pd.DataFrame,
    *,
    mirrored: bool = False,
    eye_distance_mm: float | None = None,
    corrections: StrPath | Sequence[StrPath] = (),
) -> Assessment:
    """Compare the sides in each picture and in its movement from rest, and name the weak side.

    One picture of any task is enough. A video counts where its stronger side moves most, and so
    does the best of several files of one task. A file that cannot be measured gives NaN and a note,
    and does not stop the others. This is a measurement, not a clinical grade.

    Parameters
    ----------
    visits : path-like or DataFrame
        A folder or sheet for `read_visits`, or its table.
    mirrored : bool, default=False
        Whether the pictures are mirror images, as many selfies are, where the table does not say.
    eye_distance_mm : float, optional
        The distance between the outer eye corners, for patients who have none in the table. By
        default the iris is the scale, or else a typical adult's 90 mm.
    corrections : path-like or list of path-like, optional
        Files of corrected points: those that a report's page saves, or any tool's that
        `io.read_frames` knows. The page's files are also found in the folder of visits, or beside
        the sheet.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> from matplotlib.cbook import get_sample_data
    >>> photo = get_sample_data("grace_hopper.jpg", asfileobj=False)
    >>> visits = pd.DataFrame({"patient": "a", "visit": 1, "task": ["rest", "smile"]})
    >>> measures = assess_visits(visits.assign(image=photo)).measures
    >>> measures.query("measure == 'corner rise'")[["right", "left"]]
        right  left
    ...   0.0   0.0
    """
    table = visits if isinstance(visits, pd.DataFrame) else read_visits(visits)
    table, norms = complete_visits(table, mirrored, eye_distance_mm), load_norms()
    sources = table["corrections_in"].dropna().unique()
    paths = [path for source in sources for path in find_corrections(source)]
    paths += [corrections] if isinstance(corrections, str | PathLike) else corrections
    tracks = correct_tracks(table, track_files(table), paths)
    measures, files = measure_visits(table, tracks, norms["turn_slopes"])
    measures = add_ranges(measures, files, norms)
    return Assessment(judge(measures, files, norms), measures, files)


def complete_visits(
    visits: pd.DataFrame, mirrored: bool = False, eye_distance_mm: float | None = None
) -> pd.DataFrame:
    """Check a table of files, and fill each row in from the others of its visit and patient."""
    check_frames(visits, needs=[*VISIT, "task", "image"])
    is_task = visits["task"].isin(EXERCISES).to_numpy()
    reject_rows(visits, ~is_task, f"'task' is none of {list(EXERCISES)}")
    names = ["start", "end", "age", "eye_distance_mm"]
    table = visits.assign(**{name: get_numbers(visits, [name])[:, 0] for name in names})
    table = table.reindex(columns=table.columns.union(["side", "corrections_in"], sort=False))
    reject_rows(table, (table["end"] <= table["start"]).to_numpy(), "'end' is not after 'start'")
    reject_rows(table, (table["age"] < 0).to_numpy(), "'age' is negative")
    is_side = table["side"].isin(["right", "left", "both"]) | table["side"].isna()
    reject_rows(table, ~is_side.to_numpy(), "'side' must be 'right', 'left' or 'both'")
    table = fill_mirrored("DataFrame", table.reset_index(drop=True))
    table["mirrored"] = get_flags(table, "mirrored", default=mirrored)
    for name in "eye_distance_mm", "age", "side":
        if (counts := table.groupby(VISIT)[name].nunique()).max() > 1:
            patient, visit = counts.idxmax()
            raise InputError(f"Visit {visit} of {patient} has two values of {name!r}.")
        for group in VISIT, "patient":
            table[name] = table[name].fillna(table.groupby(group)[name].transform("first"))
    given = table["eye_distance_mm"].fillna(np.nan if eye_distance_mm is None else eye_distance_mm)
    if len(wrong := given[given.notna() & ~given.between(*EYE_DISTANCES_MM)]):
        raise InputError(
            f"The distance between the outer eye corners is given as {wrong.iloc[0]:g}; expected "
            f"millimetres, about {TYPICAL_EYE_DISTANCE_MM:g} in an adult."
        )
    return table.assign(eye_distance_mm=given)
