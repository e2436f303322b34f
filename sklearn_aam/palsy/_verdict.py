"""Readings against the healthy ranges, and the weak side that they point to.

Each difference between the sides counts as a multiple of its healthy limit. A picture's weighted
sums of these are scaled so that few healthy faces pass 1. Evidence is positive if the left is weak.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from ..facs import SIDES
from ..frames import REGIONS
from ._readings import EXERCISES, LID_GAP, READINGS, TYPICAL_EYE_DISTANCE_MM, VISIT

AGE_BANDS = {"child": 0, "adult": 10, "older": 50}  # their first years
READING = ["task", "measure"]
_RANGES = ["healthy_low", "healthy_high", "healthy_difference"]
_NOISES = ["detectable_change", "detectable_difference"]
_SHARE = 0.55  # of a picture's own evidence and of its movement's, which partly repeat each other
_IDLE_SHARE = 0.25  # of a region's pictures at rest and in other tasks, beside its own task
_AGREEING = 0.6  # once a side is weak, a region with this much evidence shares the weakness
_OPPOSING = 1.5  # regions that point both ways by this much are "mixed", unless one is twice that


def name_age_bands(ages: pd.Series) -> pd.Series:
    """Return each age's band, which is "any" where it is unknown."""
    bands = pd.cut(ages, [*AGE_BANDS.values(), np.inf], right=False, labels=list(AGE_BANDS))
    return bands.astype(object).fillna("any")


def add_ranges(measures: pd.DataFrame, files: pd.DataFrame, norms: dict[str, Any]) -> pd.DataFrame:
    """Add the norms for each visit's age and size of face, and mark the values outside them."""
    visits = measures[VISIT].merge(files.drop_duplicates(VISIT), "left", VISIT)
    keys = measures[READING].assign(age=name_age_bands(visits["age"]))
    ranges = keys.merge(pd.DataFrame(norms["readings"]), "left", READING)
    ranges = ranges.merge(pd.DataFrame(norms["ranges"]), "left", [*READING, "age"])
    size = (visits["eye_distance_mm"] / TYPICAL_EYE_DISTANCE_MM).where(measures["unit"] == "mm", 1)
    table = measures.join(ranges[_RANGES + _NOISES].astype(float).mul(size, axis=0))
    low, high, limit = (table[name] for name in _RANGES)
    outside = {f"outside_{side}": (table[side] < low) | (table[side] > high) for side in SIDES}
    return table.assign(**outside, outside_difference=table["difference"].abs() > limit)


def weigh_pictures(measures: pd.DataFrame) -> pd.DataFrame:
    """Return the evidence in a picture itself and in its movement, by visit, task and region."""
    readings = [READINGS[key] for key in zip(*(measures[name] for name in READING), strict=True)]
    weights = np.array([reading.weight or np.nan for reading in readings])
    evidence = -weights * measures["difference"] / measures["healthy_difference"]
    is_movement = np.array([reading.sign != 0 for reading in readings])
    table = measures.assign(
        region=[reading.region for reading in readings],
        own=evidence.mask(is_movement),
        moved=evidence.where(is_movement),
    )
    return table.groupby([*VISIT, "task", "region"], sort=False)[["own", "moved"]].sum(min_count=1)


def combine_regions(evidence: np.ndarray) -> np.ndarray:
    """Add up the regions, of (..., 3), that agree. One that disagrees a little hardly counts."""
    left, right = (np.nansum((sign * evidence).clip(min=0), axis=-1) for sign in (1, -1))
    return (left**2 - right**2) / np.maximum(left, right).clip(min=1e-9)


