"""From a level per frame to a list of events."""

from typing import Any

import numpy as np
import pandas as pd

from .._parameters import check_number
from .._predictions import column_name
from ..exceptions import InputError
from ..frames import check_frames, get_numbers
from ._aus import get_levels, name_aus
from ._time import Timeline


def find_events(
    results: pd.DataFrame, *, min_level: float = 1, min_duration: float = 0.0
) -> pd.DataFrame:
    """List each unbroken run of frames in which an AU is active.

    Blinks are the events of `AU45`. One that runs straight into a held closure (`AU43`) is not
    listed: a causal model takes every closure for a blink until it has lasted too long.

    Parameters
    ----------
    results : DataFrame
        A frame table with columns of levels such as `AU04`: the output of `predict_frames`, or
        `X.join(y)` for a coder's labels.
    min_level : float, default=1
        The lowest level that counts as active.
    min_duration : float, default=0
        Leave out events that are shorter than this many seconds, unless they are cut or at a
        clip's edge: how long those lasted is not known. Most blinks last under 0.2 s.

    Returns
    -------
    DataFrame
        One row an event, by clip, onset and AU:

        - `subject`, `sequence`, `au`.
        - `onset`, `apex`, `offset`, `duration`: seconds, or NaN without timestamps. The offset is
          the end of the last active frame.
        - `peak`: the highest level. The apex is the frame at that level with the highest expected
          level; of several such frames, the middle one.
        - `onset_frame`, `apex_frame`, `offset_frame`: the first, apex and last active frame.
        - `cut`: it touches a lost track, an uncoded frame or a gap, so it may have been longer.
        - `at_edge`: it touches the clip's first or last row.

    Examples
    --------
    >>> results = pd.DataFrame({"sequence": "a", "frame": range(6), "AU12": [0, 1, 3, 0, 2, None]})
    >>> events = find_events(results.assign(timestamp=results["frame"] / 10))
    >>> events[["au", "onset", "apex", "offset", "peak", "cut"]]
         au  onset  apex  offset  peak    cut
    0  AU12    0.1   0.2     0.3   3.0  False
    1  AU12    0.4   0.4     0.5   2.0   True
    """
    check_number(min_level, "min_level")
    check_number(min_duration, "min_duration", allow_zero=True)
    aus = name_aus(check_frames(results, needs=["timestamp"] if min_duration else []).columns)
    if not aus:
        raise InputError("results has no column of levels, such as 'AU04'.")
    timeline = Timeline.of(results)
    parts = [_find_runs(results, timeline, au, aus, min_level) for au in aus]
    events = pd.concat([part for part in parts if len(part)] or parts[:1])
    kept = ~(events["duration"] < min_duration - 1e-9) | events["cut"] | events["at_edge"]
    return events[kept].sort_index(kind="stable").reset_index(drop=True)


def summarize_blinks(results: pd.DataFrame) -> pd.DataFrame:
    """Count each clip's blinks.

    Parameters
    ----------
    results : DataFrame
        A frame table with an `AU45` column, such as the starter's results.

    Returns
    -------
    DataFrame
        One row a clip: `subject`, `sequence`, `blinks`, `per_minute`, `median_duration` and
        `seconds_scored`. The rate is over the seconds in which the eyes were seen. Without
        timestamps, whatever is in seconds is NaN.

    Examples
    --------
    >>> results = pd.DataFrame({"sequence": "a", "frame": range(6), "AU45": [0, 1, 1, 0, 0, None]})
    >>> summarize_blinks(results.assign(timestamp=results["frame"] / 10))
      sequence  blinks  per_minute  median_duration  seconds_scored
    0        a       1       120.0              0.2             0.5
    """
    aus = name_aus(check_frames(results).columns)
    if "AU45" not in aus:
        raise InputError("results has no column of blinks, 'AU45'.")
    timeline = Timeline.of(results)
    is_scored = ~np.isnan(get_levels(results, [aus["AU45"]])[timeline.rows, 0])
    seconds = pd.Series(timeline.end - timeline.start).where(is_scored)
    seconds = seconds.groupby(timeline.clip).sum(min_count=1)
    blinks = _find_runs(results, timeline, "AU45", aus, min_level=1)
    durations = blinks["duration"].groupby(timeline.clip[blinks.index])
    counts = durations.size().reindex(seconds.index, fill_value=0)
    columns = {
        **timeline.describe_clips(results, timeline.clip.searchsorted(seconds.index)),
        "blinks": counts,
        "per_minute": 60 * counts / seconds,
        "median_duration": durations.median().reindex(seconds.index),
        "seconds_scored": seconds,
    }
    return pd.DataFrame(columns)


