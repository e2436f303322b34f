"""What each AU did in each trial of a study."""

import warnings
from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.utils import check_scalar

from .._parameters import check_number
from ..exceptions import InputError
from ..frames import CLIP_COLUMNS, check_frames, get_flags, get_numbers, reject_rows
from ._aus import get_curve, get_presence, list_curves, name_aus
from ._events import mark_blinks
from ._matching import match_trials
from ._pose import get_pose
from ._time import Timeline

_MEASURES = ["mean", "peak", "area", "time_present", "latency", "before", "change", "share_scored"]
_MAX_BINS, _MIN_BIN_SECONDS = 100, 0.04
_MAX_OVERRUN = 10  # trials that reach this many times past a recording's end are in another unit
_TICK = 1e-6  # seconds; less is a rounding error


class _Clip(NamedTuple):
    """A recording and its trials. A frame holds its values from its start to its end."""

    trials: pd.DataFrame
    start: np.ndarray  # (n_frames,) seconds
    end: np.ndarray
    curves: np.ndarray  # (n_frames, n_AUs), NaN where not scored
    present: np.ndarray  # like `curves`: 1 or 0
    head: dict[str, np.ndarray]  # (n_frames,) each: the pose, and any `blinks` from `mark_blinks`

    def average(self, values: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the means of `values`, and the seconds scored, between successive `edges`.

        `edges` is (n_trials, n_spans + 1), and both results are (n_trials, n_spans, n_AUs).
        """
        lengths = (self.end - self.start)[:, None]
        frame = (self.start.searchsorted(edges, side="right") - 1).clip(min=0)
        to_come = (self.end[frame] - np.maximum(edges, self.start[0])).clip(min=0)[..., None]
        total, seconds = (
            np.diff((rate * lengths).cumsum(axis=0)[frame] - rate[frame] * to_come, axis=1)
            for rate in (np.nan_to_num(values), ~np.isnan(values))
        )
        is_scored = seconds > _TICK
        return total / np.where(is_scored, seconds, np.nan), seconds * is_scored

    def find_peak_and_latency(self, onset: float, offset: float) -> np.ndarray:
        """Return (2, n_AUs) for one trial."""
        frames = slice(
            self.end.searchsorted(onset + _TICK), self.start.searchsorted(offset - _TICK)
        )
        start, end, present = self.start[frames], self.end[frames], self.present[frames]
        if len(start) == 0:
            return np.full((2, self.curves.shape[1]), np.nan)
        first, aus = (present == 1).argmax(axis=0), np.arange(present.shape[1])
        follows_rest = (present[first - 1, aus] == 0) & (end[first - 1] > start[first] - _TICK)
        was_seen = np.where(first > 0, follows_rest, start[0] < onset + _TICK)
        latency = np.where(was_seen & (present[first, aus] == 1), start[first] - onset, np.nan)
        return np.array([np.fmax.reduce(self.curves[frames]), latency.clip(min=0)])

    def measure_head(self, spans: np.ndarray) -> dict[str, np.ndarray]:
        """Return the pose and the blinks of each span."""
        found = {n: self.average(v[:, None], spans)[0].ravel() for n, v in self.head.items()}
        if (blinks := self.head.get("blinks")) is not None:
            seconds = self.average(blinks[:, None], spans)[1].ravel()
            counts = np.diff(self.start[blinks == 1].searchsorted(spans - _TICK)).ravel()
            found["blinks"] = np.where(seconds > 0, counts, np.nan)
            found["blinks_per_minute"] = 60 * found["blinks"] / seconds
        return found


def summarize_trials(
    results: pd.DataFrame,
    trials: pd.DataFrame,
    *,
    before: float = 1.0,
    bins: float | None = None,
    unmatched: str = "warn",
) -> pd.DataFrame:
    """Return one row for each trial and AU, ready for a mixed model.

    Each frame counts for as long as it is on show. Failed and hidden frames, and time outside the
    recording, are left out: they never count as a face at rest.

    Parameters
    ----------
    results : DataFrame
        From `predict_frames`, or `X.join(y)` for a coder's labels. It needs timestamps. Expected
        levels are used where the table has them, and PSPI is treated as one more AU.
    trials : DataFrame
        With `onset` and `offset` in seconds, as from `io.read_trials`. `match_trials` finds each
        trial's recording.
    before : float, default=1
        The seconds before each onset that the trial is compared with.
    bins : float, optional
        Cut each trial into bins of this many seconds, and measure each like a trial. They run from
        `bin_start` to `bin_end`, counted from the onset, and keep their trial's `before`.
    unmatched : {"warn", "ignore"}, default="warn"
        As in `match_trials`.

    Returns
    -------
    DataFrame
        The recording's `subject`, `sequence` and `face`, the columns of `trials`, a `trial` number
        if they have none, `au`, and:

        - `mean`, `peak`: of the level in the scored frames.
        - `area`, `time_present`: the mean level, and the share of the scored time in which the AU
          is present, each times the trial's length in seconds.
        - `latency`: seconds until the AU is first present; 0 if it is so from the onset. It is NaN
          if the AU never appears, or appears while the face is not scored.
        - `before`, `change`: the mean level before the onset, and `mean` less that.
        - `share_scored`: of the trial's length. At 0, the other measures are NaN.
        - `head_yaw`, `head_pitch`, `head_roll`, `gaze_yaw`, `gaze_pitch`, `share_at_camera`,
          `share_looking_down`, `blinks`, `blinks_per_minute`: where the results have them, over
          the time in which they are seen. They repeat for each AU.

    Examples
    --------
    >>> results = pd.DataFrame({"sequence": "a", "frame": range(5), "AU12": [1, 0, 4, None, 2]})
    >>> results["timestamp"] = results["frame"] / 2
    >>> trials = pd.DataFrame({"condition": ["joke"], "onset": 0.5, "offset": 2.5})
    >>> summarize_trials(results, trials).loc[:, "au":]
         au  mean  peak  area  time_present  latency  before  change  share_scored
    0  AU12   2.0   4.0   4.0      1.333333      0.5     1.0     1.0          0.75
    """
    parts, aus = [], list_curves(results)
    for clip in _split_clips(results, trials, before, unmatched):
        table, spans = _cut_bins(clip.trials, bins)
        onsets, length = get_numbers(table, ["onset"]), np.diff(spans)
        earlier = clip.average(clip.curves, onsets - [before, 0])[0][:, 0]
        mean, seconds = (part[:, 0] for part in clip.average(clip.curves, spans))
        share_present = clip.average(clip.present, spans)[0][:, 0]
        peak, latency = np.stack([clip.find_peak_and_latency(*span) for span in spans], axis=1)
        values = [mean, peak, mean * length, share_present * length, latency, earlier]
        values += [mean - earlier, seconds / length]
        rows = table.iloc[np.arange(len(spans)).repeat(len(aus))]
        measures = dict(zip(_MEASURES, np.reshape(values, (len(values), -1)).round(9), strict=True))
        measures |= {n: v.round(9).repeat(len(aus)) for n, v in clip.measure_head(spans).items()}
        parts.append(rows.assign(au=aus * len(spans), **measures))
    return _stack(parts, ["trial", "onset", "offset", "au", *_MEASURES])


def average_trials(
    results: pd.DataFrame, trials: pd.DataFrame, *, before: float = 1.0, unmatched: str = "warn"
) -> pd.DataFrame:
    """Average each recording's trials of each condition, locked to their onsets.

    The arguments are those of `summarize_trials`. Time is cut into at most 100 equal bins, which
    depend on `trials` and `before` alone, so the tables of several files can be concatenated.

    Returns
    -------
    DataFrame
        For `plotting.plot_trials`: `subject`, `sequence`, `face`, `condition`, `au`, `time` (the
        middle of a bin, in seconds from the onset), `level`, and `n_trials` scored in that bin.

    Examples
    --------
    >>> results = pd.DataFrame({"sequence": "a", "frame": range(4), "AU12": [0, 2, 0, 4]})
    >>> results["timestamp"] = results["frame"] / 25
    >>> trials = pd.DataFrame({"onset": [0.04, 0.12], "offset": [0.08, 0.16]})
    >>> average_trials(results, trials, before=0.04)
      sequence   condition    au  time  level  n_trials
    0        a  all trials  AU12 -0.02    0.0         2
    1        a  all trials  AU12  0.02    3.0         2
    """
    parts, aus = [], list_curves(results)
    longest = np.diff(_get_spans(trials)).max()
    for clip in _split_clips(results, trials, before, unmatched):
        step = max((before + longest) / (_MAX_BINS - 2), _MIN_BIN_SECONDS)
        n_before, n_after = np.ceil(np.array([before, longest]) / step - _TICK)
        lags = np.arange(-n_before, n_after + 1) * step
        onset, offset = get_numbers(clip.trials, ["onset", "offset"]).T[..., None]
        levels = clip.average(clip.curves, np.minimum(onset + lags, offset))[0]
        about = clip.trials.filter(["subject", "sequence", "face"]).iloc[0].to_dict()
        conditions = clip.trials.get("condition", pd.Series("all trials", clip.trials.index))
        for condition in conditions.unique():
            chosen = levels[(conditions == condition).to_numpy()].T
            counts = (~np.isnan(chosen)).sum(axis=2)
            au, lag = np.nonzero(counts)
            columns = {
                "condition": condition,
                "au": np.array(aus, object)[au],
                "time": (lags[lag] + step / 2).round(9),
                "level": (np.nansum(chosen, axis=2)[au, lag] / counts[au, lag]).round(9),
                "n_trials": counts[au, lag],
            }
            parts.append(pd.DataFrame(about | columns))
    return _stack(parts, ["condition", "au", "time", "level", "n_trials"])


def summarize_conditions(table: pd.DataFrame) -> pd.DataFrame:
    """Average the table of `summarize_trials` within each subject, and then over subjects.

    Returns
    -------
    DataFrame
        A row for each `condition` and `au`: `n_subjects` with a score, `n_trials`, the `mean` with
        its 95% interval from `low` to `high` (Student's t), `peak`, `change`, and `share_missing`
        of the trials' time. If that differs between conditions, their means are not comparable.

    Examples
    --------
    >>> table = pd.DataFrame({"subject": ["a", "a", "b"], "au": "AU04", "mean": [0, 2, 3]})
    >>> table = table.assign(peak=5, change=0, share_scored=[1, 0.5, 1])
    >>> summarize_conditions(table)[["n_subjects", "n_trials", "mean", "share_missing"]]
       n_subjects  n_trials  mean  share_missing
    0           2         3   2.0          0.125
    """
    table, by = check_frames(table, needs=["au", "share_scored"]), ["condition", "au"]
    table = table.assign(condition=table.get("condition", "all trials"))
    table["share_missing"] = 1 - table["share_scored"]
    means = average_subjects(table, by, "mean")
    means.insert(1, "n_trials", table.groupby(by).size())
    for name in "peak", "change", "share_missing":
        means[name] = average_subjects(table, by, name)["mean"]
    return means.reset_index()


def average_subjects(
    table: pd.DataFrame, by: list[str], name: str, weights: Any = 1
) -> pd.DataFrame:
    """Return the number, the mean and the 95% interval of the subjects' own means of a column."""
    names = table.reindex(columns=["subject", "sequence", "face"])
    subject, sequence, face = (pd.factorize(names[key])[0] for key in names)
    table = table[by].assign(
        person=np.where(subject < 0, -2 - sequence, subject) * (face.max() + 2) + face,
        total=table[name] * weights,
        weight=table[name].notna() * weights,
    )
    sums = table.groupby([*by, "person"], sort=False).sum().astype(float)
    own = (sums["total"] / sums["weight"]).groupby(by, sort=False)
    mean, margin = own.mean(), own.sem() * stdtrit(own.count() - 1, 0.975)
    return pd.DataFrame(
        {"n_subjects": own.count(), "mean": mean, "low": mean - margin, "high": mean + margin}
    )


def _cut_bins(trials: pd.DataFrame, seconds: float | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row for each bin of each trial, and the bins' spans; the trials' own if None."""
    spans = get_numbers(trials, ["onset", "offset"])
    if seconds is None:
        return trials, spans
    check_number(seconds, "bins")
    check_scalar(seconds, "bins", Real, min_val=_MIN_BIN_SECONDS)
    lengths = np.diff(spans)
    trial, number = np.nonzero(np.arange(lengths.max() // seconds + 1) * seconds < lengths - _TICK)
    edges = np.minimum((number[:, None] + [0, 1]) * seconds, lengths[trial]).round(9)
    table = trials.iloc[trial].assign(bin_start=edges[:, 0], bin_end=edges[:, 1])
    return table, spans[trial, :1] + edges


def _get_spans(trials: pd.DataFrame) -> np.ndarray:
    if not isinstance(trials, pd.DataFrame) or not {"onset", "offset"} <= set(trials):
        raise InputError("trials must be a table with 'onset' and 'offset'; see io.read_trials.")
    check_frames(trials, needs=trials.columns.intersection(["condition"]))
    spans = get_numbers(trials, ["onset", "offset"])
    reject_rows(trials, ~(spans[:, 0] < spans[:, 1]), "a trial needs an onset before its offset")
    return spans


def _split_clips(
    results: pd.DataFrame, trials: pd.DataFrame, before: float, unmatched: str
) -> Iterator[_Clip]:
    """Yield each timed clip that has trials."""
    check_number(before, "before", allow_zero=True)
    spans, timeline = _get_spans(trials), Timeline.of(results)
    if not (aus := list_curves(results)):
        raise InputError("results has no column of levels, such as 'AU04'.")
    bounds = np.flatnonzero(np.diff(timeline.clip, prepend=-1, append=-1))
    is_timed = ~np.isnan(timeline.end[bounds[:-1]])
    if unmatched != "ignore" and not is_timed.any():
        raise InputError("Trials need video: results has no clip with timestamps.")
    first, last = bounds[:-1][is_timed], bounds[1:][is_timed]
    recordings = results.filter(CLIP_COLUMNS).iloc[timeline.rows[first]]
    names = timeline.describe_clips(results, first)
    is_ok = get_flags(results, "fit_ok", default=True)[:, None]
    curves, present = (
        np.where(is_ok, np.transpose([get(results, au) for au in aus]), np.nan)
        for get in (get_curve, get_presence)
    )
    head = get_pose(results)
    if "AU45" in (columns := name_aus(results.columns)):
        head["blinks"] = mark_blinks(results, timeline, columns)
    if taken := set(trials) & {"au", *_MEASURES, *head, "blinks", "blinks_per_minute"}:
        raise InputError(f"The trials' column {taken.pop()!r} has a result's name; rename it.")
    for number, own in enumerate(match_trials(trials, recordings, unmatched=unmatched)):
        if len(own):
            entries = slice(first[number], last[number])
            rows, end = timeline.rows[entries], timeline.end[entries]
            about = {key: values[number] for key, values in names.items()}
            own = own[np.argsort(spans[own, 0], kind="stable")]
            _check_reach(trials.index[own], spans[own, 1], end[-1], about)
            table = _label_trials(trials.iloc[own], about)
            own_head = {name: values[rows] for name, values in head.items()}
            yield _Clip(table, timeline.start[entries], end, curves[rows], present[rows], own_head)


def _check_reach(rows: pd.Index, offsets: np.ndarray, end: float, about: dict[str, Any]) -> None:
    """Speak up about trials that end after their recording does."""
    message = (
        f"Row {rows[offsets.argmax()]} of the trials ends at {offsets.max():g} s, but "
        f"{about.get('sequence', 'its recording')} ends at {end:g} s."
    )
    if offsets.max() > _MAX_OVERRUN * end:
        raise InputError(
            f"{message} Its times may need time_unit='milliseconds', or a "
            "column with the time at which each recording began: columns={'HEADER': 'origin'}."
        )
    if offsets.max() > end + 1:
        warnings.warn(f"{message} The rest is not scored.", stacklevel=4)


def _label_trials(trials: pd.DataFrame, about: dict[str, Any]) -> pd.DataFrame:
    """Put the recording's names and the trial's number first."""
    first = {"subject": trials["subject"].to_numpy()} if "subject" in trials else {}
    first |= about | {"trial": np.asarray(trials.get("trial", np.arange(len(trials)) + 1))}
    others = trials.drop(columns=["image", *first], errors="ignore").reset_index(drop=True)
    return pd.DataFrame(first).join(others)


def _stack(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)