def judge(measures: pd.DataFrame, files: pd.DataFrame, norms: dict[str, Any]) -> pd.DataFrame:
    """Return the `findings` of an `Assessment`."""
    rows = defaultdict[tuple, list](list)
    for row in measures.dropna(subset=list(SIDES), how="all").itertuples():
        rows[row.patient, row.visit].append(row)
    visits = files.drop_duplicates(VISIT, ignore_index=True)
    seen = [rows[key] for key in visits[VISIT].itertuples(index=False, name=None)]
    evidence = _weigh_visits(measures, norms["thresholds"])
    evidence = evidence.reindex(pd.MultiIndex.from_frame(visits[VISIT]), columns=list(REGIONS))
    findings = visits[VISIT].join(pd.DataFrame(map(_judge_visit, evidence.fillna(0).values, seen)))
    # Synkinesis comes late, when the affected side may no longer be the weaker.
    named = findings["weak_side"].where(findings["weak_side"].isin(SIDES))
    first = named.groupby(findings["patient"]).transform("first")
    affected = first.where(visits["side"].isna(), visits["side"])
    synkinesis = list(map(_describe_synkinesis, seen, affected))
    return findings.assign(affected_side=affected, synkinesis=synkinesis)


def _weigh_visits(measures: pd.DataFrame, thresholds: dict[str, float]) -> pd.DataFrame:
    """Return the evidence of each visit (a row) in each region (a column)."""
    table = weigh_pictures(measures).dropna(subset="own").reset_index()
    exercises = [EXERCISES[task] for task in table["task"]]
    is_tested = table["region"] == [exercise.region for exercise in exercises]
    weight = is_tested * [exercise.weight for exercise in exercises]
    own = table["own"] / [thresholds[task] for task in table["task"]]
    both = (_SHARE * (own + table["moved"])).fillna(own)
    table = table.assign(idle=own.mask(is_tested), weight=weight, tested=both * weight)
    means = table.groupby([*VISIT, "region"])[["idle", "weight", "tested"]].mean()
    tested, idle = means["tested"] / means["weight"], means["idle"].fillna(0)
    # Each region that has a task of its own is another chance of a false alarm.
    chances = tested.groupby(VISIT).transform("count").clip(lower=1)
    return ((tested + _IDLE_SHARE * idle).fillna(idle) / chances**0.1).unstack()


def _judge_visit(evidence: np.ndarray, rows: list) -> dict[str, Any]:
    total, (least, most) = combine_regions(evidence), sorted([-evidence.min(), evidence.max()])
    is_mixed = least > max(_OPPOSING, most / 2)
    weak_side = "mixed" if is_mixed else SIDES[int(total > 0)] if abs(total) > 1 else None
    finding: dict[str, Any] = {"weak_side": weak_side}
    for region, own in zip(REGIONS, evidence, strict=True):
        side = SIDES[int(own > 0)]
        is_weak = abs(own) > (_OPPOSING if is_mixed else _AGREEING if side == weak_side else np.inf)
        is_weak |= side == weak_side and abs(own) == most
        lines = [row for row in rows if READINGS[row.task, row.measure].region == region]
        finding[region] = side if is_weak else _describe_region(region, lines)
    for side in SIDES:
        gaps = [r for r in rows if r.measure == LID_GAP.name and getattr(r, f"outside_{side}")]
        finding[f"lid_gap_{side}"] = max((getattr(row, side) for row in gaps), default=np.nan)
    return finding


def _describe_region(region: str, rows: list) -> str:
    if any(row.outside_right or row.outside_left or row.outside_difference for row in rows):
        return "outside range"
    tested = [row for row in rows if EXERCISES[row.task].region == region]
    if not tested:
        return "even at rest" if rows else "not measured"
    moves = [row for row in tested if READINGS[row.task, row.measure].sign]
    # One movement has half the variance of a change between two.
    is_still = [max(row.right, row.left) < row.detectable_change / np.sqrt(2) for row in moves]
    return "too small" if moves and all(is_still) else "even"


def _describe_synkinesis(rows: list, affected: Any) -> str | None:
    """Describe what the affected side does most, beyond the other, in another region's task."""
    found = {}
    for row in sorted(rows, key=lambda row: np.nan_to_num(abs(row.difference))):
        reading, side = READINGS[row.task, row.measure], SIDES[int(row.difference > 0)]
        is_large = min(excess := abs(row.difference), getattr(row, side)) > row.healthy_difference
        if reading.is_synkinesis and affected in (side, "both") and is_large:
            amount = f"{excess:.1f} mm more than the other"
            found[reading.region] = f"the {side} {reading.verb} {amount} ({row.task})"
    return "; ".join(found.values()) or None
