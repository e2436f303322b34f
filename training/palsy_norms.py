"""Measure the palsy report's healthy ranges, detectable changes and thresholds.

Run `python -m training.palsy_norms` whenever the starter's weights change. It reads only pictures
that the starter may learn from, so that all others remain to test the report on.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_aam.facs import SIDES
from sklearn_aam.palsy._assessment import complete_visits
from sklearn_aam.palsy._movements import MAX_TURN, measure_visits
from sklearn_aam.palsy._places import TURNING, describe_turn
from sklearn_aam.palsy._readings import (
    EXERCISES,
    LID_GAP,
    NORMS,
    READINGS,
    TYPICAL_EYE_DISTANCE_MM,
)
from sklearn_aam.palsy._tracking import Track, track_files
from sklearn_aam.palsy._verdict import READING, combine_regions, name_age_bands, weigh_pictures

from . import palsy_patients as patients
from .splits import HELD_OUT_LONDON, LONDON, N_TRAINING_POINTING

_MOVEMENTS = tuple(task for task in EXERCISES if task != "rest")
_N_PICTURES, _N_RENDERED = 2_600, 12  # of each task; about half of the pictures are frontal
_Z = 1.96  # 95% of a normal distribution lies within this many standard deviations
_QUARTILES_TO_99 = 2.576 / 1.349  # and 99% within this many interquartile ranges
# The share of healthy pictures in which a side is named. A smile is the usual single photograph.
_FALSE_ALARMS = dict.fromkeys(EXERCISES, 0.03) | {"smile": 0.04}
_MARGIN = 1.25  # the London Set's smiles are faint, and the starter has seen them
_LEAST_DIFFERENCE = {"mm": 1.0, "degrees": 2.0, "level": 0.5}
# Healthy lids meet, so their gap is the landmarks' error. A wider one must never pass as healthy.
_LID_GAP_MM = (1.5, 2.0)


def main() -> None:
    data = Path(os.environ["SKLEARN_AAM_DATA"])
    faces = complete_visits(patients.list_fairface(data, held_out=False, most=_N_PICTURES))
    tracks = track_files(faces)
    is_frontal = [bool((abs(track.yaw) <= MAX_TURN).any()) for track in tracks]
    faces = faces[is_frontal].reset_index(drop=True)
    tracks = [track for track, is_kept in zip(tracks, is_frontal, strict=True) if is_kept]
    slopes = _fit_turn(tracks)

    def measure(visits: pd.DataFrame, tracks: list[Track] | None = None) -> pd.DataFrame:
        visits = complete_visits(visits).assign(eye_distance_mm=TYPICAL_EYE_DISTANCE_MM)
        return measure_visits(visits, tracks or track_files(visits), slopes)[0]

    seen = [name for name in LONDON if name not in HELD_OUT_LONDON]
    healthy = measure(faces, tracks).merge(faces[["patient", "age", "gaze"]])
    # Few pictures show tightly shut eyes, so both closures share them.
    shut = healthy[healthy["task"].str.contains("closure")]
    twins = shut["task"].map(lambda task: "eye closure" if "tight" in task else "tight eye closure")
    healthy = pd.concat([healthy, shut.assign(task=twins)], ignore_index=True)
    # A smile that is read as another task shows that task's noise in real pictures.
    paired = measure(patients.list_healthy(patients.read_london(data, seen), _MOVEMENTS))
    repeated = measure(_list_repeats(data))
    rendered = measure(patients.render_visits(data, seen[:_N_RENDERED], ["healthy", "again"]))
    readings = _find_changes(repeated, rendered).assign(
        healthy_difference=_find_limits(healthy, paired)
    )
    readings = readings.round(2).reset_index()
    norms = {
        "n_healthy": faces["path"].nunique(),
        "n_paired": len(seen),
        "n_repeated": N_TRAINING_POINTING,
        "thresholds": _find_thresholds(healthy.merge(readings)),
        "turn_slopes": slopes.round(4).tolist(),
        "readings": json.loads(readings.to_json(orient="records")),
        "ranges": json.loads(_find_ranges(healthy).round(1).to_json(orient="records")),
    }
    text = json.dumps(norms).replace("[{", "[\n{").replace("}, ", "},\n")  # a line a record
    Path(str(NORMS)).write_text(text + "\n")
    print(readings.to_string(), norms["thresholds"], faces["task"].value_counts(), sep="\n")


def _fit_turn(tracks: list[Track]) -> np.ndarray:
    """Return the slopes of healthy faces' asymmetry on the signs of their pose."""
    places = np.concatenate([track.find_places()[~track.hidden.any(axis=1)] for track in tracks])
    right, left = places[..., TURNING].swapaxes(0, 1)
    return np.linalg.lstsq(describe_turn(places)[:, 1], (left - right) / 2)[0]


