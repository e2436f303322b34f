"""Results for frames that arrive one at a time, as from a camera."""

import warnings
from collections import deque
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import frames
from ..action_units import AUPredictor
from ..engine._records import stack_features, tabulate, to_frame_fit
from ..exceptions import InputError, TrackingWarning
from ..facs._time import make_clock
from ..fitting import Tracker
from ..tracking._selection import FaceRecord
from ._steps import Steps, to_columns

_MAX_SECONDS = 10  # of context, for a model that would read a whole recording
_N_CHECKED = 8  # frames whose timestamps must look like seconds


class _Moment(NamedTuple):
    record: FaceRecord
    time: float
    is_neutral: bool
    kept: Any  # an `AUPredictor`'s scores or, for other steps, the image


class LivePredictor:
    """Gives each frame's result at once, from that frame and earlier ones.

    A model that is `causal` gives what `predict_frames` gives. Any other has its windows cut off at
    the present frame. A "median" baseline is that of the last ten seconds.

    Parameters
    ----------
    model : Pipeline or search
        A fitted pipeline that starts with an `AAMFitter`. It is quickest with an `AUPredictor`.
    per_side : bool, default=False
        As for `predict_frames`.

    Examples
    --------
    >>> from sklearn_aam import LivePredictor, datasets, load_starter
    >>> X, _ = datasets.make_faces(n_subjects=1, n_frames=1, random_state=0)
    >>> live = LivePredictor(load_starter(causal=True))
    >>> row = live.update(X["image"][0], timestamp=0.0)
    >>> row["fit_ok"], bool(0 <= row["AU12_probability"] <= 1)
    (True, True)
    """

    def __init__(self, model: Any, *, per_side: bool = False) -> None:
        self._steps = steps = Steps.of(model, per_side=per_side)
        if steps.fitter is None or steps.before or not steps.after:
            raise InputError("A live model must start with an AAMFitter and end in a predictor.")
        # An `AUPredictor` needs no table, which is slow to make.
        self._predictor: Any = steps.after[0] if isinstance(steps.after[0], AUPredictor) else None
        extractors = (self._predictor._extractor(),) if self._predictor else steps.extractors
        self._setup = steps.fitter._set_up(extractors=extractors)
        self._tracker, self._seconds = Tracker(self._setup), min(steps.context[0], _MAX_SECONDS)
        self._recent: deque[_Moment] = deque()
        # The neutral frames so far: an `AUPredictor` needs only the sums of their scores.
        self._at_rest: list[_Moment] = []
        self._rest_sums = self._rest_counts = np.zeros(1)
        self._first_times: list[float] = []
        self._names: pd.Index | None = None

    def update(
        self,
        image: np.ndarray | str,
        timestamp: float,
        *,
        box: ArrayLike | None = None,
        neutral: bool = False,
    ) -> pd.Series:
        """Return the next frame's row of the result table, without its `image`.

        Parameters
        ----------
        image : ndarray or path-like
            The frame, in grey or RGB.
        timestamp : float
            Its time in seconds.
        box : (left, top, right, bottom), optional
            A rough box around the landmarks of the person to follow from now on.
        neutral : bool, default=False
            Whether the face is at rest. A "neutral" baseline needs such frames first.
        """
        self._check_time(timestamp)
        record = self._tracker._push(image, box)
        if record.row < _N_CHECKED:
            self._first_times.append(float(timestamp))
        fit, kept = to_frame_fit(self._setup, record), image
        if self._predictor is not None:
            (sums,), hidden = stack_features(self._setup, [record]), np.array([record.fit.hidden])
            kept = self._predictor.head_.score(sums, hidden, self._steps.per_side)[0]
        self._recent.append(now := _Moment(record, float(timestamp), bool(neutral), kept))
        while self._recent[0].time < timestamp - self._seconds - 1e-6:
            self._recent.popleft()
        if len(self._recent) > _N_CHECKED and self._recent[-_N_CHECKED].time == now.time:
            del self._recent[-_N_CHECKED]  # a clock that stands still must not pile frames up
        results = self._predict_from_table() if self._predictor is None else self._rate()
        if self._names is None:
            points = frames.landmark_columns(len(fit.landmarks))
            self._names = pd.Index(["frame", "timestamp", *points, *fit._fields[1:], *results])
        coordinates = fit.landmarks.T.ravel().tolist()
        values = [record.row, now.time, *coordinates, *fit[1:], *results.values()]
        return pd.Series(np.array(values, object), self._names, object, record.row, copy=False)

    def _check_time(self, timestamp: Any) -> None:
        if not (isinstance(timestamp, Real) and np.isfinite(float(timestamp))):
            raise InputError(f"timestamp must be a number of seconds; got {timestamp!r}.")
        if self._recent and timestamp < (last := self._recent[-1].time):
            raise InputError(f"timestamp {timestamp} is before the last one, {last}.")
        if len(times := [*self._first_times, float(timestamp)]) == _N_CHECKED:
            clip = {"sequence": 0, "frame": range(_N_CHECKED), "timestamp": times}
            frames.get_times(pd.DataFrame(clip))  # refuses milliseconds

    def _rate(self) -> dict[str, float]:
        """Return an `AUPredictor`'s columns for the last frame."""
        predictor, scores = self._predictor, np.array([moment.kept for moment in self._recent])
        rest = predictor._find_rest(scores, "The") if predictor.baseline == "median" else None
        if predictor.baseline == "neutral":
            is_at_rest = self._recent[-1].is_neutral & ~np.isnan(scores[-1:])
            self._rest_sums = self._rest_sums + np.where(is_at_rest, scores[-1:], 0)
            self._rest_counts = counts = self._rest_counts + is_at_rest
            if not counts.any():
                message = "No frame has been marked 'neutral' yet, so there is no baseline or AU."
                warnings.warn(message, TrackingWarning, stacklevel=3)
            rest = predictor._find_rest(self._rest_sums / np.where(counts, counts, np.nan), "The")
        clock = make_clock(np.array([moment.time for moment in self._recent]))
        latent = predictor.head_.rate(scores, rest, clock, causal=True, first=len(scores) - 1)
        columns = to_columns(predictor, predictor._grade(latent))
        return dict(zip(columns, np.concatenate([*columns.values()]).tolist(), strict=True))

    def _predict_from_table(self) -> dict[str, float]:
        """Run any other steps as offline, on a table of the frames that they may read."""
        now, may_have_baseline = self._recent[-1], np.isinf(self._steps.context[0])
        if now.is_neutral and now.record.fit.ok and may_have_baseline:
            self._at_rest.append(now)
        earlier = [one for one in self._at_rest if one.record.row < self._recent[0].record.row]
        records, times, is_neutral, images = zip(*earlier, *self._recent, strict=True)
        X = pd.DataFrame({"image": list(images), "timestamp": times, "neutral": is_neutral})
        X = X.assign(sequence=0, frame=[record.row for record in records])
        X = tabulate(self._setup, X, [one._replace(row=i) for i, one in enumerate(records)])
        results = self._steps.predict(X, stack_features(self._setup, records))
        return results.iloc[-1, X.shape[1] :].to_dict()