def mark_blinks(results: pd.DataFrame, timeline: Timeline, aus: dict[str, Any]) -> np.ndarray:
    """Return 1 for each row in which a blink begins, 0 for others, and NaN without the eyes."""
    marks = 0 * get_levels(results, [aus["AU45"]])[:, 0]
    marks[timeline.rows[_find_runs(results, timeline, "AU45", aus, min_level=1).index]] = 1
    return marks


def _find_runs(
    results: pd.DataFrame, timeline: Timeline, au: str, aus: dict[str, Any], min_level: float
) -> pd.DataFrame:
    """Return one AU's events, indexed by their first entry of the timeline."""
    frames = get_numbers(results, ["frame"])[timeline.rows, 0]
    at_edge = [np.diff(timeline.clip, **{side: -1}) != 0 for side in ("prepend", "append")]
    at_gap = [np.diff(timeline.stretch, **{side: -1}) != 0 for side in ("prepend", "append")]
    levels = get_levels(results, [aus[au]])[timeline.rows, 0]
    expected = np.nan_to_num(
        get_numbers(results, [column_name(aus[au], "expected")])[timeline.rows, 0]
    )
    active, lost = levels >= min_level, np.isnan(levels)
    first = np.flatnonzero(active & (at_gap[0] | ~np.roll(active, 1)))
    last = np.flatnonzero(active & (at_gap[1] | ~np.roll(active, -1)))
    apex = _find_apexes(levels, expected, np.flatnonzero(active), first)
    cut_before = (at_gap[0] | np.roll(lost, 1)) & ~at_edge[0]
    cut_after = (at_gap[1] | np.roll(lost, -1)) & ~at_edge[1]
    columns = {
        **timeline.describe_clips(results, first),
        "au": au,
        "onset": timeline.start[first],
        "apex": timeline.start[apex],
        "offset": timeline.end[last],
        "duration": timeline.end[last] - timeline.start[first],
        "peak": levels[apex],
        "onset_frame": pd.array(frames[first], dtype="Int64"),
        "apex_frame": pd.array(frames[apex], dtype="Int64"),
        "offset_frame": pd.array(frames[last], dtype="Int64"),
        "cut": cut_before[first] | cut_after[last],
        "at_edge": at_edge[0][first] | at_edge[1][last],
    }
    events = pd.DataFrame(columns, index=first)
    if au == "AU45" and "AU43" in aus:
        is_held = get_levels(results, [aus["AU43"]])[timeline.rows, 0] > 0
        return events[~(np.roll(is_held, -1) & ~at_gap[1])[last]]
    return events


def _find_apexes(
    levels: np.ndarray, expected: np.ndarray, active: np.ndarray, first: np.ndarray
) -> np.ndarray:
    """Narrow each event's frames to those of the highest level, then of the highest expectation."""
    for strength in (levels, expected):
        by_event = pd.Series(strength[active]).groupby(first.searchsorted(active, side="right"))
        active = active[strength[active] == by_event.transform("max").to_numpy()]
    bounds = np.append(active.searchsorted(first), len(active))
    return active[(bounds[:-1] + bounds[1:] - 1) // 2]