def _list_repeats(data: Path) -> pd.DataFrame:
    """Return two visits of people at rest who turned a little, with either picture as the rest."""
    labels = pd.read_csv(data / "pointing04/labels.csv")
    labels = labels.query(f"person <= {N_TRAINING_POINTING} and tilt == 0")
    labels = labels.assign(image=f"{data}/pointing04/" + labels["image"])
    pairs = labels.query("pan == 0").merge(labels.query("abs(pan) == 15"), on="person")
    people = [patients.Person(row.image_y, row.image_x, row.image_y) for row in pairs.itertuples()]
    swapped = [patients.Person(name, second, first) for name, first, second in people]
    first, again = (patients.list_healthy(own, _MOVEMENTS) for own in (people, swapped))
    return pd.concat([first, again.assign(visit="again")])


def _find_limits(healthy: pd.DataFrame, paired: pd.DataFrame) -> pd.Series:
    """Return the difference between the sides that 95% of healthy faces stay within.

    A movement needs two pictures of one person. Its limit is at least that of the same measure in
    the task's own picture.
    """
    single, moved = (
        table["difference"].abs().groupby([table[name] for name in READING]).quantile(0.95)
        for table in (healthy, paired)
    )
    own = {
        (key[0], r.source): single[key] for key, r in READINGS.items() if r.weight and not r.sign
    }
    limits = pd.Series(np.nan, single.index)
    for key, reading in READINGS.items():
        of_movement = max(_MARGIN * moved[key], own.get((key[0], reading.source), 0))
        limit = of_movement if reading.sign else single[key]
        limits[key] = np.maximum(limit, _LEAST_DIFFERENCE[reading.unit])
    return limits


def _find_ranges(healthy: pd.DataFrame) -> pd.DataFrame:
    """Return where about 99% of the sides lie at rest, by age, and the gap of shut lids."""
    table = pd.concat(
        [healthy.assign(age="any"), healthy.assign(age=name_age_bands(healthy["age"]))]
    )
    table = table.query("task == 'rest' and gaze == 'camera' or measure == @LID_GAP.name")
    sides = table.melt([*READING, "age"], list(SIDES)).groupby([*READING, "age"])["value"]
    # From the quartiles, because the tails hold nods and bad fits.
    middle, reach = sides.median(), _QUARTILES_TO_99 * (sides.quantile(0.75) - sides.quantile(0.25))
    ranges = pd.DataFrame({"healthy_low": middle - reach, "healthy_high": middle + reach})
    gap = healthy[healthy["measure"] == LID_GAP.name][list(SIDES)].max(axis=1).quantile(0.97)
    ranges[ranges.index.get_level_values("measure") == LID_GAP.name] = 0, np.clip(gap, *_LID_GAP_MM)
    return ranges.reset_index()


def _find_thresholds(healthy: pd.DataFrame) -> dict[str, float]:
    """Return the evidence that `_FALSE_ALARMS` of each task's healthy pictures exceed.

    Some tasks have too few pictures to show their tail, so it has the shape of all tasks together.
    """
    evidence = weigh_pictures(healthy)["own"].dropna().unstack()
    totals = pd.Series(abs(combine_regions(evidence.to_numpy())), evidence.index)
    usual = totals.groupby("task").quantile(0.9)
    shares = totals / totals.groupby("task").transform("quantile", 0.9)
    return {
        task: round(float(usual[task] * shares.quantile(1 - rate)), 3)
        for task, rate in _FALSE_ALARMS.items()
    }


def _find_changes(repeated: pd.DataFrame, rendered: pd.DataFrame) -> pd.DataFrame:
    """Return the change between two visits that chance exceeds one time in twenty.

    It is the larger of two estimates. Real faces repeat only their rest, and rendered ones repeat
    every task.
    """
    real, synthetic = map(_square_changes, (repeated, rendered))
    # Swapping two pictures doubles a movement's error; two independent visits add it in squares.
    real.loc[[key for key, reading in READINGS.items() if reading.sign]] /= 2
    variance = np.fmax(real, synthetic)
    sides = variance[["right", "left"]].mean(axis=1)
    columns = {"detectable_change": sides, "detectable_difference": variance["difference"]}
    return _Z * np.sqrt(pd.DataFrame(columns))


def _square_changes(measures: pd.DataFrame) -> pd.DataFrame:
    values = measures.set_index(["visit", "patient", *READING]).drop(columns="unit").sort_index()
    return ((values.loc["again"] - values.loc["healthy"]) ** 2).groupby(READING).mean()


if __name__ == "__main__":
    main()
